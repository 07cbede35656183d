//! waza's graders, as checks.

use crate::document::Node;
use crate::problem::{Result, quoted};
use crate::suite::model::call::{CallPattern, ToolName};
use crate::suite::model::check::{Check, Expect, Measure, Rule, Target};
use crate::suite::model::pattern::Pattern;
use crate::suite::model::shell::{Interpreter, SuiteCommand};
use crate::suite::read::arguments::{
    CheckArguments, GraderTypes, RuleResult, contains_in_any_case, like, not_empty, path, pattern,
    skill_loaded,
};
use crate::suite::read::field::label_of_list;

pub(in crate::suite::read) const TYPES: GraderTypes = &[
    (&["text", "regex", "keyword"], text),
    (&["file"], file),
    (&["diff"], diff),
    (&["json_schema"], |a| {
        Ok(a.only(Rule::Text(Target::Output, a.schema(&["schema", "schema_file"])?), false))
    }),
    (&["code"], code),
    (&["program"], program),
    (&["prompt", "llm"], |a| {
        a.mark_known(&["model", "continue_session", "threshold"]);
        if let Some(mode) = a.get(&["mode"])?.filter(|mode| mode.value == "pairwise") {
            return Err(mode
                .problem("a `pairwise` grader is not supported")
                .note("the setting `baseline` compares with another run")
                .into());
        }
        Ok(vec![Check::prose(
            not_empty(&a.need(&["prompt", "rubric"])?)?.trim().to_owned(),
            a.origin(),
        )])
    }),
    (&["behavior", "tool_calls", "tool_constraint"], behavior),
    (&["action_sequence"], |a| {
        let calls = a
            .need(&["expected_actions"])?
            .texts()?
            .into_iter()
            .map(|tool| like(&tool).map(CallPattern::of));
        let calls = calls.collect::<Result<Vec<_>>>()?;
        let (mode, most) =
            (a.need(&["matching_mode"])?, Rule::Ceiling(Measure::ToolCalls, calls.len() as f64));
        let exactly = (mode.value == "exact_match").then(|| a.only(most, false));
        Ok([in_order(calls, &mode, a)?, exactly.unwrap_or_default()].concat())
    }),
    (&["skill_invocation"], skill_invocation),
    (&["trigger"], |a| {
        // waza predicts triggering from keywords. We run an agent and see if the skill loads.
        a.mark_known(&["skill_path", "threshold"]);
        let mode = a.need(&["mode"])?;
        let should = label_of_list(&mode.text()?)
            .ok_or_else(|| mode.expected("`positive` or `negative`"))?;
        Ok(a.only(Rule::SkillLoaded(None), !should))
    }),
];

