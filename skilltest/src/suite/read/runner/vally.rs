//! Reads vally's `eval.yaml`.

use crate::document::Node;
use crate::problem::Result;
use crate::suite::model::case::{Case, CaseEnvironment};
use crate::suite::model::check::{Check, Measure, Rule};
use crate::suite::model::shell::Interpreter;
use crate::suite::read::arguments::{CheckArguments, RuleResult, skill_loaded, tool_used};
use crate::suite::read::field::{runs, seconds, share};
use crate::suite::read::suite_file::{DeclaredTest, Ownerless, SuiteFile};
use crate::suite::read::{case, check, entries, environment, grader};

const ENVIRONMENT: &[&str] = &["environment", "agent_environment"];

/// Keys that tune vally's own run, or serve its other commands.
const TUNING: &[&str] = &[
    "type",
    "model",
    "reasoning_effort",
    "executor",
    "judge_model",
    "judge_reasoning_effort",
    "judge_provider",
    "supported_executors",
    "artifacts",
    "golden_patch",
    "golden_trajectory",
    "golden_custom_metrics",
    "golden_command",
    "command_timeout",
];

pub(super) fn is_suite(root: &Node<'_>) -> bool {
    !root.peek("stimuli").is_empty()
}

pub(super) fn read(suite: &SuiteFile<'_>) -> Result<Vec<DeclaredTest>> {
    let root = &suite.root;
    let skills =
        root.all(ENVIRONMENT).into_iter().flat_map(|environment| environment.peek("skills"));
    suite.hint_at(
        [&root.value["tags"]["skill"]]
            .into_iter()
            .chain(skills)
            .filter_map(|skill| Some(skill.as_str()?.to_owned())),
    );
    suite.if_ownerless(Ownerless::Alone);
    Ok(entries::each(root.all_items(&["stimuli"]).iter(), |entry| {
        case::declare(entry, suite, stimulus)
    }))
}

fn stimulus(entry: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    case::read_conversation(entry, case, suite)?;
    for keys in [&suite.root, entry] {
        keys.mark_known(TUNING);
        keys.read(ENVIRONMENT, |node| read_environment(node, &mut case.environment, suite))?;
    }
    for defaults in
        [&suite.root, entry].into_iter().flat_map(|keys| keys.all(&["defaults", "config"]))
    {
        defaults.mark_known(TUNING);
        case.runs = defaults.read(&["runs"], runs)?.or(case.runs);
        case.timeout = defaults.read(&["timeout"], seconds)?.or(case.timeout);
    }
    let scoring = suite.root.get(&["scoring"])?;
    let of_scoring = |key| scoring.as_ref().map_or(Ok(None), |scoring| scoring.get(&[key]));
    of_scoring("timeout")?;
    case.grading.min_score = of_scoring("threshold")?.as_ref().map(share).transpose()?;
    // Without a threshold every grader must pass, whatever its weight.
    let weights = of_scoring("weights")?
        .filter(|weights| weights.is_structured() && case.grading.min_score.is_some());
    read_graders(entry, weights.as_ref(), case, suite)?;
    if let Some(node) = entry.get(&["constraints"])? {
        let checks = constraints(&CheckArguments { node: &node, suite, is_by_line: false }, case);
        let checks = checks.map_err(|unbuilt| unbuilt.problem(&node, "constraints"))?;
        case.grading.checks.extend(checks.into_iter().map(Check::required));
    }
    Ok(())
}

