//! Files that look like tests and give none, and what to tell their authors.

use std::path::Path;

use crate::document::Node;
use crate::problem::Problem;
use crate::suite::search::file_name::{
    is_among_tests, is_beside_a_skill, is_markdown, is_named_like_results, is_named_like_tests,
    is_upkeep, is_where_tests_are,
};

pub(crate) enum Unrun {
    Promptfoo,
    Harbor,
    /// A document among tests, which may hold scenarios that are written for people.
    Prose,
    /// One task of another runner, which no suite lists.
    Fragment,
    /// It has a prompt, in a format that we do not read.
    OtherFormat,
    /// Its entries are like those of a run's results, as this key shows if it is not a usual one.
    Results(Option<String>),
    /// Only its name or its place speaks for it.
    Unknown,
    /// It cannot be parsed, and nothing shows that it is a suite.
    Broken(Problem),
    /// It cannot be parsed, and is a failing test unless a case has it as an input.
    BrokenSuite(Problem),
    Ownerless,
    /// It reads as a suite, and is one of the skill's own files.
    Shipped,
}

impl Unrun {
    /// For a file that is neither JSON nor YAML nor a table.
    pub(super) fn of_prose(file: &Path, root: &Path) -> Option<Self> {
        // Any other kind of text among tests is most likely an input.
        let may_be_tests =
            is_named_like_tests(file) || (is_markdown(file) && is_among_tests(file, root));
        (may_be_tests && !is_named_like_results(file)).then_some(Self::Prose)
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
    pub fn is_certain(&self) -> bool {
        !matches!(self, Self::Prose | Self::OtherFormat | Self::Unknown | Self::Broken(_))
    }

    /// For a `file` that is not certain to hold tests. Data that is only near tests may be a script's.
    pub(super) fn may_hold_answers(&self, file: &Path) -> bool {
        matches!(self, Self::Prose | Self::OtherFormat)
            || (is_beside_a_skill(file) && is_named_like_tests(file) && !is_upkeep(file))
    }

    /// Whether to tell the user of `file`. A folder of tests that is about no skill may be a program's.
    pub fn is_worth_naming(&self, file: &Path, has_owner: bool, root: &Path) -> bool {
        let is_placed_so = || {
            is_where_tests_are(file, root)
                || (has_owner && is_among_tests(file, root) && !is_upkeep(file))
        };
        match self {
            Self::Prose => is_placed_so() || file.ancestors().take(2).any(is_named_like_tests),
            Self::Unknown | Self::Broken(_) => is_placed_so(),
            _ => true,
        }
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
                "this document lies among tests, and scenarios in prose are not run",
                "`skilltest draft --from FILE` turns them into cases. If the agent needs the document, link to it from `SKILL.md`",
            ),
            Self::Fragment => (
                "no suite lists this task, so it is not run",
                "add it to `tasks` in its `eval.yaml`",
            ),
            Self::OtherFormat => (
                "this task is in a format that skilltest does not read, so it is not run",
                "run it with its own runner, or write it as a case with a `prompt` and `expectations`",
            ),
            Self::Results(Some(key)) => {
                return Problem::new(format!("this is taken for the results of a run, as `{key}` holds outcomes, so it is not run"))
                    .note(format!("if it is a suite, list `{key}` in the setting `note_keys`"));
            }
            Self::Results(None) => (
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
            Self::Shipped => (
                "this reads as a suite, but the skill ships it, so the agent gets it and it is not run",
                "if it is a suite, move it into the skill's `evals`. If not, keep it in `references` or `assets` and name it in `SKILL.md`",
            ),
            Self::Broken(problem) => return problem.note("if this is a suite, it is not run"),
            Self::BrokenSuite(problem) => {
                return problem.note(
                    "if this is no suite, move it into `fixtures` or add its name to `hide`",
                );
            }
        };
        Problem::new(message).note(advice)
    }
}
