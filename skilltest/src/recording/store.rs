//! Where recordings, paid answers and tallies are kept.
//!
//! ```text
//! recordings/<skill>/<kind>/<id>[+<entry>][@<variant>][~<attempt>].json
//! recordings/<skill>/answers/<subject>.json
//! tallies/<skill>/<kind>/<id>[+<entry>][@<variant>].json
//! ```

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use json::json;
use walkdir::WalkDir;

use super::answers::AnswerFile;
use super::content::Recording;
use super::file::has_conflict;
use super::fingerprint::Fingerprint;
use super::large;
use super::large::Storage;
use super::summary::RecordingSummary;
use super::tally_file::{read_tally, write_tally};
use crate::attempt::Inputs;
use crate::files::{digest, disk};
use crate::mask::Masked;
use crate::problem::{OrProblem, Result};
use crate::settings::{PRIVATE_DIR, Project};
use crate::suite::{Test, Variant, slug};
use crate::tally::Tally;

/// The folders for tests that a search may not find: cases in Rust, and tickets named by flags.
pub(super) const RUST: &str = "rust";
const TICKET: &str = "ticket";

pub(super) const ANSWERS: &str = "answers";

/// How many replaced recordings are kept of one attempt, and how many tallies of one test.
const MAX_SET_ASIDE: usize = 5;

type ByFingerprint = HashMap<(Fingerprint, u32), Vec<PathBuf>>;

