//! Tells the folders that tools fill from those that people write.

use std::ffi::OsStr;
use std::path::Path;

use crate::settings::PRIVATE_DIR;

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

pub(in crate::suite) fn is_one_of(folder: &Path, names: &[&str]) -> bool {
    folder.file_name().and_then(OsStr::to_str).is_some_and(|name| names.contains(&name))
}

/// Whether programs fill `folder` again by themselves, so that no command misses it.
pub(crate) fn is_cache(folder: &Path) -> bool {
    ["__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"]
        .iter()
        .any(|name| folder.ends_with(name))
}
