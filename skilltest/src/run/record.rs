//! The record of one test. Every output is derived from records.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::check::{Comparison, Scorecard, SnapshotState, Verdict};
use crate::model::{Cost, Usage};
use crate::problem::{Location, Problem};
use crate::settings::{Mask, Project};
use crate::suite::{Kind, Task, Test, Ticket};

/// The version of every file that we define in a run folder.
pub(super) const VERSION: u32 = 1;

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
    pub trigger: Option<TriggerRecord>,
    pub snapshot: Option<Comparison>,
    /// What kept the test as a whole from running.
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// The skill is wrong.
    Failed,
    /// We could not tell.
    Error,
    Skipped,
    Passed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    Load,
    Staging,
    Agent,
    Judge,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    #[default]
    Live,
    Replayed,
}

/// A problem that is not the skill's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub stage: Stage,
    pub problem: Problem,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AttemptRecord {
    /// From 1.
    pub number: u32,
    /// From the run folder. `None` if the attempt never started.
    pub folder: Option<String>,
    pub source: Source,
    pub was_judged_live: bool,
    pub agent: Option<String>,
    pub agent_version: Option<String>,
    pub model: Option<String>,
    pub seconds: f64,
    pub usage: Option<Usage>,
    pub turns: u32,
    pub output: String,
    pub skills_loaded: Vec<String>,
    /// What happened to each file.
    pub files: BTreeMap<String, String>,
    pub verdicts: Vec<Verdict>,
    pub scorecard: Option<Scorecard>,
    /// The file that the scorecard is of.
    pub document: Option<String>,
    /// For a retrieval test, the best skills and those that it names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranking: Vec<String>,
    pub faults: Vec<Fault>,
    /// What may explain a failure, such as denied tool calls.
    pub warnings: Vec<String>,
    /// What may explain one too, and is not worth a word on a pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    #[serde(default)]
    pub was_sandboxed: bool,
    /// Its tool calls and loads are unknown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_opaque: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TriggerRecord {
    pub should_trigger: bool,
    /// Attempts that loaded the skill, of `runs` that were measured.
    pub triggers: u32,
    pub runs: u32,
    pub threshold: f64,
    pub position: usize,
    /// Where the query was written, if it failed.
    pub location: Option<Location>,
}

impl Record {
    pub(super) fn new(test: &Test, project: &Project) -> Self {
        let trigger = match &test.task {
            Task::Trigger(trigger) => Some(TriggerRecord {
                should_trigger: trigger.should_trigger,
                triggers: 0,
                runs: 0,
                threshold: trigger.threshold.unwrap_or(project.settings.trigger_threshold).0,
                position: trigger.position,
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
            skill_path: project.show(&test.skill.folder),
            kind: test.name.kind,
            id: test.name.id.clone(),
            entry: test.name.entry.clone(),
            file: test.origin.file().to_owned(),
            prompt: test.prompt().map(str::to_owned),
            ticket: test.case().and_then(|case| case.ticket.clone()),
            seconds: 0.0,
            spent: Cost::default(),
            saved: Cost::default(),
            runs: 0,
            attempts: Vec::new(),
            trigger,
            snapshot: None,
            fault: None,
        }
    }

    pub fn skipped(test: &Test, reason: &Problem, project: &Project) -> Self {
        Self { status: Status::Skipped, message: reason.to_string(), ..Self::new(test, project) }
    }

    pub(super) fn conclude(&mut self, status: Result<Status, Fault>, elapsed: Duration) {
        self.status = status.unwrap_or_else(|fault| {
            self.fault = Some(fault);
            Status::Error
        });
        if self.status == Status::Error {
            self.stage = self.faults().first().map(|fault| fault.stage);
        }
        let sources = self
            .attempts
            .iter()
            .filter(|attempt| attempt.folder.is_some() || !attempt.ranking.is_empty())
            .map(|attempt| attempt.source);
        self.source = sources.reduce(|a, b| if a == b { a } else { Source::Live });
        self.seconds = elapsed.as_millis() as f64 / 1000.0;
    }

    /// Each different fault, once.
    pub fn faults(&self) -> Vec<&Fault> {
        let mut faults = Vec::new();
        for fault in
            self.fault.iter().chain(self.attempts.iter().flat_map(|attempt| &attempt.faults))
        {
            if !faults.contains(&fault) {
                faults.push(fault);
            }
        }
        faults
    }

    pub fn scorecard(&self) -> Option<&Scorecard> {
        self.attempts.first()?.scorecard.as_ref()
    }

    pub fn warnings(&self) -> impl Iterator<Item = Problem> {
        let warnings = self.attempts.iter().flat_map(|attempt| &attempt.warnings);
        warnings.map(|warning| Problem::new(format!("{}: {warning}", self.name)))
    }

    /// Whether all that is wrong is a snapshot which cargo-insta will report by itself.
    pub fn is_left_to_insta(&self) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.is_left_to_insta)
            && self.fault.is_none()
            && self.attempts.iter().all(|attempt| attempt.status() == Status::Passed)
    }

    pub fn awaits_review(&self) -> bool {
        let state = self.snapshot.as_ref().map(|snapshot| snapshot.state);
        matches!(state, Some(SnapshotState::New | SnapshotState::Changed))
    }

    /// Agents' text is masked as it arrives. This catches secrets in the user's own.
    pub fn masked(self, secrets: &Mask) -> Self {
        let json = serde_json::to_string(&self).unwrap_or_default();
        match secrets.text(&json) {
            std::borrow::Cow::Owned(masked) => serde_json::from_str(&masked).unwrap_or(self),
            std::borrow::Cow::Borrowed(_) => self,
        }
    }
}

impl AttemptRecord {
    /// A failed check stands even if another could not be decided.
    pub fn status(&self) -> Status {
        match (self.verdicts.iter().all(|verdict| verdict.passed), self.faults.is_empty()) {
            (false, _) => Status::Failed,
            (true, false) => Status::Error,
            (true, true) => Status::Passed,
        }
    }
}

impl Stage {
    pub fn fault(self, problem: Problem) -> Fault {
        Fault { stage: self, problem }
    }
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Skipped => "skipped",
        })
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Load => "load",
            Self::Staging => "staging",
            Self::Agent => "agent",
            Self::Judge => "judge",
        })
    }
}