/// The graders of one type share that type's weight.
fn read_graders(
    entry: &Node<'_>,
    weights: Option<&Node<'_>>,
    case: &mut Case,
    suite: &SuiteFile<'_>,
) -> Result<()> {
    let graders = entry.take_items(&["graders"])?;
    for (key, weight) in weights.into_iter().flat_map(Node::entries) {
        if !grader::vally::TYPES.iter().any(|(names, _)| Node::is_one_of(key, names)) {
            suite.warn(key, || {
                weight.problem(format!(
                    "`{key}` has a weight, and is no grader that skilltest can run"
                ))
            });
        }
    }
    for node in &graders {
        let (kind, turn) =
            (node.text_or(&["type"], "")?, node.read(&["turn"], |turn| turn.whole_number(0))?);
        let rubric = if kind == "prompt" { entry.take_items(&["rubric"])? } else { Vec::new() };
        let mut checks =
            rubric.iter().map(|item| check::read(item, suite)).collect::<Result<Vec<_>>>()?;
        if checks.is_empty() || node.value["config"]["prompt"].is_string() {
            checks.extend(grader::read(node, grader::vally::TYPES, suite)?);
        } else {
            node.mark_known(&["config"]);
        }
        let of_its_type =
            graders.iter().filter(|other| other.value["type"] == *kind).count() as f64;
        let of_type = |weights: &Node<'_>| {
            weights
                .entries()
                .find(|(key, _)| Node::is_one_of(key, &[&kind]))
                .map_or(Ok(0.0), |(_, weight)| weight.number())
        };
        let weight = weights.map(of_type).transpose()?.map_or(1.0, |weight| weight / of_its_type);
        let share = weight / checks.len() as f64;
        for mut check in checks {
            (check.weight.share, check.after_turn) =
                (share * check.weight.share, turn.map(|index| index as usize + 1));
            case.grading.checks.push(check);
        }
    }
    Ok(())
}

/// Reads an environment. A string names one of the `environments` in `.vally.yaml`.
fn read_environment(
    node: &Node<'_>,
    environment: &mut CaseEnvironment,
    suite: &SuiteFile<'_>,
) -> Result<()> {
    if let Some(name) = node.value.as_str() {
        let file = suite
            .folder
            .ancestors()
            .map(|folder| folder.join(".vally.yaml"))
            .find(|file| file.is_file());
        let settings = file.map(|file| suite.part(&file)).transpose()?;
        let all = settings.iter().flat_map(|settings| settings.root().all(&["environments"]));
        let named = all
            .flat_map(|all| Vec::from_iter(all.entries()))
            .find(|(key, named)| *key == name && named.value.is_object());
        let (_, named) = named
            .ok_or_else(|| node.problem(format!("no `.vally.yaml` has an environment `{name}`")))?;
        named.only_keys(&[
            "skills",
            "files",
            "commands",
            "command_timeout",
            "mcp_servers",
            "env",
        ])?;
        return read_environment(&named, environment, suite);
    }
    node.mark_known(TUNING);
    environment.skills.extend(environment::skills(node, &["skills"])?);
    for file in node.all_items(&["files"]) {
        file.read(&["dest_root"], |root| {
            if root.value == "workdir" {
                Ok(())
            } else {
                Err(root.expected("`workdir`, the only one that is supported"))
            }
        })?;
        environment::add_file(environment::input_file(&file)?, environment);
    }
    for command in node.all_items(&["commands"]) {
        environment.before.push(suite.command(command.text()?, Interpreter::Shell));
    }
    environment.variables.extend(node.read(&["env"], environment::variables)?.unwrap_or_default());
    environment.servers.extend(
        node.read(&["mcp_servers"], |servers| environment::servers(servers, suite))?
            .unwrap_or_default(),
    );
    Ok(())
}

fn constraints(a: &CheckArguments<'_>, case: &mut Case) -> RuleResult<Vec<Check>> {
    case.timeout = a.read(&["max_agent_duration", "max_duration"], seconds)?.or(case.timeout);
    a.mark_known(&["max_duration"]);
    Ok([
        a.checks(&["expect_skills"], false, skill_loaded)?,
        a.checks(&["reject_skills"], true, skill_loaded)?,
        a.checks(&["expect_tools"], false, |tool| Ok(tool_used(tool)?))?,
        a.checks(&["reject_tools"], true, |tool| Ok(tool_used(tool)?))?,
        a.checks(&["max_turns"], false, |most| Ok(Rule::Ceiling(Measure::Turns, most.number()?)))?,
        a.checks(&["max_tokens"], false, |most| {
            Ok(Rule::Ceiling(Measure::Tokens, most.number()?))
        })?,
    ]
    .concat())
}
