//! What a test asks of the agent, worked out before anything is started.

use std::sync::Arc;

use super::replay::Slot;
use super::{Fault, Runner, Stage};
use crate::attempt::{Fingerprint, Inputs, Job, Purpose};
use crate::suite::{Task, Test};

pub(super) struct Plan<'a> {
    pub job: Job<'a>,
    pub inputs: Arc<Inputs>,
    pub fingerprint: Fingerprint,
}

impl Runner {
    /// The plan, and the attempts in the order in which to get them.
    pub(super) fn plan<'a>(&'a self, test: &'a Test) -> Result<(Plan<'a>, Vec<Slot>), Fault> {
        let (settings, skill) = (&self.project.settings, &*test.skill);
        let (prompt, purpose, timeout, runs, usual_runs) = match &test.task {
            Task::Load(problem) => return Err(Stage::Load.fault(problem.clone())),
            Task::Eval(case) => (&case.prompt, Purpose::Eval { skill }, case.timeout, case.runs, 1),
            Task::Trigger(trigger) => {
                (&trigger.query, Purpose::Trigger { skill }, trigger.timeout, trigger.runs, 3)
            }
        };
        let job = Job {
            prompt,
            purpose,
            model: settings.model.as_deref(),
            timeout: timeout.unwrap_or(settings.timeout),
        };
        let inputs = self.stager().plan(test).map_err(|problem| Stage::Staging.fault(problem))?;
        let fingerprint =
            Fingerprint::of(&job, &inputs).map_err(|problem| Stage::Staging.fault(problem))?;

        let mut slots = self.slots(
            test,
            runs.or(settings.runs.map(u32::from)).unwrap_or(usual_runs),
            &fingerprint,
        );
        if let Purpose::Trigger { .. } = purpose {
            // Those that are known may settle the outcome, and then the others need not be made.
            slots.sort_by_key(|slot| !slot.is_fresh());
        }
        Ok((Plan { job, inputs: Arc::new(inputs), fingerprint }, slots))
    }
}
