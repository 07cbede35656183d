//! Takes an agent through a case's user turns, and keeps the attempt as it stood after each.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::job::{Job, Purpose, UserTurn};
use super::{Aborted, Agent, Response};
use crate::attempt::{Attempt, Changes, Inputs, Transcript};
use crate::model::{Cost, Usage};
use crate::problem::{Problem, Result, count};
use crate::settings::Project;
use crate::suite::SimulatedUser;
use crate::workspace::Workspace;

/// Plays a user: their next message, or `None` if they have no more to say. Adds to the cost.
pub(crate) type Player<'a> =
    &'a dyn Fn(&SimulatedUser, &Attempt, &mut Cost) -> Result<Option<String>>;

/// All that a live attempt needs.
pub(crate) struct Live<'a> {
    pub agent: &'a Agent,
    pub job: &'a Job<'a>,
    pub inputs: &'a Arc<Inputs>,
    /// Holds the inputs.
    pub workspace: &'a Workspace,
    /// Where the agent's events are streamed to.
    pub log: &'a Path,
    pub player: Player<'a>,
    pub project: &'a Project,
}

/// What an attempt had come to when the user spoke again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    steps: usize,
    fake_calls: usize,
    output: String,
    turns: u32,
    usage: Option<Usage>,
    seconds: f64,
    files: Changes,
}

impl Live<'_> {
    pub fn make(&self) -> Result<Attempt, Box<Aborted>> {
        let mut attempt =
            Attempt::new(self.job.prompt, self.inputs, Transcript::default(), Changes::default());
        let mut playing = Cost::default();
        let result = self.converse(&mut attempt, &mut playing);
        let cost = &mut attempt.transcript.cost_usd;
        *cost = cost.filter(|_| playing.unpriced == 0).map(|usd| usd + playing.usd);
        match result {
            Ok(()) => Ok(attempt),
            Err((problem, response)) => {
                Err(Box::new(Aborted { problem, response, transcript: attempt.transcript }))
            }
        }
    }

    fn converse(
        &self,
        attempt: &mut Attempt,
        playing: &mut Cost,
    ) -> Result<(), (Problem, Response)> {
        let Self { agent, job, inputs, workspace, log, project, .. } = *self;
        let answered = |problem| (problem, Response::Answered);
        let deadline = Instant::now() + job.timeout.0;
        let mut message = job.prompt.to_owned();
        for number in 1.. {
            let earlier = (number > 1).then_some(&attempt.transcript);
            let (transcript, trouble) = match agent.run(
                job,
                UserTurn { message: &message, earlier, deadline },
                inputs,
                workspace,
                log,
                project,
            ) {
                Ok(transcript) => (transcript, None),
                Err(aborted) => (aborted.transcript, Some((aborted.problem, aborted.response))),
            };
            if number == 1 {
                attempt.transcript = transcript;
            } else {
                attempt.transcript.continue_with(&project.secrets.text(&message), transcript);
            }
            match trouble {
                Some((problem, response)) if number > 1 => {
                    return Err((
                        problem.note(format!("this was in user turn {number}")),
                        response,
                    ));
                }
                Some(trouble) => return Err(trouble),
                None => {}
            }
            attempt.transcript.fake_calls = workspace.fake_calls(project).map_err(answered)?;
            if let Purpose::Eval { .. } = job.purpose {
                attempt.changes = Changes::collect(workspace, inputs, project).map_err(answered)?;
            }
            let Some(reply) = self.reply(number, attempt, playing).map_err(answered)? else {
                break;
            };
            attempt.checkpoints.push(Checkpoint::of(attempt));
            message = reply;
        }
        Ok(())
    }

    /// What the user says after the agent's answer to turn `number`.
    fn reply(&self, number: usize, attempt: &Attempt, cost: &mut Cost) -> Result<Option<String>> {
        let conversation = self.job.conversation;
        match (conversation.replies.get(number - 1), &conversation.user) {
            (None, Some(user)) if number < user.max_turns => (self.player)(user, attempt, cost),
            (reply, _) => Ok(reply.cloned()),
        }
    }
}

impl Checkpoint {
    fn of(attempt: &Attempt) -> Self {
        let Transcript { steps, fake_calls, output, turns, usage, seconds, .. } =
            &attempt.transcript;
        Self {
            steps: steps.len(),
            fake_calls: fake_calls.len(),
            output: output.clone(),
            turns: *turns,
            usage: *usage,
            seconds: *seconds,
            files: attempt.changes.clone(),
        }
    }
}

impl Attempt {
    pub fn user_turns(&self) -> usize {
        self.checkpoints.len() + 1
    }

    /// The attempt as it stood once the agent had answered user turn `turn`, counted from 1.
    pub fn after_turn(self: &Arc<Self>, turn: usize) -> Result<Arc<Self>> {
        if turn == self.user_turns() {
            return Ok(Arc::clone(self));
        }
        let Some(Checkpoint { steps, fake_calls, output, turns, usage, seconds, files }) =
            self.checkpoints.get(turn.wrapping_sub(1)).cloned()
        else {
            return Err(Problem::new(format!(
                "there is no turn {turn}: the conversation ended after {}",
                count(self.user_turns(), "user turn")
            )));
        };
        let mut transcript =
            Transcript { output, turns, usage, seconds, ..self.transcript.clone() };
        transcript.steps.truncate(steps);
        transcript.fake_calls.truncate(fake_calls);
        let checkpoints = self.checkpoints[..turn - 1].to_vec();
        Ok(Arc::new(Self {
            checkpoints,
            ..Self::new(&self.prompt, &self.inputs, transcript, files)
        }))
    }
}
