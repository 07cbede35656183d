//! Reads an `input.yaml` into a case, with the prompts that Forge would send.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::template::{fill, python_string};
use crate::document::Node;
use crate::files::InnerPath;
use crate::problem::{OrProblem, Result};
use crate::settings::{ForgeSettings, Project};
use crate::suite::model::case::{AgentTask, CURRENT_DATE, Case, Mounts, Subject, Ticket};
use crate::suite::model::check::{Check, Rule};
use crate::suite::model::skill::Skill;

/// Where Forge's own repository keeps its templates.
const TEMPLATES: &str = "src/forge/prompts/v1";

pub(super) fn read(
    file: &Path,
    id: String,
    skill: &Skill,
    settings: &ForgeSettings,
    project: &Project,
) -> Result<Case> {
    let document = project.read(file)?;
    let keys = document.root();

    let ticket = Ticket {
        key: keys.text_or(&["jira_key", "ticket_key"], "TEST-0000")?,
        title: keys.text_or(&["title", "summary"], "")?,
    };
    let mut request = keys.text_or(&["prompt", "requirements"], "")?;
    if request.trim().is_empty() {
        return Err(keys.problem("this ticket asks for nothing").note("give it a `prompt`"));
    }
    let project_name = settings.project.as_deref().unwrap_or("default");
    let project_key = project_name.to_uppercase();

    let mut inputs: BTreeMap<&str, String> =
        keys.entries().filter_map(|(key, node)| Some((key, node.text().ok()?))).collect();
    let prd = file.with_file_name("gold-prd.md");
    if settings.approved_prd.contains(&skill.name) && prd.exists() {
        let prd = project.read_text(&prd)?;
        let _ = write!(request, "\n\n## Approved PRD\n\n{prd}");
        inputs.insert("prd_content", prd);
    }
    let (key, summary) = (python_string(&project_key), python_string(&ticket.title));
    inputs.extend([
        ("raw_requirements", request.clone()),
        ("context", format!("{{'project_key': {key}, 'summary': {summary}}}")),
        ("ticket_key", ticket.key.clone()),
        ("project_key", project_key.clone()),
        ("summary", ticket.title.clone()),
        ("current_date", CURRENT_DATE.to_owned()),
    ]);
    let filled =
        |template: PathBuf| fill(&project.read_text(&template)?, &project.show(&template), &inputs);

    if let Some(named) = &settings.templates {
        named.read_dir().or_cannot("read the templates in", named)?;
    }
    let templates = settings.templates.clone().unwrap_or_else(|| project.root.join(TEMPLATES));
    let template =
        |name: &str| Some(templates.join(format!("{name}.md"))).filter(|file| file.exists());
    let prompt = match template(&skill.name) {
        Some(template) => filled(template)?,
        None => format!("Use the {} skill for this request.\n\n{request}", skill.name),
    };
    let system = settings.system_prompt.clone().or_else(|| template("system"));
    let system = system.map(filled).transpose()?.unwrap_or_default();
    let context = format!("- ticket_key: {}\n- project_key: {project_key}", ticket.key);
    let system = format!("{system}\n\nContext:\n{context}\n{}", references(settings, project)?);

    let task = AgentTask {
        prompt,
        system: Some(system.trim_start().to_owned()),
        ticket: Some(ticket),
        ..AgentTask::default()
    };
    let mut case = Case::new(id, Subject::Agent(task));
    // The layout of Forge's container, whose paths are hard-coded in its skills.
    let skills = format!("/opt/forge/skills/{}", InnerPath::parse(project_name)?);
    case.environment.mounts = Some(Mounts { skills, workspace: "/home/user", alias: "/opt/forge" });
    case.environment.repositories.clone_from(&settings.repos);
    case.environment.withheld.push(prd);
    case.grading.implied.push(Check::mechanical(Rule::AnyResult, false, keys.origin()));
    Ok(case)
}

/// The section of the system prompt that lists the references. Nothing is downloaded.
fn references(settings: &ForgeSettings, project: &Project) -> Result<String> {
    let Some(file) = &settings.references else { return Ok(String::new()) };
    let document = project.read(file)?;
    let line = |reference: &Node<'_>| {
        if !reference.value.is_object()
            || reference.entries().any(|(key, node)| node.value.is_array() && key != "tags")
        {
            return Err(reference.expected("a reference, with `title`, `url` and `tags`"));
        }
        let title = reference.text_or(&["title"], "Untitled")?;
        let url = reference.text_or(&["url"], "")?;
        let tags = reference.read(&["tags"], Node::texts)?.filter(|tags| !tags.is_empty());
        let tags = tags.map_or(String::new(), |tags| format!(" [{}]", tags.join(", ")));
        Ok(format!("- [{title}]({url}){tags}\n"))
    };
    let lines: String = document.root().items().iter().map(line).collect::<Result<_>>()?;
    Ok(if lines.is_empty() { lines } else { format!("\n\n## Reference Documentation\n{lines}") })
}
