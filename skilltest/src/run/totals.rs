//! Sums over records.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::record::{EarlierTries, Record, Source, Status};
use crate::check::Verdict;
use crate::model::{Cost, Usage};
use crate::problem::count;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
    pub skipped: usize,
    /// Tests whose attempts disagree. Each is also counted under its outcome.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub flaky: usize,
    /// Known failures. Not counted in `failed`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub known_failures: usize,
    pub live_attempts: usize,
    pub replayed_attempts: usize,
    pub spent: Cost,
    pub saved: Cost,
    /// Attempts whose prose checks went to the judge.
    pub gradings: usize,
    /// The tokens that the live attempts used.
    pub usage: Usage,
    /// Live attempts that ran in the sandbox.
    #[serde(default)]
    pub sandboxed_attempts: usize,
    /// Replayed attempts whose recordings were kept over an edit.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub kept_attempts: usize,
    /// Verdicts in which a person has overruled the judge.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub overruled: usize,
}

impl Totals {
    /// What the test of `record` has paid for in all its tries.
    pub fn paid_for(record: &Record) -> EarlierTries {
        let mut totals = Self::default();
        totals.add(record);
        let Self { live_attempts, gradings, spent, usage, .. } = totals;
        EarlierTries { live_attempts, gradings, spent, usage }
    }

    pub fn add(&mut self, record: &Record) {
        *match record.status {
            _ if record.known_failure.is_some() => &mut self.known_failures,
            Status::Passed => &mut self.passed,
            Status::Failed => &mut self.failed,
            Status::Error => &mut self.errors,
            Status::Skipped => &mut self.skipped,
        } += 1;
        self.flaky += usize::from(record.flaky.is_some());
        if let Some(earlier) = record.earlier_tries {
            self.live_attempts += earlier.live_attempts;
            self.gradings += earlier.gradings;
            self.spent += earlier.spent;
            self.usage += earlier.usage;
        }
        self.spent += record.spent;
        self.saved += record.saved;
        for attempt in record.all_attempts().filter(|attempt| attempt.folder.is_some()) {
            self.kept_attempts += usize::from(!attempt.kept_over.is_empty());
            let is_overruled = |verdict: &&Verdict| {
                verdict.person.as_ref().is_some_and(|person| person.judge_passed != verdict.passed)
            };
            self.overruled += attempt.verdicts.iter().filter(is_overruled).count();
            self.gradings += usize::from(attempt.was_judged_live);
            match attempt.source {
                _ if attempt.agent.is_none() => {}
                Source::Replayed => self.replayed_attempts += 1,
                Source::Live => {
                    self.live_attempts += 1;
                    self.sandboxed_attempts += usize::from(attempt.was_sandboxed);
                    self.usage += attempt.usage.unwrap_or_default();
                }
            }
        }
    }

    pub fn tests(&self) -> usize {
        self.passed + self.failed + self.errors + self.skipped + self.known_failures
    }

    /// What was run and what it cost.
    pub fn bill(&self) -> String {
        let Self { live_attempts, replayed_attempts, spent, saved, .. } = self;
        let mut bill =
            format!("{} replayed, {live_attempts} live", count(*replayed_attempts, "attempt"));
        if *live_attempts > 0 {
            let sandbox = if self.sandboxed_attempts > 0 { "sandboxed" } else { "no sandbox" };
            bill += &format!(" ({} tokens, {sandbox})", self.usage.total());
        }
        bill += &format!(", {} judged; spent {spent}", self.gradings);
        if saved.usd > 0.0 {
            bill += &format!(", saved {saved}");
        }
        if self.kept_attempts > 0 {
            bill += &format!("; {} kept over an edit, and not measured", self.kept_attempts);
        }
        if self.overruled > 0 {
            bill += &format!("; a person overruled {}", count(self.overruled, "verdict"));
        }
        bill
    }
}

impl Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passed, failed, errors, skipped, .. } = self;
        let errors = count(*errors, "error");
        write!(f, "{passed} passed, {failed} failed, {errors}, {skipped} skipped")?;
        if self.known_failures > 0 {
            write!(f, ", {}", count(self.known_failures, "known failure"))?;
        }
        if self.flaky > 0 { write!(f, " ({} flaky)", self.flaky) } else { Ok(()) }
    }
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}
