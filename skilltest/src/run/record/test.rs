//! The record of one test.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attempt::{AttemptRecord, Source, check_rates};
use super::baseline::BaselineRecord;
use super::status::{Stage, Status, TestError};
use crate::check::{Scorecard, SnapshotDiff, SnapshotState};
use crate::model::Cost;
use crate::problem::{Location, Problem};
use crate::settings::{Mask, Settings};
use crate::statistics::Rate;
use crate::suite::{Kind, Task, Test, Ticket};

/// The version of every file that we define in a run folder.
pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub version: u32,
    pub name: String,
    pub status: Status,
    /// The stage that erred.
    pub stage: Option<Stage>,
    /// `None` if there was no attempt.
    pub source: Option<Source>,
    /// Why it did not pass, as the terminal shows it.
    pub message: String,
    pub skill: String,
    pub skill_path: String,
    pub kind: Kind,
    pub id: String,
    /// The entry of the matrix that it ran on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    pub file: String,
    pub prompt: Option<String>,
    pub ticket: Option<Ticket>,
    pub seconds: f64,
    pub spent: Cost,
    /// What the replayed attempts and verdicts cost when they were made.
    pub saved: Cost,
    /// How many attempts it was to make, at most.
    pub runs: u32,
    pub attempts: Vec<AttemptRecord>,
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
    /// The id of a case as its author wrote it. Reporters get it, and it is not stored.
    #[serde(skip)]
    pub case_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TriggerRecord {
    pub should_trigger: bool,
    /// Attempts that loaded the skill, of `runs` that were measured.
    pub triggers: u32,
    pub runs: u32,
    pub threshold: f64,
    pub position: usize,
    /// The skill's, which is what a trigger tests.
    #[serde(default)]
    pub description: String,
    /// The name by which agents load the skill.
    #[serde(default)]
    pub staged_name: String,
    /// Where the query was written, if it failed.
    pub location: Option<Location>,
}

impl Record {
    /// An error with no cause, until the results are filled in.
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
            stage: None,
            source: None,
            message: String::new(),
            skill: test.name.skill.clone(),
            skill_path: settings.project.show(&test.skill.folder),
            kind: test.name.kind,
            id: test.name.id.clone(),
            entry: test.name.entry.clone(),
            file: test.origin.file().to_owned(),
            prompt: test.prompt().map(str::to_owned),
            ticket: test.case().and_then(|case| case.agent_task()?.ticket.clone()),
            case_id: test.case().map(|case| case.id.clone()),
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

    /// Stands for a test whose process was ended from outside.
    pub fn killed(test: &Test, settings: &Settings) -> Self {
        let problem = Problem::new("the test was started, and never finished").note(
            "its process was killed; give nextest no `terminate-after` below skilltest's `timeout`",
        );
        let message = format!("error (agent): {problem}");
        Self {
            stage: Some(Stage::Agent),
            message,
            error: Some(Stage::Agent.error(problem)),
            ..Self::new(test, settings)
        }
    }

    /// What `skills_loaded` calls its skill.
    pub fn staged_name(&self) -> &String {
        self.trigger
            .as_ref()
            .map(|trigger| &trigger.staged_name)
            .filter(|name| !name.is_empty())
            .unwrap_or(&self.skill)
    }

    /// Whether it has a part in its skill's summary.
    pub fn is_summarised(&self) -> bool {
        self.kind.needs_agent() || self.kind == Kind::Script
    }

    pub fn with_error(self, error: TestError) -> Self {
        Self { status: Status::Error, error: Some(error), ..self }
    }

    /// For a test that has one attempt, which no agent made.
    pub fn with_only(self, attempt: AttemptRecord) -> Self {
        Self { status: attempt.status(), attempts: vec![attempt], ..self }
    }

    /// Fills in the fields that follow from the others.
    pub fn concluded(mut self, elapsed: Duration) -> Self {
        if self.status == Status::Error {
            self.stage = self.errors().first().map(|error| error.stage);
        }
        let sources = self
            .all_attempts()
            .filter(|attempt| attempt.folder.is_some() || !attempt.ranking.is_empty())
            .map(|attempt| attempt.source);
        self.source = sources.reduce(|a, b| if a == b { a } else { Source::Live });
        self.seconds = elapsed.as_millis() as f64 / 1000.0;
        self
    }

    /// The baseline's too.
    pub fn all_attempts(&self) -> impl Iterator<Item = &AttemptRecord> {
        self.attempts.iter().chain(self.baseline.iter().flat_map(|baseline| &baseline.attempts))
    }

