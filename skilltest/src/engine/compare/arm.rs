//! One side of a comparison: the attempts of a case or a trigger on one version of its skill.

use super::tallies;
use super::tallies::KnownAttempts;
use crate::engine::grade::body::Body;
use crate::engine::grade::grader::Grader;
use crate::engine::grade::trigger;
use crate::engine::obtain::attempt::{AttemptResult, ObtainedAttempt, obtain};
use crate::engine::obtain::replay;
use crate::engine::obtain::replay::Action;
use crate::engine::plan::schedule::Schedule;
use crate::engine::plan::test_plan::{Plan, plan};
use crate::engine::scope::Scope;
use crate::problem::{Problem, Result};
use crate::run::{AttemptRecord, Record, RunFolder, Status, TestError};
use crate::settings::RecordingMode;
use crate::suite::Task;
use crate::tally::HitCount;

pub(crate) struct Arm<'a> {
    pub plan: Plan<'a>,
    /// This arm's attempts, with their cost and their tally.
    pub record: Record,
    /// The full attempts, kept only for a blind comparison. `None` for one that could not be
    /// obtained.
    pub outputs: Vec<Option<ObtainedAttempt>>,
    body: Option<Body<'a>>,
    /// Whether the test has further attempts, or a baseline.
    is_repeated: bool,
    run: &'a RunFolder,
}

impl<'a> Arm<'a> {
    /// Obtains and grades the attempts that decide the test, and counts them in its tally.
    pub fn measure(
        scope: Scope<'a>,
        body: Option<Body<'a>>,
        is_compared: bool,
        run: &'a RunFolder,
    ) -> Result<Self, TestError> {
        let plan = plan(scope)?;
        let record = Record {
            runs: plan.runs,
            secrets: plan.inputs.secrets.clone(),
            ..scope.blank_record()
        };
        let is_repeated = plan.runs > 1 || scope.test.variant.is_some() || is_compared;
        let mut arm = Self { plan, record, outputs: Vec::new(), body, is_repeated, run };
        let mut known = KnownAttempts::default();
        let hits = Schedule::of(&arm.plan).follow(|number, action| {
            known.add(number, &action);
            let attempt = arm.attempt(number, action);
            let hit = arm.hit_in(&attempt);
            arm.record.attempts.push(attempt);
            hit
        });
        arm.conclude(hits);
        tallies::count(scope, &known, &mut arm.record, run);
        Ok(arm)
    }

    /// Makes one more attempt, which only counts in the tally.
    pub fn add_attempt(&mut self) -> Result<()> {
        let Scope { context, .. } = self.plan.scope;
        if context.overrides.regrade.is_some() {
            return Err(Problem::new("`eval` makes no attempts"));
        } else if context.settings.run.recordings == RecordingMode::Replay {
            return Err(Problem::new("`recordings` is `replay`"));
        }
        let counted = self.record.tally.as_ref().map_or(0, |tally| tally.attempts.len()) as u32;
        let last = self.record.further.last().map_or(self.plan.runs, |attempt| attempt.number);
        let number = counted.max(last) + 1;
        let attempt = self.attempt(number, replay::action(&self.plan, number));
        let error = attempt.errors.first().map(|error| error.problem.clone());
        if let (Some(tally), Some(id), None) = (&mut self.record.tally, &attempt.id, &error) {
            tally.add(id, &attempt.counted_marks());
        }
        self.record.further.push(attempt);
        error.map_or(Ok(()), Err)
    }

    fn attempt(&mut self, number: u32, action: Action) -> AttemptRecord {
        let (Self { plan, record, body, is_repeated, run, .. }, is_further) =
            (&*self, number > self.plan.runs);
        let AttemptResult { record: attempt, mut obtained, spent, saved } =
            obtain(plan, number, action, &record.attempts, run);
        let grade = obtained.as_mut().map(|obtained| match &plan.scope.test.task {
            Task::Eval(case) => {
                let is_first =
                    !is_further && record.attempts.iter().all(|earlier| !earlier.errors.is_empty());
                let (scope, timeout) = (plan.scope, plan.job.timeout);
                Grader { case, body: *body, scope, timeout, is_repeated: *is_repeated, run }
                    .grade(obtained, is_first)
            }
            Task::Trigger(query) => trigger::grade(query, obtained, plan.scope),
            _ => unreachable!("only cases and triggers have a plan"),
        });
        let is_kept = plan.scope.context.settings.run.blind_comparison
            && plan.scope.test.case().is_some()
            && !is_further;
        self.outputs.extend(is_kept.then_some(obtained));
        (self.record.spent, self.record.saved) =
            (self.record.spent + spent, self.record.saved + saved);
        grade.unwrap_or_default().complete(attempt, &mut self.record)
    }

    /// Whether `attempt` is a pass of a case, or a load for a trigger. `None` after an error.
    fn hit_in(&self, attempt: &AttemptRecord) -> Option<bool> {
        match &self.record.trigger {
            Some(trigger) => {
                attempt.unshown.first().map(|mark| mark.passed == trigger.should_trigger)
            }
            None => attempt.status().passed(),
        }
    }

    fn conclude(&mut self, hits: HitCount) {
        let record = &mut self.record;
        let wants_hits = record.trigger.as_ref().is_none_or(|trigger| trigger.should_trigger);
        record.status = match hits.reaches_threshold() {
            Some(has_hits) if has_hits == wants_hits && !record.awaits_review() => Status::Passed,
            Some(_) => Status::Failed,
            None => Status::Error,
        };
        match &mut record.trigger {
            Some(trigger) => {
                (trigger.triggers, trigger.runs) = (hits.hits, hits.hits + hits.misses);
                trigger.location = (record.status == Status::Failed)
                    .then(|| self.plan.scope.test.origin.location());
            }
            None => record.min_pass_rate = Some(self.plan.threshold),
        }
    }
}
