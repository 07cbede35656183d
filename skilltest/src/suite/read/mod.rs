//! Reads a file that may be a suite.

mod case;
mod check;
mod checklist;
mod conversation;
mod entries;
mod environment;
mod fake;
mod field;
mod keys;
mod markdown;
mod mock_folder;
mod mock_list;
mod phrase;
pub(super) mod plugin;
mod retrieval;
#[cfg(test)]
mod schema;
mod script;
mod suite_file;
mod trigger;

use std::path::{Path, PathBuf};

use self::suite_file::SuiteFile;
pub(super) use self::suite_file::{DeclaredTest, SuiteContent, SuiteReading};
use super::file_name::{is_named_like_a_suite, is_named_like_results, may_be_suite};
use super::forge;
use super::name::slug;
use crate::document::Syntax;
use crate::problem::{Location, Problem};
use crate::settings::Project;

/// `is_given` says that the user named this very file as a suite.
pub(super) fn file(file: &Path, is_given: bool, project: &Project) -> SuiteReading {
    let is_expected = is_given || is_named_like_a_suite(file);
    let is_among_evals = file.parent().is_some_and(|folder| folder.ends_with("evals"));
    let document = match Syntax::of(file) {
        _ if file.is_dir() => return plugin::read(file, project),
        _ if is_named_like_results(file) && !is_expected => Ok(None),
        None if !is_expected => Ok(None),
        None => Err(Problem::new("only JSON and YAML suites are read")
            .at(Location::file(project.show(file)))
            .note("write its entries as one JSON list")),
        Some(_) => project.read(file).map(Some),
    };
    let (content, warnings) = match document {
        Ok(Some(document)) => {
            return entries::read(SuiteFile::new(&document, file, project), is_expected);
        }
        Err(problem) if is_expected => (Err(problem), None),
        // It may be an input that is broken on purpose, so this is only a warning.
        Err(problem) if is_among_evals => {
            (Ok(SuiteContent::Other), Some(problem.note("if this is a suite, it is not run")))
        }
        Err(_) | Ok(None) => (Ok(SuiteContent::Other), None),
    };
    SuiteReading { content, hint: None, warnings: Vec::from_iter(warnings) }
}

/// Whether a file holds checks, or a folder earlier results. No agent may see either.
pub(crate) fn holds_answers(file: &Path, project: &Project) -> bool {
    if file.is_dir() {
        return forge::is_export(file);
    }
    let from_root = file.strip_prefix(&project.root).unwrap_or(file);
    (may_be_suite(from_root) || from_root.to_string_lossy().contains("criteria"))
        && !matches!(self::file(file, false, project).content, Ok(SuiteContent::Other))
}

/// The possible suites directly in `folder`, which the user named or in which BMad would look.
pub(super) fn plugin_cases_and_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        entries.filter(|path| Syntax::of(path).is_some() || plugin::is_case(path)).collect();
    files.sort_by_key(|file| (stem(file).is_some(), file.clone()));
    files
}

/// Whether the entries of `file` may belong to skills other than its own.
pub(super) fn may_name_others(file: &Path) -> bool {
    stem(file).is_some()
        || file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("triggers"))
}

/// What the ids of `file` start with, unless it has one of the usual names.
pub(super) fn stem(file: &Path) -> Option<String> {
    let stem = file.file_stem().filter(|_| !file.is_dir())?.to_string_lossy();
    let is_usual = ["evals", "triggers", "cases", "scripts"].contains(&&*stem.to_lowercase());
    (!is_usual).then(|| slug(&stem))
}
