//! Finds skills and the files that may be their suites, by names alone.

mod owner;
mod walk;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub(super) use self::owner::{Owners, places, rank};
pub(super) use self::walk::{folders, skill_file, skill_files};
pub(crate) use self::walk::{is_dependency_folder, is_generated};
use super::read::plugin;
use crate::document::Syntax;

/// Folders that hold a suite's inputs or results, and never a suite.
const NOT_SUITES: &[&str] = &[
    "fixtures",
    "__fixtures__",
    "testdata",
    "files",
    "setup",
    "inputs",
    "outputs",
    "results",
    "graders",
    "snapshots",
    "recordings",
    ".github",
];

const EVALS: &[&str] = &["eval", "evals"];

/// Words in the name of a folder of suites.
const SUITE_FOLDERS: &[&str] = &["eval", "evals", "evaluations", "test", "tests", "testing"];

/// Parts of the name of a suite.
const SUITE_NAMES: &[&str] = &["eval", "trigger", "retrieval"];

/// Words in the name of a file that tells of a suite, and is none.
const RESULT_NAMES: &[&str] = &[
    "schema",
    "report",
    "result",
    "results",
    "benchmark",
    "grading",
    "metadata",
    "timing",
    "metrics",
    "feedback",
    "summary",
    "history",
];

/// The files below `tree` that may be suites, and the folders that are `claude plugin eval` cases.
pub(super) fn candidates(tree: &Path, is_ours: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut walk = WalkDir::new(tree).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let path = entry.path();
        if !entry.file_type().is_dir() {
            let below = path
                .strip_prefix(tree.parent().filter(|_| is_suite_folder(tree)).unwrap_or(tree))
                .unwrap_or(path);
            found.extend(
                (entry.depth() == 0 || (may_be_suite(below) && path.is_file()))
                    .then(|| path.to_owned()),
            );
        } else if entry.depth() > 0 {
            let name = entry.file_name().to_string_lossy();
            let is_skill = skill_file(path).is_some();
            let is_case = plugin::is_case(path);
            let holds_none =
                (NOT_SUITES.contains(&&*name) && !is_skill) || name.starts_with("iteration-");
            found.extend(is_case.then(|| path.to_owned()));
            if is_case || holds_none || is_generated(path) || is_ours(path) {
                walk.skip_current_dir();
            }
        }
    }
    found
}

/// Whether a file at `path`, which starts below the project root, is worth opening.
pub(crate) fn may_be_suite(path: &Path) -> bool {
    let stem = lowercase(path.file_stem());
    let is_data = Syntax::of(path).is_some() || path.extension() == Some("jsonl".as_ref());
    is_data
        && (SUITE_NAMES.iter().any(|part| stem.contains(part))
            || path.ancestors().skip(1).any(is_suite_folder))
}

pub(super) fn is_suite_folder(folder: &Path) -> bool {
    has_word(folder.file_name(), SUITE_FOLDERS)
}

/// Whether the name of `file` says that it is a suite, so that it is an error if it is none.
pub(super) fn is_named_like_a_suite(file: &Path) -> bool {
    const WORDS: &[&str] = &[
        "trigger",
        "triggers",
        "triggering",
        "cases",
        "criteria",
        "queries",
        "scenarios",
        "retrieval",
        "scripts",
    ];
    let is_below = |words: &[&str]| {
        file.ancestors().skip(1).take(3).any(|folder| has_word(folder.file_name(), words))
    };
    // Among a program's own tests, `cases.json` is anything at all.
    let is_named = (has_word(file.file_stem(), EVALS) && is_below(SUITE_FOLDERS))
        || (has_word(file.file_stem(), WORDS) && is_below(EVALS));
    is_named && !is_named_like_results(file)
}

pub(super) fn is_named_like_results(file: &Path) -> bool {
    let stem = lowercase(file.file_stem());
    // Only the last word, since a skill may be called `report-writer`.
    stem.rsplit(|c: char| !c.is_alphabetic())
        .find(|word| !word.is_empty())
        .is_some_and(|last| RESULT_NAMES.contains(&last))
}

fn has_word(name: Option<&OsStr>, words: &[&str]) -> bool {
    lowercase(name).split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
}

fn lowercase(name: Option<&OsStr>) -> String {
    name.unwrap_or_default().to_string_lossy().to_lowercase()
}
