//! Reads a `claude plugin eval` case: a folder with `prompt.md` or `case.yaml`, and graders.

use std::path::Path;

use super::field::{runs, seconds};
use super::keys::unread_keys;
use super::markdown::markdown;
use super::suite_file::{DeclaredTest, SuiteContent, SuiteFile, SuiteReading};
use super::{case, check};
use super::{environment, mock_folder};
use crate::document::{Node, Origin};
use crate::problem::{Location, Problem, Result};
use crate::settings::Project;
use crate::suite::case::{AgentTask, Case, Subject};
use crate::suite::check::Check;
use crate::suite::name::slug;
use crate::suite::skill::folder_name;
use crate::suite::test::Task;

/// Keys that we read, or that only tune the other tool's own run.
const KNOWN: &[&str] = &[
    "schema_version",
    "name",
    "description",
    "tags",
    "plugins",
    "runs",
    "expected_outcome",
    "model",
    "max_turns",
    "timeout_seconds",
    "allowed_tools",
    "append_system_prompt",
    "prompt",
    "graders",
    "execution",
    "context",
];

pub(in crate::suite) fn is_case(folder: &Path) -> bool {
    folder.join("case.yaml").is_file()
        || (folder.join("graders").is_dir() && folder.join("prompt.md").is_file())
}

pub(super) fn read(folder: &Path, project: &Project) -> SuiteReading {
    let mut warnings = Vec::new();
    let content =
        entry(folder, project, &mut warnings).map(|entry| SuiteContent::Entries(vec![entry]));
    SuiteReading { content, hint: None, warnings }
}

fn entry(folder: &Path, project: &Project, warnings: &mut Vec<Problem>) -> Result<DeclaredTest> {
    let mut task = AgentTask::default();
    let mut case = Case::new(folder_name(folder), Subject::Agent(task.clone()));
    let (yaml, prompt) = (folder.join("case.yaml"), folder.join("prompt.md"));
    let mut documents = Vec::from_iter(yaml.exists().then(|| project.read(&yaml)).transpose()?);
    if prompt.exists() {
        let (frontmatter, body) = markdown(&prompt, project)?;
        task.prompt = body;
        documents.push(frontmatter);
    }
    for document in &documents {
        let suite = SuiteFile::new(document, folder, project);
        read_keys(&suite.root, &suite, &mut task, &mut case)?;
        for keys in suite.root.all(&["execution", "context"]) {
            read_keys(&keys, &suite, &mut task, &mut case)?;
        }
        warnings.extend(suite.into_warnings());
    }

    let files = folder.join("graders").read_dir().into_iter().flatten().flatten();
    let mut graders = Vec::from_iter(files.map(|file| file.path()));
    graders.sort();
    for file in graders.iter().filter(|file| file.extension() == Some("md".as_ref())) {
        let (frontmatter, body) = markdown(file, project)?;
        let suite = SuiteFile::new(&frontmatter, folder, project);
        case.grading.checks.push(grader(&suite.root, &body, &suite)?);
    }
    let above = folder
        .ancestors()
        .take_while(|above| above.starts_with(&project.root))
        .position(|above| above.ends_with("evals"))
        .unwrap_or(1);
    let mut tops = Vec::from_iter(folder.ancestors().take(above + 1).map(Path::to_owned));
    tops.reverse();
    case.environment.servers.splice(..0, mock_folder::read(&tops, project)?);
    let file = if prompt.exists() { &prompt } else { &yaml };
    let origin = Origin::from(Location::line(project.show(file), 1));
    case::fit_checks(&mut case)?;
    environment::imply_checks(&mut case, origin.clone());
    if task.prompt.is_empty() {
        let problem = origin.problem("this case asks the agent nothing");
        return Err(problem.note("write the request in `prompt.md`"));
    }
    case.subject = Subject::Agent(task);
    Ok(DeclaredTest { id: slug(&case.id), origin, task: Task::Eval(case), owner: None })
}

fn read_keys(
    keys: &Node<'_>,
    suite: &SuiteFile<'_>,
    task: &mut AgentTask,
    case: &mut Case,
) -> Result<()> {
    task.prompt = keys.text_or(&["prompt"], &task.prompt)?;
    case.timeout = keys.read(case::TIMEOUT, seconds)?.or(case.timeout);
    case.runs = keys.read(&["runs"], runs)?.or(case.runs);
    case.grading.expected_output =
        keys.read(case::EXPECTED_OUTPUT, Node::text)?.or(case.grading.expected_output.take());
    task.system = keys.read(&["append_system_prompt"], Node::text)?.or(task.system.take());
    case.blocker = case.blocker.take().or(unread_keys(keys, &[KNOWN, environment::KEYS], suite));
    environment::read(keys, suite, &mut case.environment)?;
    for node in keys.all_items(&["graders"]) {
        case.grading.checks.push(grader(&node, "", suite)?);
    }
    Ok(())
}

fn grader(keys: &Node<'_>, body: &str, suite: &SuiteFile<'_>) -> Result<Check> {
    match keys.read(&["type"], Node::text)?.as_deref() {
        Some("baseline") => Err(keys
            .problem("`baseline` graders are not supported")
            .note("say what the reference does well in an `llm` grader")),
        Some("llm") if !keys.has(&["criteria"]) && !body.is_empty() => {
            Ok(Check::prose(body.to_owned(), keys.origin()))
        }
        _ => check::read(keys, suite),
    }
}
