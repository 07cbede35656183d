//! Reads a `claude plugin eval` case: a folder with `prompt.md` or `case.yaml`, and graders.

use std::path::Path;

use json::Value;

use crate::document::{Document, Node, RowSyntax};
use crate::files::disk;
use crate::problem::{Problem, Result};
use crate::suite::model::case::{AgentTask, Case};
use crate::suite::model::check::{Check, Rule};
use crate::suite::model::plugin::Plugin;
use crate::suite::model::skill::skill_file;
use crate::suite::read::arguments::{CheckArguments, RuleError, RuleResult};
use crate::suite::read::check::{self, Labels};
use crate::suite::read::field::{runs, seconds, share};
use crate::suite::read::markdown::markdown;
use crate::suite::read::suite_file::{Ownerless, SuiteFile};
use crate::suite::read::{case, environment, keys, marks, mock_folder};

/// Keys that configure the run of `claude plugin eval`. We ignore them and use our settings.
const TUNING: &[&str] = &["model", "max_turns", "allowed_tools"];

pub(in crate::suite::read) fn is_case(folder: &Path) -> bool {
    folder.join("case.yaml").is_file()
        || (folder.join("graders").is_dir() && folder.join("prompt.md").is_file())
}

pub(super) fn read(suite: &SuiteFile<'_>, case: &mut Case) -> Result<()> {
    let SuiteFile { folder, project, .. } = *suite;
    let inside = || folder.ancestors().take_while(|above| above.starts_with(&project.root));
    let plugin = inside().find(|above| above.join(Plugin::MANIFEST).is_file());
    case.is_about_plugin = plugin.is_some() && !inside().any(|above| skill_file(above).is_some());
    suite.if_ownerless(Ownerless::Group(plugin.unwrap_or(suite.home()).to_owned()));

    case.environment.passed_variables.push("EVAL_*".to_owned());

    let (mut task, mut history) = (AgentTask::default(), String::new());
    let (yaml, prompt) = (folder.join("case.yaml"), folder.join("prompt.md"));
    let mut documents = Vec::from_iter(
        yaml.exists().then(|| project.read(&yaml)).transpose()?.map(|keys| (keys, String::new())),
    );
    documents.extend(prompt.exists().then(|| markdown(&prompt, project)).transpose()?);
    let roots = Vec::from_iter(documents.iter().map(|(keys, _)| keys.root().watched()));
    for (root, (_, body)) in roots.iter().zip(&documents) {
        marks::read(root, suite, &mut case.marks)?;
        for keys in [root.clone()].into_iter().chain(root.all(&["execution", "context"])) {
            read_keys(&keys, suite, &mut task, case)?;
            history =
                keys.read(&["history_file"], |file| self::history(file, suite))?.unwrap_or(history);
        }
        task.prompt = if body.is_empty() { task.prompt } else { body.clone() };
    }
    if task.prompt.is_empty() {
        return Err(Problem::new("this case asks the agent nothing")
            .note("write the request in `prompt.md`"));
    }
    case.ask(AgentTask { prompt: history + &task.prompt, ..task });

    let graders = disk::paths_in(&folder.join("graders"))?;
    for file in graders.iter().filter(|file| file.extension() == Some("md".as_ref())) {
        let (frontmatter, body) = markdown(file, project)?;
        let keys = frontmatter.root().watched();
        add_grader(&keys, &body, suite, case)?;
        case.blocker = case.blocker.take().or(keys::review(&keys, suite));
    }
    let above = inside().position(|above| above.ends_with("evals")).unwrap_or(1);
    let mut tops = Vec::from_iter(folder.ancestors().take(above + 1).map(Path::to_owned));
    tops.reverse();
    case.environment.servers.splice(..0, mock_folder::read(&tops, project)?);
    let (last, others) = roots.split_last().expect("a case has one of the two files");
    for root in others {
        case.blocker = case.blocker.take().or(keys::review(root, suite));
    }
    case::finish(last, case, suite)
}

fn read_keys(
    keys: &Node<'_>,
    suite: &SuiteFile<'_>,
    task: &mut AgentTask,
    case: &mut Case,
) -> Result<()> {
    keys.mark_known(TUNING);
    task.prompt = keys.text_or(&["prompt"], &task.prompt)?;
    task.system = keys.read(&["append_system_prompt"], Node::text)?.or(task.system.take());
    case.timeout = keys.read(case::TIMEOUT, seconds)?.or(case.timeout);
    case.runs = keys.read(&["runs"], runs)?.or(case.runs);
    let grading = &mut case.grading;
    grading.min_score = keys.read(&["min_score"], share)?.or(grading.min_score);
    grading.expected_output =
        keys.read(case::EXPECTED_OUTPUT, Node::text)?.or(grading.expected_output.take());
    environment::read(keys, suite, &mut case.environment)?;
    for node in keys.all_items(&["plugins"]) {
        let plugin = dunce::canonicalize(suite.folder.join(node.text()?))
            .map_err(|_| node.expected("the folder of a plugin, from the case's"))?;
        // Skip the plugin that contains the case, since that is always staged.
        case.environment
            .skill_trees
            .extend(Some(plugin).filter(|plugin| !suite.folder.starts_with(plugin)));
    }
    keys.all_items(&["graders"]).iter().try_for_each(|node| add_grader(node, "", suite, case))
}

