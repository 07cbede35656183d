//! The rules about what an agent called.
//!
//! "Uses a tool" needs a call that ran. "Does not use a tool" fails even on a call that was denied.

use std::ops::RangeInclusive;

use json::json;

use super::observation::Observation;
use crate::attempt::{Outcome, Refusal, ServerCall, ServerVerdict, ToolCall};
use crate::check::evidence::Evidence;
use crate::check::passage::Passage;
use crate::problem::{Result, count, list, shorten};
use crate::suite::{CallPattern, Pattern, Script, ToolUse};

/// The calls that match `wanted`, each with its position among all calls.
fn fitting<'a>(
    wanted: &CallPattern,
    evidence: &Evidence<'a>,
) -> Result<Vec<(usize, &'a ToolCall)>> {
    let matches = |text: &str, pattern: &Pattern| evidence.passage(text).surely_matches(pattern);
    let mut found = Vec::new();
    for (position, call) in evidence.calls_for(&wanted.tool).enumerate() {
        found.extend(call.fits(wanted, matches)?.then_some((position, call)));
    }
    Ok(found)
}

pub(super) fn tool_used(
    wanted: &ToolUse,
    negated: bool,
    evidence: &Evidence<'_>,
) -> Result<Observation> {
    let ToolUse { call, times, must_succeed } = wanted;
    let counts = |call: &&ToolCall| match must_succeed {
        true => evidence.has_worked(call),
        false => negated || *times.start() == 0 || call.outcome.has_run(),
    };
    let (calls, others): (Vec<_>, Vec<_>) =
        fitting(call, evidence)?.into_iter().map(|(_, call)| call).partition(counts);
    let words = match calls.first() {
        Some(call) => format!(
            "`{}` was called {}, first with `{}`",
            call.tool,
            count(calls.len(), "time"),
            shorten(&call.input_text(), 200)
        ),
        None => in_vain(others.first().copied(), evidence),
    };
    Ok(Observation::counted(calls.len(), times, words))
}

pub(super) fn tool_order(
    order: &[CallPattern],
    is_of_firsts: bool,
    negated: bool,
    evidence: &Evidence<'_>,
) -> Result<Observation> {
    let mut next = Some(0);
    for wanted in order {
        let calls = fitting(wanted, evidence)?
            .into_iter()
            .filter(|(_, call)| negated || call.outcome.has_run());
        let mut positions =
            calls.map(|(position, _)| position).take(if is_of_firsts { 1 } else { usize::MAX });
        next = next
            .and_then(|next| positions.find(|position| *position >= next))
            .map(|position| position + 1);
    }
    let seen = Observation::found(next.is_some(), tools_called(evidence));
    // With `is_of_firsts` no result is certain: a hidden call may have been the first.
    Ok(Observation { is_certain: seen.is_certain && !is_of_firsts, ..seen })
}

pub(super) fn run_skill(
    script: Option<&str>,
    must_succeed: bool,
    negated: bool,
    evidence: &Evidence<'_>,
) -> Observation {
    let fits = |call: &&ToolCall| {
        let named = evidence.passage(call.input["script"].as_str().unwrap_or_default());
        script.is_none_or(|script| Script::bare_name(&named.text) == Script::bare_name(script))
    };
    let counts = |call: &&ToolCall| match must_succeed {
        _ if negated => true,
        true => evidence.has_worked(call),
        false => call.outcome.has_run(),
    };
    let (calls, others): (Vec<_>, Vec<_>) =
        evidence.calls().filter(|call| call.is("run_skill")).filter(fits).partition(counts);
    match calls.first() {
        Some(call) => Observation::found(
            true,
            format!("it was called with `{}`", shorten(&call.input_text(), 200)),
        ),
        None => Observation::found(false, in_vain(others.first().copied(), evidence)),
    }
}

pub(super) fn mock_called(
    program: &str,
    [arguments, stdin]: [Option<&Pattern>; 2],
    times: &RangeInclusive<usize>,
    evidence: &Evidence<'_>,
) -> Result<Observation> {
    let calls = Vec::from_iter(
        evidence
            .mock_calls(program)
            .into_iter()
            .map(|(words, input)| (words.join(" ").replace('\n', " "), input)),
    );
    let matches = |pattern: Option<&Pattern>, text: &str| {
        pattern.map_or(Ok(true), |pattern| evidence.passage(text).surely_matches(pattern))
    };
    let mut fitting = 0;
    for (words, input) in &calls {
        fitting += usize::from(matches(arguments, words)? && matches(stdin, input)?);
    }
    let shown = |(words, input): &(String, &str)| {
        if stdin.is_some() { format!("{words} <<< {input}") } else { words.clone() }
    };
    let words = match &calls[..] {
        [] => format!("`{program}` was never called"),
        calls => {
            format!("`{program}` was called with {}", shorten(&list(calls.iter().map(shown)), 500))
        }
    };
    Ok(Observation::counted(fitting, times, words))
}

pub(super) fn mocks_satisfied(evidence: &Evidence<'_>) -> Observation {
    match evidence.server_calls().iter().find(|call| call.verdict == ServerVerdict::Violation) {
        Some(call) => Observation::so_far(false, format!("`{}`: {}", call.tool, call.output)),
        None => Observation::so_far(
            true,
            format!("the mocks got {}", count(evidence.server_calls().len(), "call")),
        ),
    }
}

pub(super) fn server_log(evidence: &Evidence<'_>) -> Passage {
    let line = |call: &ServerCall| {
        let mut line = json!(call);
        if call.verdict != ServerVerdict::Ok {
            line["isError"] = true.into();
        }
        format!("{line}\n")
    };
    evidence.passage(&String::from_iter(evidence.server_calls().iter().map(line)))
}

pub(super) fn skill_loaded(name: &str, evidence: &Evidence<'_>) -> Observation {
    let tries = Vec::from_iter(evidence.loads().filter(|(skill, _)| *skill == name));
    if tries.iter().any(|(_, outcome)| *outcome == Outcome::Worked) {
        Observation::found(true, format!("`{name}` was loaded"))
    } else if tries.is_empty() {
        Observation::found(false, format!("the agent never tried to load `{name}`"))
    } else {
        Observation::neither(format!("the agent tried to load `{name}`, and failed"))
    }
}

/// With no `expected` status, the allowlist must refuse the script.
pub(super) fn script_exit(expected: Option<i32>, evidence: &Evidence<'_>) -> Observation {
    match evidence.script_ending() {
        Ok((status, stderr)) => Observation::so_far(
            Some(status) == expected,
            format!("it exited with status {status}\n{stderr}").trim_end(),
        ),
        Err(refusal) => {
            let is_met = expected.is_none() && matches!(refusal, Some(Refusal::NotAllowed(_)));
            Observation::so_far(is_met, evidence.output().text)
        }
    }
}

/// Why no call counts: what happened to the `first` match, or else which tools were called.
fn in_vain(first: Option<&ToolCall>, evidence: &Evidence<'_>) -> String {
    let Some(call) = first else { return tools_called(evidence) };
    let fate = if call.outcome.has_run() { "did not succeed" } else { "was not run" };
    format!("the call of `{}` {fate}: {}", call.tool, shorten(call.output.trim(), 300))
}

fn tools_called(evidence: &Evidence<'_>) -> String {
    match list(evidence.calls().map(|call| &call.tool)).as_str() {
        "" => "no tool was called".to_owned(),
        tools => format!("the tools called were {}", shorten(tools, 500)),
    }
}
