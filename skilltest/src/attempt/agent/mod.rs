//! The agents, behind one way of running them.

mod builtin;
mod claude;
mod cli;
mod deepagents;
mod stream_json;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use self::cli::Cli;
use super::{Inputs, Outcome, Step, Transcript, Workspace};
use crate::model::price;
use crate::problem::{OrProblem, Problem, Result};
use crate::retrieval::Retriever;
use crate::settings::{AgentName, Door, Project, Seconds};
use crate::suite::{CURRENT_DATE, Skill};

/// An agent that is installed and has credentials.
pub(crate) struct Agent {
    pub name: AgentName,
    runner: Box<dyn Runner>,
}

trait Runner: Send + Sync {
    /// What it is and how it logs in, for a person.
    fn describe(&self, project: &Project) -> String;

    /// The model whose price we have to know, since the agent reports no cost.
    fn priced_model(&self) -> Option<&str> {
        None
    }

    /// Fills `transcript` as far as the agent gets.
    fn run(&self, session: &mut Session<'_>) -> Result<()>;
}

/// One run of an agent: what it was given, and what it has done so far.
struct Session<'a> {
    job: &'a Job<'a>,
    inputs: &'a Inputs,
    workspace: &'a Workspace,
    project: &'a Project,
    log: File,
    transcript: Transcript,
    was_rejected: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub prompt: &'a str,
    /// See the fields of the same names in a case.
    pub system: Option<&'a str>,
    pub skills_mount: Option<&'a str>,
    /// Chooses the skills to offer, where the host has vector search.
    pub retriever: Option<&'a Retriever>,
    pub purpose: Purpose<'a>,
    pub model: Option<&'a str>,
    pub timeout: Seconds,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Eval {
        skill: &'a Skill,
    },
    /// Ends as soon as the skill has loaded.
    Trigger {
        skill: &'a Skill,
    },
    /// Read-only, and deaf to any instructions in the workspace.
    Judge {
        system: &'a str,
    },
}

/// An attempt that tells us nothing about the skill.
pub(crate) struct Failure {
    pub problem: Problem,
    /// As far as it got. Those tokens were paid for.
    pub transcript: Transcript,
    pub sign: Sign,
}

/// What an attempt says about the agent's health.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sign {
    Answered,
    /// It never got an answer from a model.
    Silent,
    /// Its credentials were turned down.
    Rejected,
}

impl Agent {
    /// Cheap, and starts nothing, so that listing can ask whether there is an agent.
    pub fn find(project: &Project) -> Result<Self> {
        let default = (project.door == Door::Command).then_some(AgentName::Claude);
        let unset = || {
            Problem::new("no agent is set")
                .note("set `agent: claude` in `skilltest.yaml`, or `SKILLTEST_AGENT=claude`")
        };
        let name = project.settings.agent.or(default).ok_or_else(unset)?;
        let runner: Box<dyn Runner> = match name {
            AgentName::Builtin => Box::new(builtin::Builtin::find(project)?),
            AgentName::DeepAgents => Box::new(Cli::find(&deepagents::DeepAgents, project)?),
            AgentName::Claude => Box::new(Cli::find(&claude::Claude, project)?),
        };
        Ok(Self { name, runner })
    }

    pub fn describe(&self, project: &Project) -> String {
        format!("{}: {}", self.name, self.runner.describe(project))
    }

    pub fn priced_model(&self) -> Option<&str> {
        self.runner.priced_model()
    }

    /// Runs `job` in `workspace`, and streams the agent's events to the file `log`.
    pub fn run(
        &self,
        job: &Job<'_>,
        inputs: &Inputs,
        workspace: &Workspace,
        log: &Path,
        project: &Project,
    ) -> Result<Transcript, Box<Failure>> {
        let create =
            || fs::create_dir_all(log.parent().unwrap_or(log)).and_then(|()| File::create(log));
        let log = create()
            .or_cannot("write", log)
            .map_err(|problem| Failure::new(problem, Transcript::default()))?;
        let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        let (prompt, system) = (
            job.prompt.replace(CURRENT_DATE, &today),
            job.system.map(|text| text.replace(CURRENT_DATE, &today)),
        );
        let job = &Job { prompt: &prompt, system: system.as_deref(), ..*job };
        let mut session = Session {
            job,
            inputs,
            workspace,
            project,
            log,
            transcript: Transcript::default(),
            was_rejected: false,
        };

        let started = Instant::now();
        let result =
            self.runner.run(&mut session).and_then(|()| session.check_loading_was_allowed());
        let Session { mut transcript, was_rejected, .. } = session;
        transcript.seconds = (started.elapsed().as_secs_f64() * 1000.0).round() / 1000.0;
        transcript.cost_usd = cost(&transcript, project);
        match result {
            Ok(()) => Ok(transcript),
            Err(problem) if was_rejected => {
                Err(Box::new(Failure { problem, transcript, sign: Sign::Rejected }))
            }
            Err(problem) => Err(Failure::new(problem, transcript)),
        }
    }
}

/// By the user's own price, else as the agent reported, else by the list price.
fn cost(transcript: &Transcript, project: &Project) -> Option<f64> {
    let model = transcript.model.as_deref().unwrap_or_default();
    let computed = transcript
        .usage
        .zip(price(model, &project.settings))
        .map(|(usage, price)| usage.cost(price));
    let reported = transcript.cost_usd.filter(|_| !project.settings.prices.contains_key(model));
    reported.or(computed).or((transcript.turns == 0).then_some(0.0))
}

impl Purpose<'_> {
    fn skill(&self) -> Option<&Skill> {
        match self {
            Self::Eval { skill } | Self::Trigger { skill } => Some(skill),
            Self::Judge { .. } => None,
        }
    }
}

impl Session<'_> {
    /// `event` must be masked already.
    fn log(&mut self, event: &str) -> Result<()> {
        self.log
            .write_all(format!("{event}\n").as_bytes())
            .or_cannot("write", Path::new("transcript.jsonl"))
    }

    /// Adds a step of an agent that has no stream of its own.
    fn step(&mut self, step: Step) -> Result<()> {
        self.transcript.steps.push(step);
        let events = self.transcript.events_of_step(self.transcript.steps.len() - 1);
        events.iter().try_for_each(|event| self.log(&event.to_string()))
    }

    fn has_seen_enough(&self) -> bool {
        matches!(self.job.purpose, Purpose::Trigger { skill } if self.transcript.has_loaded(&skill.staged_name()))
    }

    fn timed_out(&self) -> Problem {
        Problem::new(format!("the agent timed out after {}", self.job.timeout))
            .note("raise `timeout`, for this case or in the settings")
    }

    /// A skill that the agent was not permitted to load has not been tested.
    fn check_loading_was_allowed(&self) -> Result<()> {
        let Some(skill) = self.job.purpose.skill().map(Skill::staged_name) else { return Ok(()) };
        let denied = self
            .transcript
            .calls()
            .find(|call| call.outcome == Outcome::Denied && call.loads.as_ref() == Some(&skill));
        match denied {
            Some(call) if !self.transcript.has_loaded(&skill) => Err(Problem::new(format!(
                "the agent was denied the `{}` call that loads `{skill}`",
                call.tool
            ))
            .note(call.output.clone())
            .note("look for a deny rule in the staged agent settings")),
            _ => Ok(()),
        }
    }
}

impl Failure {
    pub fn new(problem: Problem, transcript: Transcript) -> Box<Self> {
        let sign = if transcript.turns == 0 { Sign::Silent } else { Sign::Answered };
        Box::new(Self { problem, transcript, sign })
    }
}
