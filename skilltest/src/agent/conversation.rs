//! Takes an agent through a case's user turns, and keeps the attempt as it stood after each.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::installed::{Aborted, Agent, Response};
use super::job::{Job, Purpose, UserTurn};
use super::table::profile;
use super::user::{Player, User};
use crate::attempt::{Attempt, Changes, Checkpoint, Inputs, Transcript};
use crate::mask::{Maskable, Masked};
use crate::model::Meter;
use crate::problem::{Problem, Result};
use crate::workspace::{PermissionHandler, ServerPlayer, Serving, Workspace, collect_into};

/// All that a live attempt needs.
pub(crate) struct LiveAttempt<'a> {
    pub agent: &'a Agent,
    pub job: &'a Job<'a>,
    pub inputs: &'a Arc<Inputs>,
    /// The workspace, with the inputs staged in it.
    pub workspace: &'a Workspace,
    /// Where the agent's events are streamed to.
    pub log: &'a Path,
    /// Counts this attempt's cost, including that of the models that play the user and the mocked servers.
    pub meter: &'a Meter<'a>,
    pub player: Player<'a>,
    pub server_player: ServerPlayer<'a>,
}

impl LiveAttempt<'_> {
    pub fn make(&self) -> Result<Masked<Attempt>, Box<Aborted>> {
        let mut attempt =
            Attempt::new(self.job.prompt, self.inputs, Transcript::default(), Changes::default());

        let user = User::new(self.job.conversation, self.player, self.workspace, &attempt);
        let can_ask = profile(self.agent.name).quirks.asks_user
            && matches!(self.job.purpose, Purpose::Eval { .. });
        let decide: PermissionHandler<'_> =
            &|request, calls| user.decide(request, calls, self.agent.may_write_config());
        let converse = |serving: &Serving<'_>| self.converse(&mut attempt, &user, serving);
        let (result, others_ports) = self.workspace.beside_other_attempts(|| {
            Serving::during(
                &self.inputs.servers,
                self.workspace,
                self.server_player,
                can_ask.then_some(decide),
                self.job.timeout,
                converse,
            )
        });
        // A server that does not start is no fault of the agent, so the agent does not count as silent.
        let result = result.unwrap_or_else(|problem| Err((problem, Response::Answered)));
        let result = result.and_then(|()| {
            check_ports(&attempt.transcript, &others_ports)
                .map_err(|problem| (problem, Response::Answered))
        });
        attempt.transcript.cost_usd = self.meter.cost().dollars();
        match result {
            Ok(()) => Ok(self.inputs.secrets.apply(attempt)),
            Err((problem, response)) => {
                Err(Box::new(Aborted { problem, response, transcript: attempt.transcript }))
            }
        }
    }

    fn converse(
        &self,
        attempt: &mut Attempt,
        user: &User<'_>,
        serving: &Serving<'_>,
    ) -> Result<(), (Problem, Response)> {
        let Self { agent, inputs, workspace, log, meter, .. } = *self;
        let job = &Job { endpoints: &serving.endpoints, ..*self.job };
        let answered = |problem| (problem, Response::Answered);
        let mut message = job.prompt.to_owned();
        for number in 1.. {
            let earlier = (number > 1).then_some(&attempt.transcript);
            let used = Duration::from_secs_f64(attempt.transcript.seconds);
            let deadline = Instant::now() + job.timeout.0.saturating_sub(used);
            let turn = UserTurn { message: &message, earlier, deadline };
            let (transcript, trouble) = match agent.run(job, turn, inputs, workspace, log, meter) {
                Ok(transcript) => (transcript, None),
                Err(aborted) => (aborted.transcript, Some((aborted.problem, aborted.response))),
            };
            if number == 1 {
                attempt.transcript = transcript;
            } else {
                attempt.transcript.continue_with(&message, transcript);
            }
            let turn = attempt.user_turns();
            user.add_answers(attempt);
            match trouble {
                Some((problem, response)) if number > 1 => {
                    return Err((problem.note(format!("this was in user turn {turn}")), response));
                }
                Some(trouble) => return Err(trouble),
                None => {}
            }
            workspace.note_hosts(&mut attempt.transcript);
            workspace.check_room(&attempt.transcript).map_err(answered)?;
            attempt.transcript.mock_calls = workspace.mock_calls().map_err(answered)?;
            attempt.transcript.server_calls = serving.calls().map_err(answered)?;
            if let Purpose::Eval { .. } = job.purpose {
                collect_into(attempt, workspace).map_err(answered)?;
            }
            attempt.mask(&inputs.secrets);
            let Some(reply) = user.reply(attempt).map_err(answered)? else {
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
}

/// Fails if the agent's calls name one of the ports on which another attempt has listened meanwhile.
fn check_ports(transcript: &Transcript, others: &BTreeSet<u16>) -> Result<()> {
    let texts = transcript
        .calls()
        .filter(|_| !others.is_empty())
        .map(|call| call.input_text() + "\n" + &call.output + "\n");
    let text = String::from_iter(texts);
    let mut numbers =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| word.parse().ok());
    let Some(port) = numbers.find(|port| others.contains(port)) else { return Ok(()) };
    Err(Problem::new(format!("another attempt had a server on port {port}, so this one may have tested that server"))
        .note("attempts share loopback here; declare the server in `services`, set `workers: 1`, or see `skilltest doctor`"))
}