pub(crate) struct Store {
    pub(super) folder: PathBuf,
    /// The uncommitted folder, for experiments, further attempts and replaced recordings.
    pub(super) private: PathBuf,
    /// Each folder's recordings by fingerprint and attempt number, indexed when first searched.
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
        self.top(test).join(relative_path(test, number))
    }

    /// The private path for an attempt that only confirms a regression. Only its tally is
    /// committed.
    pub fn path_of_further(&self, test: &Test, number: u32) -> PathBuf {
        self.private.join(relative_path(test, number))
    }

    pub fn is_committed(&self, path: &Path) -> bool {
        path.starts_with(&self.folder)
    }

    /// The committed or the private file of the answers about a `subject` of `skill`.
    pub fn answers_path(&self, skill: &str, subject: &str, is_committed: bool) -> PathBuf {
        answers_in(if is_committed { &self.folder } else { &self.private }, skill, subject)
    }

    /// The other files that may have answers about a `subject` of `test`.
    pub fn other_answers(&self, test: &Test, subject: &str) -> Vec<PathBuf> {
        let tops = [&self.folder, &self.private].into_iter().chain(test.baselines_recordings());
        tops.map(|top| answers_in(top, &test.name.skill, subject)).collect()
    }

    pub fn tally_path(&self, test: &Test) -> PathBuf {
        tally_in(self.top(test), test)
    }

    /// For a `test` on a baseline that is a commit: the tally that the test has in that commit.
    pub fn committed_tally(&self, test: &Test) -> Option<Tally> {
        let (top, own) = (test.baselines_recordings()?, Test { variant: None, ..test.clone() });
        let in_recording =
            || RecordingSummary::of(&fs::read(top.join(relative_path(&own, 1))).ok()?)?.tally;
        read_tally(&tally_in(top, &own), "").ok()?.or_else(in_recording)
    }

    /// The other tally files that may be of the same skill version as the tally of `test`.
    pub fn other_tallies(&self, test: &Test) -> Vec<PathBuf> {
        let variants = [
            None,
            Some(Variant::Old { skill: PathBuf::new(), recordings: None }),
            Some(Variant::Model(String::new())),
            Some(Variant::Original),
        ];
        let mut paths = Vec::from_iter(
            variants.map(|variant| self.tally_path(&Test { variant, ..test.clone() })),
        );
        paths.extend(disk::paths_in(&self.replaced_tallies(test)).unwrap_or_default());
        paths
    }

    fn replaced_tallies(&self, test: &Test) -> PathBuf {
        tally_in(&self.private, &Test { variant: None, ..test.clone() }).with_extension("replaced")
    }

    /// How many tests in Rust and tickets have a tally. A search for suites does not find them.
    pub fn count_unlisted_tests(&self) -> usize {
        let files = WalkDir::new(tallies_beside(&self.folder)).min_depth(3).into_iter().flatten();
        let is_own = |file: &walkdir::DirEntry| !file.file_name().to_string_lossy().contains('@');
        let is_unlisted = |file: &walkdir::DirEntry| {
            [RUST, TICKET].iter().any(|kind| file.path().with_file_name("").ends_with(kind))
        };
        files.filter(|file| is_own(file) && is_unlisted(file)).count()
    }

    fn top(&self, test: &Test) -> &Path {
        let is_committed = test.variant.as_ref().is_none_or(Variant::is_baseline);
        if is_committed { &self.folder } else { &self.private }
    }

    /// The recordings with this fingerprint, newest first. They may be under another id or matrix
    /// entry, of the other arm, in the baseline's commit, from an experiment, or set aside.
    pub fn alike(
        &self,
        test: &Test,
        number: u32,
        fingerprint: &Fingerprint,
    ) -> Vec<(PathBuf, Recording)> {
        let mut folders = vec![self.folder.join(folder_of(test))];
        folders.extend(test.baselines_recordings().map(|top| top.join(folder_of(test))));
        folders.push(self.private.join(folder_of(test)));
        // The baseline's recording may have been written since its folder was indexed.
        let baselines = [
            Variant::Old { skill: PathBuf::new(), recordings: None },
            Variant::Model(String::new()),
        ];
        let mut paths = Vec::from(baselines.map(|baseline| self.path(&test.on(baseline), number)));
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
            recordings.filter(|(_, recording)| recording.fingerprint == *fingerprint),
        );
        alike.sort_by(|(_, a), (_, b)| b.recorded_at.cmp(&a.recorded_at));
        alike
    }

    /// Removes a superseded recording, unless it is in the committed folder.
    pub fn forget(&self, path: &Path) {
        if path.starts_with(&self.private) {
            let _ = fs::remove_file(path);
        }
    }

    /// Keeps a private copy of a `stale` recording, since the user may undo the change.
    pub fn set_aside(&self, stale: &Recording, test: &Test, number: u32) -> Result<()> {
        let folder = self.aside(test, number, &stale.fingerprint);
        stale.save(
            &folder.join(format!("{}.json", slug(&stale.id))),
            Storage::Project(&Inputs::default()),
        )?;
        let kept = keep_latest(&folder)?;
        let mut unused = disk::paths_in(&folder.join(large::FOLDER))?;
        kept.iter().for_each(|recording| self.keep_used(recording, &test.name.skill, &mut unused));
        unused.iter().try_for_each(|file| fs::remove_file(file).or_cannot("remove", file))
    }

    /// Keeps a private copy of the tally of an earlier version, since the user may go back to it.
    pub fn set_tally_aside(&self, replaced: &Masked<Tally>, test: &Test) -> Result<()> {
        let folder = self.replaced_tallies(test);
        write_tally(replaced, &folder.join(slug(&replaced.skill_version) + ".json"))?;
        keep_latest(&folder).map(drop)
    }

    /// Git takes the answers about two branches' recordings for one file that both have renamed. Neither
    /// can be read afterwards.
    pub fn remove_conflicting_answers(&self, skill: &str) -> Result<()> {
        let files = disk::paths_in(&self.folder.join(skill).join(ANSWERS))?;
        files
            .iter()
            .filter(|file| has_conflict(file))
            .try_for_each(|file| fs::remove_file(file).or_cannot("remove", file))
    }

    pub fn has_cases_in_rust(&self, skill: &str) -> bool {
        disk::paths_in(&self.folder.join(skill).join(RUST))
            .is_ok_and(|files| files.iter().any(|file| file.is_file()))
    }

    /// Removes the files that only the `replaced` recording, formerly at `path`, used. Its answers
    /// move to the private folder.
    pub fn release(&self, mut replaced: Recording, path: &Path, skill: &str) -> Result<()> {
        let identity = replaced.identity();
        let answers = self.answers_path(skill, &identity, true);
        let mut unused =
            BTreeSet::from_iter(replaced.stored_files().into_iter().chain([answers.clone()]));
        unused.retain(|file| file.exists());
        if unused.is_empty() || !self.is_committed(path) {
            return Ok(());
        }
        let others =
            WalkDir::new(self.folder.join(skill)).min_depth(2).max_depth(2).into_iter().flatten();
        for other in others.filter(|other| !other.path().with_file_name("").ends_with(ANSWERS)) {
            // Parsing every recording is slow, so first look for the same prompt or file.
            let text = fs::read_to_string(other.path()).unwrap_or_default();
            let names_a_file = unused
                .iter()
                .filter_map(|file| file.file_name()?.to_str())
                .any(|name| text.contains(name));
            if names_a_file || text.contains(&replaced.fingerprint.prompt) {
                self.keep_used(other.path(), skill, &mut unused);
            }
        }
        if unused.remove(&answers) {
            let private = self.answers_path(skill, &identity, false);
            AnswerFile::read(&answers, "").and_then(|answers| answers.write(&private)).ok();
            unused.insert(answers);
        }
        unused.iter().try_for_each(|file| fs::remove_file(file).or_cannot("remove", file))
    }

    /// Removes the files that `recording` uses from `unused`. An unreadable recording is assumed to
    /// use all of its skill's files.
    pub(super) fn keep_used(&self, recording: &Path, skill: &str, unused: &mut BTreeSet<PathBuf>) {
        match Recording::load(recording, "") {
            Ok(None) => {}
            Ok(Some(mut recording)) => {
                unused.remove(&self.answers_path(skill, &recording.identity(), true));
                let used = recording.stored_files();
                unused.retain(|file| !used.contains(file));
            }
            Err(_) => unused.retain(|file| !file.starts_with(self.folder.join(skill))),
        }
    }

    fn aside(&self, test: &Test, number: u32, fingerprint: &Fingerprint) -> PathBuf {
        self.private.join(folder_of(test)).join(digest(json!([fingerprint, number]).to_string()))
    }
}

