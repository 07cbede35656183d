//! What the name of a file says about whether it is a suite.

use std::ffi::OsStr;
use std::path::Path;

use crate::document::{RowSyntax, Syntax};
use crate::suite::model::skill::{Skill, folder_name, skill_file};

const EVALS: &[&str] = &["eval", "evals"];

/// Folders that hold a suite's inputs or results, and never a suite.
const FIXTURE_FOLDERS: &[&str] = &[
    "fixture",
    "fixtures",
    "__fixtures__",
    "testdata",
    "files",
    "setup",
    "scaffolds",
    "inputs",
    "outputs",
    "results",
    "reports",
    "graders",
    "mocks",
    "snapshots",
    "recordings",
    "tallies",
];

/// Words in the name of a file of tests, where it lies beside a skill or among its evals.
const TEST_NAMES: &[&str] = &[
    "eval",
    "evals",
    "evaluation",
    "evaluations",
    "test",
    "tests",
    "testcases",
    "scenario",
    "scenarios",
    "cases",
    "triggers",
];

/// Words in the names of routine project files, such as a readme or a lock file.
const UPKEEP_NAMES: &[&str] = &[
    "readme",
    "changelog",
    "license",
    "contributing",
    "agents",
    "claude",
    "skill",
    "package",
    "tsconfig",
    "config",
    "requirements",
    "pyproject",
    "lock",
];

/// Extensions of formats in which people write tests that we cannot run.
const PROSE_EXTENSIONS: &[&str] =
    &["md", "markdown", "txt", "toml", "xml", "feature", "xlsx", "jsonc", "json5"];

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
    "scores",
    "scorecard",
];

/// Whether the path of `file` suggests tests. The names of `top` and its ancestors do not count.
pub(in crate::suite) fn may_hold_tests(file: &Path, top: &Path) -> bool {
    let (below, stem) = (file.strip_prefix(top).unwrap_or(file), lowercase(file.file_stem()));
    if is_data(file) {
        return SUITE_NAMES.iter().any(|part| stem.contains(part))
            || below.ancestors().skip(1).any(is_suite_folder)
            || (stem.contains("test")
                && has_word(file.file_stem(), &["prompts", "cases", "testcases"]))
            || is_beside_a_skill(file);
    }
    let is_prose = PROSE_EXTENSIONS.contains(&&*lowercase(file.extension()));
    (is_prose || stem == "eval" || stem.ends_with(".eval"))
        && !is_project_boilerplate(file)
        && (is_beside_a_skill(file) || is_among_tests(file, top))
}

pub(in crate::suite) fn is_data(file: &Path) -> bool {
    Syntax::of(file).is_some() || RowSyntax::of(file).is_some()
}

pub(in crate::suite) fn is_markdown(file: &Path) -> bool {
    matches!(&*lowercase(file.extension()), "md" | "markdown")
}

pub(in crate::suite) fn is_beside_a_skill(file: &Path) -> bool {
    file.parent().and_then(skill_file).is_some()
}

/// Whether `file` is in an evals folder. A `tests` folder does not count: it may be a program's.
pub(in crate::suite) fn is_among_evals(file: &Path, top: &Path) -> bool {
    own_folders(file, top)
        .any(|folder| has_word(folder.file_name(), &[EVALS, &["evaluations"]].concat()))
}

/// Whether `file` is in a folder of evals or tests, which may be a program's own tests.
pub(in crate::suite) fn is_among_tests(file: &Path, top: &Path) -> bool {
    own_folders(file, top).any(is_suite_folder)
}

/// The outermost folder of tests that `file` lies in, or else its own folder.
pub(in crate::suite) fn tests_folder<'a>(file: &'a Path, top: &'a Path) -> &'a Path {
    let outermost = own_folders(file, top).filter(|folder| is_suite_folder(folder)).last();
    outermost.or(file.parent()).unwrap_or(file)
}

/// Whether `file` is directly in `evals`, or in `evals/<name>` for its `owner`.
pub(in crate::suite) fn is_in_place_for_suites(file: &Path, owner: Option<&Skill>) -> bool {
    let is_evals = |folder: &Path| EVALS.contains(&&*lowercase(folder.file_name()));
    let is_owners =
        |folder: &Path| owner.is_some_and(|owner| owner.is_called(&folder_name(folder)));
    file.parent().is_some_and(|folder| {
        is_evals(folder) || (is_owners(folder) && folder.parent().is_some_and(is_evals))
    })
}

pub(in crate::suite) fn is_among_fixtures(file: &Path, top: &Path) -> bool {
    file.ancestors().skip(1).take_while(|folder| *folder != top).any(is_fixture_folder)
}

/// The folders above `file`, up to but excluding `top` or its skill, whose name could be anything.
fn own_folders<'a>(file: &'a Path, top: &'a Path) -> impl Iterator<Item = &'a Path> {
    file.ancestors()
        .skip(1)
        .take_while(move |folder| *folder != top && skill_file(folder).is_none())
}

pub(in crate::suite) fn is_fixture_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_named_so = FIXTURE_FOLDERS.contains(&&*name) || name.starts_with("iteration-");
    (is_named_so && skill_file(folder).is_none()) || folder.ends_with(".github/workflows")
}

pub(in crate::suite) fn is_named_like_tests(file: &Path) -> bool {
    has_word(file.file_stem(), TEST_NAMES) && !is_named_like_results(file)
}

pub(in crate::suite) fn is_project_boilerplate(file: &Path) -> bool {
    let is_hidden = lowercase(file.file_name()).starts_with('.');
    is_hidden
        || (has_word(file.file_stem(), UPKEEP_NAMES) && !has_word(file.file_stem(), TEST_NAMES))
}

pub(in crate::suite) fn is_suite_folder(folder: &Path) -> bool {
    has_word(folder.file_name(), SUITE_FOLDERS)
}

/// Whether the name of `file` says that it is a suite, so that it is an error if it is none.
pub(in crate::suite) fn is_named_like_a_suite(file: &Path) -> bool {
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
        || (has_word(file.file_stem(), WORDS) && is_below(EVALS))
        || (lowercase(file.file_stem()) == "test-prompts" && is_beside_a_skill(file));
    is_named && !is_named_like_results(file)
}

pub(in crate::suite) fn is_named_like_results(file: &Path) -> bool {
    let stem = lowercase(file.file_stem());
    // Only the last word, since a skill may be called `report-writer`.
    stem.rsplit(|c: char| !c.is_alphabetic())
        .find(|word| !word.is_empty())
        .is_some_and(|last| RESULT_NAMES.contains(&last))
}

/// Whether the name of `file` consists only of words for tests and results, as `eval_metadata.json`
/// does, so that it cannot include a skill's name.
pub(in crate::suite) fn is_only_named_like_results(file: &Path) -> bool {
    let stem = lowercase(file.file_stem());
    let mut words = stem.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    is_named_like_results(file)
        && words.all(|word| {
            [RESULT_NAMES, TEST_NAMES, SUITE_NAMES].iter().any(|names| names.contains(&word))
        })
}

/// Whether the path of `file` alone suggests that it holds tests.
pub(in crate::suite) fn is_where_tests_are(file: &Path, top: &Path) -> bool {
    let is_placed_so =
        is_among_evals(file, top) || (is_beside_a_skill(file) && is_named_like_tests(file));
    is_placed_so && !is_project_boilerplate(file) && !is_named_like_results(file)
}

fn has_word(name: Option<&OsStr>, words: &[&str]) -> bool {
    lowercase(name).split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
}

fn lowercase(name: Option<&OsStr>) -> String {
    name.unwrap_or_default().to_string_lossy().to_lowercase()
}