fn text(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    type Read = fn(&Node<'_>) -> Result<Expect>;
    let kinds: [(&[&str], &[&str], Read); 3] = [
        (
            &["contains", "must_contain"],
            &["not_contains", "must_not_contain"],
            contains_in_any_case,
        ),
        (&["contains_cs"], &["not_contains_cs"], |text| not_empty(text).map(Expect::Contains)),
        (&["regex_match", "must_match"], &["regex_not_match", "must_not_match"], matches),
    ];
    let mut checks = Vec::new();
    for (wanted, unwanted, expect) in kinds {
        let rule = |item: &Node<'_>| Ok(Rule::Text(Target::Output, expect(item)?));
        checks.extend([a.checks(wanted, false, rule)?, a.checks(unwanted, true, rule)?].concat());
    }
    Ok(checks)
}

fn matches(node: &Node<'_>) -> Result<Expect> {
    pattern(node, "").map(Expect::Matches)
}

fn file(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    let exists = |item: &Node<'_>| Ok(Rule::Exists(path(item, "")?));
    let mut checks =
        [a.checks(&["must_exist"], false, exists)?, a.checks(&["must_not_exist"], true, exists)?]
            .concat();
    for node in a.all_items(&["content_patterns"]) {
        let file = CheckArguments { node: &node, ..*a };
        let rule = |item: &Node<'_>| Ok(Rule::Text(file.file()?, matches(item)?));
        checks.extend(
            [
                file.checks(&["must_match"], false, rule)?,
                file.checks(&["must_not_match"], true, rule)?,
            ]
            .concat(),
        );
    }
    Ok(checks)
}

fn diff(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    let (suite, mut checks) = (a.suite, Vec::new());
    let folders =
        [suite.folder.join(a.text_or(&["context_dir"], "fixtures")?), suite.folder.to_owned()];
    a.mark_known(&["update_snapshots"]);
    for node in a.all_items(&["expected_files"]) {
        let file = CheckArguments { node: &node, ..*a };
        checks.extend(file.checks(&["snapshot"], false, |name| {
            let name = name.text()?;
            let folder =
                folders.iter().find(|folder| folder.join(&name).exists()).unwrap_or(&folders[0]);
            Ok(Rule::Text(file.file()?, Expect::Equals(suite.text_of_part(&folder.join(name))?)))
        })?);
        for line in file.all_items(&["contains"]) {
            let text = not_empty(&line)?;
            let fragment = text.strip_prefix(['+', '-']).unwrap_or(&text).trim().to_owned();
            let rule = Rule::Text(file.file()?, Expect::Contains(fragment.clone()));
            checks.extend(
                (!fragment.is_empty())
                    .then(|| Check::mechanical(rule, text.starts_with('-'), line.origin())),
            );
        }
    }
    Ok(checks)
}

fn code(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    if let Some(language) = a.get(&["language"])?.filter(|language| language.value != "python") {
        return Err(language.problem("only `code` graders in Python are supported").into());
    }
    // `transcript` and `outcome` hold events of waza's own agent. Match them only outside quotes.
    let uses_events =
        Pattern::new(r#"^(?:[^'"]|'[^']*'|"[^"]*")*?\b(?:transcript|outcome)\b"#, "")?;
    let check = |item: Node<'_>| {
        let text = not_empty(&item)?;
        if uses_events.is_match(&text)? {
            let problem =
                item.problem("`transcript` and `outcome` are not supported in a `code` grader");
            return Err(problem
                .note("it can use `output`, `tool_calls`, `errors` and `duration_ms`")
                .into());
        }
        let command = a.suite.command(text.clone(), Interpreter::PythonExpression);
        let rule = Rule::Command { command, status: 0, prints: Vec::new() };
        Ok(Check {
            text: format!("`{text}` is true"),
            ..Check::mechanical(rule, false, item.origin())
        })
    };
    a.all_items(&["assertions"]).into_iter().map(check).collect()
}

/// waza runs the program in its own working folder, and we run it in the workspace. So paths of
/// files beside the suite are rewritten to start at `$SUITE_DIR`.
fn program(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    a.mark_known(&["timeout"]);
    let words =
        [vec![a.need(&["command"])?.text()?], a.read(&["args"], Node::texts)?.unwrap_or_default()]
            .concat();
    let word = |word: &String| match word.contains(['/', '.'])
        && !word.starts_with('/')
        && a.suite.folder.join(word).is_file()
    {
        true => format!("\"${}\"/{}", SuiteCommand::VARIABLE, quoted(word)),
        false => quoted(word),
    };
    let text =
        format!("WAZA_WORKSPACE_DIR=\"$PWD\" {}", Vec::from_iter(words.iter().map(word)).join(" "));
    let rule = Rule::Command {
        command: a.suite.command(text, Interpreter::BashOnOutput),
        status: 0,
        prints: Vec::new(),
    };
    Ok(vec![Check {
        text: format!("`{}` exits with status 0", words.join(" ")),
        ..Check::mechanical(rule, false, a.origin())
    }])
}

pub(in crate::suite::read) fn behavior(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    const CEILINGS: &[(&[&str], Measure, f64)] = &[
        (&["max_tool_calls", "max_calls"], Measure::ToolCalls, 1.0),
        (&["max_iterations", "max_turns"], Measure::Turns, 1.0),
        (&["max_tokens"], Measure::Tokens, 1.0),
        (&["max_duration_ms", "max_response_time_ms"], Measure::Seconds, 1000.0),
    ];
    let used = |item: &Node<'_>| Ok(Rule::ToolUsed(call(item)?.times(1..=usize::MAX)));
    let mut checks = [
        a.checks(&["required_tools", "expect_tools", "required"], false, used)?,
        a.checks(&["forbidden_tools", "reject_tools", "forbidden"], true, used)?,
    ]
    .concat();
    // To waza, 0 means no limit.
    for &(names, measure, per_unit) in CEILINGS {
        let most = a.read(names, Node::number)?.filter(|most| *most > 0.0);
        checks.extend(
            most.into_iter()
                .flat_map(|most| a.only(Rule::Ceiling(measure, most / per_unit), false)),
        );
    }
    if let Some(least) =
        a.read(&["min_calls"], |least| least.whole_number(0))?.filter(|least| *least > 0)
    {
        checks.extend(a.only(Rule::Ceiling(Measure::ToolCalls, f64::from(least - 1)), true));
    }
    Ok(checks)
}

/// A tool's name, or a mapping of patterns for it and its arguments.
fn call(node: &Node<'_>) -> Result<CallPattern> {
    if !node.value.is_object() {
        return Ok(CallPattern::of(like(&node.text()?)?));
    }
    let tool = node
        .read(&["tool"], |tool| pattern(tool, "im"))?
        .map_or_else(|| Pattern::new(".", ""), Ok)?;
    let mut call = CallPattern {
        input: node.read(&["pattern"], |input| pattern(input, ""))?,
        ..CallPattern::of(ToolName::Like(tool))
    };
    for (key, argument) in
        [("command_pattern", "command"), ("skill_pattern", "skill"), ("path_pattern", "path")]
    {
        call.arguments.extend(
            node.read(&[key], |text| pattern(text, "i"))?
                .map(|pattern| (argument.to_owned(), pattern)),
        );
    }
    Ok(call)
}

fn skill_invocation(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    // In waza, extra skills only lower a score and never fail the grader.
    a.mark_known(&["allow_extra"]);
    let mut checks = [
        a.checks(&["required_skills"], false, skill_loaded)?,
        a.checks(&["forbidden_skills"], true, skill_loaded)?,
    ]
    .concat();
    let skills = a.read(&["required_skills"], Node::texts)?.unwrap_or_default();
    if let Some(mode) =
        a.get(&["mode"])?.filter(|mode| skills.len() > 1 && mode.value != "any_order")
    {
        checks.extend(in_order(
            skills.into_iter().map(ToolName::Loading).map(CallPattern::of).collect(),
            &mode,
            a,
        )?);
    }
    Ok(checks)
}

fn in_order(
    calls: Vec<CallPattern>,
    mode: &Node<'_>,
    a: &CheckArguments<'_>,
) -> RuleResult<Vec<Check>> {
    match mode.value.as_str() {
        Some("exact_match" | "in_order_match" | "in_order") => {
            Ok(a.only(Rule::ToolOrder { calls, is_of_firsts: false }, false))
        }
        Some("any_order_match") => {
            let names = Vec::from_iter(calls.iter().map(|call| call.tool.to_string()));
            let firsts = calls
                .into_iter()
                .zip(&names)
                .enumerate()
                .filter(|(at, (_, name))| !names[..*at].contains(name));
            let rule = |(_, (call, name)): (usize, (CallPattern, &String))| {
                Rule::ToolUsed(
                    call.times(names.iter().filter(|other| *other == name).count()..=usize::MAX),
                )
            };
            Ok(firsts.map(rule).flat_map(|rule| a.only(rule, false)).collect())
        }
        _ => Err(mode.expected("one of waza's modes").into()),
    }
}
