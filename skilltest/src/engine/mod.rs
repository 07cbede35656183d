//! What the harness, the macro and the command are doors to.

mod advice;
mod attempts;
mod baseline;
mod eval;
mod forecast;
mod ledger;
mod lint;
mod plan;
mod replay;
mod retrieval;
mod rubric;
mod runner;
mod trigger;
mod user;
mod verdicts;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;

use once_cell::sync::OnceCell;

pub(crate) use self::advice::Advice;
use self::eval::Body;
pub(crate) use self::eval::BodyResult;
use self::forecast::Prices;
pub(crate) use self::forecast::{Forecast, Need};
pub(crate) use self::ledger::Ledger;
pub(crate) use self::replay::{ATTEMPT_FILE, RERUN, Regrade};
use self::runner::Runner;
use crate::model::Cost;
use crate::problem::{Problem, Result};
use crate::report::{Conclusion, Mlflow, Report};
use crate::run::{Record, RunFolder, Totals};
use crate::settings::Project;
use crate::suite::{Catalogue, Found, Test, slug};

pub(crate) struct Engine {
    pub project: Arc<Project>,
    pub catalogue: Arc<Catalogue>,
    pub runner: Runner,
    /// One for each entry of the matrix, with its name.
    matrix: Vec<(String, Runner)>,
    /// Made for the first record, so that listing leaves no trace.
    report: OnceCell<Report>,
    will_conclude: AtomicBool,
    /// Of the tests in this process.
    totals: Mutex<Totals>,
    /// About the run as a whole, for the door to show when it suits.
    warnings: Mutex<Vec<Problem>>,
}

