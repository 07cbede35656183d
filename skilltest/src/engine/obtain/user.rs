//! Has the judge's model play the user of a conversation.

use std::fmt::Write;
use std::path::Path;

use crate::attempt::{Attempt, Step};
use crate::check::{Judge, JudgeRequest};
use crate::files::digest;
use crate::model::Meter;
use crate::problem::{Problem, Result};
use crate::suite::SimulatedUser;

const DONE: &str = "[DONE]";

/// The user's next message, if they have one. They see what the agent says, and no checks.
pub(crate) fn play(
    judge: &Judge,
    user: &SimulatedUser,
    attempt: &Attempt,
    folder: &Path,
    meter: &Meter<'_>,
) -> Result<Option<String>> {
    let system = format!(
        "You play a person who is talking to an AI assistant. This is who you are and what you know:\n\n{}\n\n\
         Write that person's next message and nothing else. Answer only what the assistant asks, and do not do its work. \
         If it asks nothing and the person has what they came for, write {DONE} alone.",
        user.description
    );
    let said = attempt.transcript.steps.iter().filter_map(|step| match step {
        Step::Say(text) => Some(("assistant", &**text)),
        Step::Reply(text) => Some(("you", &**text)),
        _ => None,
    });
    let messages: Vec<(&str, &str)> = [("you", &*attempt.prompt)].into_iter().chain(said).collect();
    // As for the judge: the agent cannot write a line that ends its own message.
    let marker = &digest(format!("{messages:?}"))[..10];
    let mut prompt = "The conversation so far:\n\n".to_owned();
    for (speaker, text) in messages {
        let _ = write!(prompt, "<{marker} {speaker}>\n{text}\n</{marker}>\n\n");
    }
    let log = &folder.join("user.jsonl");
    let request =
        JudgeRequest::new(&system, prompt + "Write your next message.", log, attempt.secrets());
    let answer = judge
        .ask(request, meter)
        .map_err(|problem| problem.note("the judge's model was playing the user"))?;
    match answer.trim() {
        "" => Err(Problem::new("the model that plays the user said nothing")),
        answer => Ok((!answer.contains(DONE)).then(|| answer.to_owned())),
    }
}
