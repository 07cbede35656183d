//! Runs tests, and keeps one record of each in the run's folder.

mod advice;
mod attempts;
mod baseline;
mod bmad;
mod budget;
mod eval;
mod folder;
mod forecast;
mod id;
mod info;
mod ledger;
mod lint;
mod message;
mod plan;
mod record;
mod replay;
mod retrieval;
mod rubric;
mod summary;
mod totals;
mod trigger;
mod user;
mod verdicts;

use std::sync::Arc;
use std::time::Instant;

use once_cell::sync::OnceCell;

pub(crate) use self::advice::Advice;
pub(crate) use self::bmad::write_triggers;
pub(crate) use self::eval::{Body, BodyResult};
pub(crate) use self::folder::RunFolder;
pub(crate) use self::forecast::{Forecast, Need, Prices};
pub(crate) use self::info::{RecallCurve, RunInfo};
pub(crate) use self::record::{
    AttemptRecord, BaselineRecord, Fault, Record, Source, Stage, Status,
};
pub(crate) use self::replay::Regrade;
pub(crate) use self::summary::{Gates, Summary};
pub(crate) use self::totals::Totals;
use crate::attempt::{Agent, Shelf, Stager};

use crate::problem::{Problem, Result};
use crate::retrieval::Retriever;
use crate::settings::{Project, Recordings};
use crate::suite::{Case, Catalogue, Task, Test, Trigger};

/// Runs tests from any number of threads. It looks for nothing and creates nothing until asked.
pub(crate) struct Runner {
    pub project: Arc<Project>,
    catalogue: Arc<Catalogue>,
    stager: OnceCell<Stager>,
    shelf: Shelf,
    pub retriever: Retriever,
    /// The run whose attempts stand in for the agent, if any.
    pub regrade: Option<Regrade>,
    agent: OnceCell<Result<Agent>>,
    checkouts: baseline::Checkouts,
}

/// One test while it runs.
struct Running<'a> {
    runner: &'a Runner,
    project: &'a Project,
    folder: &'a RunFolder,
    test: &'a Test,
    record: Record,
}

impl Runner {
    pub fn new(project: Arc<Project>, catalogue: Arc<Catalogue>) -> Self {
        let retriever = Retriever::new(Arc::clone(&project), Arc::clone(&catalogue));
        Self {
            shelf: Shelf::of(&project),
            retriever,
            regrade: None,
            project,
            catalogue,
            stager: OnceCell::new(),
            agent: OnceCell::new(),
            checkouts: baseline::Checkouts::default(),
        }
    }

    pub fn stager(&self) -> &Stager {
        self.stager
            .get_or_init(|| Stager::new(Arc::clone(&self.project), Arc::clone(&self.catalogue)))
    }

    fn agent(&self) -> Result<&Agent> {
        self.agent.get_or_init(|| Agent::find(&self.project)).as_ref().map_err(Problem::clone)
    }

    /// Why `test` is to be skipped. Cheap, since it is decided while listing.
    pub fn reason_to_skip(&self, test: &Test) -> Option<Problem> {
        match &test.task {
            Task::Load(_) | Task::Retrieval(_) | Task::Lint => None,
            Task::Eval(Case { flaw: Some(_), .. })
            | Task::Trigger(Trigger { flaw: Some(_), .. }) => None,
            Task::Eval(case) if case.checks_nothing() => Some(nothing_to_check()),
            Task::Eval(case) if !case.needs_agent() => None,
            _ if self.regrade.is_some()
                || self.project.settings.recordings == Recordings::Replay =>
            {
                None
            }
            Task::Eval(_) | Task::Trigger(_) => {
                self.agent().err().filter(|_| !self.has_recording(test))
            }
        }
    }

    /// Whether there is a file, fresh or not. A trigger can be settled without its first attempt.
    fn has_recording(&self, test: &Test) -> bool {
        self.project.settings.recordings != Recordings::Off
            && (1..=2).any(|number| self.shelf.path(test, number).exists())
    }

    pub fn run(&self, test: &Test, body: Option<Body<'_>>, folder: &RunFolder) -> Record {
        let started = Instant::now();
        let mut running = Running::new(self, test, folder);
        let status = match &test.task {
            Task::Load(problem) => Err(Stage::Load.fault(problem.clone())),
            Task::Lint => Ok(running.lint()),
            Task::Eval(case) if case.checks_nothing() && case.flaw.is_none() => {
                Err(Stage::Load.fault(nothing_to_check().at(test.origin.location())))
            }
            Task::Eval(case) => running.eval(case, body),
            Task::Trigger(trigger) => running.trigger(trigger),
            Task::Retrieval(retrieval) => running.retrieval(retrieval),
        };
        let mut record = running.record;
        record.conclude(status, started.elapsed());
        record
    }
}

impl<'a> Running<'a> {
    fn new(runner: &'a Runner, test: &'a Test, folder: &'a RunFolder) -> Self {
        Self {
            runner,
            project: &runner.project,
            folder,
            test,
            record: Record::new(test, &runner.project),
        }
    }
}

fn nothing_to_check() -> Problem {
    Problem::new("the case has nothing to check")
        .note("give it `expectations`, or an `expected_output`")
}
