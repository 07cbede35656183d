//! The record of one test.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attempt::{AttemptRecord, Source, tally_of};
use super::baseline::BaselineRecord;
use super::status::{Stage, Status, TestError};
use super::tries::EarlierTries;
use crate::check::{Scorecard, SnapshotDiff, SnapshotState};
use crate::mask::{Mask, Maskable, Masked};
use crate::model::Cost;
use crate::problem::{Location, Problem};
use crate::settings::Settings;
use crate::statistics::Rate;
use crate::suite::{Kind, Task, Test, Ticket};
use crate::tally::{CheckChange, Tally, Thresholds, Trend, compare};

/// The version of every file that we define in a run folder.
pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub version: u32,
    pub name: String,
    pub status: Status,
    /// Why a failure of this test was expected. If set, the failure does not fail the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_failure: Option<String>,
    /// Whether the test fails only because it is marked `expect_failure` and passed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unexpected_pass: bool,
    /// Whether the test would be a known failure if its snapshot did not await review.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_failure_expected: bool,
    /// If attempts on this version disagree: how many passed, in this run and in earlier ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaky: Option<Rate>,
    /// The stage of the first error.
    pub stage: Option<Stage>,
    /// `None` if there was no attempt.
    pub source: Option<Source>,
    /// Why the test did not pass, as the terminal shows it.
    pub message: String,
    pub skill: String,
    /// The name by which agents load the skill, if it differs from `skill`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged_as: Option<String>,
    pub skill_path: String,
    pub kind: Kind,
    pub id: String,
    /// The matrix entry that the test ran on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    pub file: String,
    pub prompt: Option<String>,
    pub ticket: Option<Ticket>,
    pub seconds: f64,
    pub spent: Cost,
    /// What the replayed attempts and verdicts cost when they were made.
    pub saved: Cost,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_tries: Option<EarlierTries>,
    /// The most attempts that the test planned to make.
    pub runs: u32,
    pub attempts: Vec<AttemptRecord>,
    /// The attempts made only to confirm a regression. They do not decide the test's status.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<AttemptRecord>,
    /// The share of a case's attempts that must pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_pass_rate: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<BaselineRecord>,
    pub trigger: Option<TriggerRecord>,
    pub snapshot: Option<SnapshotDiff>,
    /// What kept the test as a whole from running.
    #[serde(rename = "fault")]
    pub error: Option<TestError>,
    /// The id of a case as its author wrote it. For reporters only, and not stored.
    #[serde(skip)]
    pub case_id: Option<String>,
    /// What confined its processes, for `run.json`.
    #[serde(skip)]
    pub sandbox: Option<String>,
    /// All that is known of its checks on this version. It has a file of its own.
    #[serde(skip)]
    pub tally: Option<Tally>,
    /// The secrets that `masked` hides.
    #[serde(skip)]
    pub secrets: Mask,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TriggerRecord {
    pub should_trigger: bool,
    /// How many of the `runs` measured attempts loaded the skill.
    pub triggers: u32,
    pub runs: u32,
    pub threshold: f64,
    pub position: usize,
    /// The skill's description, which is what a trigger tests.
    #[serde(default)]
    pub description: String,
    /// The name by which agents load the skill.
    #[serde(default)]
    pub staged_name: String,
    /// Where the query was written, if it failed.
    pub location: Option<Location>,
}

