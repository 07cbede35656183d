//! Reads what the user says in a case, and the checks that belong to one turn.

use super::checklist::{self, CHECKS};
use super::field::{PROMPT, prompt};
use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::{Result, count};
use crate::suite::model::case::{Conversation, SimulatedUser};
use crate::suite::model::check::Check;

/// Lists of user turns. Without a `prompt` beside it, a list starts with the prompt.
pub(super) const TURNS: &[&str] = &["turns", "user_replies", "follow_ups"];
pub(super) const USER: &[&str] = &["simulated_user"];

const MESSAGE: &[&str] = &["user", "content", "message", "text"];

pub(super) struct Turns {
    pub prompt: String,
    pub conversation: Conversation,
    pub checks: Vec<Check>,
}

pub(super) fn read(entry: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Turns> {
    let turns = match entry.get(TURNS)? {
        None => Vec::new(),
        Some(list) if list.value.is_array() || list.value.is_string() => list.items(),
        Some(other) => return Err(other.expected("a list of what the user says")),
    };
    let mut messages = Vec::new();
    if entry.has(PROMPT) || turns.is_empty() {
        messages.push(prompt(entry)?);
    }
    let mut checks = Vec::new();
    for turn in &turns {
        messages.push(message(turn)?);
        let own = checklist::read(turn, suite)?;
        checks.extend(own.into_iter().map(|check| check.after(messages.len())));
    }
    let prompt = messages.remove(0);
    let conversation = Conversation { replies: messages, user: entry.read(USER, user)? };
    Ok(Turns { prompt, conversation, checks })
}

/// Refuses a check on a turn that does not exist. A check on the last turn becomes a final check.
pub(super) fn fit_turn(check: &mut Check, conversation: &Conversation) -> Result<()> {
    let last = conversation.max_turns();
    check.after_turn.take_if(|turn| *turn == last && conversation.user.is_none());
    let Some(turn) = check.after_turn.filter(|turn| *turn > last) else { return Ok(()) };
    let turns = count(last, "user turn");
    Err(check.origin.problem(format!("there is no turn {turn}: the case has {turns}")))
}

fn message(turn: &Node<'_>) -> Result<String> {
    turn.only_keys(&[PROMPT, MESSAGE, CHECKS, &["role"]].concat())?;
    if turn.text_or(&["role"], "user")? != "user" {
        return Err(turn
            .problem("only the user's turns can be written down")
            .note("`state_prefix` can tell the agent what came before"));
    }
    text_of(turn, &[PROMPT, MESSAGE].concat(), "what the user says")
}

/// The text under one of `names`, or else `node` itself as text. It must not be blank.
fn text_of(node: &Node<'_>, names: &[&'static str], what: &str) -> Result<String> {
    let node = node.get(names)?.unwrap_or_else(|| node.clone());
    node.text().ok().filter(|text| !text.trim().is_empty()).ok_or_else(|| node.expected(what))
}

fn user(node: &Node<'_>) -> Result<SimulatedUser> {
    const DESCRIPTION: &[&str] = &["description", "persona"];
    node.only_keys(&[DESCRIPTION, &["max_turns"]].concat())?;
    let description = text_of(node, DESCRIPTION, "a `description` of the user")?;
    let max_turns = node.read(&["max_turns"], |turns| Ok(turns.whole_number(2)? as usize))?;
    Ok(SimulatedUser { description, max_turns: max_turns.unwrap_or(SimulatedUser::USUAL_TURNS) })
}
