//! Finds the stored files that no test uses any more.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::answers::AnswerFile;
use super::content::Recording;
use super::large;
use super::store::{ANSWERS, RUST, Store, folder_of, parse, tallies_beside};
use super::tally_file::read_tally;
use crate::files::{InnerPath, disk};
use crate::suite::{Kind, Test, slug};

/// The tests that Cargo lists, as the ids that their cases have.
pub(crate) struct ListedTests(HashSet<String>);

impl ListedTests {
    /// `names` are as libtest and our harness print them.
    pub fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let id = |name: &str| match name.split_once("::eval::") {
            Some((_, id)) => {
                [id.split("::").next().unwrap_or(id).to_owned(), name.replace("::", ".")]
            }
            None => [slug(&name.replace("::", ".")), name.replace("::", ".")],
        };
        Self(names.flat_map(id).collect())
    }

    /// The id of an `Eval` also has the name of its target in front, and may have a number behind. An id
    /// with a hyphen was made from a prompt or cut short, so nothing is known of its test.
    fn has(&self, id: &str) -> bool {
        let unnumbered = id
            .rsplit_once('.')
            .filter(|(_, number)| number.parse::<u32>().is_ok())
            .map_or(id, |(id, _)| id);
        let without_target = unnumbered.split_once('.').map_or(id, |(_, rest)| rest);
        id.contains('-') || self.0.contains(id) || self.0.contains(without_target)
    }
}

/// A recording or a tally.
struct TestFile {
    path: PathBuf,
    skill: String,
    kind: String,
    /// Its name without the entry of the matrix, the arm and the attempt's number.
    id: String,
}

/// The stored files that neither `tests` nor the cases `in_rust` would use. Leaves out the files of
/// tickets, of skills with an unreadable suite, and of cases in Rust if those are not known.
pub(crate) fn unused_files(
    store: &Store,
    tests: &[Test],
    in_rust: Option<&ListedTests>,
) -> Vec<PathBuf> {
    let (mut partial, mut shared) = (Vec::new(), BTreeSet::new());
    let recordings = files_in(&store.folder, &mut partial, &mut shared);
    let tallies = files_in(&tallies_beside(&store.folder), &mut partial, &mut shared);

    // A test keeps its files for every matrix entry and arm, since other flags may select them.
    let mut used =
        HashSet::<PathBuf>::from_iter(tests.iter().map(|test| folder_of(test).join(&test.name.id)));
    in_rust.iter().for_each(|listed| used.extend(used_in_rust(listed, &recordings, &tallies)));
    let is_unused = |file: &TestFile| {
        let is_known = [Kind::Eval, Kind::Trigger].iter().any(|kind| kind.to_string() == file.kind)
            || (file.kind == RUST && in_rust.is_some());
        let is_unreadable =
            tests.iter().any(|test| test.name.kind == Kind::Load && test.name.skill == file.skill);
        is_known && !is_unreadable && !used.contains(&file.stem())
    };
    for kept in recordings.iter().filter(|file| !is_unused(file)) {
        if !shared.is_empty() {
            store.keep_used(&kept.path, &kept.skill, &mut shared);
        }
    }
    let of_tests = recordings.into_iter().chain(tallies).filter(is_unused).map(|file| file.path);
    partial.into_iter().chain(of_tests).chain(shared).collect()
}

/// The private folders of the recordings and tallies that newer ones have replaced.
pub(crate) fn set_aside_folders(store: &Store) -> Vec<PathBuf> {
    let tops = [store.private.clone(), tallies_beside(&store.private)];
    let entries =
        tops.into_iter().flat_map(|top| WalkDir::new(top).min_depth(3).max_depth(3)).flatten();
    let folders =
        entries.filter(|entry| entry.file_type().is_dir() && entry.file_name() != large::FOLDER);
    folders.map(walkdir::DirEntry::into_path).collect()
}

impl TestFile {
    fn stem(&self) -> PathBuf {
        Path::new(&self.skill).join(&self.kind).join(&self.id)
    }
}

/// The tests' files below `top`. It adds the half-written files to `partial`, and those that
/// recordings refer to, to `shared`.
fn files_in(
    top: &Path,
    partial: &mut Vec<PathBuf>,
    shared: &mut BTreeSet<PathBuf>,
) -> Vec<TestFile> {
    let mut files = Vec::new();
    let entries = WalkDir::new(top).sort_by_file_name().into_iter().flatten();
    for path in
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
    {
        let Some(inner) = InnerPath::between(top, &path) else { continue };
        match inner.as_str().split('/').collect::<Vec<_>>()[..] {
            [.., name] if name.starts_with(disk::PARTIAL_PREFIX) => partial.push(path),
            [_, _, large::FOLDER, name] if !name.starts_with('.') => shared.extend([path]),
            [_, ANSWERS, _] => shared.extend(
                AnswerFile::read(&path, "")
                    .is_ok_and(|answers| answers.has_recording)
                    .then_some(path),
            ),
            [skill, kind, name] => files.extend(parse(name).map(|(id, _)| TestFile {
                path,
                skill: skill.to_owned(),
                kind: kind.to_owned(),
                id: id.split(['+', '@']).next().unwrap_or(id).to_owned(),
            })),
            _ => {}
        }
    }
    files
}

/// The stems of the files that the `listed` tests use. The recording of an `Eval` is named after what is
/// asked. It is in use if a listed test's tally counts it, or if it is the latest that such a test has made.
fn used_in_rust(
    listed: &ListedTests,
    recordings: &[TestFile],
    tallies: &[TestFile],
) -> Vec<PathBuf> {
    let tallies =
        Vec::from_iter(tallies.iter().filter(|file| file.kind == RUST && listed.has(&file.id)));
    let counted = tallies
        .iter()
        .filter_map(|file| read_tally(&file.path, "").ok()?)
        .flat_map(|tally| tally.recorded.into_values());
    let counted = HashSet::<String>::from_iter(counted);
    let (mut used, mut latest) =
        (Vec::from_iter(tallies.iter().map(|file| file.stem())), BTreeMap::new());
    for file in recordings.iter().filter(|file| file.kind == RUST) {
        let Ok(Some(recording)) = Recording::load(&file.path, "") else {
            used.push(file.stem());
            continue;
        };
        let maker = recording.test.split("::").nth(2).unwrap_or_default();
        if counted.contains(&recording.id) || (maker == file.id && listed.has(maker)) {
            used.push(file.stem());
        }
        if listed.has(maker) {
            let own = (recording.recorded_at, counted.contains(&recording.id), file.stem());
            let best = latest.entry(recording.test).or_insert(own.clone());
            *best = own.max(best.clone());
        }
    }
    used.into_iter().chain(latest.into_values().map(|(.., stem)| stem)).collect()
}
