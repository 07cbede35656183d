//! Reads waza's `eval.yaml`, and the files of its tasks.

use json::Value;

use crate::document::Node;
use crate::problem::Result;
use crate::suite::model::case::{AgentTask, Case, Conversation, InputSource};
use crate::suite::model::check::{Check, Rule, Target};
use crate::suite::read::arguments::{CheckArguments, RuleResult, contains_in_any_case};
use crate::suite::read::field::{self, runs, seconds};
use crate::suite::read::grader::{self, GRADERS};
use crate::suite::read::suite_file::{DeclaredTest, Ownerless, SuiteFile};
use crate::suite::read::{case, entries, environment};

/// Keys that configure waza's own run and report. We ignore them and use our settings.
const TUNING: &[&str] = &[
    "metrics",
    "baseline",
    "executor",
    "model",
    "judge_model",
    "parallel",
    "workers",
    "max_workers",
    "fail_fast",
    "max_attempts",
    "group_by",
    "verbose",
];

pub(super) fn is_suite(root: &Node<'_>) -> bool {
    let (tasks, has_settings) = (root.peek("tasks"), root.has(&["skill", "config", "graders"]));
    let is_file = |task: &Value| {
        task.as_str().is_some_and(|glob| glob.ends_with(".yaml") || glob.ends_with(".yml"))
    };
    tasks.iter().any(|task| task["inputs"]["prompt"].is_string() || (has_settings && is_file(task)))
        || (has_settings && root.has(&["tasks_from"]))
}

pub(super) fn read(suite: &SuiteFile<'_>) -> Result<Vec<DeclaredTest>> {
    suite.hint_at(field::hints(&suite.root));
    suite.if_ownerless(Ownerless::Alone);
    if let Some(table) = suite.root.get(&["tasks_from"])? {
        return Err(table
            .problem("`tasks_from` is not supported")
            .note("a CSV file with the columns `prompt` and `expected` runs by itself"));
    }
    let mut tests = Vec::new();
    for item in suite.root.all_items(&["tasks"]) {
        let Some(glob) = item.value.as_str() else {
            tests.push(case::declare(&item, suite, task));
            continue;
        };
        match suite.files(&item) {
            Err(problem) => tests.push(DeclaredTest::broken(&item, glob, problem)),
            Ok(files) => tests.extend(entries::each(files.iter(), |file| match suite.part(file) {
                Ok(part) => case::declare(&part.root(), suite, task),
                Err(problem) => DeclaredTest::broken(
                    &item,
                    &file.file_name().unwrap_or_default().to_string_lossy(),
                    problem,
                ),
            })),
        }
    }
    Ok(tests)
}

fn task(task: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    let inputs = task.get(&["inputs"])?.unwrap_or_else(|| task.clone());
    let prompt = inputs
        .read(&["prompt_file"], |file| suite.text_of_part(&suite.folder.join(file.text()?)))?;
    let replies = inputs.read(&["follow_up_prompts"], Node::texts)?.unwrap_or_default();
    let prompt = prompt.map_or_else(|| field::prompt(&inputs), Ok)?;
    case.ask(AgentTask {
        conversation: Conversation { replies, user: None },
        ..AgentTask::new(prompt)
    });
    // waza does not show `context` to the agent either.
    inputs.mark_known(&["context"]);

    let folder = task.read(&["context_dir"], Node::text)?;
    for node in inputs.take_items(&["files"])? {
        let mut file = environment::input_file(&node)?;
        if let (Some(folder), InputSource::Same) = (&folder, &file.source) {
            file.source = InputSource::From(format!("{folder}/{}", file.path));
        }
        case.environment.files.push(file);
    }
    case.environment
        .variables
        .extend(inputs.read(&["environment"], environment::variables)?.unwrap_or_default());
    suite.root.mark_known(TUNING);
    case.preloads_skill = true;
    suite.root.read(&["config"], |config| read_config(config, case, suite))?;

    for node in suite.root.all_items(GRADERS).into_iter().chain(task.take_items(GRADERS)?) {
        case.grading.checks.extend(grader::read(&node, grader::waza::TYPES, suite)?);
    }
    if task.value["expected"].is_object()
        && let Some(node) = task.take(&["expected"])?
    {
        let checks = expected(&CheckArguments { node: &node, suite, is_by_line: false });
        case.grading.checks.extend(checks.map_err(|unbuilt| unbuilt.problem(&node, "expected"))?);
    }
    // In waza a preloaded skill does not count as loaded. So do not preload it if a check is about
    // loading, which would then always see a load.
    case.preloads_skill &= !case.grading.checks.iter().any(|check| check.rule.is_about_loading());
    Ok(())
}

fn read_config(config: &Node<'_>, case: &mut Case, suite: &SuiteFile<'_>) -> Result<()> {
    config.mark_known(TUNING);
    case.preloads_skill = config.read(&["inject_skill_body"], Node::flag)?.unwrap_or(true);
    case.runs = config.read(&["trials_per_task"], runs)?;
    case.timeout = config.read(case::TIMEOUT, seconds)?;
    case.environment
        .skills
        .extend(environment::skills(config, &["skill_directories", "required_skills"])?);
    case.environment.servers.extend(
        config
            .read(&["mcp_servers"], |servers| environment::servers(servers, suite))?
            .unwrap_or_default(),
    );
    Ok(())
}

fn expected(a: &CheckArguments<'_>) -> RuleResult<Vec<Check>> {
    let has = |text: &Node<'_>| Ok(Rule::Text(Target::Output, contains_in_any_case(text)?));
    let mut checks = [
        a.checks(&["output_contains"], false, has)?,
        a.checks(&["output_not_contains"], true, has)?,
    ]
    .concat();
    let any = Vec::from_iter(
        a.checks(&["output_contains_any"], false, has)?
            .into_iter()
            .map(|check| (check.rule, false)),
    );
    checks.extend((!any.is_empty()).then(|| {
        Check::mechanical(Rule::Group { rules: any, needs_all: false }, false, a.origin())
    }));
    if let Some(should) = a.get(&["should_trigger"])? {
        checks.push(
            Check::mechanical(Rule::SkillLoaded(None), !should.flag()?, should.origin()).required(),
        );
    }
    for outcome in a.all_items(&["outcomes"]) {
        checks.push(match outcome.value["type"].as_str() {
            Some("task_completed") => Check::mechanical(Rule::AnyResult, false, outcome.origin()),
            _ => Check::prose(
                format!("The attempt has this outcome: {}", outcome.value),
                outcome.origin(),
            ),
        });
    }
    for node in a.all(&["behavior", "tool_calls"]) {
        checks.extend(grader::waza::behavior(&CheckArguments { node: &node, ..*a })?);
    }
    Ok(checks)
}
