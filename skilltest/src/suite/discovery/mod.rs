//! Finds skills and the files that may be their suites, by names alone.

mod owner;
mod walk;

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub(super) use self::owner::{Owners, places, rank};
pub(super) use self::walk::{folders, skill_files};
use super::file_name::{is_suite_folder, may_be_suite};
use super::generated::is_generated;
use super::read::plugin;
use super::skill::skill_file;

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
    "mocks",
    "snapshots",
    "recordings",
    ".github",
];

/// The files below `tree` that may be suites, and the folders that are `claude plugin eval` cases.
pub(super) fn candidates(tree: &Path, is_ours: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let base = tree.parent().filter(|_| is_suite_folder(tree)).unwrap_or(tree);
    let mut found = Vec::new();
    let mut walk = WalkDir::new(tree).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let path = entry.path();
        if !entry.file_type().is_dir() {
            let below = path.strip_prefix(base).unwrap_or(path);
            if entry.depth() == 0 || (may_be_suite(below) && path.is_file()) {
                found.push(path.to_owned());
            }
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
