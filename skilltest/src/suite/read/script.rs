//! Reads a case that runs one of the skill's scripts, with no agent.

use super::field::{PROMPT, STATUS};
use super::suite_file::SuiteFile;
use crate::document::Node;
use crate::problem::Result;
use crate::suite::model::case::{Case, Script, Subject};
use crate::suite::model::check::{Check, Rule};
use crate::suite::model::name::id_from_text;

pub(super) fn is_script(entry: &Node<'_>, suite: &SuiteFile<'_>) -> bool {
    (suite.root.has(&["scripts"]) || entry.has(&["script"])) && !entry.has(PROMPT)
}

pub(super) fn read(entry: &Node<'_>, case: &mut Case, _: &SuiteFile<'_>) -> Result<()> {
    let name = entry.read(&["script"], Node::text)?;
    let script = Script::new(
        name.ok_or_else(|| entry.problem("this case names no `script`"))?,
        entry.all_items(&["args"]).iter().map(Node::exact_text).collect::<Result<_>>()?,
        entry.text_or(&["stdin"], "")?,
    );
    (case.id, case.subject) = (id_from_text(&script.command_line), Subject::Script(script));
    let status = entry.read(STATUS, |node| node.whole_number(0))?.unwrap_or(0) as i32;
    let is_refused = entry.read(&["refused"], Node::flag)? == Some(true);
    let exit = Rule::ScriptExit((!is_refused).then_some(status));
    case.grading.implied.push(Check::mechanical(exit, false, entry.origin()).required());
    Ok(())
}
