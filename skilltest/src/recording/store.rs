//! Where recordings are kept: `<skill>/<kind>/<id>[+<entry>][@<variant>][~<attempt>].json`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use json::json;
use walkdir::WalkDir;

use super::fingerprint::Fingerprint;
use super::large::{self, Storage};
use super::stored::Recording;
use crate::attempt::Inputs;
use crate::files::{InnerPath, digest, disk};
use crate::problem::Result;
use crate::settings::{PRIVATE_DIR, Project};
use crate::suite::{Kind, Test, Variant};

/// The folders for tests that a search of the project may not find: cases in Rust, tickets that
/// flags name, and verdicts that are stored by the hash of what they judge.
const UNSEEN: [&str; 3] = ["rust", "ticket", "verdicts"];

type ByFingerprint = HashMap<(Fingerprint, u32), Vec<PathBuf>>;

pub(crate) struct Store {
    folder: PathBuf,
    /// Where the attempts of experiments go, which the user is not meant to commit.
    private: PathBuf,
    /// What each folder held when this process first missed a recording in it.
    indexes: Mutex<HashMap<PathBuf, ByFingerprint>>,
}

impl Store {
    pub fn of(project: &Project) -> Self {
        Self {
            folder: project.recordings.clone(),
            private: project.root.join(PRIVATE_DIR).join("recordings"),
            indexes: Mutex::default(),
        }
    }

    pub fn path(&self, test: &Test, number: u32) -> PathBuf {
        let variant =
            test.variant.as_ref().map_or(String::new(), |variant| format!("@{}", variant.name()));
        let number = if number == 1 { String::new() } else { format!("~{number}") };
        let id = test.shared_as().unwrap_or(&test.name.id);
        let name = format!("{id}{}{variant}{number}.json", test.name.entry_suffix());
        self.top(test).join(folder_of(test)).join(name)
    }

    fn top(&self, test: &Test) -> &Path {
        let is_committed = test.variant.as_ref().is_none_or(Variant::is_baseline);
        if is_committed { &self.folder } else { &self.private }
    }

    /// Where the verdicts on a result that needed no agent are kept, for all tests with that result.
    pub fn path_by_content(&self, test: &Test, recording: &Recording) -> PathBuf {
        let [.., verdicts] = UNSEEN;
        let content = json!([recording.fingerprint, recording.transcript.steps, recording.files]);
        let name = digest(content.to_string()) + ".json";
        self.top(test).join(&test.name.skill).join(verdicts).join(name)
    }

    /// Where the verdicts go on an attempt that only a finished run still has.
    pub fn path_of_regraded(&self, test: &Test, recording: &Recording) -> PathBuf {
        let name = digest(json!([recording.identity(), recording.transcript]).to_string());
        self.private.join(&test.name.skill).join("regraded").join(name + ".json")
    }

