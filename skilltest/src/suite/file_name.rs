//! What the name of a file says about whether it is a suite.

use std::ffi::OsStr;
use std::path::Path;

use crate::document::Syntax;

const EVALS: &[&str] = &["eval", "evals"];

/// Words in the name of a folder of suites.
const SUITE_FOLDERS: &[&str] = &["eval", "evals", "evaluations", "test", "tests", "testing"];

/// Parts of the name of a suite.
const SUITE_NAMES: &[&str] = &["eval", "trigger", "retrieval"];

/// Words in the name of a file that is about a suite, such as its results, and is not one itself.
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

/// Whether a file at `path`, which starts below the project root, is worth opening.
pub(super) fn may_be_suite(path: &Path) -> bool {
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
    // Among a program's own tests, a `cases.json` could be anything.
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
