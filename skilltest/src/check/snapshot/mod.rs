//! A case's snapshot: the stable parts of an attempt, stored for review.

mod insta_settings;
mod text;

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use similar::TextDiff;
use walkdir::WalkDir;

use self::insta_settings::{InstaSettings, Update};
use super::verdict::Verdict;
use crate::attempt::Attempt;
use crate::files::digest;
use crate::files::{InnerPath, disk};
use crate::mask::Masked;
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{Project, SnapshotSettings};
use crate::suite::Test;

pub(crate) struct Snapshot<'a> {
    test: &'a Test,
    settings: &'a SnapshotSettings,
    project: &'a Project,
    folder: PathBuf,
}

/// How an attempt compares with its snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SnapshotDiff {
    pub state: SnapshotState,
    pub file: String,
    /// A unified diff from the snapshot to the attempt, for CI, where the pending file is lost.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub diff: String,
    /// A hash of the attempt's text, if it awaits review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    /// Whether insta let the test go on. `cargo insta test` does that after a mismatch, since it
    /// reviews only runs that pass, and then fails by itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_left_to_insta: bool,
}

impl SnapshotDiff {
    /// Whether the project's snapshot has become the text that awaited review, by whichever tool.
    pub fn is_accepted(&self, project: &Project) -> bool {
        let stored = || {
            Some(digest(
                insta::Snapshot::from_file(&project.root.join(&self.file))
                    .ok()?
                    .as_text()?
                    .to_string(),
            ))
        };
        self.hash.is_some() && self.hash == stored()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SnapshotState {
    Matched,
    New,
    Changed,
    /// The snapshot was overwritten with the attempt's text.
    Updated,
}

impl<'a> Snapshot<'a> {
    pub fn of(test: &'a Test, settings: &'a SnapshotSettings, project: &'a Project) -> Self {
        Self { test, settings, project, folder: project.snapshots.join(&test.name.skill) }
    }

    pub fn exists(&self) -> bool {
        self.path().exists()
    }

    fn path(&self) -> PathBuf {
        self.folder.join(self.stem() + ".snap")
    }

    fn stem(&self) -> String {
        self.test.name.file_stem() + &self.test.name.entry_suffix()
    }

    /// Compares the attempt with its snapshot. `None` if there is none and `snapshots` is off.
    pub fn compare(
        &self,
        attempt: &Attempt,
        verdicts: &[Verdict],
        files: &[InnerPath],
        max_unpacked_bytes: u64,
    ) -> Result<Option<SnapshotDiff>> {
        let stored = self.stored()?;
        if stored.is_none() && !self.settings.snapshots {
            return Ok(None);
        }
        let redactions = &self.settings.redactions;
        let render = |read: &dyn Fn(&[u8]) -> Option<String>| {
            text::render(attempt, verdicts, files, max_unpacked_bytes, redactions, read)
        };
        // A stored snapshot may have a document's hash instead of its text. Accept that form too.
        let text = match render(&|_| None)? {
            hashed if stored.as_ref() == Some(&*hashed) => hashed,
            _ => render(&|content| text::of_document(content, max_unpacked_bytes))?,
        };
        let matches = stored.as_ref() == Some(&*text);
        let insta = InstaSettings::of(self.project);
        let state = match &stored {
            _ if matches => SnapshotState::Matched,
            _ if insta.update(stored.is_some()) == Update::InPlace => SnapshotState::Updated,
            Some(_) => SnapshotState::Changed,
            None => SnapshotState::New,
        };
        self.keep();
        self.write(&text, state, insta.update(stored.is_some()))?;
        let hash = matches!(state, SnapshotState::New | SnapshotState::Changed)
            .then(|| digest(text.as_str()));
        let (before, after) =
            (stored.map_or(String::new(), |stored| stored + "\n"), text.into_inner() + "\n");
        Ok(Some(SnapshotDiff {
            state,
            hash,
            file: self.project.show(&self.path()),
            diff: TextDiff::from_lines(&before, &after).unified_diff().to_string(),
            is_left_to_insta: insta.forces_pass && !matches,
        }))
    }

    fn stored(&self) -> Result<Option<String>> {
        let path = self.path();
        if !path.exists() {
            return Ok(None);
        }
        let snapshot = insta::Snapshot::from_file(&path).map_err(|error| {
            let file = self.project.show(&path);
            Problem::new(format!("cannot read the snapshot `{file}`: {error}"))
                .note("restore or delete it")
        })?;
        Ok(snapshot.as_text().map(ToString::to_string))
    }

    /// Writes the files that insta would. Its own macro would take our crate for the user's workspace.
    fn write(&self, text: &Masked<String>, state: SnapshotState, update: Update) -> Result<()> {
        let pending = self.path().with_extension("snap.new");
        let source = serde_yaml::to_string(self.test.origin.file()).unwrap_or_default();
        let content = format!("---\nsource: {source}---\n{}\n", text.as_str());
        match state {
            SnapshotState::New | SnapshotState::Changed if update == Update::Nowhere => {
                return Ok(());
            }
            SnapshotState::New | SnapshotState::Changed => return disk::write(&pending, content),
            SnapshotState::Updated => disk::write(&self.path(), content)?,
            SnapshotState::Matched => {}
        }
        if pending.exists() {
            fs::remove_file(&pending).or_cannot("remove", &pending)
        } else {
            Ok(())
        }
    }

    /// Tells `cargo insta test --unreferenced` that this snapshot is in use, though its test may
    /// be skipped or end in an error. Otherwise a user without an API key would lose snapshots.
    pub fn keep(&self) {
        if let Some(references) = self.project.environment.get("INSTA_SNAPSHOT_REFERENCES_FILE") {
            let file = OpenOptions::new().append(true).create(true).open(references);
            // Ignore errors: the file belongs to cargo-insta, which reports any trouble with it.
            let line = format!("{}\n", self.path().display());
            let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
        }
    }

    /// Accepts the pending snapshots of the tests whose names are `wanted`, in each of `folders`.
    pub fn accept(
        folders: &BTreeSet<PathBuf>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let mut accepted = Vec::new();
        for folder in folders {
            let walk = WalkDir::new(folder).min_depth(2).max_depth(2).sort_by_file_name();
            for file in walk.into_iter().flatten().map(walkdir::DirEntry::into_path) {
                let test =
                    InnerPath::between(folder, &file).and_then(|path| test_of(path.as_str()));
                if test.is_some_and(|name| wanted(&name)) {
                    accepted.push(accept(&file)?);
                }
            }
        }
        Ok(accepted)
    }
}

/// The name of the test that a pending snapshot at `path` belongs to.
fn test_of(path: &str) -> Option<String> {
    let (skill, stem) = path.strip_suffix(".snap.new")?.split_once('/')?;
    let (id, kind) = stem.split_once('@').unwrap_or((stem, "eval"));
    Some(format!("{skill}::{kind}::{}", id.replace('+', "::")))
}

fn accept(pending: &Path) -> Result<PathBuf> {
    let text = fs::read_to_string(pending).or_cannot("read", pending)?;
    // Drop the line number, as cargo-insta does, so that moving a case changes no snapshot.
    let (header, body) = text.split_once("\n---\n").unwrap_or(("---", &text));
    let header: Vec<&str> =
        header.lines().filter(|line| !line.starts_with("assertion_line:")).collect();
    let snapshot = pending.with_extension("");
    disk::write(&snapshot, format!("{}\n---\n{body}", header.join("\n")))?;
    fs::remove_file(pending).or_cannot("remove", pending)?;
    Ok(snapshot)
}
