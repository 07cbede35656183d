//! Reads a case that runs one of the skill's scripts, with no agent.

use super::case;
use super::field::{PROMPT, STATUS};
use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::Result;
use crate::suite::case::{Case, Script, Subject};
use crate::suite::check::{Check, Rule};
use crate::suite::name::id_from_text;

pub(super) fn is_script(entry: &Node<'_>, suite: &SuiteFile<'_>) -> bool {
    (suite.root.has(&["scripts"]) || entry.has(&["script"])) && !entry.has(PROMPT)
}

pub(super) fn read(entry: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Case> {
    let name = entry.read(&["script"], Node::text)?;
    let script = Script::new(
        name.ok_or_else(|| entry.problem("this case names no `script`"))?,
        entry.all_items(&["args"]).iter().map(Node::exact_text).collect::<Result<_>>()?,
        entry.text_or(&["stdin"], "")?,
    );
    let status = match entry.read(&["refused"], Node::flag)? {
        Some(true) => None,
        _ => Some(entry.read(STATUS, |node| node.whole_number(0))?.unwrap_or(0) as i32),
    };
    let start = Case::new(id_from_text(&script.command_line), Subject::Script(script));
    let read = [STATUS, &["script", "args", "stdin", "refused"]].concat();
    let mut case = case::complete(start, entry, &read, suite)?;
    case.grading.implied.push(Check::mechanical(Rule::ScriptExit(status), false, entry.origin()));
    Ok(case)
}
