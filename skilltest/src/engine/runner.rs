//! The engine: one run, with the agents, the report and the bill that its tests share.

use super::advice::{self, Advice};
use super::body::Body;
use super::context::Context;
use super::forecast::{self, Forecast, Prices};
use super::regrade::Regrade;
use super::scope::Scope;
use super::test;
use super::workers::in_parallel;
use super::{keep, known_failure};
use crate::mask::Masked;
use crate::model::Cost;
use crate::problem::{Problem, Result};
use crate::report::{Report, explain};
use crate::run::{Conclusion, Record, RunFolder, Totals};
use crate::settings::{Frontend, Project, Settings, matrix_settings};
use crate::suite::{Catalogue, Found, Test, slug};
use once_cell::sync::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) struct Engine {
    pub settings: Arc<Settings>,
    pub catalogue: Arc<Catalogue>,
    /// For the tests that no entry of the matrix has.
    pub context: Context,
    /// One for each entry of the matrix, with its name.
    matrix: Vec<(String, Context)>,
    /// For the command, one for each of the settings' `harnesses`. A test runs as it does under Cargo, with
    /// the settings and the snapshots of the package that has it.
    members: Vec<Engine>,
    /// Made for the first record, so that listing leaves no trace.
    report: OnceCell<Report>,
    will_conclude: AtomicBool,
    is_cut_short: AtomicBool,
    /// Of the tests in this process.
    totals: Mutex<Totals>,
    /// About the run as a whole, for the frontend to show when it suits.
    warnings: Mutex<Vec<Problem>>,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Self> {
        Self::with_regrade(settings, None)
    }

    /// With a `regrade`, the attempts of that finished run stand in for the agents.
    pub fn with_regrade(settings: Settings, regrade: Option<Regrade>) -> Result<Self> {
        Self::build(settings, regrade.map(Arc::new))
    }

    fn build(settings: Settings, regrade: Option<Arc<Regrade>>) -> Result<Self> {
        let members =
            settings.harnesses.iter().filter(|_| settings.project.frontend == Frontend::Command);
        let members = members
            .map(|member| Self::build(member.clone(), regrade.clone()))
            .collect::<Result<_>>()?;
        let settings = Arc::new(settings);
        let catalogue = Arc::new(Catalogue::discover(Arc::clone(&settings))?);
        let context = |settings| Context::new(settings, &catalogue, regrade.clone());
        let mut matrix: Vec<(String, Context)> = Vec::new();
        for (name, settings) in matrix_settings(&settings)? {
            let name = slug(&name);
            if matrix.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&name)) {
                return Err(Problem::new(format!("two entries of `matrix` are named `{name}`"))
                    .note("give one of them a `name`"));
            }
            matrix.push((name, context(Arc::new(settings))));
        }
        // With one agent, names stay as they are.
        let context =
            if matrix.len() == 1 { matrix.remove(0).1 } else { context(Arc::clone(&settings)) };
        Ok(Self {
            settings,
            catalogue,
            context,
            matrix,
            members,
            report: OnceCell::new(),
            will_conclude: AtomicBool::new(false),
            is_cut_short: AtomicBool::new(false),
            totals: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    pub fn project(&self) -> &Project {
        &self.settings.project
    }

    /// One for each agent.
    pub fn contexts(&self) -> Vec<&Context> {
        match &self.matrix[..] {
            [] => vec![&self.context],
            matrix => matrix.iter().map(|(_, context)| context).collect(),
        }
    }

    /// `test` once for each entry of the matrix, if there is one and it needs an agent.
    pub fn spread(&self, test: Test) -> Vec<Test> {
        let matrix = &self.member_of(&test).matrix;
        if matrix.is_empty() || !test.needs_agent() {
            return vec![test];
        }
        let on = |(entry, _): &(String, Context)| {
            let mut test = test.clone();
            test.name.entry = Some(entry.clone());
            test
        };
        matrix.iter().map(on).collect()
    }

    pub fn context_of(&self, test: &Test) -> &Context {
        let Self { matrix, context, .. } = self.member_of(test);
        let entry = matrix.iter().find(|(name, _)| Some(name) == test.name.entry.as_ref());
        entry.map_or(context, |(_, context)| context)
    }

    fn member_of(&self, test: &Test) -> &Self {
        let find =
            || self.members.get(self.settings.harness_of(&test.skill.id, &test.skill.folder)?);
        (!self.members.is_empty()).then(find).flatten().unwrap_or(self)
    }

    /// The recordings that none of `tests` would replay.
    pub fn unused_recordings(&self, tests: &[Test]) -> BTreeSet<PathBuf> {
        self.members
            .iter()
            .chain([self])
            .flat_map(|engine| engine.context.store.unused(tests))
            .collect()
    }

    /// Every test that the suites hold, under a name of its own.
    pub fn read(&self) -> Result<Found> {
        let mut found = Found::read(&self.catalogue, None)?;
        found.reject_duplicates();
        found.tests = found.tests.into_iter().flat_map(|test| self.spread(test)).collect();
        Ok(found)
    }

    pub fn reason_to_skip(&self, test: &Test) -> Option<Problem> {
        test::reason_to_skip(test, self.context_of(test))
    }

    pub fn forecast(&self, test: &Test) -> Forecast {
        forecast::forecast(test, self.context_of(test))
    }

    /// Runs `test`. `rerun` is the command that a failure offers. An error means that the run
    /// folder could not be written.
    pub fn run(&self, test: &Test, body: Option<Body<'_>>, rerun: &str) -> Result<Record> {
        let scope = Scope { test, context: self.context_of(test), rerun: Some(rerun) };
        self.finish(test, test::run(scope, body, self.announce(test)?), rerun)
    }

    /// Says that `test` has started, in case its process is killed.
    pub(super) fn announce(&self, test: &Test) -> Result<&RunFolder> {
        let (folder, project) = (self.folder()?, self.project());
        if project.is_under_nextest() {
            folder.announce(&Record::killed(test, &self.settings).masked())?;
        }
        Ok(folder)
    }

    pub(super) fn finish(&self, test: &Test, record: Record, rerun: &str) -> Result<Record> {
        let record = known_failure::note(record, test, &self.context_of(test).settings.run);
        let record = record.masked().into_inner();
        let message = explain(&record, &self.folder()?.path, rerun, &self.settings);
        self.add(Record { message, ..record })
    }

    /// Runs a test of an experiment. It counts in the bill, and is no result of the run.
    pub fn try_out(&self, test: &Test) -> Result<Record> {
        self.project().private_dir()?;
        let scope = Scope { test, context: self.context_of(test), rerun: None };
        let record = self.count(test::run(scope, None, self.folder()?));
        self.report()?.add_attempts(&record).map(|()| record.into_inner())
    }

    /// The records come in any order.
    pub fn try_all(&self, tests: &[Test]) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        in_parallel(
            self.settings.run.workers,
            tests,
            |test| self.try_out(test),
            |_, record| record.map(|record| records.push(record)),
        )?;
        Ok(records)
    }

    pub fn advise(&self, about: &Test, advice: &Advice<'_>) -> Result<String> {
        let mut spent = Cost::default();
        let answer = advice::advise(advice, self.context_of(about), self.folder()?, &mut spent);
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).spent += spent;
        answer
    }

    pub fn keep_stale(&self, test: &Test) -> Vec<Result<PathBuf>> {
        keep::keep_stale(test, self.context_of(test)).unwrap_or_else(|problem| vec![Err(problem)])
    }

    pub fn prices(&self, tests: &[Test]) -> Prices {
        Prices::of(tests.iter().map(|test| (test, self.context_of(test))))
    }

    pub fn skip(&self, test: &Test, reason: &Problem) -> Result<Record> {
        self.add(Record::skipped(test, reason, &self.settings))
    }

    pub fn totals(&self) -> Totals {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn take_warnings(&self) -> Vec<Problem> {
        let contexts = self.members.iter().chain([self]).flat_map(Self::contexts);
        let mut warnings =
            Vec::from_iter(contexts.filter_map(|context| context.versions.take_notice()));
        warnings.append(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner));
        warnings
    }

    /// What the run cost and where it is, once a test has run.
    pub fn epilogue(&self) -> Option<String> {
        Some(format!(
            "{}\n{}",
            self.totals().bill(),
            self.report.get()?.whereabouts(self.project())
        ))
    }

    pub fn folder(&self) -> Result<&RunFolder> {
        self.report().map(|report| &report.folder)
    }

    /// From here on, the run counts as cut short until `conclude` is called.
    pub fn begin(&self) {
        self.will_conclude.store(true, Ordering::Relaxed);
    }

    /// Says that tests were not run or not stored, so that the run never counts as whole.
    pub fn cut_short(&self) {
        self.is_cut_short.store(true, Ordering::Relaxed);
    }

    /// Ends a process that has run only a part of the run.
    pub fn flush(&self) -> Result<()> {
        self.report.get().map_or(Ok(()), Report::flush)
    }

    /// Ends the run. `None` if no test has run.
    pub fn conclude(&self) -> Result<Option<Conclusion>> {
        let is_whole = !self.is_cut_short.load(Ordering::Relaxed);
        self.report.get().map(|report| report.conclude(is_whole)).transpose()
    }

    fn report(&self) -> Result<&Report> {
        self.report.get_or_try_init(|| {
            let folder = RunFolder::open(&self.settings)?;
            if self.will_conclude.load(Ordering::Relaxed) {
                folder.mark_start()?;
            }
            Report::of(folder).with_servers(&self.settings)
        })
    }

    fn add(&self, record: Record) -> Result<Record> {
        let record = self.count(record);
        let warnings = self.report()?.add(&record).inspect_err(|_| self.cut_short())?;
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(warnings);
        Ok(record.into_inner())
    }

    /// Adds the record to the totals, and returns it masked.
    fn count(&self, record: Record) -> Masked<Record> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).add(&record);
        record.masked()
    }
}