impl Record {
    /// A blank record. Its status is `Error` until the results are filled in.
    pub fn new(test: &Test, settings: &Settings) -> Self {
        let trigger = match &test.task {
            Task::Trigger(trigger) => Some(TriggerRecord {
                should_trigger: trigger.should_trigger,
                triggers: 0,
                runs: 0,
                threshold: trigger.threshold.unwrap_or(settings.run.trigger_threshold).0,
                position: trigger.position,
                staged_name: test.skill.staged_name(),
                description: test.skill.description().to_owned(),
                location: None,
            }),
            _ => None,
        };
        Self {
            version: VERSION,
            name: test.name.to_string(),
            status: Status::Error,
            known_failure: None,
            is_unexpected_pass: false,
            is_failure_expected: false,
            flaky: None,
            earlier_tries: None,
            further: Vec::new(),
            tally: None,
            sandbox: None,
            stage: None,
            source: None,
            message: String::new(),
            skill: test.name.skill.clone(),
            staged_as: Some(test.skill.staged_name()).filter(|name| *name != test.name.skill),
            skill_path: settings.project.show(&test.skill.folder),
            kind: test.name.kind,
            id: test.name.id.clone(),
            entry: test.name.entry.clone(),
            file: test.origin.file().to_owned(),
            prompt: test.prompt().map(str::to_owned),
            ticket: test.case().and_then(|case| case.agent_task()?.ticket.clone()),
            case_id: test.case().map(|case| case.id.clone()),
            secrets: settings.project.secrets.clone(),
            seconds: 0.0,
            spent: Cost::default(),
            saved: Cost::default(),
            runs: 0,
            attempts: Vec::new(),
            min_pass_rate: None,
            baseline: None,
            trigger,
            snapshot: None,
            error: None,
        }
    }

    pub fn skipped(test: &Test, reason: &Problem, settings: &Settings) -> Self {
        Self { status: Status::Skipped, message: reason.to_string(), ..Self::new(test, settings) }
    }

    /// The record of a test whose process was killed.
    pub fn killed(test: &Test, settings: &Settings) -> Self {
        let problem = Problem::new("the test was started, and never finished").note(
            "its process was killed; give nextest no `terminate-after` below skilltest's `timeout`",
        );
        let message = format!("error (agent): {problem}");
        Self { message, ..Self::new(test, settings) }.with_error(Stage::Agent.error(problem))
    }

    /// The status that counts for the whole run, in which a known failure counts as skipped.
    pub fn effective_status(&self) -> Status {
        if self.known_failure.is_some() { Status::Skipped } else { self.status }
    }

    /// The status as shown to people: `flaky` or `known` for a known failure.
    pub fn word(&self) -> String {
        match (&self.known_failure, self.flaky) {
            (Some(_), Some(_)) => "flaky".to_owned(),
            (Some(_), None) => "known".to_owned(),
            (None, _) => self.status.to_string(),
        }
    }

    /// Whether a trigger behaved as its label says, even if it is marked `expect_failure`.
    pub fn did_as_it_should(&self) -> bool {
        self.status == Status::Passed || self.is_unexpected_pass
    }

    /// Marks the test as flaky if `tally` has both passes and failures. Not if all its attempts are
    /// recorded ones, whose results are shown anyway.
    pub fn note_flakiness(&mut self, tally: &Tally, thresholds: Thresholds) {
        let rate = tally.pass_rate(thresholds);
        self.flaky = Some(rate).filter(|_| {
            rate.hits > 0 && !rate.is_full() && tally.attempts.len() > tally.recorded.len()
        });
    }

    /// The checks whose results differ from the baseline's.
    pub fn check_changes(&self) -> Vec<CheckChange> {
        let Some(baseline) = &self.baseline else { return Vec::new() };
        baseline.changes.clone().unwrap_or_else(|| {
            let [old, new] = [tally_of(&baseline.attempts, "old"), tally_of(&self.attempts, "new")];
            let checks = compare(Some(&old), &new, Thresholds::ALL, &|| 1).checks.into_iter();
            checks.filter(|check| check.trend != Trend::Same).collect()
        })
    }

    /// The name that the test's skill has in `skills_loaded`.
    pub fn staged_name(&self) -> &String {
        let name = self.trigger.as_ref().map(|trigger| &trigger.staged_name);
        name.filter(|name| !name.is_empty()).or(self.staged_as.as_ref()).unwrap_or(&self.skill)
    }

    /// Whether the test counts towards its skill's summary.
    pub fn is_summarised(&self) -> bool {
        self.kind.needs_agent() || self.kind == Kind::Script
    }

    pub fn with_error(self, error: TestError) -> Self {
        Self { error: Some(error), ..self }.undecided()
    }

