//! The state that every kind of agent shares while it runs.

use std::fs::File;
use std::io::Write;
use std::mem;
use std::path::Path;
use std::time::Instant;

use json::Value;

use super::bill::Bill;
use super::job::{Job, Purpose, UserTurn};
use super::quirks::Quirks;
use super::skill_text::SkillTexts;
use crate::attempt::{Gap, Inputs, OPEN_STEPS, Outcome, Step, ToolCall, Transcript, stream};
use crate::files::disk;
use crate::model::ApiErrorKind;
use crate::problem::{OrProblem, Problem, Result, shorten};
use crate::settings::{AgentSettings, ApiSettings, Project};
use crate::suite::{Mounts, Skill};
use crate::workspace::{McpEndpoint, Workspace};

/// An agent's work on one user turn: what it was given, and what it has done so far.
pub(super) struct Session<'a> {
    pub job: &'a Job<'a>,
    pub turn: UserTurn<'a>,
    /// The folder of the workspace in which the agent finds its skills.
    pub skills: &'a str,
    /// The folder `skills`, and any other path under which the agent sees it.
    pub skill_folders: Vec<&'a str>,
    pub skill_texts: SkillTexts,
    pub inputs: &'a Inputs,
    pub workspace: &'a Workspace,
    pub project: &'a Project,
    pub settings: &'a AgentSettings,
    pub api: &'a ApiSettings,
    pub log: File,
    pub transcript: Transcript,
    /// The kind of error that the model API gave, if that is why the agent failed.
    pub trouble: Option<ApiErrorKind>,
    /// Whether more of the model's latest answer is known to be on its way.
    pub is_answering: bool,
    pub quirks: &'a Quirks,
    pub bill: Bill<'a>,
}

