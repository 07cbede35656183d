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
    let arguments = Vec::from_iter(entry.all(&["args"]).iter().flat_map(Node::items));
    let script = Script::new(
        name.ok_or_else(|| entry.problem("this case names no `script`"))?,
        arguments.iter().map(Node::exact_text).collect::<Result<_>>()?,
        entry.read(&["stdin"], Node::text)?.unwrap_or_default(),
    );
    let rule = match entry.read(&["refused"], Node::flag)? {
        Some(true) => Rule::ScriptExit(None),
        _ => Rule::ScriptExit(Some(
            entry.read(STATUS, |node| node.whole_number(0))?.unwrap_or(0) as i32
        )),
    };
    let id = id_from_text(&script.command_line);
    let mut case = case::complete(
        Case::new(id, Subject::Script(script)),
        entry,
        &[STATUS, &["script", "args", "stdin", "refused"]].concat(),
        suite,
    )?;
    case.grading.implied.push(Check::mechanical(rule, false, entry.origin()));
    Ok(case)
}
