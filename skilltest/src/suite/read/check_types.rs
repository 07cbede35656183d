//! The types of mechanical checks, and the arguments of each.

use super::arguments::{CheckArguments, RuleResult, not_empty, path};
use super::field::STATUS;
use crate::document::Node;
use crate::suite::model::call::{CallPattern, ToolName, ToolUse};
use crate::suite::model::check::{Expect, Measure, Rule, Target};
use crate::suite::model::shell::Interpreter;

type Build = fn(&CheckArguments<'_>) -> RuleResult;

/// The mechanical checks: our name, then those of other tools. `not` in a name negates it.
pub(super) const TYPES: &[(&[&str], Build)] = &[
    (&["output_contains", "contains", "contains_phrase", "content_contains", "includes"], |a| {
        Ok(Rule::Text(a.target()?, a.contains()?))
    }),
    (&["output_matches", "matches", "regex", "contains_pattern", "content_regex"], |a| {
        Ok(Rule::Text(a.target()?, a.matches()?))
    }),
    (&["output_equals", "equals"], |a| Ok(Rule::Text(a.target()?, a.equals()?))),
    (&["output_is_json", "is_json", "valid_json"], |a| Ok(Rule::Text(a.target()?, Expect::Json))),
    (&["output_matches_schema", "json_schema"], |a| {
        Ok(Rule::Text(a.target()?, a.schema(&["schema"])?))
    }),
    (&["file_contains"], |a| Ok(Rule::Text(a.file()?, a.contains()?))),
    (&["file_matches"], |a| Ok(Rule::Text(a.file()?, a.matches()?))),
    (&["file_equals"], |a| Ok(Rule::Text(a.file()?, a.equals()?))),
    (&["file_is_json"], |a| Ok(Rule::Text(a.file()?, Expect::Json))),
    (&["file_matches_schema"], |a| Ok(Rule::Text(a.file()?, a.schema(&["schema"])?))),
    (&["content_contains_all"], |a| {
        a.each(&["patterns"], |node| Ok(Rule::Text(a.target()?, Expect::Matches(a.regex(node)?))))
    }),
    (&["grep_count", "grep_count_min"], |a| {
        Ok(Rule::Text(a.target()?, Expect::Count(a.regex(&a.need(&["pattern"])?)?, a.range()?)))
    }),
    (&["file_exists", "directory_exists", "dir_exists", "files_exist"], |a| {
        a.each(&["path", "paths"], |node| Ok(Rule::Exists(path(node, "")?)))
    }),
    (&["file_exists_pattern"], |a| {
        let (folder, pattern) = (a.need(&["path"])?, a.need(&["pattern"])?.text()?);
        Ok(Rule::Exists(path(&folder, &format!("/*{pattern}"))?))
    }),
    (&["file_count", "file_count_min"], |a| {
        let (folder, pattern) = (a.need(&["path"])?, a.need(&["pattern"])?.text()?);
        Ok(Rule::FileCount(path(&folder, &format!("/{pattern}"))?, a.range()?))
    }),
    (&["max_file_count"], |a| {
        let most = a.need(&["max", "value"])?.whole_number(0)? as usize;
        Ok(Rule::FileCount(path(&a.need(&["path"])?, "/**")?, 0..=most))
    }),
    (&["file_matches_glob"], |a| {
        let files = path(&a.need(&["glob"])?, "")?;
        Ok(match a.read(&["content_pattern"], |node| a.regex(node))? {
            Some(pattern) => Rule::Text(Target::File(files), Expect::Matches(pattern)),
            None => Rule::Exists(files),
        })
    }),
    (&["tool_used", "tool_called"], |a| {
        let input = a.read(&["pattern", "input_match"], |node| a.regex(node))?;
        let (tool, must_succeed) = (a.need(&["tool", "value"])?.text()?, a.must_succeed(false)?);
        let call = CallPattern { input, ..CallPattern::of(ToolName::Exact(tool)) };
        Ok(Rule::ToolUsed(ToolUse { call, times: a.range()?, must_succeed }))
    }),
    (&["command_called"], |a| {
        let arguments = a.read(&["pattern"], |node| a.regex(node))?;
        let program = not_empty(&a.need(&["command"])?)?;
        let stdin = a.read(&["stdin"], |node| a.regex(node))?;
        Ok(Rule::FakeCalled { program, arguments, stdin, times: a.range()? })
    }),
    (&["tool_order"], |a| a.tool_order()),
    (&["skill_loaded"], |a| Ok(Rule::SkillLoaded(a.read(&["skill", "value"], Node::text)?))),
    (&["run_skill"], |a| {
        let script = a.read(&["script", "value"], Node::text)?;
        Ok(Rule::RunSkill { must_succeed: a.must_succeed(script.is_some())?, script })
    }),
    (&["command", "command_succeeds"], |a| {
        let status = a.read(STATUS, |node| node.whole_number(0))?.unwrap_or(0) as i32;
        let command = a.suite.command(not_empty(&a.need(&["command"])?)?, Interpreter::Shell);
        Ok(Rule::Command { command, status, prints: Vec::new() })
    }),
    (&["exit_success"], |_| Ok(Rule::AnyResult)),
    (&["max_turns"], |a| a.ceiling(Measure::Turns)),
    (&["max_tokens"], |a| a.ceiling(Measure::Tokens)),
    (&["max_tool_calls"], |a| a.ceiling(Measure::ToolCalls)),
    (&["max_seconds"], |a| a.ceiling(Measure::Seconds)),
];

/// How to build a check of the type `written`, and whether that name negates it.
pub(super) fn find(written: &str) -> Option<(Build, bool)> {
    let (nots, words): (Vec<&str>, Vec<&str>) =
        written.split(['_', '-']).partition(|word| word.eq_ignore_ascii_case("not"));
    let (_, build) = TYPES.iter().find(|(names, _)| Node::is_one_of(&words.concat(), names))?;
    Some((*build, !nots.is_empty()))
}