/// The folder of the tallies that belong to the folder of `recordings`.
pub(crate) fn tallies_beside(recordings: &Path) -> PathBuf {
    recordings.with_file_name("tallies")
}

/// The path of an attempt's recording, relative to the committed or the private folder.
fn relative_path(test: &Test, number: u32) -> PathBuf {
    let number = if number == 1 { String::new() } else { format!("~{number}") };
    let id = test.shared_as().unwrap_or(&test.name.id);
    folder_of(test).join(format!("{id}{}{number}.json", suffix_of(test)))
}

fn tally_in(recordings: &Path, test: &Test) -> PathBuf {
    tallies_beside(recordings).join(relative_tally_path(test))
}

/// The path of a test's tally in a folder of tallies. Tests may share a recording, but never a tally.
pub(crate) fn relative_tally_path(test: &Test) -> PathBuf {
    folder_of(test).join(format!("{}{}.json", test.name.id, suffix_of(test)))
}

fn answers_in(recordings: &Path, skill: &str, subject: &str) -> PathBuf {
    recordings.join(skill).join(ANSWERS).join(format!("{subject}.json"))
}

fn suffix_of(test: &Test) -> String {
    let variant = test.variant.as_ref().map(|variant| format!("@{}", variant.name()));
    test.name.entry_suffix() + &variant.unwrap_or_default()
}

/// The folder of a test's recordings, relative to the committed or the private folder.
pub(super) fn folder_of(test: &Test) -> PathBuf {
    let kind = match test.case() {
        Some(case) if case.grading.body.is_some() => RUST.to_owned(),
        Some(case) if case.agent_task().is_some_and(|task| task.ticket.is_some()) => {
            TICKET.to_owned()
        }
        _ => test.name.kind.to_string(),
    };
    Path::new(&test.name.skill).join(kind)
}

/// Removes all but the latest files directly in `folder`, and returns those.
fn keep_latest(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files =
        Vec::from_iter(disk::paths_in(folder)?.into_iter().filter(|path| path.is_file()));
    files.sort_by_cached_key(|file| {
        Reverse(file.metadata().and_then(|about| about.modified()).ok())
    });
    for file in files.split_off(MAX_SET_ASIDE.min(files.len())) {
        fs::remove_file(&file).or_cannot("remove", &file)?;
    }
    Ok(files)
}

fn index(folder: &Path) -> ByFingerprint {
    let entry = |path: PathBuf| {
        let (_, number) = parse(path.file_name()?.to_str()?)?;
        Some(((Recording::load(&path, "").ok()??.fingerprint, number), path))
    };
    let mut index = ByFingerprint::new();
    for (key, path) in disk::paths_in(folder).unwrap_or_default().into_iter().filter_map(entry) {
        index.entry(key).or_default().push(path);
    }
    index
}

/// The test's id and the attempt's number in the name of a file.
pub(super) fn parse(name: &str) -> Option<(&str, u32)> {
    let stem = name.strip_suffix(".json")?;
    stem.split_once('~').map_or(Some((stem, 1)), |(id, number)| Some((id, number.parse().ok()?)))
}

/// Locks `path` against other processes, until the file is dropped.
pub(crate) fn lock_path(path: &Path, project: &Project) -> Result<File> {
    disk::lock_file(&project.private_dir()?.join("locks").join(digest(project.show(path))))
}