    /// Sets the status to `Error`, and the stage to that of the first error.
    pub fn undecided(self) -> Self {
        let stage = self.errors().first().map(|error| error.stage);
        Self { status: Status::Error, stage, ..self }
    }

    /// Sets the only attempt of a test that needs no agent, and takes the status from it.
    pub fn with_only(self, attempt: AttemptRecord) -> Self {
        Self { status: attempt.status(), attempts: vec![attempt], ..self }
    }

    /// Fills in the fields that follow from the others.
    pub fn concluded(mut self, elapsed: Duration) -> Self {
        if self.status == Status::Error {
            self = self.undecided();
        }
        let sources = self
            .all_attempts()
            .filter(|attempt| attempt.folder.is_some() || !attempt.ranking.is_empty())
            .map(|attempt| attempt.source);
        self.source = sources.reduce(|a, b| if a == b { a } else { Source::Live });
        self.seconds = elapsed.as_millis() as f64 / 1000.0;
        self
    }

    pub fn baseline_attempts(&self) -> &[AttemptRecord] {
        self.baseline.as_ref().map_or(&[], |baseline| &baseline.attempts)
    }

    /// The test's attempts and then the baseline's, each followed by its further attempts.
    pub fn all_attempts(&self) -> impl Iterator<Item = &AttemptRecord> {
        let of_baseline = self
            .baseline
            .iter()
            .flat_map(|baseline| baseline.attempts.iter().chain(&baseline.further));
        self.attempts.iter().chain(&self.further).chain(of_baseline)
    }

    /// The share of a case's attempts that passed, leaving out those with errors.
    pub fn pass_rate(&self) -> Rate {
        let statuses = self.attempts.iter().map(AttemptRecord::status);
        Rate::of(statuses.filter_map(Status::passed))
    }

    /// Whether enough attempts passed, whatever the snapshot says.
    pub fn has_passed_checks(&self) -> bool {
        let passed =
            self.attempts.iter().filter(|attempt| attempt.status() == Status::Passed).count();
        self.error.is_none()
            && passed as f64 / f64::from(self.runs) >= self.min_pass_rate.unwrap_or(1.0)
    }

    /// Lines about a test that ran several times: its pass rate, and each check that passed in some
    /// attempts and failed in others.
    pub fn repeats(&self) -> Vec<String> {
        let flaky = self.flaky.map(|Rate { hits, of }| {
            format!("flaky: {hits} of {of} attempts on this version passed")
        });
        let Some(needed) = self.min_pass_rate.filter(|_| self.runs > 1) else {
            return Vec::from_iter(flaky);
        };
        let (rate, percent) = (self.pass_rate(), 100.0 * needed);
        let rule = if needed < 1.0 { &format!("at least {percent:.0}%") } else { "all" };
        let mut lines = vec![format!("attempts passed: {rate}; {rule} of {} must", self.runs)];
        if self.attempts.len() < self.runs as usize {
            lines[0] += "; `exact_rates` makes the rest";
        }
        for check in tally_of(&self.attempts, "").checks {
            let Rate { hits, of } = check.rate();
            if hits > 0 && hits < of {
                lines.push(format!("flips: {} (passed {hits} of {of})", check.title));
            }
        }
        lines.extend(flaky);
        lines
    }

    /// The errors of the test and of its attempts, without duplicates.
    pub fn errors(&self) -> Vec<&TestError> {
        let mut errors = Vec::from_iter(&self.error);
        for error in self.attempts.iter().flat_map(|attempt| &attempt.errors) {
            if !errors.contains(&error) {
                errors.push(error);
            }
        }
        errors
    }

    pub fn has_persons_verdict(&self) -> bool {
        self.all_attempts().any(|attempt| attempt.persons_words().next().is_some())
    }

    pub fn first_problem(&self) -> Option<Problem> {
        Some(self.errors().first()?.problem.clone())
    }

    pub fn scorecard(&self) -> Option<&Scorecard> {
        self.attempts.first()?.scorecard.as_ref()
    }