impl Engine {
    /// An engine for the skills at `path`, or for all of the project's.
    pub fn new(mut project: Project, path: Option<&Path>) -> Result<Self> {
        project.tree = path.map(Path::to_owned);
        let project = Arc::new(project);
        let catalogue = Arc::new(Catalogue::discover(Arc::clone(&project), path)?);
        let runner = Runner::new(Arc::clone(&project), Arc::clone(&catalogue));
        let mut matrix: Vec<(String, Runner)> = Vec::new();
        for (name, project) in project.matrix()? {
            let name = slug(&name);
            if matrix.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&name)) {
                return Err(Problem::new(format!("two entries of `matrix` are named `{name}`"))
                    .note("give one of them a `name`"));
            }
            matrix.push((name, Runner::new(Arc::new(project), Arc::clone(&catalogue))));
        }
        // With one agent, names stay as they are.
        let runner = if matrix.len() == 1 { matrix.remove(0).1 } else { runner };
        Ok(Self {
            project,
            catalogue,
            runner,
            matrix,
            report: OnceCell::new(),
            will_conclude: AtomicBool::new(false),
            totals: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    /// `test` once for each entry of the matrix, if there is one and it needs an agent.
    pub fn spread(&self, test: Test) -> Vec<Test> {
        if self.matrix.is_empty() || !test.needs_agent() {
            return vec![test];
        }
        let on = |(entry, _): &(String, Runner)| {
            let mut test = test.clone();
            test.name.entry = Some(entry.clone());
            test
        };
        self.matrix.iter().map(on).collect()
    }

    pub fn runner_of(&self, test: &Test) -> &Runner {
        let entry = self.matrix.iter().find(|(name, _)| Some(name) == test.name.entry.as_ref());
        entry.map_or(&self.runner, |(_, runner)| runner)
    }

    /// The project as each agent sees it.
    pub fn projects(&self) -> Vec<&Project> {
        match &self.matrix[..] {
            [] => vec![&self.runner.project],
            matrix => matrix.iter().map(|(_, runner)| &*runner.project).collect(),
        }
    }

    /// Has the attempts of a finished run stand in for the agents.
    pub fn regrade(&mut self, run: &Regrade) {
        let runners = self.matrix.iter_mut().map(|(_, runner)| runner).chain([&mut self.runner]);
        runners.for_each(|runner| runner.regrade = Some(run.clone()));
    }

    /// Every test that the suites hold, under a name of its own.
    pub fn read(&self) -> Result<Found> {
        let mut found = self.catalogue.read(None)?;
        found.reject_duplicates();
        found.tests = found.tests.into_iter().flat_map(|test| self.spread(test)).collect();
        Ok(found)
    }

    /// Runs `test`. `rerun` is the command that a failure offers. An error means that the run
    /// folder could not be written.
    pub fn run(&self, test: &Test, body: Option<Body<'_>>, rerun: &str) -> Result<Record> {
        let folder = self.folder()?;
        if self.project.is_under_nextest() {
            folder.announce(&Record::killed(test, &self.project).masked(&self.project.secrets))?;
        }
        let mut record = self.runner_of(test).run(test, body, folder);
        record.explain(&folder.path, rerun, &self.project);
        self.add(test, record)
    }

    /// Runs a test of an experiment. It counts in the bill, and is no result of the run.
    pub fn try_out(&self, test: &Test) -> Result<Record> {
        self.project.private_dir()?;
        let record =
            self.runner_of(test).run(test, None, self.folder()?).masked(&self.project.secrets);
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).add(&record);
        Ok(record)
    }

    /// The records come in any order.
    pub fn try_all(&self, tests: &[Test]) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.in_parallel(
            tests,
            |test| self.try_out(test),
            |_, record| record.map(|record| records.push(record)),
        )?;
        Ok(records)
    }

    pub fn advise(&self, about: &Test, advice: &Advice<'_>) -> Result<String> {
        let mut spent = Cost::default();
        let answer = self.runner_of(about).advise(advice, self.folder()?, &mut spent);
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).spent += spent;
        answer
    }

    pub fn prices(&self, tests: &[Test]) -> Prices {
        Prices::of(tests.iter().map(|test| (test, self.runner_of(test))))
    }

    /// Does `work` on the workers, and hands each result to `then` as it comes. After its first
    /// error no more work is started.
    pub fn in_parallel<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync,
        mut then: impl FnMut(&T, R) -> Result<()>,
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let (sender, results) = mpsc::channel();
        thread::scope(|scope| {
            for sender in vec![sender; self.project.settings.workers.get().min(items.len())] {
                let (next, work) = (&next, &work);
                scope.spawn(move || {
                    while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                        let _ = sender.send((item, work(item)));
                    }
                });
            }
            let mut outcome = Ok(());
            for (item, result) in results {
                outcome = outcome.and(
                    then(item, result).inspect_err(|_| next.store(items.len(), Ordering::Relaxed)),
                );
            }
            outcome
        })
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
        Some(format!("{}\n{}", self.totals().bill(), self.report.get()?.whereabouts(&self.project)))
    }

    pub fn folder(&self) -> Result<&RunFolder> {
        self.report().map(|report| &report.folder)
    }

    /// From here on, the run counts as cut short until `conclude` is called.
    pub fn begin(&self) {
        self.will_conclude.store(true, Ordering::Relaxed);
    }

    /// Ends a process that has run only a part of the run.
    pub fn flush(&self) -> Result<()> {
        self.report.get().map_or(Ok(()), Report::flush)
    }

    /// Ends the run. `None` if no test has run.
    pub fn conclude(&self) -> Result<Option<Conclusion>> {
        self.report.get().map(Report::conclude).transpose()
    }

    fn report(&self) -> Result<&Report> {
        self.report.get_or_try_init(|| {
            let folder = RunFolder::open(&self.project)?;
            if self.will_conclude.load(Ordering::Relaxed) {
                folder.mark_start()?;
            }
            Ok(Report::of(folder))
        })
    }

    fn add(&self, test: &Test, record: Record) -> Result<Record> {
        let record = record.masked(&self.runner_of(test).project.secrets);
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).add(&record);
        let (run, folder) = (self.report()?.add(&record)?, self.folder()?);
        let unsent = Mlflow::of(&self.project, &folder.path, &run.run_id)
            .and_then(|mlflow| mlflow.send_now(&record));
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(unsent);
        Ok(record)
    }
}