fn add_grader(keys: &Node<'_>, body: &str, suite: &SuiteFile<'_>, case: &mut Case) -> Result<()> {
    let (kind, labels) = (keys.text_or(&["type"], "")?, Labels::read(keys)?);
    let arguments = CheckArguments { node: keys, suite, is_by_line: false };
    let built = match &*kind {
        "llm" => judged(&arguments, body),
        "baseline" => compared(&arguments, body, case),
        "regex" if !keys.has(&["pattern"]) && !body.is_empty() => matched(&arguments, body),
        _ => check::read(keys, suite).map_err(RuleError::from),
    };
    let mut check = labels.put_on(built.map_err(|unbuilt| unbuilt.problem(keys, &kind))?);
    if let ("file_exists", Rule::Exists(path)) = (&*kind, &check.rule) {
        check.rule = Rule::Created(path.clone());
    }
    case.grading.checks.push(check);
    Ok(())
}

fn criteria(grader: &CheckArguments<'_>, body: &str) -> RuleResult<String> {
    let criteria = grader.text_or(&["criteria"], body)?;
    if criteria.is_empty() { Err(RuleError::Lacks("criteria")) } else { Ok(criteria) }
}

/// An `llm` grader. Our judge sees the whole attempt, so `focus` becomes part of the claim.
fn judged(grader: &CheckArguments<'_>, body: &str) -> RuleResult<Check> {
    let focus = grader.get(&["focus"])?.map_or(&Value::Null, |focus| focus.value);
    let about = match (focus.as_str(), focus["path"].as_str()) {
        (_, Some(file)) => format!("About the file `{file}`: "),
        (Some("files"), _) => "About the paths of the files that the agent created: ".to_owned(),
        (Some("mock_calls"), _) => "About the calls to MCP tools: ".to_owned(),
        _ => String::new(),
    };
    Ok(Check::prose(about + &criteria(grader, body)?, grader.origin()))
}

/// A `baseline` grader. Its reference run becomes background for the judge.
fn compared(grader: &CheckArguments<'_>, body: &str, case: &mut Case) -> RuleResult<Check> {
    let file = grader.need(&["baseline_file"])?;
    let (name, background) = (file.text()?, case.grading.expected_output.get_or_insert_default());
    let reference = grader.suite.text_of_part(&grader.suite.folder.join(&name))?;
    *background =
        format!("{background}\n\nThe reference run `{name}`:\n{reference}").trim().to_owned();
    let claim = format!(
        "The attempt is at least as good as the reference run `{name}`, by this measure: {}",
        criteria(grader, body)?
    );
    Ok(Check::prose(claim, grader.origin()))
}

fn matched(grader: &CheckArguments<'_>, body: &str) -> RuleResult<Check> {
    let pattern = grader.compile(body, grader)?;
    let rule = Rule::Text(grader.target()?, grader.matching(pattern)?);
    keys::refuse_unread(grader, "regex", grader.suite)?;
    Ok(Check::mechanical(rule, grader.value["match"] == "not_contains", grader.origin()))
}

/// Renders a `history_file` as text to put before the prompt, since not every agent can resume
/// another agent's session.
fn history(file: &Node<'_>, suite: &SuiteFile<'_>) -> Result<String> {
    let (path, project) = (suite.folder.join(file.text()?), suite.project);
    let rows = Document::parse_rows(
        project.show(&path),
        suite.text_of_part(&path)?,
        RowSyntax::JsonLines,
        |_| false,
        project.limits,
    )?;
    let said = |row: Node<'_>| {
        let (role, content) =
            (row.value["message"]["role"].as_str()?, &row.value["message"]["content"]);
        let block = |block: &Value| {
            block
                .as_str()
                .or(block["text"].as_str())
                .map_or_else(|| block.to_string(), str::to_owned)
        };
        let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
        Some(format!("[{role}]\n{}\n\n", Vec::from_iter(blocks.iter().map(block)).join("\n")))
    };
    match String::from_iter(rows.root().items().into_iter().filter_map(said)) {
        turns if turns.is_empty() => Err(file.expected("a transcript with messages in it")),
        turns => Ok(format!("This is our conversation so far.\n\n{turns}[user]\n")),
    }
}
