//! Runs tests, and keeps one record of each in the run's folder.

use std::sync::Arc;
use std::time::Instant;

use once_cell::sync::OnceCell;

use super::baseline::Checkouts;
use super::eval::Body;
use super::replay::Regrade;
use crate::agent::Agent;
use crate::problem::{Problem, Result};
use crate::recording::Store;
use crate::retrieval::Retriever;
use crate::run::{Record, RunFolder, Stage};
use crate::settings::{Project, RecordingMode};
use crate::suite::{Case, Catalogue, Task, Test, Trigger};
use crate::workspace::Stager;

/// Runs tests from any number of threads. It looks for nothing and creates nothing until asked.
pub(crate) struct Runner {
    pub project: Arc<Project>,
    pub catalogue: Arc<Catalogue>,
    stager: OnceCell<Stager>,
    pub store: Store,
    pub retriever: Retriever,
    /// The run whose attempts stand in for the agent, if any.
    pub regrade: Option<Regrade>,
    agent: OnceCell<Result<Agent>>,
    pub checkouts: Checkouts,
}

/// One test while it runs.
pub(super) struct Running<'a> {
    pub runner: &'a Runner,
    pub project: &'a Project,
    pub folder: &'a RunFolder,
    pub test: &'a Test,
    pub record: Record,
}

impl Runner {
    pub fn new(project: Arc<Project>, catalogue: Arc<Catalogue>) -> Self {
        let retriever = Retriever::new(Arc::clone(&project), Arc::clone(&catalogue));
        Self {
            store: Store::of(&project),
            retriever,
            regrade: None,
            project,
            catalogue,
            stager: OnceCell::new(),
            agent: OnceCell::new(),
            checkouts: Checkouts::default(),
        }
    }

    pub fn stager(&self) -> &Stager {
        self.stager
            .get_or_init(|| Stager::new(Arc::clone(&self.project), Arc::clone(&self.catalogue)))
    }

    pub fn agent(&self) -> Result<&Agent> {
        self.agent.get_or_init(|| Agent::find(&self.project)).as_ref().map_err(Problem::clone)
    }

    /// Why `test` is to be skipped. Cheap, since it is decided while listing.
    pub fn reason_to_skip(&self, test: &Test) -> Option<Problem> {
        match &test.task {
            Task::Load(_) | Task::Retrieval(_) | Task::Lint => None,
            Task::Eval(Case { blocker: Some(_), .. })
            | Task::Trigger(Trigger { blocker: Some(_), .. }) => None,
            Task::Eval(case) if case.checks_nothing() => Some(nothing_to_check()),
            Task::Eval(case) if !case.needs_agent() => None,
            _ if self.regrade.is_some()
                || self.project.settings.recordings == RecordingMode::Replay =>
            {
                None
            }
            Task::Eval(_) | Task::Trigger(_) => {
                self.agent().err().filter(|_| !self.has_recording(test))
            }
        }
    }

    /// Whether there is a file, fresh or not. A trigger can be settled without its first attempt.
    pub fn has_recording(&self, test: &Test) -> bool {
        self.project.settings.recordings != RecordingMode::Off
            && (1..=2).any(|number| self.store.path(test, number).exists())
    }

    pub fn run(&self, test: &Test, body: Option<Body<'_>>, folder: &RunFolder) -> Record {
        let started = Instant::now();
        let mut running = Running::new(self, test, folder);
        let status = match &test.task {
            Task::Load(problem) => Err(Stage::Load.error(problem.clone())),
            Task::Lint => Ok(running.lint()),
            Task::Eval(case) if case.checks_nothing() && case.blocker.is_none() => {
                Err(Stage::Load.error(nothing_to_check().at(test.origin.location())))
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
    pub fn new(runner: &'a Runner, test: &'a Test, folder: &'a RunFolder) -> Self {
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
