//! Reads what the user says in a case, and the checks that belong to one turn.

use super::checklist::{self, CHECKS};
use super::field::{PROMPT, prompt};
use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::{Result, count};
use crate::suite::case::{Conversation, SimulatedUser};
use crate::suite::check::Check;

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
    let list = entry.get(TURNS)?;
    if let Some(list) =
        list.as_ref().filter(|list| !list.value.is_array() && !list.value.is_string())
    {
        return Err(list.expected("a list of what the user says"));
    }
    let turns: Vec<Node<'_>> = list.iter().flat_map(Node::items).collect();
    let mut messages = Vec::new();
    if entry.has(PROMPT) || turns.is_empty() {
        messages.push(prompt(entry)?);
    }
    let mut checks = Vec::new();
    for turn in &turns {
        messages.push(message(turn)?);
        checks.extend(
            checklist::read(turn, suite)?.into_iter().map(|check| check.after(messages.len())),
        );
    }
    let prompt = messages.remove(0);
    let conversation = Conversation { replies: messages, user: entry.read(USER, user)? };
    Ok(Turns { prompt, conversation, checks })
}

/// Refuses a check after a turn that never comes, and takes the last turn for the end.
pub(super) fn place(check: &mut Check, conversation: &Conversation) -> Result<()> {
    let last = conversation.max_turns();
    check.after_turn.take_if(|turn| *turn == last && conversation.user.is_none());
    match check.after_turn {
        Some(turn) if turn > last => Err(check.origin.problem(format!(
            "there is no turn {turn}: the case has {}",
            count(last, "user turn")
        ))),
        _ => Ok(()),
    }
}

fn message(turn: &Node<'_>) -> Result<String> {
    let known = [PROMPT, MESSAGE, CHECKS, &["role"]].concat();
    turn.only_keys(&known)?;
    if turn.read(&["role"], Node::text)?.is_some_and(|role| role != "user") {
        return Err(turn
            .problem("only the user's turns can be written down")
            .note("`state_prefix` can tell the agent what came before"));
    }
    let text = turn.get(&[PROMPT, MESSAGE].concat())?.unwrap_or_else(|| turn.clone());
    text.text()
        .ok()
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| text.expected("what the user says"))
}

fn user(node: &Node<'_>) -> Result<SimulatedUser> {
    const DESCRIPTION: &[&str] = &["description", "persona"];
    node.only_keys(&[DESCRIPTION, &["max_turns"]].concat())?;
    let text = node.get(DESCRIPTION)?.unwrap_or_else(|| node.clone());
    let description = text.text().ok().filter(|text| !text.trim().is_empty());
    Ok(SimulatedUser {
        description: description.ok_or_else(|| text.expected("a `description` of the user"))?,
        max_turns: node
            .read(&["max_turns"], |turns| turns.whole_number(2))?
            .map_or(SimulatedUser::USUAL_TURNS, |turns| turns as usize),
    })
}