    pub fn warnings(&self) -> impl Iterator<Item = Problem> {
        let mut seen = BTreeSet::new();
        let own = self
            .attempts
            .iter()
            .flat_map(|attempt| attempt.warnings.iter().cloned().chain(attempt.persons_words()))
            .filter(move |warning| seen.insert(warning.clone()));
        let error = self.baseline_attempts().iter().find_map(|attempt| attempt.errors.first());
        let error =
            error.map(|e| format!("the baseline could not be tested: {}", e.problem.message));
        own.chain(error).map(|warning| Problem::new(format!("{}: {warning}", self.name)))
    }

    /// Whether the only failure is a snapshot, which cargo-insta will report by itself.
    pub fn is_left_to_insta(&self) -> bool {
        let is_own = self.snapshot.as_ref().is_some_and(|snapshot| snapshot.is_left_to_insta);
        // Every attempt must mismatch, since insta forgets a mismatch after a later match.
        let is_in_body = !self.attempts.is_empty()
            && self.attempts.iter().all(|attempt| attempt.is_left_to_insta);
        (is_own && self.has_passed_checks()) || is_in_body
    }

    pub fn awaits_review(&self) -> bool {
        let state = self.snapshot.as_ref().map(|snapshot| snapshot.state);
        matches!(state, Some(SnapshotState::New | SnapshotState::Changed))
    }

    /// The attempt that shows best why the test did not pass.
    pub fn representative_attempt(&self) -> Option<&AttemptRecord> {
        let is_wrong_load = |attempt: &AttemptRecord| {
            let Some(trigger) = &self.trigger else { return false };
            let has_loaded = attempt.skills_loaded.contains(self.staged_name());
            attempt.errors.is_empty() && has_loaded != trigger.should_trigger
        };
        let explains = |attempt: &&AttemptRecord| {
            attempt.status() == self.status
                || (self.status == Status::Failed && is_wrong_load(attempt))
        };
        self.attempts.iter().find(explains).or(self.attempts.first())
    }

    pub fn masked(self) -> Masked<Self> {
        self.secrets.clone().apply(self)
    }

    /// Restores from `original` the names that link files and runs, which masking must not change,
    /// and the fields that masking loses because they are not serialised.
    fn with_names_of(mut self, original: &Self) -> Self {
        let baseline = self
            .baseline
            .iter_mut()
            .flat_map(|arm| arm.attempts.iter_mut().chain(&mut arm.further));
        for (attempt, original) in self
            .attempts
            .iter_mut()
            .chain(&mut self.further)
            .chain(baseline)
            .zip(original.all_attempts())
        {
            let AttemptRecord { folder, home, model, skills_loaded, activity, .. } =
                original.clone();
            (attempt.folder, attempt.model, attempt.skills_loaded) = (folder, model, skills_loaded);
            (attempt.activity, attempt.home) = (activity, home);
        }
        let Self { name, skill, staged_as, id, entry, case_id, secrets, tally, sandbox, .. } =
            original.clone();
        Self { name, skill, staged_as, id, entry, case_id, secrets, tally, sandbox, ..self }
    }

    /// This record with its texts replaced by `problem`, for when they cannot be masked.
    fn emptied(&self, problem: Problem) -> Self {
        let empty = Self {
            message: format!("error: {problem}"),
            known_failure: None,
            prompt: None,
            ticket: None,
            attempts: Vec::new(),
            further: Vec::new(),
            baseline: None,
            trigger: None,
            snapshot: None,
            ..self.clone()
        };
        empty.with_error(Stage::Check.error(problem))
    }
}

impl Maskable for Record {
    fn mask(&mut self, mask: &Mask) {
        if mask.secrets().is_empty() {
            return;
        }
        match mask.fields(self) {
            Ok(None) => {}
            Ok(Some(masked)) => *self = masked.with_names_of(self),
            Err(problem) => *self = self.emptied(problem),
        }
    }
}

impl TriggerRecord {
    /// The share of attempts that loaded the skill. NaN if none was measured.
    pub fn rate(&self) -> f64 {
        f64::from(self.triggers) / f64::from(self.runs)
    }
}
