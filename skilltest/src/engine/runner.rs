//! The engine: one run, with the agents, the report and the bill that its tests share.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use once_cell::sync::OnceCell;

use super::advice;
use super::advice::Advice;
use super::compare::known_failure;
use super::context::{Context, Overrides};
use super::grade::body::Body;
use super::kinds::gate::{self, WantedBy};
use super::kinds::{any, measured};
use super::obtain::{import, keep};
use super::package::TestPackage;
use super::plan::baseline::{BaselineTest, has_baseline};
use super::plan::cost::CostEstimator;
use super::plan::forecast::{self, Forecast};
use super::plan::thresholds::thresholds_of;
use super::scope::Scope;
use super::workers::in_parallel;
use crate::mask::Masked;
use crate::model::Cost;
use crate::problem::{Problem, Result};
use crate::recording::{ListedTests, unused_files};
use crate::report::{Report, explain};
use crate::run::{Conclusion, Gates, Record, RunFolder, Totals};
use crate::settings::{Frontend, Members, Project, RecordingMode, Settings, Sources};
use crate::suite::{Catalogue, Found, Task, Test, Variant};
use crate::tally::{Tally, TallyComparison};

pub(crate) struct Engine {
    pub settings: Arc<Settings>,
    pub catalogue: Arc<Catalogue>,
    pub members: Members,
    /// The project comes first. For the command the `members` follow, so that a test runs as it does
    /// under Cargo, with the settings and the snapshots of the package that has it.
    packages: Vec<TestPackage>,
    /// Made for the first record, so that listing leaves no trace.
    report: OnceCell<Report>,
    left_out: OnceCell<Problem>,
    will_conclude: AtomicBool,
    is_cut_short: AtomicBool,
    /// Of the tests in this process.
    totals: Mutex<Totals>,
    /// About the run as a whole, for the frontend to show when it suits.
    warnings: Mutex<Vec<Problem>>,
}

impl Engine {
    pub fn new(sources: &Sources) -> Result<Self> {
        Self::with_overrides(sources, Overrides::default())
    }

    pub fn with_overrides(sources: &Sources, overrides: Overrides) -> Result<Self> {
        let (settings, overrides) = (sources.load()?, Arc::new(overrides));
        let members = sources.load_members(&settings.project)?;
        let others = members.0.iter().filter(|_| sources.frontend == Frontend::Command).cloned();
        let packages = [settings]
            .into_iter()
            .chain(others)
            .map(|settings| TestPackage::new(settings, &overrides));
        let packages = packages.collect::<Result<Vec<_>>>()?;
        Ok(Self {
            settings: Arc::clone(&packages[0].settings),
            catalogue: Arc::clone(&packages[0].catalogue),
            members,
            packages,
            report: OnceCell::new(),
            left_out: OnceCell::new(),
            will_conclude: AtomicBool::new(false),
            is_cut_short: AtomicBool::new(false),
            totals: Mutex::default(),
            warnings: Mutex::default(),
        })
    }

    pub fn project(&self) -> &Project {
        &self.settings.project
    }

    /// For what belongs to no test.
    pub fn context(&self) -> &Context {
        &self.packages[0].context
    }

    /// One for each agent.
    pub fn contexts(&self) -> Vec<&Context> {
        self.packages[0].contexts()
    }

    /// `test` once for each entry of the matrix, if there is one and it needs an agent.
    pub fn spread(&self, test: Test) -> Vec<Test> {
        let matrix = &self.package_of(&test).matrix;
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
        self.package_of(test).context_of(test)
    }

    fn package_of(&self, test: &Test) -> &TestPackage {
        let (own, members) = (&self.packages[0], &self.packages[1..]);
        let owner = || self.members.owner_of(&test.skill.id, &test.skill.folder);
        members
            .iter()
            .find(|member| {
                owner()
                    .is_some_and(|owner| owner.project.package == member.settings.project.package)
            })
            .unwrap_or(own)
    }

    /// The stored files that no test would use: neither `tests`, nor the cases `in_rust` if those are known.
    pub fn unused_recordings(
        &self,
        tests: &[Test],
        in_rust: Option<&ListedTests>,
    ) -> BTreeSet<PathBuf> {
        self.packages
            .iter()
            .flat_map(|package| unused_files(&package.context.store, tests, in_rust))
            .collect()
    }

