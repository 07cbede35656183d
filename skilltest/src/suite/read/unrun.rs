//! Files that look like tests and give none, and what to tell their authors.

use std::fs;
use std::path::Path;

use crate::document::Node;
use crate::problem::Problem;
use crate::settings::Project;
use crate::suite::file_name::{
    is_among_evals, is_beside_a_skill, is_named_like_results, is_named_like_tests,
};
use crate::suite::skill::skill_file;

/// How the lines of a scenario in prose begin: those that ask, and those that expect.
const ASKING: &[&str] =
    &["prompt", "query", "input", "user", "scenario", "request", "task", "test case", "given"];
const EXPECTING: &[&str] =
    &["expect", "should", "must", "pass", "criteria", "rubric", "success", "then", "assert"];

#[derive(PartialEq)]
pub(crate) enum Unrun {
    Promptfoo,
    Harbor,
    /// Scenarios that are written for people.
    Prose,
    /// One task of another runner, which no suite lists.
    Fragment,
    /// It is named like a suite, and its entries are like those of a run's results.
    Results,
    /// Only its name or its place speaks for it.
    Unknown,
    Broken(Problem),
    Ownerless,
}

impl Unrun {
    /// For a file that is neither JSON nor YAML nor a table.
    pub(super) fn of_prose(file: &Path, project: &Project) -> Option<Self> {
        let has_scenarios = || project.read_text(file).is_ok_and(|text| has_scenarios(&text));
        if is_named_like_results(file) || is_a_reference(file) {
            None
        } else if is_beside_a_skill(file) {
            (is_named_like_tests(file) && has_scenarios()).then_some(Self::Prose)
        } else if has_scenarios() {
            Some(Self::Prose)
        } else {
            // Any other kind of text among evals is most likely an input.
            let may_be_tests = is_named_like_tests(file)
                || file.extension().is_some_and(|extension| extension == "md");
            (may_be_tests && is_among_evals(file, &project.root)).then_some(Self::Unknown)
        }
    }

    pub(super) fn of_data(root: &Node<'_>) -> Option<Self> {
        let has_list = |node: &Node<'_>, key| node.value[key].is_array();
        let is_promptfoo_test = |test: &Node<'_>| {
            test.value["vars"].is_object()
                || (has_list(test, "assert") && !test.has(&["prompt", "query"]))
        };
        let tests = if root.value.is_array() {
            root.items()
        } else {
            root.entries()
                .filter(|(key, _)| *key == "tests")
                .flat_map(|(_, list)| list.items())
                .collect()
        };
        let is_task = |task: &Node<'_>| {
            task.value["inputs"]["prompt"].is_string()
                || (task.has(&["instruction"]) && has_list(task, "graders"))
        };
        if tests.iter().any(is_promptfoo_test)
            || (root.has(&["providers"]) && root.has(&["prompts", "tests"]))
        {
            Some(Self::Promptfoo)
        } else {
            root.items().iter().any(is_task).then_some(Self::Fragment)
        }
    }

    /// Whether its content shows that it holds tests.
    pub(super) fn is_certain(&self) -> bool {
        !matches!(self, Self::Unknown | Self::Broken(_))
    }

    pub fn problem(self) -> Problem {
        let (message, advice) = match self {
            Self::Promptfoo => (
                "this is a promptfoo suite, which is not run",
                "it needs promptfoo's providers: run it with `promptfoo eval`, or copy its prompts and assertions into an `evals.yaml`",
            ),
            Self::Harbor => (
                "this is a Harbor task, which is not run",
                "it needs its container: run it with `harbor run`, or write it as a case with `before` and a `command` check",
            ),
            Self::Prose => (
                "these scenarios are written in prose, so they are not run",
                "`skilltest draft --from FILE` turns them into cases",
            ),
            Self::Fragment => (
                "no suite lists this task, so it is not run",
                "add it to `tasks` in its `eval.yaml`",
            ),
            Self::Results => (
                "this is taken for the results of a run, so it is not run",
                "if it is a suite, remove keys such as `passed` from its entries",
            ),
            Self::Unknown => (
                "this file lies among tests and has no case that can be read, so it is not run",
                "a case needs a `prompt` and `expectations`. If the file is no suite, move it into `fixtures` or add its name to `hide`",
            ),
            Self::Ownerless => (
                "no skill owns this suite, so it is not run",
                "move it into its skill's `evals`, or give it a `skill_name`",
            ),
            Self::Broken(problem) => return problem.note("if this is a suite, it is not run"),
        };
        Problem::new(message).note(advice)
    }
}

/// A file that the `SKILL.md` beside it names is a part of that skill.
pub(super) fn is_a_reference(file: &Path) -> bool {
    let instructions =
        file.parent().and_then(skill_file).and_then(|skill| fs::read_to_string(skill).ok());
    instructions
        .is_some_and(|text| text.contains(&*file.file_name().unwrap_or_default().to_string_lossy()))
}

fn has_scenarios(text: &str) -> bool {
    let text = text.to_lowercase();
    let starts = Vec::from_iter(
        text.split(['\n', '|']).map(|part| part.trim_start_matches(|c: char| !c.is_alphabetic())),
    );
    [ASKING, EXPECTING]
        .iter()
        .all(|words| starts.iter().any(|start| words.iter().any(|word| start.starts_with(word))))
}
