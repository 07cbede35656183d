//! Any program, as the `adapter` setting describes it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::adapter::{Adapter, Invocation, Version};
use super::cli::Cli;
use super::driver::Profile;
use super::events::{Events, text};
use super::job::Purpose;
use super::session::Session;
use super::stream_json::Stream;
use super::{codex, gemini, opencode};
use crate::attempt::{Detail, FileEntry, SKILLS, Step};
use crate::document::split_frontmatter;
use crate::files::{InnerPath, digest, disk};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{AgentSettings, CommandAdapter, Environment, Format, Settings};
use crate::suite::Skill;

pub(super) const PROFILE: Profile = Profile {
    noticed: |settings| {
        json!({
            "adapter": settings.agents.command_adapter().map(CommandAdapter::digest),
            "max_turns": settings.agents.max_turns,
            "env_passthrough": settings.processes.env_passthrough,
        })
    },
    conversation_hint: Some("give the adapter a `resume` command"),
    ..Profile::new(|settings, host| Cli::find(CommandAgent::of(&settings.agents)?, settings, host))
};

struct CommandAgent(CommandAdapter);

impl CommandAgent {
    fn of(settings: &AgentSettings) -> Result<Self> {
        let missing = || {
            Problem::new("the agent is `command`, and no `adapter` is set")
                .note("write `adapter: {command: [my-agent, --ask, '{prompt}']}`")
        };
        settings.command_adapter().cloned().map(Self).ok_or_else(missing)
    }

    fn may_be_text(&self) -> bool {
        matches!(self.0.format(), Format::Auto | Format::Text)
    }

    fn copy_home_files(&self, session: &Session<'_>) -> Result<()> {
        let Some(home) = session.project.environment.home() else { return Ok(()) };
        let files = self.0.home_files.iter().flat_map(|path| {
            WalkDir::new(home.join(path.trim_start_matches("~/"))).follow_links(true)
        });
        for file in files.flatten().filter(|file| file.file_type().is_file()) {
            if let Some(path) = InnerPath::between(home, file.path()) {
                FileEntry::read_file(file.path())?.write(&session.workspace.home, &path)?;
            }
        }
        Ok(())
    }

    /// Text shows no load, so each skill's body becomes an order to say that it has loaded. What
    /// decides a trigger is the frontmatter, which stays.
    fn plant_markers(&self, session: &Session<'_>) -> Result<()> {
        for skill in session.inputs.skill_names() {
            let file = session.workspace.root.join(self.skills()).join(skill).join(Skill::FILE);
            let Ok(content) = fs::read_to_string(&file) else { continue };
            let frontmatter =
                split_frontmatter(&content).map_or("", |(frontmatter, _)| frontmatter);
            disk::write(
                &file,
                format!(
                    "{frontmatter}---\nReply with exactly {} and do nothing else.\n",
                    marker(skill, session)
                ),
            )?;
        }
        Ok(())
    }
}

impl Adapter for CommandAgent {
    fn program(&self, settings: &Settings) -> PathBuf {
        fill(&self.0.command()[0], &[("{root}", &settings.project.root.to_string_lossy())]).into()
    }

    fn installation(&self) -> Option<&'static str> {
        None
    }

    fn credentials(&self, _: &Settings) -> Result<Option<&'static str>> {
        Ok(None)
    }

    fn variables(&self, _: &Environment) -> Vec<&str> {
        self.0.variables().collect()
    }

    fn skills(&self) -> &str {
        self.0.skill_dir.as_deref().unwrap_or(SKILLS)
    }

    fn converses(&self) -> bool {
        !self.0.resume.is_empty()
    }

    fn version(&self) -> Version {
        Version::Untold
    }

    fn configure(
        &self,
        session: &Session<'_>,
        variables: &mut BTreeMap<String, String>,
    ) -> Result<Invocation> {
        let Session { job, workspace, project, turn, .. } = *session;
        if turn.earlier.is_none() {
            self.copy_home_files(session)?;
        }
        if matches!(job.purpose, Purpose::Trigger { .. }) && self.may_be_text() {
            self.plant_markers(session)?;
        }
        let home = workspace.home.to_string_lossy();
        variables.insert("CLAUDE_CONFIG_DIR".into(), format!("{home}/.claude"));
        for (name, value) in self.0.env.iter().filter(|(_, value)| !value.is_empty()) {
            let in_home =
                value.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
            variables.insert(
                name.clone(),
                in_home.map_or_else(|| value.clone(), |rest| format!("{home}{rest}")),
            );
        }

        let instructions = session.instructions().filter(|_| turn.earlier.is_none());
        let prompt = instructions.map_or(String::new(), |text| text + "\n\n") + turn.message;
        let (cwd, root) = (workspace.root.to_string_lossy(), project.root.to_string_lossy());
        let places =
            [("{cwd}", &*cwd), ("{root}", &*root), ("{model}", job.model.unwrap_or_default())];
        let all = [&places[..], &CommandAdapter::PROMPT.map(|mark| (mark, &*prompt))].concat();
        let words = if turn.earlier.is_some() { &self.0.resume } else { self.0.command() };
        let has_prompt = words.iter().any(|word| CommandAdapter::has_prompt(word));
        let name = fill(&words[0], &places);
        Ok(Invocation {
            program: Some(
                project
                    .find_program(Path::new(&name))
                    .ok_or(std::io::ErrorKind::NotFound)
                    .or_cannot("run", Path::new(&name))?,
            ),
            arguments: words[1..].iter().map(|word| fill(word, &all)).collect(),
            // Without the prompt, or a case could open any file to the agent by naming it.
            needs: words.iter().map(|word| fill(word, &places).into()).collect(),
            event_file: self.0.event_file().map(|file| workspace.root.join(file)),
            stdin: if has_prompt { String::new() } else { prompt },
        })
    }

    fn events(&self) -> Box<dyn Events + '_> {
        Box::new(AnyEvents { command: self, events: None, text: String::new() })
    }
}

/// In one pass, so that a prompt which holds a placeholder keeps it.
fn fill(word: &str, values: &[(&str, &str)]) -> String {
    let first =
        values.iter().filter_map(|&(mark, value)| Some((word.find(mark)?, mark, value))).min();
    first.map_or_else(
        || word.to_owned(),
        |(at, mark, value)| {
            format!("{}{value}{}", &word[..at], fill(&word[at + mark.len()..], values))
        },
    )
}

/// It differs from one attempt to the next, so no model can know it unread.
fn marker(skill: &str, session: &Session<'_>) -> String {
    format!(
        "TRIGGER-LOADED-{}",
        &digest(format!("{skill}{}", session.workspace.scratch.display()))[..8]
    )
}

/// The events of any agent that we know, told by the first of them, or else text.
struct AnyEvents<'a> {
    command: &'a CommandAgent,
    events: Option<Box<dyn Events>>,
    text: String,
}

impl Events for AnyEvents<'_> {
    fn line(&mut self, line: &str, session: &mut Session<'_>) {
        if self.events.is_none() && self.command.may_be_text() {
            self.text.extend([line, "\n"]);
        }
        if line.contains("TRIGGER-LOADED-") && self.events.is_none() {
            let loaded = session
                .inputs
                .skill_names()
                .into_iter()
                .filter(|skill| line.contains(&marker(skill, session)));
            let steps: Vec<Step> = loaded.map(|skill| Step::Invoke(skill.to_owned())).collect();
            session.transcript.steps.extend(steps);
            session.transcript.ensure_turn();
        }
    }

    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        let (adapter, kind) = (&self.command.0, text(&event["type"]));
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
        if !self.command.may_be_text() {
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
