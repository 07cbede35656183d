//! Reads a case that runs one of the skill's scripts, with no agent.

use super::case;
use super::entries::SuiteFile;
use super::field::PROMPT;
use crate::document::Node;
use crate::problem::{Result, quoted};
use crate::suite::case::{Case, Script};
use crate::suite::check::{Check, Rule};
use crate::suite::name::id_from_text;

pub(super) const STATUS: &[&str] =
    &["exit_code", "expect_exit_code", "expected_exit_code", "exit_status", "expected_exit_status"];

pub(super) fn is_script(entry: &Node<'_>, suite: &SuiteFile<'_>) -> bool {
    (suite.root.has(&["scripts"]) || entry.has(&["script"])) && !entry.has(PROMPT)
}

pub(super) fn read(entry: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Case> {
    let script = Script {
        name: entry
            .read(&["script"], Node::text)?
            .ok_or_else(|| entry.problem("this case names no `script`"))?,
        arguments: entry
            .all(&["args"])
            .iter()
            .flat_map(Node::items)
            .map(|word| word.exact_text())
            .collect::<Result<_>>()?,
        stdin: entry.read(&["stdin"], Node::text)?.unwrap_or_default(),
    };
    let command = [&script.name]
        .into_iter()
        .chain(&script.arguments)
        .map(|word| quoted(word))
        .collect::<Vec<_>>()
        .join(" ");
    let rule = match entry.read(&["refused"], Node::flag)? {
        Some(true) => Rule::ScriptExit(None),
        _ => Rule::ScriptExit(Some(
            entry.read(STATUS, |node| node.whole_number(0))?.unwrap_or(0) as i32
        )),
    };
    let id = id_from_text(&command);
    let mut case = case::complete(
        Case { id, prompt: command, ..Case::default() },
        entry,
        &[STATUS, &["script", "args", "stdin", "refused"]].concat(),
        suite,
    )?;
    case.implied.push(Check::mechanical(rule, false, entry.origin()));
    Ok(Case { script: Some(script), ..case })
}
