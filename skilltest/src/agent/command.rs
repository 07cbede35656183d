//! Any program, as the `adapter` setting describes it.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use json::{Value, json};
use walkdir::WalkDir;

use super::adapter::{Adapter, Invocation, Version};
use super::cli::Cli;
use super::driver::Profile;
use super::events::{Events, text};
use super::job::Purpose;
use super::quirks::Quirks;
use super::session::Session;
use super::stream_json::Stream;
use super::{claude, codex, gemini, opencode};
use crate::attempt::{Detail, FileEntry, SKILLS, Step};
use crate::document::split_frontmatter;
use crate::files::{InnerPath, digest, disk};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{CommandAdapter, Format, Settings};
use crate::suite::Skill;
use crate::workspace::ModelApi;

pub(super) const PROFILE: Profile = Profile {
    noticed: |settings| {
        json!({
            "adapter": settings.agents.command_adapter().map(CommandAdapter::digest),
            "max_turns": settings.agents.max_turns,
            "env_passthrough": settings.processes.env_passthrough,
        })
    },
    // The command may well be Claude Code, so its quirks are assumed.
    quirks: Quirks { has_plugins: false, mcp_prefix: None, ..claude::PROFILE.quirks },
    conversation_hint: Some("give the adapter a `resume` command"),
    ..Profile::new(|settings, host| Cli::find(adapter(settings)?, settings, host))
};

fn adapter(settings: &Settings) -> Result<Adapter> {
    let Some(spec) = settings.agents.command_adapter() else {
        return Err(Problem::new("the agent is `command`, and no `adapter` is set")
            .note("write `adapter: {command: [my-agent, --ask, '{prompt}']}`"));
    };
    let program = fill(&spec.command()[0], &[("{root}", &settings.project.root.to_string_lossy())]);
    let [first, second] = [spec.clone(), spec.clone()];
    let events = move || AnyEvents { spec: second.clone(), events: None, text: String::new() };
    Ok(Adapter {
        variables: spec.variables().map(str::to_owned).collect(),
        skills: spec.skill_dir.as_deref().unwrap_or(SKILLS).to_owned(),
        converses: !spec.resume.is_empty(),
        version: Version::Untold,
        // An unknown program may ignore a base URL, unless the user passes it one.
        apis: [ModelApi::ANTHROPIC, ModelApi::OPENAI, ModelApi::GEMINI]
            .map(|api| ModelApi { usual_url: None, ..api })
            .into_iter()
            .filter(|api| spec.env.get(api.base_url).is_none_or(String::is_empty))
            .collect(),
        hosts: spec.hosts().collect(),
        home_paths: spec.home_paths().chain([".claude"]).map(str::to_owned).collect(),
        ..Adapter::new(program, move |session, call| configure(&first, session, call), events)
    })
}

fn may_be_text(spec: &CommandAdapter) -> bool {
    matches!(spec.format(), Format::Auto | Format::Text)
}

fn copy_home_files(spec: &CommandAdapter, session: &Session<'_>) -> Result<()> {
    let Some(home) = session.project.environment.home() else { return Ok(()) };
    let logins = spec.logins(&session.project.environment);
    let files = logins.flat_map(|path| WalkDir::new(path).follow_links(true));
    for file in files.flatten().filter(|file| file.file_type().is_file()) {
        if let Some(path) = InnerPath::between(home, file.path()) {
            FileEntry::read_file(file.path())?.write(&session.workspace.home, &path)?;
        }
    }
    Ok(())
}

/// Plain text does not show that a skill loaded. So each skill's body is replaced by an order to
/// print a marker. The frontmatter, which is what decides a trigger, stays as it is.
fn plant_markers(session: &Session<'_>) -> Result<()> {
    for skill in session.inputs.skill_names() {
        let file = session.workspace.root.join(session.skills).join(skill).join(Skill::FILE);
        let Ok(content) = fs::read_to_string(&file) else { continue };
        let frontmatter = split_frontmatter(&content).map_or("", |(frontmatter, _)| frontmatter);
        let order = format!("Reply with exactly {} and do nothing else.", marker(skill, session));
        disk::write(&file, format!("{frontmatter}---\n{order}\n"))?;
    }
    Ok(())
}