    /// Other recordings with this fingerprint, newest first: under an earlier id, from before a matrix was added,
    /// of the other arm, at the baseline's revision, of an experiment, or set aside.
    pub fn alike(
        &self,
        test: &Test,
        number: u32,
        fingerprint: &Fingerprint,
    ) -> Vec<(PathBuf, Recording)> {
        let mut folders = vec![self.folder.join(folder_of(test))];
        if let Some(Variant::Old { recordings: Some(committed), .. }) = &test.variant {
            folders.push(committed.join(folder_of(test)));
        }
        folders.push(self.private.join(folder_of(test)));
        // The baseline's recording may have been written since its folder was indexed.
        let baseline = test.on(Variant::Old { skill: PathBuf::new(), recordings: None });
        let mut paths = vec![self.path(&baseline, number)];
        let mut indexes = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        for folder in folders {
            let index = indexes.entry(folder).or_insert_with_key(|folder| index(folder));
            paths.extend(index.get(&(fingerprint.clone(), number)).into_iter().flatten().cloned());
        }
        drop(indexes);
        paths.extend(disk::paths_in(&self.aside(test, number, fingerprint)).unwrap_or_default());
        let recordings = paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), Recording::load(&path, "").ok()??)));
        let mut alike = Vec::from_iter(
            recordings
                .filter(|(_, recording)| recording.fingerprint.without_files() == *fingerprint),
        );
        alike.sort_by(|(_, a), (_, b)| b.recorded_at.cmp(&a.recorded_at));
        alike
    }

    /// Removes a recording that another has superseded, unless it is one that the user commits.
    pub fn forget(&self, path: &Path) {
        if path.starts_with(&self.private) {
            let _ = fs::remove_file(path);
        }
    }

    /// Keeps a copy of a stale recording that is about to be replaced, since the user may go back
    /// to that text or that model.
    pub fn set_aside(&self, test: &Test, number: u32, project: &Project) -> Result<()> {
        let Ok(Some(stale)) = Recording::load(&self.path(test, number), "") else { return Ok(()) };
        project.private_dir()?;
        let made_with = json!([
            stale.agent,
            stale.model,
            stale.provider,
            stale.settings,
            stale.variables,
            stale.fingerprint,
            stale.reads
        ]);
        let file = self
            .aside(test, number, &stale.fingerprint.without_files())
            .join(digest(made_with.to_string()) + ".json");
        stale.save(&file, Storage::Project(&Inputs::default())).map(drop)
    }

    fn aside(&self, test: &Test, number: u32, fingerprint: &Fingerprint) -> PathBuf {
        self.private.join(folder_of(test)).join(digest(json!([fingerprint, number]).to_string()))
    }

    /// The files that none of `tests` would replay, however many attempts it makes. Keeps those of
    /// [`UNSEEN`] tests, and of skills with a suite that cannot be read.
    pub fn unused(&self, tests: &[Test]) -> Vec<PathBuf> {
        // A test keeps its files for every matrix entry and arm, since other flags may select them.
        let stem = |test: &Test| self.folder.join(folder_of(test)).join(&test.name.id);
        let used: HashSet<PathBuf> = tests.iter().map(stem).collect();
        let is_unreadable = |skill: &str| {
            tests.iter().any(|test| test.name.kind == Kind::Load && test.name.skill == skill)
        };
        let is_unused = |file: &PathBuf| {
            let Some(path) = InnerPath::between(&self.folder, file) else { return false };
            let [skill, kind, name] = path.as_str().split('/').collect::<Vec<_>>()[..] else {
                return false;
            };
            let is_orphan = |(id, _): (&str, _)| {
                !used.contains(&file.with_file_name(id.split(['+', '@']).next().unwrap_or(id)))
            };
            let is_known = !UNSEEN.contains(&kind) && !is_unreadable(skill);
            name.starts_with(disk::PARTIAL_PREFIX)
                || (is_known && parse(name).is_some_and(is_orphan))
        };
        let entries = WalkDir::new(&self.folder).sort_by_file_name().into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        let (mut unused, used): (Vec<_>, Vec<_>) =
            files.map(|file| file.into_path()).partition(is_unused);
        unused.extend(unreferenced(&used));
        unused
    }
}

/// Whether `path`, from the folder of all recordings, is that of a test's first attempt with the skill
/// as it is. Only that one holds the test's result.
pub(crate) fn holds_result(path: &str) -> bool {
    let ([.., verdicts], parts) = (UNSEEN, Vec::from_iter(path.split('/')));
    let [_, kind, name] = parts[..] else { return false };
    kind != verdicts && parse(name).is_some_and(|(id, number)| number == 1 && !id.contains('@'))
}

/// The folder of a test's recordings, relative to the committed or the private folder.
fn folder_of(test: &Test) -> PathBuf {
    let [rust, ticket, _] = UNSEEN;
    let kind = match test.case() {
        Some(case) if case.grading.body.is_some() => rust.to_owned(),
        Some(case) if case.agent_task().is_some_and(|task| task.ticket.is_some()) => {
            ticket.to_owned()
        }
        _ => test.name.kind.to_string(),
    };
    Path::new(&test.name.skill).join(kind)
}

/// The large files among `files` that none of the recordings among them refers to. Beside a recording
/// that cannot be read, all are kept.
fn unreferenced(files: &[PathBuf]) -> Vec<PathBuf> {
    let is_large = |file: &&PathBuf| {
        file.parent().is_some_and(|folder| folder.ends_with(large::FOLDER))
            && file.extension().is_none()
            && !file.ends_with(".gitattributes")
    };
    let mut left = BTreeSet::from_iter(files.iter().filter(is_large).cloned());
    let folders =
        BTreeSet::from_iter(left.iter().filter_map(|file| Some(file.parent()?.to_owned())));
    for file in files.iter().filter(|file| folders.contains(&large::folder_of(file))) {
        match Recording::load(file, "") {
            Ok(recording) => {
                let used =
                    recording.map(|mut recording| recording.stored_files()).unwrap_or_default();
                left.retain(|large| !used.contains(large));
            }
            Err(_) => left.retain(|large| !large.starts_with(large::folder_of(file))),
        }
    }
    left.into_iter().collect()
}

fn index(folder: &Path) -> ByFingerprint {
    let entry = |path: PathBuf| {
        let (_, number) = parse(path.file_name()?.to_str()?)?;
        Some(((Recording::load(&path, "").ok()??.fingerprint.without_files(), number), path))
    };
    let mut index = ByFingerprint::new();
    for (key, path) in disk::paths_in(folder).unwrap_or_default().into_iter().filter_map(entry) {
        index.entry(key).or_default().push(path);
    }
    index
}

/// The test's id and the attempt's number in the name of a file.
fn parse(name: &str) -> Option<(&str, u32)> {
    let stem = name.strip_suffix(".json")?;
    stem.split_once('~').map_or(Some((stem, 1)), |(id, number)| Some((id, number.parse().ok()?)))
}
