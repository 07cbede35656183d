//! vally's graders. Each becomes a single check, since it passes or fails as a whole.

use crate::document::Node;
use crate::problem::{Result, quoted};
use crate::suite::model::call::{CallPattern, ToolName};
use crate::suite::model::check::{Check, Expect, Measure, Rule, Target};
use crate::suite::model::shell::Interpreter;
use crate::suite::read::arguments::{
    CheckArguments, GraderTypes, RuleResult, contains_in_any_case, not_empty, path, pattern,
    skill_loaded,
};
use crate::suite::read::field::seconds;

pub(in crate::suite::read) const TYPES: GraderTypes = &[
    (&["output-contains"], |a| text(a, Target::Output, substring(a)?, false)),
    (&["output-not-contains"], |a| text(a, Target::Output, substring(a)?, true)),
    (&["output-matches"], |a| text(a, Target::Output, a.matches()?, false)),
    (&["output-not-matches"], |a| text(a, Target::Output, a.matches()?, true)),
    (&["file-contains"], |a| text(a, a.file()?, a.contains()?, false)),
    (&["file-not-contains"], |a| text(a, a.file()?, a.contains()?, true)),
    (&["file-matches"], |a| text(a, a.file()?, a.matches()?, false)),
    (&["file-not-matches"], |a| text(a, a.file()?, a.matches()?, true)),
    (&["file-exists"], |a| negatable(a, Rule::Exists(path(&a.need(&["path"])?, "")?), false)),
    (&["file-not-exists"], |a| negatable(a, Rule::Exists(path(&a.need(&["path"])?, "")?), true)),
    (&["run-command"], run_command),
    (&["skill-invocation"], |a| {
        Ok(all_of(
            a,
            [
                a.checks(&["required"], false, skill_loaded)?,
                a.checks(&["disallowed"], true, skill_loaded)?,
            ]
            .concat(),
        ))
    }),
    (&["tool-calls"], tool_calls),
    (&["tool-call-count"], |a| Ok(a.only(a.ceiling(Measure::ToolCalls)?, false))),
    (&["turn-count"], |a| Ok(a.only(a.ceiling(Measure::Turns)?, false))),
    (&["token-budget"], |a| Ok(a.only(a.ceiling(Measure::Tokens)?, false))),
    (&["wall-time"], |a| {
        Ok(a.only(
            Rule::Ceiling(Measure::Seconds, seconds(&a.need(&["max"])?)?.0.as_secs_f64()),
            false,
        ))
    }),
    (&["completed", "exit-success"], |a| Ok(a.only(Rule::AnyResult, false))),
    (&["prompt"], |a| {
        a.mark_known(&[
            "model",
            "reasoning_effort",
            "provider",
            "scoring",
            "threshold",
            "evidence",
            "output_delivery",
        ]);
        let claim =
            a.text_or(&["prompt"], "The agent did what it was asked, correctly and completely")?;
        Ok(vec![Check::prose(claim.trim().to_owned(), a.origin())])
    }),
];

fn substring(a: &CheckArguments<'_>) -> RuleResult<Expect> {
    let needle = a.need(&["substring", "value"])?;
    let is_exact = a.read(&["case_sensitive"], Node::flag)? == Some(true);
    Ok(if is_exact {
        Expect::Contains(not_empty(&needle)?)
    } else {
        contains_in_any_case(&needle)?
    })
}

fn text(
    a: &CheckArguments<'_>,
    target: Target,
    expect: Expect,
    negated: bool,
) -> RuleResult<Vec<Check>> {
    negatable(a, Rule::Text(target, expect), negated)
}

fn negatable(a: &CheckArguments<'_>, rule: Rule, by_default: bool) -> RuleResult<Vec<Check>> {
    Ok(a.only(rule, a.read(&["negate"], Node::flag)?.unwrap_or(by_default)))
}

fn all_of(a: &CheckArguments<'_>, checks: Vec<Check>) -> Vec<Check> {
    if checks.len() < 2 {
        return checks;
    }
    a.only(
        Rule::Group {
            rules: checks.into_iter().map(|check| (check.rule, check.negated)).collect(),
            needs_all: true,
        },
        false,
    )
}

fn run_command(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    a.mark_known(&["timeout"]);
    let arguments = a.read(&["args"], Node::texts)?.unwrap_or_default();
    let words = [not_empty(&a.need(&["command"])?)?]
        .into_iter()
        .chain(arguments.iter().map(|word| quoted(word)));
    let command = a.suite.command(Vec::from_iter(words).join(" "), Interpreter::Shell);
    let status =
        a.read(&["expected_exit_code"], |status| status.whole_number(0))?.unwrap_or(0) as i32;
    let prints = [
        a.read(&["stdout_contains"], not_empty)?.map(|text| (Expect::Contains(text), false)),
        a.read(&["stdout_matches"], |text| pattern(text, ""))?
            .map(|pattern| (Expect::Matches(pattern), false)),
        a.read(&["stdout_not_matches"], |text| pattern(text, ""))?
            .map(|pattern| (Expect::Matches(pattern), true)),
    ];
    Ok(a.only(
        Rule::Command { command, status, prints: prints.into_iter().flatten().collect() },
        false,
    ))
}

fn tool_calls(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    let used = |item: &Node<'_>| {
        let least = item.read(&["min_count"], |least| least.whole_number(1))?.unwrap_or(1) as usize;
        Ok(Rule::ToolUsed(call(item)?.times(least..=usize::MAX)))
    };
    let mut checks =
        [a.checks(&["required"], false, used)?, a.checks(&["disallowed"], true, used)?].concat();
    let calls = a.all_items(&["sequence"]).iter().map(call).collect::<Result<Vec<_>>>()?;
    if !calls.is_empty() {
        checks.extend(a.only(Rule::ToolOrder { calls, is_of_firsts: false }, false));
    }
    Ok(all_of(a, checks))
}

/// A pattern for the tool's name, or a mapping of patterns for that and its arguments.
fn call(node: &Node<'_>) -> Result<CallPattern> {
    let name = node.get(&["name"])?.unwrap_or_else(|| node.clone());
    let mut call = CallPattern::of(ToolName::Like(pattern(&name, "im")?));
    call.input = node.read(&["pattern"], |input| pattern(input, ""))?;
    let own = ["command", "path"]
        .into_iter()
        .flat_map(|key| node.all(&[key]).into_iter().map(move |value| (key, value)));
    let others =
        node.all(&["args"]).into_iter().flat_map(|arguments| Vec::from_iter(arguments.entries()));
    for (argument, value) in own.chain(others) {
        call.arguments.push((argument.to_owned(), pattern(&value, "")?));
    }
    Ok(call)
}
