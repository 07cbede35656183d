//! Files that look like tests but cannot be run, and what to tell their authors.

use std::path::Path;

use crate::document::Node;
use crate::problem::Problem;
use crate::suite::search::file_name::{
    is_among_tests, is_beside_a_skill, is_markdown, is_named_like_results, is_named_like_tests,
    is_project_boilerplate, is_where_tests_are,
};

pub(crate) enum Unrun {
    Promptfoo,
    Harbor,
    /// A document among tests, which may hold scenarios that are written for people.
    Prose,
    /// One task of another runner, which no suite lists.
    Fragment,
    /// The file has a prompt, in a format that we do not read.
    OtherFormat,
    /// The entries look like a run's results. Holds the key that shows this, if it is unusual.
    Results(Option<String>),
    /// Only the file's name or folder suggests that it holds tests.
    Unknown,
    /// The file cannot be parsed, and nothing shows that it is a suite.
    Broken(Problem),
    /// A likely suite that cannot be parsed. It becomes a failing test, unless a case uses it.
    BrokenSuite(Problem),
    Ownerless,
    /// The file parses as a suite, but the skill ships it.
    Shipped,
}

impl Unrun {
    /// Classifies a file that is not JSON, YAML or a table.
    pub(super) fn of_prose(file: &Path, root: &Path) -> Option<Self> {
        // Among tests, text that is not Markdown is most likely an input.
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

    /// Whether the file's content proves that it holds tests.
    pub fn is_certain(&self) -> bool {
        !matches!(self, Self::Prose | Self::OtherFormat | Self::Unknown | Self::Broken(_))
    }

    /// Whether a `file` that is not certain to hold tests may still give answers away. Data that is
    /// merely near tests does not count, since a script may need it.
    pub(super) fn may_hold_answers(&self, file: &Path) -> bool {
        matches!(self, Self::Prose | Self::OtherFormat)
            || (is_beside_a_skill(file)
                && is_named_like_tests(file)
                && !is_project_boilerplate(file))
    }

    /// Whether to warn about `file`. A test folder that no skill owns may hold a program's tests.
    pub fn is_worth_naming(&self, file: &Path, has_owner: bool, root: &Path) -> bool {
        let is_placed_so = || {
            is_where_tests_are(file, root)
                || (has_owner && is_among_tests(file, root) && !is_project_boilerplate(file))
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