    /// Every test that the suites hold, under a name of its own.
    pub fn read(&self) -> Result<Found> {
        let mut found = Found::read(&self.catalogue, None)?;
        found.reject_duplicates();
        found.tests = found.tests.into_iter().flat_map(|test| self.spread(test)).collect();
        Ok(found)
    }

    /// Compares two tallies of a test as a run would. `test` is `None` if no suite file has it.
    pub fn compare(
        &self,
        old: Option<&Tally>,
        new: &Tally,
        test: Option<&Test>,
    ) -> TallyComparison {
        let context = test.map_or(self.context(), |test| self.context_of(test));
        crate::tally::compare(old, new, thresholds_of(test, &context.settings.run), &|| {
            context.count_tests()
        })
    }

    /// As `compare`, for whichever of `tests` a tally is of.
    pub fn comparer<'a>(
        &'a self,
        tests: &'a [Test],
    ) -> impl Fn(Option<&Tally>, &Tally) -> TallyComparison + 'a {
        let by_name =
            HashMap::<_, _>::from_iter(tests.iter().map(|test| (test.name.to_string(), test)));
        move |old, new| self.compare(old, new, by_name.get(&new.test).copied())
    }

    pub fn reason_to_skip(&self, test: &Test) -> Option<Problem> {
        any::reason_to_skip(test, self.context_of(test))
    }

    pub fn forecast(&self, test: &Test) -> Forecast {
        forecast::forecast(test, self.context_of(test))
    }

    /// Runs `test`. `rerun` is the command that a failure offers. An error means that the run
    /// folder could not be written.
    pub fn run(&self, test: &Test, body: Option<Body<'_>>, rerun: &str) -> Result<Record> {
        let scope = Scope { test, context: self.context_of(test), rerun: Some(rerun) };
        self.finish(test, any::run(scope, body, self.announce(test)?), rerun)
    }

    /// Whether `test` counts towards its skill's gate. A shard that may pay for attempts has no gates,
    /// since a gate would run the cases of the other shards.
    pub fn is_gated(&self, test: &Test) -> bool {
        let run = &self.context_of(test).settings.run;
        Gates::of(run).are_set()
            && has_baseline(test, run)
            && (run.shard.is_none() || run.recordings == RecordingMode::Replay)
            && self.reason_to_skip(test).is_none()
    }

    /// The gates of the skills that `tests` are of.
    pub fn gates_of<'t>(&self, tests: impl IntoIterator<Item = &'t Test>) -> Vec<Test> {
        let gates = tests.into_iter().filter(|test| self.is_gated(test)).map(Test::gate);
        BTreeMap::from_iter(gates.map(|gate| (gate.name.to_string(), gate))).into_values().collect()
    }

    /// Runs `test`, one of `all`, by calling `run`. A gate is decided here, from its cases among `all`.
    pub fn run_among(
        &self,
        test: &Test,
        all: &[Test],
        rerun: &str,
        run: impl Fn(&Test) -> Result<Record> + Sync,
    ) -> Result<Record> {
        let once =
            |case: &Test, wanted_by| gate::run_once(case, wanted_by, self.folder()?, || run(case));
        match test.task {
            Task::Gate => self.announce(test).map(drop)?,
            _ if self.is_gated(test) => return once(test, WantedBy::ItsOwnTest),
            _ => return run(test),
        }
        let (started, mut records) = (Instant::now(), Vec::new());
        let cases = Vec::from_iter(
            all.iter().filter(|case| case.gate().name == test.name && self.is_gated(case)).cloned(),
        );
        in_parallel(
            self.settings.run.workers,
            &cases,
            |case| once(case, WantedBy::Gate),
            |_, record| record.map(|record| records.push(record)),
        )?;
        let scope = Scope { test, context: self.context_of(test), rerun: Some(rerun) };
        self.finish(test, gate::decide(scope, &records).concluded(started.elapsed()), rerun)
    }

    /// Fails if the setting `tag` has a tag that none of `tests` has.
    pub fn check_tags(&self, tests: &[Test]) -> Result<()> {
        let is_unknown =
            |tag: &&String| !tests.iter().any(|test| test.has_any_tag(slice::from_ref(tag)));
        let Some(tag) = self.settings.discovery.tag.iter().find(is_unknown) else { return Ok(()) };
        let known =
            BTreeSet::from_iter(tests.iter().filter_map(Test::marks).flat_map(|marks| &marks.tags));
        let problem = Problem::new(format!("no test has the tag `{tag}`"));
        Err(if known.is_empty() {
            problem
        } else {
            problem.suggest(tag, known.into_iter().map(String::as_str))
        })
    }

    /// Says that `test` has started, in case its process is killed.
    pub(crate) fn announce(&self, test: &Test) -> Result<&RunFolder> {
        let (folder, project) = (self.folder()?, self.project());
        if project.is_under_nextest() {
            folder.announce(&Record::killed(test, &self.settings).masked())?;
        }
        Ok(folder)
    }

    pub(crate) fn finish(&self, test: &Test, record: Record, rerun: &str) -> Result<Record> {
        let record = known_failure::note(record, test);
        let record = record.masked().into_inner();
        let message = explain(&record, &self.folder()?.path, rerun, &self.settings);
        self.add(Record { message, sandbox: self.context_of(test).host.sandbox_in_use(), ..record })
    }

    /// Runs a test of an experiment. It counts in the bill, and is no result of the run.
    pub fn try_out(&self, test: &Test) -> Result<Record> {
        self.experiment(test, |scope, run| any::run(scope, None, run))
    }

    /// As `try_out`, and confirms a failure against the same test on the skill as it is.
    pub fn try_against_original(&self, test: &Test) -> Result<Record> {
        let original = BaselineTest {
            test: test.on(Variant::Original),
            against: "the skill as it is".to_owned(),
        };
        self.experiment(test, |scope, run| {
            measured::run_against(scope, Some(original), true, None, run)
        })
    }

    fn experiment(
        &self,
        test: &Test,
        run: impl FnOnce(Scope<'_>, &RunFolder) -> Record,
    ) -> Result<Record> {
        self.project().private_dir()?;
        let scope = Scope { test, context: self.context_of(test), rerun: None };
        let record = self.count(run(scope, self.folder()?));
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
        let answer = advice::advise(
            advice,
            Scope { test: about, context: self.context_of(about), rerun: None },
            self.folder()?,
            &mut spent,
        );
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).spent += spent;
        answer
    }

    pub fn keep_stale(&self, test: &Test) -> Vec<Result<PathBuf>> {
        keep::keep_stale(test, self.context_of(test)).unwrap_or_else(|problem| vec![Err(problem)])
    }

    /// Takes what the run at `folder` has recorded of `test` into the project. Returns whether any of it is new.
    pub fn import(&self, test: &Test, record: &Record, folder: &Path) -> Result<bool> {
        import::import(Scope { test, context: self.context_of(test), rerun: None }, record, folder)
    }

    pub fn prices(&self, tests: &[Test]) -> CostEstimator {
        CostEstimator::of(tests.iter().map(|test| (test, self.context_of(test))))
    }

    pub fn skip(&self, test: &Test, reason: &Problem) -> Result<Record> {
        self.add(Record::skipped(test, reason, &self.settings))
    }

    pub fn totals(&self) -> Totals {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn take_warnings(&self) -> Vec<Problem> {
        let contexts = self.packages.iter().flat_map(TestPackage::contexts);
        let mut warnings =
            Vec::from_iter(contexts.filter_map(|context| context.versions.take_notice()));
        warnings.append(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner));
        warnings
    }

    /// What the run cost and where it is, once a test has run.
    pub fn closing_lines(&self) -> Option<String> {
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

    /// Puts a `note` on the tests that this way of running cannot run into the run's conclusion.
    pub fn leave_out(&self, note: Problem) {
        let _ = self.left_out.set(note);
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
            let folder = RunFolder::open(&self.settings, self.left_out.get().cloned())?;
            if self.will_conclude.load(Ordering::Relaxed) {
                folder.mark_start()?;
            }
            Report::of(folder).with_servers(&self.settings)
        })
    }

    pub(super) fn add(&self, mut record: Record) -> Result<Record> {
        if self.project().is_under_nextest() {
            self.folder()?.carry_bill(&mut record)?;
        }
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
