//! What a test asks of the agent, worked out before anything is started.

use std::sync::Arc;

use super::replay::{Known, Slot};
use super::rubric::read_gold;
use super::runner::Runner;
use crate::agent::{Job, Purpose};
use crate::attempt::Inputs;
use crate::recording::Fingerprint;
use crate::run::{Stage, TestError};
use crate::suite::{Conversation, Task, Test};

pub(super) struct Plan<'a> {
    pub job: Job<'a>,
    pub inputs: Arc<Inputs>,
    pub fingerprint: Fingerprint,
}

impl Runner {
    /// The plan, and the attempts in the order in which to get them.
    pub(super) fn plan<'a>(&'a self, test: &'a Test) -> Result<(Plan<'a>, Vec<Slot>), TestError> {
        test.blocker().map_or(Ok(()), |problem| Err(Stage::Load.error(problem)))?;
        let (settings, skill) = (&self.project.settings, &*test.skill);
        let (prompt, purpose, timeout, runs, usual_runs) = match &test.task {
            Task::Load(_) | Task::Retrieval(_) | Task::Lint => {
                unreachable!("only cases and triggers make attempts")
            }
            Task::Eval(case) => (&case.prompt, Purpose::Eval { skill }, case.timeout, case.runs, 1),
            Task::Trigger(trigger) => {
                (&trigger.query, Purpose::Trigger { skill }, trigger.timeout, trigger.runs, 3)
            }
        };
        let case = test.case();
        let job = Job {
            prompt,
            purpose,
            conversation: case.map_or(Conversation::NONE, |case| &case.conversation),
            fakes: case.map_or(&[], |case| &case.fakes),
            system: case.and_then(|case| case.system.as_deref()),
            retriever: settings.skills_use_vector_search.then_some(&self.retriever),
            skills_mount: case.and_then(|case| case.skills_mount.as_deref()),
            model: settings.model.as_deref(),
            timeout: timeout.unwrap_or(settings.timeout),
        };
        let staging = |problem| Stage::Staging.error(problem);
        // Without its gold document a case cannot be graded, so it is not worth an attempt.
        case.and_then(|case| case.rubric.as_ref())
            .map(|rubric| read_gold(rubric, &self.project))
            .transpose()
            .map_err(staging)?;
        let inputs = Arc::new(self.stager().plan(test).map_err(staging)?);
        let fingerprint = Fingerprint::of(&job, &inputs).map_err(staging)?;
        if case.is_some_and(|case| !case.needs_agent()) {
            return Ok((
                Plan { job, inputs, fingerprint },
                vec![Slot { number: 1, of: 1, known: Known::Free }],
            ));
        }

        let mut slots = self.slots(
            test,
            runs.or(settings.runs.map(u32::from)).unwrap_or(usual_runs),
            &fingerprint,
        );
        if let Purpose::Trigger { .. } = purpose {
            // Those that are known may settle the outcome, and then the others need not be made.
            slots.sort_by_key(|slot| !slot.is_fresh());
        }
        Ok((Plan { job, inputs, fingerprint }, slots))
    }
}
