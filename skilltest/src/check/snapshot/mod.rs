//! A case's snapshot: the stable parts of an attempt, stored for review.

mod text;

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use similar::TextDiff;
use walkdir::WalkDir;

use super::verdict::Verdict;
use crate::attempt::Attempt;
use crate::files::{InnerPath, disk};
use crate::mask::Masked;
use crate::panics;
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{Frontend, Project, SnapshotSettings};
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
    /// Whether insta let the test go on. `cargo insta test` does that after a mismatch, since it
    /// reviews only runs that pass, and then fails by itself.
    #[serde(skip)]
    pub is_left_to_insta: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SnapshotState {
    Matched,
    New,
    Changed,
    /// insta was told to overwrite the snapshot, and did.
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
        let insta_went_on = match self.project.frontend {
            Frontend::Cargo => self.assert_with_insta(&text, matches)?,
            Frontend::Command => self.write_pending(&text, matches).map(|()| false)?,
        };
        // insta can return normally after a mismatch, so read the file to see if it was updated.
        let state = match &stored {
            _ if matches => SnapshotState::Matched,
            _ if self.stored()?.as_ref() == Some(&*text) => SnapshotState::Updated,
            Some(_) => SnapshotState::Changed,
            None => SnapshotState::New,
        };
        let (before, after) =
            (stored.map_or(String::new(), |stored| stored + "\n"), text.into_inner() + "\n");
        Ok(Some(SnapshotDiff {
            state,
            file: self.project.show(&self.path()),
            diff: TextDiff::from_lines(&before, &after).unified_diff().to_string(),
            is_left_to_insta: insta_went_on,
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

    /// Asserts the snapshot, and returns whether insta let the test go on. insta's macro would take
    /// our crate for the user's workspace, so this calls the function behind it.
    fn assert_with_insta(&self, text: &Masked<String>, matches: bool) -> Result<bool> {
        // insta prints diffs straight to stdout, where parallel ones would mix.
        static PRINTING: Mutex<()> = Mutex::new(());
        let _turn = PRINTING.lock().unwrap_or_else(PoisonError::into_inner);
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(&self.folder);
        settings.set_prepend_module_to_snapshot(false);
        // insta would treat the test's name as a Rust expression, and reformat it.
        settings.set_omit_expression(true);
        settings.remove_snapshot_suffix();
        let line = if matches { None } else { self.test.origin.location().line };
        let source = self.project.root.join(self.test.origin.file());
        let name = self.test.name.to_string();
        let assert = || {
            insta::_macro_support::assert_snapshot(
                (self.stem(), text.as_str()).into(),
                &self.project.root,
                &name,
                &self.test.name.skill,
                &source.to_string_lossy(),
                line.unwrap_or(1) as u32,
                &name,
            )
        };
        match panics::catch(|| settings.bind(assert)) {
            Ok(Ok(())) => Ok(true),
            Ok(Err(error)) => {
                Err(Problem::new(format!("insta cannot store the snapshot: {error}")))
            }
            Err(_mismatch) => Ok(false),
        }
    }

    /// Writes or removes the `.snap.new` file as insta would, but neither prints nor panics.
    fn write_pending(&self, text: &Masked<String>, matches: bool) -> Result<()> {
        let pending = self.path().with_extension("snap.new");
        if matches && pending.exists() {
            return fs::remove_file(&pending).or_cannot("remove", &pending);
        } else if matches {
            return Ok(());
        }
        let source = json::Value::from(self.test.origin.file());
        disk::write(&pending, format!("---\nsource: {source}\n---\n{}\n", text.as_str()))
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
