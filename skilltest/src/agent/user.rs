//! The user of a conversation. They write a message when the agent's turn has ended, and answer when
//! Claude Code asks a question or presents a plan within its turn. Either counts as a user turn.

use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use json::{Map, Value, json};

use super::events::{items, text};
use crate::attempt::{Attempt, Changes, Checkpoint, Outcome, ServerCall, Step, Transcript};
use crate::problem::{Result, shorten};
use crate::suite::{Conversation, SimulatedUser};
use crate::workspace::{Workspace, collect_into};

/// Plays a user: their next message, or `None` if they have no more to say.
pub(crate) type Player<'a> =
    &'a (dyn Fn(&SimulatedUser, &Attempt) -> Result<Option<String>> + Sync);

/// The replies that approve a plan. Any other sends it back.
const APPROVALS: [&str; 3] = ["approve", "approved", "yes"];

pub(super) struct User<'a> {
    conversation: &'a Conversation,
    player: Player<'a>,
    workspace: &'a Workspace,
    state: Mutex<UserState>,
}

struct UserState {
    /// How many turns the user has had, the prompt among them.
    turns: usize,
    /// What has been said so far, as far as it is known outside the agent's stream of events.
    heard: Attempt,
    turn_started: Instant,
    /// The questions of the agent's current turn.
    questions: Vec<AskedQuestion>,
}

struct AskedQuestion {
    /// The id of the call that asked it.
    call: String,
    /// `None` if the user had nothing left to say.
    answer: Option<String>,
    /// The workspace and the calls to mocks when the question was asked. The output is the question.
    moment: Attempt,
}

impl<'a> User<'a> {
    pub fn new(
        conversation: &'a Conversation,
        player: Player<'a>,
        workspace: &'a Workspace,
        start: &Attempt,
    ) -> Self {
        let state = UserState {
            turns: 1,
            heard: without_files(start),
            turn_started: Instant::now(),
            questions: Vec::new(),
        };
        Self { conversation, player, workspace, state: Mutex::new(state) }
    }

    /// What the user says once the agent has ended its turn with `attempt`.
    pub fn reply(&self, attempt: &Attempt) -> Result<Option<String>> {
        let mut state = self.state();
        state.heard = without_files(attempt);
        let reply = self.next_message(&mut state);
        state.turn_started = Instant::now();
        reply
    }

    /// Answers a call to Claude Code's permission tool, which is how its questions and plans reach us.
    /// `server_calls` are those that the attempt has made so far.
    pub fn decide(
        &self,
        request: &Value,
        server_calls: Vec<ServerCall>,
        write_config: bool,
    ) -> Result<Value> {
        let (tool, mut input) = (text(&request["tool_name"]), request["input"].clone());
        let ask = |question: &str, options: &str| {
            self.ask(text(&request["tool_use_id"]), question, options, server_calls.clone())
        };
        let refusal = match tool {
            "AskUserQuestion" => {
                let mut answers = Map::new();
                for question in items(&input["questions"]) {
                    let labels = Vec::from_iter(
                        items(&question["options"]).iter().map(|option| text(&option["label"])),
                    );
                    let answer = ask(
                        text(&question["question"]),
                        &format!("Options: {}", labels.join(", ")),
                    )?;
                    answers.extend(
                        answer
                            .map(|answer| (text(&question["question"]).to_owned(), answer.into())),
                    );
                }
                let refusal =
                    answers.is_empty().then(|| "The user is not there to answer.".to_owned());
                input["answers"] = answers.into();
                refusal
            }
            "ExitPlanMode" => match ask(
                text(&input["plan"]),
                "Answer `approve` alone to accept this plan, or else say what to change.",
            )? {
                Some(reply) if is_approval(&reply) => None,
                Some(reply) => Some(format!("The user has sent the plan back: {reply}")),
                None => Some("The user is not there to approve the plan.".to_owned()),
            },
            // No permission rule lets Claude Code write its configuration folders, so it asks each time.
            "Write" | "Edit" | "MultiEdit" | "NotebookEdit" | "Bash" if write_config => None,
            _ => Some(format!("Permission to use {tool} has not been granted.")),
        };
        Ok(match refusal {
            Some(message) => json!({"behavior": "deny", "message": message}),
            None => json!({"behavior": "allow", "updatedInput": input}),
        })
    }

