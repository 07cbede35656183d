//! Walks a tree for skills, skipping generated folders and dependencies.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::settings::PRIVATE_DIR;
use crate::suite::skill::skill_file;

/// Folders that tools fill and can fill again.
const DEPENDENCY_FOLDERS: &[&str] = &[
    ".git",
    "node_modules",
    ".venv",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".next",
    ".cache",
];

/// A `SKILL.md` below one of these is a test's input.
const FIXTURE_FOLDERS: &[&str] = &["evals", "fixtures", "testdata", "__fixtures__"];

pub(crate) fn is_dependency_folder(folder: &Path) -> bool {
    is_one_of(folder, DEPENDENCY_FOLDERS)
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| folder.join(mark).exists())
}

/// Whether `folder` was filled by a tool, ourselves included.
pub(crate) fn is_generated(folder: &Path) -> bool {
    is_dependency_folder(folder)
        || is_one_of(folder, &[PRIVATE_DIR])
        || ["results.jsonl", "run.json"].iter().all(|mark| folder.join(mark).exists())
}

fn is_one_of(folder: &Path, names: &[&str]) -> bool {
    folder.file_name().and_then(OsStr::to_str).is_some_and(|name| names.contains(&name))
}

/// The folders at and below `tree`, links included, that pass `enter`.
pub(crate) fn folders(tree: &Path, enter: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut walk = WalkDir::new(tree).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let is_link = entry.path_is_symlink() && entry.path().is_dir();
        if !entry.file_type().is_dir() && !is_link {
            continue;
        }
        if entry.depth() == 0 || (!is_generated(entry.path()) && enter(entry.path())) {
            found.push(entry.into_path());
        } else if !is_link {
            walk.skip_current_dir();
        }
    }
    found
}

/// Every `SKILL.md` in `trees`, once each however many links lead to it. Those in hidden folders
/// come last, since they are usually installed copies.
pub(crate) fn skill_files(trees: &[PathBuf]) -> Vec<PathBuf> {
    let enter = |folder: &Path| !is_one_of(folder, FIXTURE_FOLDERS) || skill_file(folder).is_some();
    let mut seen = HashSet::new();
    let mut files: Vec<PathBuf> = trees
        .iter()
        .flat_map(|tree| folders(tree, enter))
        .filter_map(|folder| skill_file(&folder))
        .filter_map(|file| Some(dunce::canonicalize(file.parent()?).ok()?.join(file.file_name()?)))
        .filter(|file| seen.insert(file.clone()))
        .collect();
    files.sort_by_cached_key(|file| {
        let hidden = file.iter().filter(|part| part.as_encoded_bytes().starts_with(b".")).count();
        (hidden, file.iter().count(), file.clone())
    });
    files
}
