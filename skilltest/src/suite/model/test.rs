//! A test: a name, a skill and one task.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocker::Blocker;
use super::case::{Case, Subject};
use super::marks::Marks;
use super::name::{Kind, Name};
use super::shell::SuiteCommand;
use super::skill::Skill;
use super::trigger::{Retrieval, Trigger};
use super::variant::Variant;
use crate::document::Origin;
use crate::problem::Problem;

#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub name: Name,
    pub skill: Arc<Skill>,
    pub origin: Origin,
    /// The file that declares the test. `None` for a test written in Rust.
    pub suite: Option<PathBuf>,
    pub task: Task,
    /// Another version of the skill to run the test on.
    pub variant: Option<Variant>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most tests are of the large kinds")]
pub(crate) enum Task {
    Eval(Case),
    Trigger(Trigger),
    Retrieval(Retrieval),
    Lint,
    /// Holds a skill's cases, taken together, against `fail_on_regression` and `min_gain`.
    Gate,
    /// Stands in for a file that could not be read, so that the other tests still run.
    Load(Problem),
}

impl Test {
    pub fn new(
        skill: &Arc<Skill>,
        id: String,
        origin: Origin,
        suite: Option<PathBuf>,
        task: Task,
    ) -> Self {
        let kind = match &task {
            Task::Eval(Case { subject: Subject::Script(_), .. }) => Kind::Script,
            Task::Retrieval(_) => Kind::Retrieval,
            Task::Eval(_) => Kind::Eval,
            Task::Trigger(_) => Kind::Trigger,
            Task::Lint => Kind::Lint,
            Task::Gate => Kind::Gate,
            Task::Load(_) => Kind::Load,
        };
        let name = Name { skill: skill.id.clone(), kind, id, entry: None };
        Self { name, skill: Arc::clone(skill), origin, suite, task, variant: None }
    }

    /// The gate of this test's skill, on the same entry of the matrix.
    pub fn gate(&self) -> Self {
        let mut gate = Self::new(&self.skill, String::new(), self.origin.clone(), None, Task::Gate);
        gate.name.entry.clone_from(&self.name.entry);
        gate
    }

    pub fn on(&self, variant: Variant) -> Self {
        Self { variant: Some(variant), ..self.clone() }
    }

    /// The commands that the test's checks run.
    pub fn check_commands(&self) -> impl Iterator<Item = &SuiteCommand> {
        let checks = self.case().into_iter().flat_map(|case| &case.grading.checks);
        checks.flat_map(|check| check.rule.leaves(false)).filter_map(|(rule, _)| rule.command())
    }

    /// The folders that the test's commands get as `$SUITE_DIR`.
    pub fn suite_folders(&self) -> BTreeSet<&Path> {
        let environment = self.case().map(|case| &case.environment).into_iter();
        let before = environment.flat_map(|own| {
            own.before.iter().chain(own.services.iter().map(|service| &service.command))
        });
        let commands = before.chain(self.check_commands()).filter(|command| command.uses_folder());
        commands.map(|command| &*command.folder).collect()
    }

    /// The folder of the baseline commit's recordings, if the test runs on such a baseline.
    pub fn baselines_recordings(&self) -> Option<&PathBuf> {
        if let Some(Variant::Old { recordings, .. }) = &self.variant {
            recordings.as_ref()
        } else {
            None
        }
    }

    /// Whether the test runs on a baseline that has the skill: an old version, or another model.
    pub fn is_on_earlier_version(&self) -> bool {
        matches!(self.variant, Some(Variant::Old { .. } | Variant::Model(_)))
    }

    pub fn case(&self) -> Option<&Case> {
        self.task.case()
    }

    /// The name of the test's recordings, if other tests may share them.
    pub fn shared_as(&self) -> Option<&str> {
        self.case()?.grading.body.as_ref()?.shared_as.as_deref()
    }

    pub fn needs_agent(&self) -> bool {
        self.name.kind.needs_agent() && self.case().is_none_or(Case::needs_agent)
    }

    /// Whether this is the baseline of a test whose subject is a whole group of skills.
    pub fn is_without_group(&self) -> bool {
        self.skill.is_group() && matches!(self.variant, Some(Variant::Without))
    }

    pub fn marks(&self) -> Option<&Marks> {
        match &self.task {
            Task::Eval(Case { marks, .. }) | Task::Trigger(Trigger { marks, .. }) => Some(marks),
            Task::Retrieval(_) | Task::Lint | Task::Gate | Task::Load(_) => None,
        }
    }

    pub fn is_expected_to_fail(&self) -> bool {
        self.marks().is_some_and(|marks| marks.expect_failure.is_some())
    }

    /// Whether the test has one of `tags`. Also true if `tags` is empty, or if the test's own tags
    /// could not be read.
    pub fn has_any_tag(&self, tags: &[String]) -> bool {
        let has = |tag: &String| {
            self.marks().is_some_and(|marks| marks.is_unread || marks.tags.contains(tag))
        };
        tags.is_empty() || self.name.kind == Kind::Load || tags.iter().any(has)
    }

    /// The warning for a filter that leaves out this `load` test, whose unreadable file may hold
    /// tests that the filter would match.
    pub fn hidden_load_error(&self) -> Option<Problem> {
        let (Task::Load(problem), Some(_)) = (&self.task, &self.suite) else { return None };
        Some(
            problem
                .clone()
                .note(format!("the filter leaves out `{}`, which fails for this", self.name)),
        )
    }

    /// What keeps the test from running as its author meant it.
    pub fn blocker(&self) -> Option<Problem> {
        match &self.task {
            Task::Eval(Case { blocker, .. }) | Task::Trigger(Trigger { blocker, .. }) => {
                blocker.as_ref().map(Blocker::problem)
            }
            Task::Load(problem) => Some(problem.clone()),
            Task::Retrieval(_) | Task::Lint | Task::Gate => None,
        }
    }

    /// What the agent is asked.
    pub fn prompt(&self) -> Option<&str> {
        match &self.task {
            Task::Eval(case) => case.prompt(),
            Task::Trigger(trigger) => Some(&trigger.query),
            Task::Retrieval(retrieval) => Some(&retrieval.query),
            Task::Lint | Task::Gate | Task::Load(_) => None,
        }
    }
}

impl Task {
    pub fn case(&self) -> Option<&Case> {
        if let Self::Eval(case) = self { Some(case) } else { None }
    }
}
