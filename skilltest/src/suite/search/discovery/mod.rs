//! Finds skills and the files that may be their suites, by names alone.

mod owner;
mod walk;

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub(in crate::suite) use self::owner::{Owners, places, rank, shared_ending, shared_folders};
pub(in crate::suite) use self::walk::{folders, skill_files};
use super::file_name::{is_fixture_folder, is_suite_folder, may_hold_tests};
use crate::suite::model::generated::is_generated;

/// The files below `tree` that may hold tests, and the folders that are one case each.
pub(in crate::suite) fn candidates(
    tree: &Path,
    is_case_folder: fn(&Path) -> bool,
    is_ours: impl Fn(&Path) -> bool,
    leads_to_a_skill: impl Fn(&Path) -> bool,
) -> Vec<PathBuf> {
    let top = tree.parent().filter(|_| is_suite_folder(tree)).unwrap_or(tree);
    let mut found = Vec::new();
    let mut walk = WalkDir::new(tree).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let path = entry.path();
        if !entry.file_type().is_dir() {
            if entry.depth() == 0 || (may_hold_tests(path, top) && path.is_file()) {
                found.push(path.to_owned());
            }
        } else if entry.depth() > 0 {
            let is_case = is_case_folder(path);
            // Enter a folder with a fixture's name, such as `setup`, if it holds skills.
            let is_on_the_way = || {
                leads_to_a_skill(path)
                    && !path.strip_prefix(top).unwrap_or(path).ancestors().any(is_suite_folder)
            };
            let holds_none = is_fixture_folder(path) && !is_on_the_way();
            found.extend(is_case.then(|| path.to_owned()));
            if is_case || holds_none || is_generated(path) || is_ours(path) {
                walk.skip_current_dir();
            }
        }
    }
    found
}
