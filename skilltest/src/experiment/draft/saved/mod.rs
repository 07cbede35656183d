//! A conversation as Claude Code or Codex has saved it, and the case that can be made of it.

mod case;
mod claude;
mod codex;
mod conversation;
mod files;

pub(super) use self::case::{RecoveredCase, recover};
pub(crate) use self::conversation::SavedConversation;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use json::Value;

use crate::problem::{Location, OrProblem, Problem, Result};

const MAX_BYTES: u64 = 512 << 20;

/// `None` if `file` does not begin with a line of JSON, and so is prose. `name` is the file as messages show it.
pub(crate) fn read_conversation(file: &Path, name: &str) -> Result<Option<SavedConversation>> {
    let opened = File::open(file).or_cannot("read", file)?;
    if opened.metadata().is_ok_and(|about| about.len() > MAX_BYTES) {
        return Err(Problem::new(format!("`{name}` has more than {} MiB", MAX_BYTES >> 20))
            .note("keep only its first lines"));
    }
    let (mut conversation, mut is_json) = (SavedConversation::default(), false);
    for (number, line) in (1..).zip(BufReader::new(opened).split(b'\n')) {
        let line = line.or_cannot("read", file)?;
        let line = String::from_utf8_lossy(&line);
        match json::from_str::<Value>(line.trim_start_matches('\u{feff}'))
            .ok()
            .filter(|entry| entry["type"].is_string())
        {
            _ if line.trim().is_empty() => continue,
            Some(entry) if entry["payload"].is_object() => codex::read(&entry, &mut conversation),
            Some(entry) => claude::read(&entry, &mut conversation),
            None if is_json => conversation.damaged_lines.push(number),
            None => return Ok(None),
        }
        is_json = true;
    }
    if is_json && conversation.turns().next().is_none() {
        let problem = Problem::new("this file has no message of a user").at(Location::file(name));
        return Err(
            problem.note("give a conversation from `~/.claude/projects` or `~/.codex/sessions`")
        );
    }
    Ok(is_json.then_some(conversation))
}
