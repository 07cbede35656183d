//! Runs a trigger: does this query load the skill as often as it should, or as seldom?

use super::attempts::Turn;
use super::{Fault, Running, Status};
use crate::attempt::{Attempt, Job, Purpose};
use crate::check::Tally;
use crate::suite::Trigger;

impl Running<'_> {
    pub(super) fn trigger(&mut self, trigger: &Trigger) -> Result<Status, Fault> {
        let settings = &self.project.settings;
        let inputs = self.inputs()?;
        let job = Job {
            prompt: &trigger.query,
            purpose: Purpose::Trigger { skill: &self.test.skill },
            model: settings.model.as_deref(),
            timeout: trigger.timeout.unwrap_or(settings.timeout),
        };
        let runs = trigger.runs.or(settings.runs.map(u32::from)).unwrap_or(3);
        let mut tally = Tally::new(runs, trigger.threshold.unwrap_or(settings.trigger_threshold).0);
        for turn in Turn::all(runs) {
            let attempt = self.attempt(&job, &inputs, turn);
            tally.add(attempt.map(|attempt| self.is_hit(&attempt, trigger)));
            if tally.is_settled() && !settings.exact_rates {
                break;
            }
        }
        let status = match tally.triggers() {
            Some(triggers) if triggers == trigger.should_trigger => Status::Passed,
            Some(_) => Status::Failed,
            None => Status::Error,
        };
        if let Some(record) = &mut self.record.trigger {
            (record.triggers, record.runs) = (tally.hits, tally.hits + tally.misses);
            record.location = (status == Status::Failed).then(|| self.test.origin.location());
        }
        Ok(status)
    }

    /// A positive needs a load that worked. A negative is wrong as soon as the agent tries.
    fn is_hit(&mut self, attempt: &Attempt, trigger: &Trigger) -> bool {
        let skill = self.test.skill.staged_name();
        let loaded = attempt.transcript.has_loaded(&skill);
        let failed =
            attempt.transcript.calls().find(|call| !loaded && call.loads.as_ref() == Some(&skill));
        self.current().warnings.extend(
            failed.map(|call| {
                format!("the agent tried to load the skill, and failed: {}", call.output)
            }),
        );
        loaded || (failed.is_some() && !trigger.should_trigger)
    }
}