fn configure(
    spec: &CommandAdapter,
    session: &Session<'_>,
    invocation: &mut Invocation,
) -> Result<()> {
    let Session { job, workspace, project, turn, .. } = *session;
    if turn.earlier.is_none() {
        copy_home_files(spec, session)?;
    }
    if matches!(job.purpose, Purpose::Trigger { .. }) && may_be_text(spec) {
        plant_markers(session)?;
    }
    let home = workspace.home.to_string_lossy();
    invocation.set("CLAUDE_CONFIG_DIR", format!("{home}/.claude"));
    for (name, value) in spec.env.iter().filter(|(_, value)| !value.is_empty()) {
        let in_home =
            value.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
        invocation.set(name, in_home.map_or(value.clone(), |rest| format!("{home}{rest}")));
    }

    let instructions = session.instructions().filter(|_| turn.earlier.is_none());
    let prompt = instructions.map_or(String::new(), |text| text + "\n\n") + turn.message;
    let (cwd, root) = (workspace.root.to_string_lossy(), project.root.to_string_lossy());
    let places = [("{cwd}", &*cwd), ("{root}", &*root), ("{model}", job.model.unwrap_or_default())];
    let all = [&places[..], &CommandAdapter::PROMPT.map(|mark| (mark, &*prompt))].concat();
    let words = if turn.earlier.is_some() { &spec.resume } else { spec.command() };
    let has_prompt = words.iter().any(|word| CommandAdapter::has_prompt(word));
    let name = PathBuf::from(fill(&words[0], &places));
    invocation.program =
        project.find_program(&name).ok_or(ErrorKind::NotFound).or_cannot("run", &name)?;
    invocation.arguments = words[1..].iter().map(|word| fill(word, &all)).collect();
    // The prompt is not filled in here, or a case could make any file readable to the agent by naming it.
    invocation.needs = words.iter().map(|word| fill(word, &places).into()).collect();
    invocation.event_file = spec.event_file().map(|file| workspace.root.join(file));
    invocation.stdin = if has_prompt { String::new() } else { prompt };
    Ok(())
}

/// Fills the placeholders in `word`, in one pass, so that a placeholder inside the prompt is left as it is.
fn fill(word: &str, values: &[(&str, &str)]) -> String {
    let first =
        values.iter().filter_map(|&(mark, value)| Some((word.find(mark)?, mark, value))).min();
    let Some((at, mark, value)) = first else { return word.to_owned() };
    format!("{}{value}{}", &word[..at], fill(&word[at + mark.len()..], values))
}

/// The marker that shows a load of `skill`. It differs in each attempt, so a model must read the skill to know it.
fn marker(skill: &str, session: &Session<'_>) -> String {
    let hash = digest(format!("{skill}{}", session.workspace.scratch.display()));
    format!("TRIGGER-LOADED-{}", &hash[..8])
}

/// Reads the events of any agent that we know, which the first event identifies, or else plain text.
struct AnyEvents {
    spec: CommandAdapter,
    events: Option<Box<dyn Events>>,
    text: String,
}

impl Events for AnyEvents {
    fn line(&mut self, line: &str, session: &mut Session<'_>) {
        if self.events.is_none() && may_be_text(&self.spec) {
            self.text.extend([line, "\n"]);
        }
        if line.contains("TRIGGER-LOADED-") {
            let skills = session.inputs.skill_names().into_iter();
            let loaded = skills.filter(|skill| line.contains(&marker(skill, session)));
            let steps: Vec<Step> = loaded.map(|skill| Step::Invoke(skill.to_owned())).collect();
            session.transcript.steps.extend(steps);
            if self.events.is_none() {
                session.transcript.ensure_turn();
            }
        }
    }

    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        let (adapter, kind) = (&self.spec, text(&event["type"]));
        if self.events.is_none() && adapter.format() != Format::Text {
            self.events = match kind {
                "system" | "assistant" => Some(Box::new(Stream::like(&adapter.load_signal))),
                "thread.started" => Some(Box::<codex::Items>::default()),
                "step_start" => Some(Box::<opencode::Parts>::default()),
                "init" => Some(Box::<gemini::Deltas>::default()),
                "result" | "error" if event["is_error"] == true || kind == "error" => {
                    return Err(session.failed(&event.to_string()));
                }
                _ => None,
            };
        }
        self.events.as_mut().map_or(Ok(()), |events| events.read(event, session))
    }

    fn finish(&mut self, session: &mut Session<'_>) -> Result<()> {
        if let Some(events) = &mut self.events {
            return events.finish(session);
        }
        if !may_be_text(&self.spec) {
            return Err(Problem::new("the agent printed no event that skilltest knows")
                .note("if it prints plain text, set `transcript: {format: text}` in the adapter"));
        }
        let transcript = &mut session.transcript;
        transcript.detail = Detail::Text;
        if !self.text.trim().is_empty() && transcript.status == Some(0) {
            transcript.ensure_turn();
        }
        transcript.say(self.text.trim());
        session.conclude(Some(Ok(())))
    }
}
