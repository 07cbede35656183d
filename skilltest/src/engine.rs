//! What the harness, the macro and the command are doors to.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use once_cell::sync::OnceCell;

use crate::problem::{Problem, Result};
use crate::report::{self, Mlflow};
use crate::run::{Body, Record, RunFolder, Runner, Totals};
use crate::settings::Project;
use crate::suite::{Catalogue, Test};

pub(crate) struct Engine {
    pub project: Arc<Project>,
    pub catalogue: Arc<Catalogue>,
    pub runner: Runner,
    /// Made for the first record, so that listing leaves no trace.
    folder: OnceCell<RunFolder>,
    /// Of the tests in this process.
    totals: Mutex<Totals>,
    /// About the run as a whole, for the door to show when it suits.
    warnings: Mutex<Vec<Problem>>,
}

impl Engine {
    /// An engine for the skills at `path`, or for all of the project's.
    pub fn new(project: Project, path: Option<&Path>) -> Result<Self> {
        let project = Arc::new(project);
        let catalogue = Arc::new(Catalogue::discover(Arc::clone(&project), path)?);
        let runner = Runner::new(Arc::clone(&project), Arc::clone(&catalogue));
        Ok(Self {
            project,
            catalogue,
            runner,
            folder: OnceCell::new(),
            totals: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    /// Runs `test`. `rerun` is the command that a failure offers. An error means that the run
    /// folder could not be written.
    pub fn run(&self, test: &Test, body: Option<Body<'_>>, rerun: &str) -> Result<Record> {
        let folder = self.folder()?;
        let mut record = self.runner.run(test, body, folder);
        record.explain(&folder.path, rerun, &self.project);
        self.add(test, record)
    }

    pub fn skip(&self, test: &Test, reason: &Problem) -> Result<Record> {
        self.add(test, Record::skipped(test, reason, &self.project))
    }

    pub fn totals(&self) -> Totals {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn take_warnings(&self) -> Vec<Problem> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// What the run cost and where it is, once a test has run.
    pub fn epilogue(&self) -> Option<String> {
        let folder = &self.folder.get()?.path;
        let [run, report] =
            [folder, &report::path(folder)].map(|path| self.project.show_from_here(path));
        Some(format!("{}\nrun:    {run}\nreport: {report}", self.totals().bill()))
    }

    pub fn folder(&self) -> Result<&RunFolder> {
        self.folder.get_or_try_init(|| RunFolder::open(&self.project))
    }

    fn add(&self, test: &Test, record: Record) -> Result<Record> {
        let record = record.masked(&self.project.secrets);
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).add(&record);
        let folder = self.folder()?;
        let (run, lock) =
            folder.add(&record, &self.project.secrets.text(test.skill.description()))?;
        report::add(&folder.path, &run, &record)?;
        drop(lock);
        let unsent = Mlflow::of(&self.project, &folder.path, &run.run_id)
            .and_then(|mlflow| mlflow.send_now(&record));
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(unsent);
        Ok(record)
    }
}
