//! From files to tests. Every input format ends here, in one model of a case.

mod case;
mod catalogue;
mod check;
mod discovery;
pub(crate) mod forge;
mod found;
mod memo;
mod name;
mod outline;
mod read;
mod skill;
mod variant;

use std::path::PathBuf;
use std::sync::Arc;

use self::case::Blocker;
pub(crate) use self::case::{
    CURRENT_DATE, Case, Conversation, Fake, InputFile, InputSource, Retrieval, Rubric, RustBody,
    Script, SimulatedUser, Ticket, Trigger,
};
pub(crate) use self::catalogue::{Catalogue, Neighbours};
pub(crate) use self::check::{Check, Expect, Measure, PathPattern, Rule, Target};
pub(crate) use self::discovery::{is_dependency_folder, is_generated, may_be_suite};
pub(crate) use self::found::Found;
pub(crate) use self::name::{Kind, Name, slug};
pub(crate) use self::outline::{sections, with_description};
pub(crate) use self::read::holds_answers;
pub(crate) use self::skill::Skill;
pub(crate) use self::variant::Variant;
use crate::document::Origin;
use crate::problem::Problem;

#[derive(Clone, Debug)]
pub(crate) struct Test {
    pub name: Name,
    pub skill: Arc<Skill>,
    pub origin: Origin,
    /// The file that declares it, unless it is written in Rust.
    pub suite: Option<PathBuf>,
    pub task: Task,
    /// What it runs on in place of its skill.
    pub variant: Option<Variant>,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most tests are of the large kinds")]
pub(crate) enum Task {
    Eval(Case),
    Trigger(Trigger),
    Retrieval(Retrieval),
    Lint,
    /// Stands in for what could not be read, so that it fails alone and in sight.
    Load(Problem),
}

impl Test {
    fn new(
        skill: &Arc<Skill>,
        id: String,
        origin: Origin,
        suite: Option<PathBuf>,
        task: Task,
    ) -> Self {
        let kind = match &task {
            Task::Eval(case) if case.script.is_some() => Kind::Script,
            Task::Retrieval(_) => Kind::Retrieval,
            Task::Eval(_) => Kind::Eval,
            Task::Trigger(_) => Kind::Trigger,
            Task::Lint => Kind::Lint,
            Task::Load(_) => Kind::Load,
        };
        let name = Name { skill: skill.id.clone(), kind, id, entry: None };
        Self { name, skill: Arc::clone(skill), origin, suite, task, variant: None }
    }

    pub fn on(&self, variant: Variant) -> Self {
        Self { variant: Some(variant), ..self.clone() }
    }

    pub fn case(&self) -> Option<&Case> {
        match &self.task {
            Task::Eval(case) => Some(case),
            _ => None,
        }
    }

    pub fn needs_agent(&self) -> bool {
        self.name.kind.needs_agent() && self.case().is_none_or(Case::needs_agent)
    }

    /// Why it was read and yet cannot be run as it is meant.
    pub fn blocker(&self) -> Option<Problem> {
        match &self.task {
            Task::Eval(Case { blocker, .. }) | Task::Trigger(Trigger { blocker, .. }) => {
                blocker.as_ref().map(Blocker::problem)
            }
            Task::Load(problem) => Some(problem.clone()),
            Task::Retrieval(_) | Task::Lint => None,
        }
    }

    /// What the agent is asked.
    pub fn prompt(&self) -> Option<&str> {
        match &self.task {
            Task::Eval(case) => case.document.is_none().then_some(&case.prompt),
            Task::Trigger(trigger) => Some(&trigger.query),
            Task::Retrieval(retrieval) => Some(&retrieval.query),
            Task::Lint | Task::Load(_) => None,
        }
    }
}
