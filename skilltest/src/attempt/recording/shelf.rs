//! Where recordings are kept: `<skill>/<kind>/<id>[+<entry>][@<variant>][~<attempt>].json`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use walkdir::WalkDir;

use super::{Fingerprint, Recording};
use crate::disk;
use crate::inner_path::InnerPath;
use crate::settings::{PRIVATE_DIR, Project};
use crate::suite::{Kind, Test, Variant};

/// The folders for tests that a search of the project may not find: cases in Rust, tickets that
/// flags name, and verdicts that go by content.
const UNSEEN: [&str; 3] = ["rust", "ticket", "verdicts"];

type Index = HashMap<(Fingerprint, u32), Vec<PathBuf>>;

pub(crate) struct Shelf {
    pub folder: PathBuf,
    /// For the attempts of experiments, which are not for the user to commit.
    private: PathBuf,
    /// What each folder held when this process first missed a recording in it.
    indexes: Mutex<HashMap<PathBuf, Index>>,
}

impl Shelf {
    pub fn of(project: &Project) -> Self {
        // From the root and not the package, so that Cargo and the command share them.
        let snapshots =
            project.settings.snapshot_dir.clone().unwrap_or_else(|| project.root.join("snapshots"));
        Self {
            folder: snapshots.join("recordings"),
            private: project.root.join(PRIVATE_DIR).join("recordings"),
            indexes: Mutex::default(),
        }
    }

    pub fn path(&self, test: &Test, number: u32) -> PathBuf {
        let variant =
            test.variant.as_ref().map_or(String::new(), |variant| format!("@{}", variant.name()));
        let number = if number == 1 { String::new() } else { format!("~{number}") };
        self.top(test).join(drawer(test)).join(format!(
            "{}{}{variant}{number}.json",
            test.name.id,
            test.name.entry_suffix()
        ))
    }

    fn top(&self, test: &Test) -> &Path {
        if test.variant.as_ref().is_none_or(Variant::is_baseline) {
            &self.folder
        } else {
            &self.private
        }
    }

    /// Where the verdicts on a result that needed no agent are kept, whichever test has it.
    pub fn path_by_content(&self, test: &Test, recording: &Recording) -> PathBuf {
        let [.., verdicts] = UNSEEN;
        let content =
            serde_json::json!([recording.fingerprint, recording.transcript.steps, recording.files]);
        self.top(test)
            .join(&test.name.skill)
            .join(verdicts)
            .join(format!("{}.json", crate::digest::digest(content.to_string())))
    }

    /// The recordings of the same content under other names, as after a case's id has changed or
    /// its agent has joined a matrix, or the user has adopted what an experiment tried.
    pub fn renamed(&self, test: &Test, number: u32, fingerprint: &Fingerprint) -> Vec<Recording> {
        let own = self.path(test, number);
        let mut indexes = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        let (folder, private) = (self.folder.join(drawer(test)), self.private.join(drawer(test)));
        let index = indexes.entry(folder).or_insert_with_key(|folder| index([folder, &private]));
        let paths = index.get(&(fingerprint.clone(), number)).into_iter().flatten();
        paths
            .filter(|path| **path != own)
            .filter_map(|path| Recording::load(path, "").ok()?)
            .collect()
    }

    /// The files that none of `tests` would replay, however many attempts it makes. Keeps those of
    /// [`UNSEEN`] tests, and of skills with a suite that cannot be read.
    pub fn unused(&self, tests: &[Test]) -> Vec<PathBuf> {
        let used: std::collections::HashSet<PathBuf> =
            tests.iter().map(|test| self.path(test, 1)).collect();
        let is_unreadable = |skill: &str| {
            tests.iter().any(|test| test.name.kind == Kind::Load && test.name.skill == skill)
        };
        let is_unused = |file: &PathBuf| {
            let Some(path) = InnerPath::between(&self.folder, file) else { return false };
            let [skill, kind, name] = path.as_str().split('/').collect::<Vec<_>>()[..] else {
                return false;
            };
            let is_orphan = |(id, _): (&str, _)| {
                !used.contains(
                    &file.with_file_name(format!("{}.json", id.split('@').next().unwrap_or(id))),
                )
            };
            name.starts_with(disk::PARTIAL_PREFIX)
                || (!UNSEEN.contains(&kind)
                    && !is_unreadable(skill)
                    && parse(name).is_some_and(is_orphan))
        };
        let files = WalkDir::new(&self.folder).sort_by_file_name().into_iter().flatten();
        files
            .filter(|file| file.file_type().is_file())
            .map(|file| file.into_path())
            .filter(is_unused)
            .collect()
    }
}

/// The folder of a test's recordings, below the top.
fn drawer(test: &Test) -> PathBuf {
    let [rust, ticket, _] = UNSEEN;
    let kind = match test.case() {
        Some(case) if case.body.is_some() => rust.to_owned(),
        Some(case) if case.ticket.is_some() => ticket.to_owned(),
        _ => test.name.kind.to_string(),
    };
    Path::new(&test.name.skill).join(kind)
}

fn index(folders: [&Path; 2]) -> Index {
    let entry = |path: PathBuf| {
        let (_, number) = parse(path.file_name()?.to_str()?)?;
        Some(((Recording::load(&path, "").ok()??.fingerprint, number), path))
    };
    let mut index = Index::new();
    for (key, path) in folders
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .filter_map(|file| entry(file.path()))
    {
        index.entry(key).or_default().push(path);
    }
    index
}

/// The test's id and the attempt's number in the name of a file.
fn parse(name: &str) -> Option<(&str, u32)> {
    let stem = name.strip_suffix(".json")?;
    stem.split_once('~').map_or(Some((stem, 1)), |(id, number)| Some((id, number.parse().ok()?)))
}