impl Session<'_> {
    pub fn log(&mut self, event: &str) -> Result<()> {
        let line = self.inputs.secrets.json_line(event).into_inner() + "\n";
        self.log.write_all(line.as_bytes()).or_cannot("write", Path::new("transcript.jsonl"))
    }

    /// Logs the user's later messages, which no agent's own events include.
    pub fn log_reply(&mut self) -> Result<()> {
        if self.turn.earlier.is_none() {
            return Ok(());
        }
        self.log(&stream::reply_event(self.turn.message).to_string())
    }

    /// What the agent is told beyond its own system prompt, for agents that see real paths.
    pub fn instructions(&self) -> Option<String> {
        let (root, skills) = (self.workspace.root.display(), self.skills);
        let paths = self.job.mounts.map(|Mounts { skills: mount, workspace, .. }| format!("\n\nHere, {workspace} is {root}, and {mount} is {root}/{skills}. Use these real paths."));
        match self.job.purpose {
            Purpose::Judge { system } => Some(system.to_owned()),
            _ => self.job.system.map(|system| system.to_owned() + &paths.unwrap_or_default()),
        }
    }

    /// Notes which `tools` the agent was offered, where a check can ask about them. With no skill staged,
    /// as on a baseline, a plugin's tools are meant to be missing, so a check of them may fail.
    pub fn note_tools<'t>(&mut self, tools: impl IntoIterator<Item = &'t str>) {
        let is_bare = self.inputs.skills.is_empty() && self.inputs.plugin.is_none();
        if matches!(self.job.purpose, Purpose::Eval { .. }) && !is_bare {
            self.transcript.tools.extend(tools.into_iter().map(str::to_owned));
        }
    }

    pub fn is_staged(&self, skill: &Skill) -> bool {
        self.inputs.skill_names().contains(&*skill.staged_name())
    }

    /// Renames the skills and MCP tools in the steps from index `from` on, to names that are the same on every agent.
    pub fn unify_names(&mut self, from: usize) {
        let unified_skill = |name: &mut String| {
            let Some(plugin) = &self.inputs.plugin else { return };
            let bare = name
                .strip_prefix(&plugin.name)
                .and_then(|rest| rest.strip_prefix(':'))
                .unwrap_or(name);
            // In a plugin, a skill goes by its folder's name too.
            let by_folder = plugin.skills.iter().find(|(_, folder)| {
                folder.file_name() == bare && !plugin.skills.contains_key(bare)
            });
            *name = by_folder.map_or(bare, |(skill, _)| skill).to_owned();
        };
        for step in self.transcript.steps.iter_mut().skip(from) {
            match step {
                Step::Invoke(skill) => unified_skill(skill),
                Step::Call(call) => {
                    call.loads.iter_mut().for_each(unified_skill);
                    let prefixes = self.job.endpoints.iter().filter_map(|server| {
                        Some((self.quirks.mcp_prefix?(&server.name), &server.name))
                    });
                    let fitting = prefixes.filter(|(prefix, _)| call.tool.starts_with(prefix));
                    if let Some((prefix, server)) = fitting.max_by_key(|(prefix, _)| prefix.len()) {
                        call.tool = format!("mcp__{server}__{}", &call.tool[prefix.len()..]);
                    }
                }
                Step::Turn(_) | Step::Say(_) | Step::Reply(_) => {}
            }
        }
    }

    /// Notes a load for each skill whose text is in a result that has just come.
    pub fn observe_loads(&mut self) {
        let steps = &mut self.transcript.steps;
        for position in (steps.len().saturating_sub(OPEN_STEPS)..steps.len()).rev() {
            let Step::Call(call) = &mut steps[position] else { continue };
            if call.outcome == Outcome::Unfinished || mem::replace(&mut call.is_examined, true) {
                continue;
            }
            let mut shown = self.skill_texts.shown_in(&call.output);
            // A call can carry only one load, which fails if the call does. Any other load gets a step of its own.
            if call.outcome == Outcome::Worked {
                call.loads = call.loads.take().or(shown.first().cloned());
                shown.retain(|skill| call.loads.as_ref() != Some(skill));
            }
            steps.splice(position..position, shown.into_iter().map(Step::Invoke));
        }
    }

    /// The MCP servers by name, each in the form that `describe` gives it for this agent.
    pub fn servers(&self, describe: impl Fn(&McpEndpoint) -> Value) -> Value {
        self.job.endpoints.iter().map(|server| (server.name.clone(), describe(server))).collect()
    }

    pub fn is_judge(&self) -> bool {
        matches!(self.job.purpose, Purpose::Judge { .. })
    }

    /// Writes a file of settings into the fresh home, before the agent can have left a link there.
    pub fn write_home_file(&self, path: &str, content: &str) -> Result<()> {
        if self.turn.earlier.is_some() {
            Ok(())
        } else {
            disk::write(&self.workspace.home.join(path), content)
        }
    }

    /// Adds a step of an agent that has no stream of its own.
    pub fn step(&mut self, step: Step) -> Result<()> {
        self.transcript.steps.push(step);
        let events = stream::events_of_step(&self.transcript, self.transcript.steps.len() - 1);
        self.observe_loads();
        events.iter().try_for_each(|event| self.log(&event.to_string()))
    }

    pub fn has_triggered(&self) -> bool {
        matches!(self.job.purpose, Purpose::Trigger { skill } if self.transcript.has_loaded(&skill.staged_name()))
    }

    pub fn has_seen_enough(&self) -> bool {
        let has_result = matches!(self.transcript.steps.last(), Some(Step::Call(call)) if call.outcome != Outcome::Unfinished);
        let has_had_its_turns = self.quirks.ends_answers
            && self.job.enough_turns.is_some_and(|enough| self.transcript.turns >= enough.get());
        !self.is_answering && (self.has_triggered() || (has_had_its_turns && has_result))
    }

    /// Charges what is new, and stops an agent that would ask its model again past the budget.
    pub fn check_budget(&mut self) -> Result<()> {
        let is_paid = self.bill.update(&self.transcript, self.api);
        let is_about_to_end = matches!(self.job.purpose, Purpose::Trigger { skill } if self.transcript.has_tried(&skill.staged_name()));
        let goes_on =
            matches!(self.transcript.steps.last(), Some(Step::Call(_))) && !is_about_to_end;
        if is_paid && goes_on { self.bill.meter.check() } else { Ok(()) }
    }

    /// Time spent waiting for the model API is no part of the timeout.
    pub fn deadline(&self) -> Instant {
        self.turn.deadline + self.bill.waited
    }

    pub fn timed_out(&self) -> Problem {
        Problem::new(format!("the agent timed out after {}", self.job.timeout))
            .note("raise `timeout`, for this case or in the settings")
    }

    /// Fails if a subagent could not reach its model. The agent goes on, but its result says nothing about the skill.
    pub fn check_subagents(&mut self) -> Result<()> {
        let Some(call) = self.quirks.outage(&self.transcript) else { return Ok(()) };
        Err(self.outage(&call.output.clone()))
    }

    /// Looks for retries and outages in `stderr`, since some agents report them only there.
    pub fn check_stderr(&mut self, stderr: &str) -> Result<()> {
        let has_retried = self.quirks.retry.is_some_and(|words| stderr.contains(words));
        self.transcript.gaps.extend(has_retried.then_some(Gap::Retried));
        stderr
            .lines()
            .find(|line| self.quirks.is_outage(line))
            .map_or(Ok(()), |line| Err(self.outage(line)))
    }

    /// The problem for a subagent's API error. A rejection is not noted as `trouble`: the subagent may
    /// have a model of its own, so other tests may still work.
    fn outage(&mut self, words: &str) -> Problem {
        self.trouble =
            ApiErrorKind::of(None, words).filter(|trouble| *trouble != ApiErrorKind::Rejected);
        Problem::new("a subagent could not reach its model").note(shorten(words.trim(), 300))
    }

    /// Fails if the agent was denied the call that loads the skill, since the skill has then not been tested.
    pub fn check_loading_was_allowed(&self) -> Result<()> {
        let Some(skill) = self.job.purpose.skill().map(Skill::staged_name) else { return Ok(()) };
        let is_denied_load = |call: &&ToolCall| call.loads.as_ref() == Some(&skill);
        let Some(call) = self.transcript.denied().find(is_denied_load) else { return Ok(()) };
        let has_loaded = |transcript: &Transcript| transcript.has_loaded(&skill);
        if has_loaded(&self.transcript) || self.turn.earlier.is_some_and(has_loaded) {
            return Ok(());
        }
        Err(Problem::new(format!(
            "the agent was denied the `{}` call that loads `{skill}`",
            call.tool
        ))
        .note(call.output.clone())
        .note("look for a deny rule in the staged agent settings"))
    }

    /// An error that the agent reports, whatever its exit status will be.
    pub fn failed(&mut self, cause: &str) -> Problem {
        self.trouble = self.trouble.or(ApiErrorKind::of(None, cause));
        Problem::new(format!("the agent failed: {cause}"))
    }

    /// Enforces `max_turns`, for agents that have no such limit of their own.
    pub fn check_turns(&self) -> Result<()> {
        match self.settings.max_turns {
            Some(max) if self.transcript.turns > max.get() => Err(too_many_turns(max.get())),
            _ => Ok(()),
        }
    }

    /// `result` is how the agent says that it ended, if it does.
    pub fn conclude(&self, result: Option<Result<()>>) -> Result<()> {
        result.unwrap_or_else(|| Err(Problem::new("the agent ended without a result")))?;
        if self.transcript.output.trim().is_empty() && self.transcript.calls().next().is_none() {
            return Err(Problem::new("the model answered with nothing"));
        }
        Ok(())
    }
}

pub(super) fn too_many_turns(max: u32) -> Problem {
    Problem::new(format!("the agent was not done after {max} turns"))
        .note("raise `max_turns` if it needs more")
}
