//! Takes an agent through a case's user turns, and keeps the attempt as it stood after each.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::installed::{Aborted, Agent, Response};
use super::job::{Job, Purpose, UserTurn};
use crate::attempt::{Attempt, Changes, Checkpoint, Inputs, Transcript};
use crate::model::Cost;
use crate::problem::{Problem, Result};
use crate::suite::SimulatedUser;
use crate::workspace::{ServerPlayer, Serving};
use crate::workspace::{Workspace, collect_into};

/// Plays a user: their next message, or `None` if they have no more to say. Adds to the cost.
pub(crate) type Player<'a> =
    &'a dyn Fn(&SimulatedUser, &Attempt, &mut Cost) -> Result<Option<String>>;

/// All that a live attempt needs.
pub(crate) struct LiveAttempt<'a> {
    pub agent: &'a Agent,
    pub job: &'a Job<'a>,
    pub inputs: &'a Arc<Inputs>,
    /// Holds the inputs.
    pub workspace: &'a Workspace,
    /// Where the agent's events are streamed to.
    pub log: &'a Path,
    pub player: Player<'a>,
    pub server_player: ServerPlayer<'a>,
}

impl LiveAttempt<'_> {
    pub fn make(&self) -> Result<Attempt, Box<Aborted>> {
        let mut attempt =
            Attempt::new(self.job.prompt, self.inputs, Transcript::default(), Changes::default());
        let mut playing = Cost::default();
        let converse = |serving: &Serving<'_>| self.converse(&mut attempt, serving, &mut playing);
        let result = Serving::during(
            &self.inputs.servers,
            self.workspace,
            self.server_player,
            self.job.timeout,
            converse,
        );
        // A server that does not start has cost nothing, and is no fault of the agent.
        let result = result.unwrap_or_else(|problem| {
            attempt.transcript.cost_usd = Some(0.0);
            Err((problem, Response::Answered))
        });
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
        serving: &Serving<'_>,
        playing: &mut Cost,
    ) -> Result<(), (Problem, Response)> {
        let Self { agent, inputs, workspace, log, .. } = *self;
        let job = &Job { endpoints: &serving.endpoints, ..*self.job };
        let answered = |problem| (problem, Response::Answered);
        let deadline = Instant::now() + job.timeout.0;
        let mut message = job.prompt.to_owned();
        for number in 1.. {
            let earlier = (number > 1).then_some(&attempt.transcript);
            let turn = UserTurn { message: &message, earlier, deadline };
            let (transcript, trouble) = match agent.run(job, turn, inputs, workspace, log) {
                Ok(transcript) => (transcript, None),
                Err(aborted) => (aborted.transcript, Some((aborted.problem, aborted.response))),
            };
            if number == 1 {
                attempt.transcript = transcript;
            } else {
                attempt.transcript.continue_with(&workspace.secrets.text(&message), transcript);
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
            workspace.check_room(&attempt.transcript).map_err(answered)?;
            attempt.transcript.mock_calls = workspace.mock_calls().map_err(answered)?;
            attempt.transcript.server_calls = serving.calls().map_err(answered)?;
            if let Purpose::Eval { .. } = job.purpose {
                collect_into(attempt, workspace).map_err(answered)?;
            }
            attempt.note_masks(workspace.secrets.placeholders());
            let Some(reply) = self.reply(number, attempt, playing).map_err(answered)? else {
                break;
            };
            attempt.checkpoints.push(Checkpoint::of(
                &attempt.transcript,
                &attempt.changes,
                &attempt.state,
            ));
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
