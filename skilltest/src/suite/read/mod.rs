//! Reads a file or a folder that may hold tests.

mod arguments;
mod case;
mod check;
mod check_types;
mod checklist;
mod conversation;
mod entries;
mod environment;
mod fake;
mod field;
mod grader;
mod heading;
mod keys;
mod markdown;
mod marks;
mod mock_folder;
mod mock_list;
mod named_list;
mod phrase;
mod results;
mod retrieval;
mod runner;
#[cfg(test)]
mod schema;
mod script;
mod suite_file;
mod trigger;
mod unrun;

use std::path::{Path, PathBuf};

use self::field::PROMPT;
pub(super) use self::runner::is_case_folder;
use self::suite_file::SuiteFile;
pub(super) use self::suite_file::stem;
pub(super) use self::suite_file::{
    DeclaredTest, Ownerless, Remarks, SuiteContent, SuitePlace, SuiteReading,
};
pub(super) use self::unrun::Unrun;
use super::forge;
use crate::document::{Document, Node, RowSyntax, Syntax};
use crate::files::disk;
use crate::problem::{Location, Problem, Result};
use crate::settings::Project;
use crate::suite::model::check::Rule;
use crate::suite::model::test::Task;
use crate::suite::search::file_name::{
    is_among_evals, is_among_fixtures, is_data, is_named_like_a_suite, is_named_like_results,
    is_only_named_like_results, may_hold_tests,
};
use crate::suite::search::shipped::skills_around;

pub(super) fn file(file: &Path, place: SuitePlace, project: &Project) -> SuiteReading {
    if file.is_dir() {
        return runner::read_folder(file, project);
    }
    let is_given = place == SuitePlace::Given;
    let is_expected = is_given || is_named_like_a_suite(file);
    let content = match is_data(file).then(|| parse(file, project)) {
        None if is_given => {
            Err(Problem::new("only JSON, YAML, JSON Lines and CSV suites are read")
                .at(Location::file(project.show(file)))
                .note("write its entries as one JSON list"))
        }
        _ if is_only_named_like_results(file) && !is_expected => Ok(SuiteContent::Other),
        None => Ok(Unrun::of_prose(file, &project.root).into()),
        Some(Ok(document)) => {
            let suite = SuiteFile::new(&document, file, project);
            let content = runner::read_file(&suite).unwrap_or_else(|| entries::read(&suite, place));
            return suite.into_reading(content);
        }
        Some(Err(problem)) if is_expected => Err(problem),
        Some(Err(_)) if is_named_like_results(file) => Ok(SuiteContent::Other),
        Some(Err(problem)) => {
            let is_suite =
                place == SuitePlace::ForSuites || entries::has_keys_of_a_suite(file, project);
            Ok(SuiteContent::Unrun(if is_suite {
                Unrun::BrokenSuite(problem)
            } else {
                Unrun::Broken(problem)
            }))
        }
    };
    SuiteReading { content, remarks: Remarks::default() }
}

/// The cases and queries that a suite declares, of those that can be read.
pub(crate) fn tasks_in(suite: &Path, project: &Project) -> Vec<Task> {
    match file(suite, SuitePlace::Given, project).content {
        Ok(SuiteContent::Entries(entries)) => entries.into_iter().map(|entry| entry.task).collect(),
        _ => Vec::new(),
    }
}

fn parse(file: &Path, project: &Project) -> Result<Document> {
    let Some(syntax) = RowSyntax::of(file) else { return project.read(file) };
    let is_heading = |cell: &str| Node::is_one_of(cell, PROMPT);
    Document::parse_rows(
        project.show(file),
        project.read_text(file)?,
        syntax,
        is_heading,
        project.limits,
    )
}

/// How certain we are that a file would give the expected answers away to an agent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AnswerKind {
    /// The file holds checks, a case or earlier results.
    Certain,
    /// The file looks like tests that we do not run, but could also be a case's input.
    Possible,
}

pub(crate) fn answers_in(path: &Path, project: &Project) -> Option<AnswerKind> {
    let is_fixture = || is_among_fixtures(path, &project.root);
    if path.is_dir() {
        let is_certain = forge::is_export(path) || (is_case_folder(path) && !is_fixture());
        return is_certain.then_some(AnswerKind::Certain);
    }
    let from_root = path.strip_prefix(&project.root).unwrap_or(path);
    let may_be_criteria = is_data(path) && from_root.to_string_lossy().contains("criteria");
    if !may_be_criteria && !may_hold_tests(path, &project.root) {
        return None;
    }
    match file(path, SuitePlace::Elsewhere, project).content {
        Ok(SuiteContent::Other) => None,
        Ok(SuiteContent::Unrun(_)) if is_fixture() => None,
        Ok(SuiteContent::Unrun(why)) if !why.is_certain() => {
            let is_near_tests = is_among_evals(path, &project.root)
                || skills_around(path, project).next().is_some();
            (is_near_tests && why.may_hold_answers(path)).then_some(AnswerKind::Possible)
        }
        _ => Some(AnswerKind::Certain),
    }
}

/// The possible suites directly in `folder`, which the user named or in which BMad would look.
pub(super) fn candidates_in(folder: &Path) -> Vec<PathBuf> {
    let entries = disk::paths_in(folder).unwrap_or_default().into_iter();
    let mut files = Vec::from_iter(entries.filter(|path| is_data(path) || is_case_folder(path)));
    files.sort_by_key(|file| (!is_first_format(file), stem(file).is_some(), file.clone()));
    files
}

/// Whether `file` is JSON, YAML or a plugin case. These are read before other formats, so that
/// their tests keep their names when suites share a stem.
pub(super) fn is_first_format(file: &Path) -> bool {
    Syntax::of(file).is_some() || runner::is_plugin_case(file)
}

/// Whether the entries of `file` may name skills other than the file's owner.
pub(super) fn may_name_others(file: &Path) -> bool {
    stem(file).is_some()
        || file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("triggers"))
}

/// Whether `written` is a check that a suite can have, and that needs neither a command nor another file.
pub(crate) fn is_check_without_command(written: &json::Value, project: &Project) -> bool {
    let Ok(document) =
        Document::parse(String::new(), written.to_string(), Syntax::Json, project.limits)
    else {
        return false;
    };
    let file = project.root.join("evals.yaml");
    let is_harmless = |(rule, _): (&Rule, bool)| {
        rule.command().is_none() && !matches!(rule, Rule::FakeCalled { .. })
    };
    !written["schema"].is_string()
        && check::read(&document.root(), &SuiteFile::new(&document, &file, project))
            .is_ok_and(|check| check.rule.leaves(false).into_iter().all(is_harmless))
}