    /// Of a case's attempts. One that erred is no sample.
    pub fn pass_rate(&self) -> Rate {
        let statuses = self
            .attempts
            .iter()
            .map(AttemptRecord::status)
            .filter(|status| *status != Status::Error);
        Rate::of(statuses.map(|status| status == Status::Passed))
    }

    /// Whether enough attempts passed, whatever the snapshot says.
    pub fn has_passed_checks(&self) -> bool {
        self.error.is_none()
            && f64::from(self.pass_rate().hits) / f64::from(self.runs)
                >= self.min_pass_rate.unwrap_or(1.0)
    }

    /// The checks that passed in some attempts and failed in others.
    pub fn flips(&self) -> Vec<(&str, Rate)> {
        let mut rates = check_rates(&self.attempts);
        rates.retain(|(_, rate)| rate.hits > 0 && rate.hits < rate.of);
        rates
    }

    /// What a case's repeats showed, a line each.
    pub fn repeats(&self) -> Vec<String> {
        let (rate, Some(needed)) = (self.pass_rate(), self.min_pass_rate.filter(|_| self.runs > 1))
        else {
            return Vec::new();
        };
        let rule = if needed < 1.0 {
            format!("at least {:.0}%", 100.0 * needed)
        } else {
            "all".to_owned()
        };
        let mut lines = vec![format!("attempts passed: {rate}; {rule} of {} must", self.runs)];
        if self.attempts.len() < self.runs as usize {
            lines[0] += "; `exact_rates` makes the rest";
        }
        lines.extend(
            self.flips().iter().map(|(check, rate)| {
                format!("flips: {check} (passed {} of {})", rate.hits, rate.of)
            }),
        );
        lines
    }

    /// Each different fault, once.
    pub fn errors(&self) -> Vec<&TestError> {
        let mut errors = Vec::new();
        for error in
            self.error.iter().chain(self.attempts.iter().flat_map(|attempt| &attempt.errors))
        {
            if !errors.contains(&error) {
                errors.push(error);
            }
        }
        errors
    }

    pub fn scorecard(&self) -> Option<&Scorecard> {
        self.attempts.first()?.scorecard.as_ref()
    }

    pub fn warnings(&self) -> impl Iterator<Item = Problem> {
        let own = self.attempts.iter().flat_map(|attempt| attempt.warnings.clone());
        let error = self
            .baseline
            .iter()
            .flat_map(|baseline| &baseline.attempts)
            .find_map(|attempt| attempt.errors.first());
        own.chain(
            error.map(|error| {
                format!("the baseline could not be tested: {}", error.problem.message)
            }),
        )
        .map(|warning| Problem::new(format!("{}: {warning}", self.name)))
    }

    /// Whether all that is wrong is a snapshot which cargo-insta will report by itself.
    pub fn is_left_to_insta(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.is_left_to_insta)
            && self.has_passed_checks()
    }

    pub fn awaits_review(&self) -> bool {
        let state = self.snapshot.as_ref().map(|snapshot| snapshot.state);
        matches!(state, Some(SnapshotState::New | SnapshotState::Changed))
    }

    /// The attempt that shows best why the test did not pass.
    pub fn telling_attempt(&self) -> Option<&AttemptRecord> {
        let is_wrong_load = |attempt: &AttemptRecord| {
            self.trigger.as_ref().is_some_and(|t| {
                attempt.errors.is_empty()
                    && attempt.skills_loaded.contains(self.staged_name()) != t.should_trigger
            })
        };
        let tells = |attempt: &&AttemptRecord| {
            attempt.status() == self.status
                || (self.status == Status::Failed && is_wrong_load(attempt))
        };
        self.attempts.iter().find(tells).or(self.attempts.first())
    }

    /// Agents' text is masked as it arrives. This catches secrets in the user's own.
    pub fn masked(self, secrets: &Mask) -> Self {
        let json = serde_json::to_string(&self).unwrap_or_default();
        let Cow::Owned(json) = secrets.text(&json) else { return self };
        let Ok(mut masked) = serde_json::from_str::<Self>(&json) else { return self };
        // JSON has left out the fields that are not stored.
        let baseline = masked.baseline.iter_mut().flat_map(|baseline| &mut baseline.attempts);
        for (attempt, original) in
            masked.attempts.iter_mut().chain(baseline).zip(self.all_attempts())
        {
            attempt.activity.clone_from(&original.activity);
        }
        Self { case_id: self.case_id, ..masked }
    }
}

impl TriggerRecord {
    /// Not a number if no attempt was measured.
    pub fn rate(&self) -> f64 {
        f64::from(self.triggers) / f64::from(self.runs)
    }
}
