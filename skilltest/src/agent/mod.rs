//! The agents, behind one way of running them.

mod adapter;
mod builtin;
mod claude;
mod cli;
mod codex;
mod command;
mod conversation;
mod deepagents;
mod events;
mod gemini;
mod job;
mod opencode;
mod session;
mod stream_json;

use std::fs::{self, File};
use std::path::Path;
use std::time::Instant;

use self::cli::Cli;
pub(crate) use self::conversation::{Checkpoint, Live};
use self::job::UserTurn;
pub(crate) use self::job::{Job, Purpose};
use self::session::Session;
use crate::attempt::{Inputs, SKILLS, Transcript};
use crate::model::price;
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{AgentName, Frontend, Project};
use crate::suite::CURRENT_DATE;
use crate::workspace::Workspace;

/// Where most agents but Claude Code look for skills.
const COMMON_SKILLS: &str = ".agents/skills";

/// An agent that is installed and has credentials.
pub(crate) struct Agent {
    pub name: AgentName,
    driver: Box<dyn Driver>,
}

trait Driver: Send + Sync {
    /// What it is and how it logs in, for a person.
    fn describe(&self, project: &Project) -> String;

    /// The model whose price we have to know, since the agent reports no cost.
    fn priced_model(&self) -> Option<&str>;

    fn converses(&self) -> bool {
        true
    }

    fn skills(&self) -> &str {
        SKILLS
    }

    /// Fills `transcript` as far as the agent gets.
    fn run(&self, session: &mut Session<'_>) -> Result<()>;
}

/// An attempt that tells us nothing about the skill.
pub(crate) struct Aborted {
    pub problem: Problem,
    /// As far as it got. Those tokens were paid for.
    pub transcript: Transcript,
    pub response: Response,
}

/// What an attempt says about the agent's health.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Response {
    Answered,
    /// It never got an answer from a model.
    Silent,
    /// Its credentials were turned down.
    Rejected,
}

impl Agent {
    /// Cheap, and starts nothing, so that listing can ask whether there is an agent.
    pub fn find(project: &Project) -> Result<Self> {
        let default = (project.frontend == Frontend::Command).then_some(AgentName::Claude);
        let unset = || {
            Problem::new("no agent is set")
                .note("set `agent: claude` in `skilltest.yaml`, or `SKILLTEST_AGENT=claude`")
        };
        let name = project.settings.agent.or(default).ok_or_else(unset)?;
        let driver: Box<dyn Driver> = match name {
            AgentName::Builtin => Box::new(builtin::Builtin::find(project)?),
            AgentName::DeepAgents => Box::new(Cli::find(deepagents::DeepAgents, project)?),
            AgentName::Claude => Box::new(Cli::find(claude::Claude, project)?),
            AgentName::Codex => Box::new(Cli::find(codex::Codex, project)?),
            AgentName::Gemini => Box::new(Cli::find(gemini::Gemini, project)?),
            AgentName::OpenCode => Box::new(Cli::find(opencode::OpenCode, project)?),
            AgentName::Command => {
                Box::new(Cli::find(command::CommandAgent::of(project)?, project)?)
            }
        };
        Ok(Self { name, driver })
    }

    pub fn describe(&self, project: &Project) -> String {
        format!("{}: {}", self.name, self.driver.describe(project))
    }

    pub fn priced_model(&self) -> Option<&str> {
        self.driver.priced_model()
    }

    /// Whether it can be given a further user turn.
    pub fn converses(&self) -> bool {
        self.driver.converses()
    }

    /// Answers the prompt of `job` in a workspace that holds no inputs.
    pub fn ask(
        &self,
        job: &Job<'_>,
        workspace: &Workspace,
        log: &Path,
        project: &Project,
    ) -> Result<Transcript, Box<Aborted>> {
        let turn = UserTurn {
            message: job.prompt,
            earlier: None,
            deadline: Instant::now() + job.timeout.0,
        };
        self.run(job, turn, &Inputs::default(), workspace, log, project)
    }

    /// Runs one turn of `job` in `workspace`, and adds the agent's events to the file `log`.
    pub fn run(
        &self,
        job: &Job<'_>,
        turn: UserTurn<'_>,
        inputs: &Inputs,
        workspace: &Workspace,
        log: &Path,
        project: &Project,
    ) -> Result<Transcript, Box<Aborted>> {
        let create = || {
            fs::create_dir_all(log.parent().unwrap_or(log))
                .and_then(|()| File::options().create(true).append(true).open(log))
        };
        let log = create()
            .or_cannot("write", log)
            .map_err(|problem| Aborted::new(problem, Transcript::default()))?;
        let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        let dated = |text: &str| text.replace(CURRENT_DATE, &today);
        let (prompt, message, system) =
            (dated(job.prompt), dated(turn.message), job.system.map(dated));
        let job = &Job { prompt: &prompt, system: system.as_deref(), ..*job };
        let mut session = Session {
            job,
            turn: UserTurn { message: &message, ..turn },
            skills: self.driver.skills(),
            inputs,
            workspace,
            project,
            log,
            transcript: Transcript {
                was_sandboxed: workspace.sandbox.is_some(),
                ..Transcript::default()
            },
            was_rejected: false,
        };

        let started = Instant::now();
        let result = session
            .log_reply()
            .and_then(|()| self.driver.run(&mut session))
            .and_then(|()| session.check_loading_was_allowed());
        let Session { mut transcript, was_rejected, .. } = session;
        transcript.seconds = (started.elapsed().as_secs_f64() * 1000.0).round() / 1000.0;
        transcript.cost_usd = cost(&transcript, project);
        match result {
            Ok(()) => Ok(transcript),
            Err(problem) if was_rejected => {
                Err(Box::new(Aborted { problem, transcript, response: Response::Rejected }))
            }
            Err(problem) => Err(Aborted::new(problem, transcript)),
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

impl Aborted {
    pub fn new(problem: Problem, transcript: Transcript) -> Box<Self> {
        let response = if transcript.turns == 0 { Response::Silent } else { Response::Answered };
        Box::new(Self { problem, transcript, response })
    }
}
