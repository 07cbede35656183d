//! Runs a trigger: does this query load the skill as often as it should, or as seldom?

use super::runner::{Runner, Running};
use crate::attempt::Transcript;
use crate::check::Tally;
use crate::run::{Status, TestError};
use crate::settings::Settings;
use crate::suite::{Skill, Trigger};

impl Running<'_> {
    pub(super) fn trigger(&mut self, trigger: &Trigger) -> Result<Status, TestError> {
        let (settings, skill) = (&self.project.settings, &self.test.skill);
        let (plan, slots) = self.runner.plan(self.test)?;
        let mut tally = tally(trigger, slots.len(), settings);
        for slot in slots {
            let ready = self.attempt(&plan, slot);
            let transcript = ready.as_ref().map(|ready| &ready.attempt.transcript);
            self.current()
                .warnings
                .extend(transcript.and_then(|transcript| failed_load(transcript, skill)));
            tally.add(transcript.map(|transcript| self.runner.is_hit(transcript, trigger, skill)));
            if tally.is_settled() && !settings.exact_rates {
                break;
            }
        }
        let status = match tally.reaches_threshold() {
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
}

pub(super) fn tally(trigger: &Trigger, runs: usize, settings: &Settings) -> Tally {
    Tally::new(runs as u32, trigger.threshold.unwrap_or(settings.trigger_threshold).0)
}

impl Runner {
    /// A positive needs a load that worked. A negative is wrong as soon as the agent tries.
    pub(super) fn is_hit(&self, transcript: &Transcript, trigger: &Trigger, skill: &Skill) -> bool {
        let mut substitutes =
            trigger.also_ok.iter().flatten().filter_map(|name| self.catalogue.find(name).ok());
        match (trigger.should_trigger, &trigger.also_ok) {
            (true, _) => {
                transcript.has_loaded(&skill.staged_name())
                    || substitutes.any(|other| transcript.has_loaded(&other.staged_name()))
            }
            (false, Some(_)) => self
                .catalogue
                .skills()
                .iter()
                .any(|skill| transcript.has_tried(&skill.staged_name())),
            (false, None) => transcript.has_tried(&skill.staged_name()),
        }
    }
}

fn failed_load(transcript: &Transcript, skill: &Skill) -> Option<String> {
    let skill = skill.staged_name();
    let call = transcript
        .calls()
        .find(|call| call.loads.as_ref() == Some(&skill))
        .filter(|_| !transcript.has_loaded(&skill))?;
    Some(format!("the agent tried to load the skill, and failed: {}", call.output))
}