    /// Puts the answers of the turn that has just ended into `attempt`, each as a user turn of its own.
    pub fn add_answers(&self, attempt: &mut Attempt) {
        for AskedQuestion { call: id, answer, moment } in mem::take(&mut self.state().questions) {
            let transcript = &mut attempt.transcript;
            let at = transcript
                .steps
                .iter()
                .rposition(|step| matches!(step, Step::Call(call) if call.id == id));
            let Some(answer) = answer else {
                let is_plan =
                    transcript.call_with(&id).is_some_and(|call| call.tool == "ExitPlanMode");
                transcript.caveats.insert(unanswered(&moment.transcript.output, is_plan));
                transcript
                    .call_with(&id)
                    .filter(|call| call.outcome == Outcome::Denied)
                    .into_iter()
                    .for_each(|call| call.outcome = Outcome::Failed);
                continue;
            };
            // Claude Code reports a plan that was sent back as a denied call.
            transcript.call_with(&id).into_iter().for_each(|call| call.outcome = Outcome::Worked);
            let start = at.map_or(transcript.steps.len(), |at| at + 1);
            let end = start
                + transcript.steps[start..]
                    .iter()
                    .take_while(|step| matches!(step, Step::Reply(_)))
                    .count();
            let mut then = Transcript { steps: Vec::new(), ..moment.transcript };
            for step in &transcript.steps[..end] {
                match step {
                    Step::Turn(usage) => then.begin_turn(*usage),
                    step => then.steps.push(step.clone()),
                }
            }
            transcript.steps.insert(end, Step::Reply(answer));
            attempt.checkpoints.push(Checkpoint::of(&then, &moment.changes, &moment.state));
        }
    }

    /// Puts `question` to the user, and notes the answer. Only a model that plays the user sees `hint`.
    fn ask(
        &self,
        call: &str,
        question: &str,
        hint: &str,
        server_calls: Vec<ServerCall>,
    ) -> Result<Option<String>> {
        let mut state = self.state();
        let question = self.workspace.paths.text(question).into_owned();
        let transcript = Transcript {
            seconds: state.heard.transcript.seconds
                + state.turn_started.elapsed().as_millis() as f64 / 1000.0,
            mock_calls: self.workspace.mock_calls()?,
            server_calls,
            output: state.heard.secrets().text(&question).into_owned(),
            ..Transcript::default()
        };
        let mut moment = Attempt::new("", &state.heard.inputs, transcript, Changes::default());
        collect_into(&mut moment, self.workspace)?;
        state.heard.transcript.say(&format!("{question}\n{hint}"));
        let answer = self.next_message(&mut state)?;
        state.questions.push(AskedQuestion {
            call: call.to_owned(),
            answer: answer.clone(),
            moment,
        });
        Ok(answer)
    }

    fn next_message(&self, state: &mut UserState) -> Result<Option<String>> {
        let message =
            match (self.conversation.replies.get(state.turns - 1), &self.conversation.user) {
                (None, Some(user)) if state.turns < user.max_turns => {
                    (self.player)(user, &state.heard)?
                }
                (reply, _) => reply.cloned(),
            };
        state.turns += usize::from(message.is_some());
        state.heard.transcript.steps.extend(message.clone().map(Step::Reply));
        Ok(message)
    }

    fn state(&self) -> MutexGuard<'_, UserState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn without_files(attempt: &Attempt) -> Attempt {
    Attempt::new(&attempt.prompt, &attempt.inputs, attempt.transcript.clone(), Changes::default())
}

fn is_approval(reply: &str) -> bool {
    APPROVALS.contains(&&*reply.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase())
}

fn unanswered(question: &str, is_plan: bool) -> String {
    match is_plan {
        true => "a question went unanswered: whether to go ahead with the agent's plan; add `approve` to the case's `user_replies`, or give it a `simulated_user`".to_owned(),
        false => format!("a question went unanswered: “{}”; give the case `user_replies` or a `simulated_user`", shorten(question, 200)),
    }
}
