//! The agents, behind one way of running them.

mod builtin;
mod claude;
mod cli;
mod codex;
mod command;
mod deepagents;
mod events;
mod gemini;
mod opencode;
mod stream_json;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Instant;

use self::cli::Cli;
use super::inputs::SKILLS;
use super::{Inputs, Outcome, Step, Transcript, Workspace};
use crate::disk;
use crate::model::price;
use crate::problem::{OrProblem, Problem, Result};
use crate::retrieval::Retriever;
use crate::settings::{AgentName, Door, Project, Seconds};
use crate::suite::{CURRENT_DATE, Conversation, Fake, Skill};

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

/// An agent's work on one user turn: what it was given, and what it has done so far.
struct Session<'a> {
    job: &'a Job<'a>,
    turn: UserTurn<'a>,
    /// The folder of the workspace in which the agent finds its skills.
    skills: &'a str,
    inputs: &'a Inputs,
    workspace: &'a Workspace,
    project: &'a Project,
    log: File,
    transcript: Transcript,
    was_rejected: bool,
}

/// One message of the user's.
#[derive(Clone, Copy)]
pub(super) struct UserTurn<'a> {
    pub message: &'a str,
    /// The conversation so far, unless this message opens it.
    pub earlier: Option<&'a Transcript>,
    pub deadline: Instant,
}

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub prompt: &'a str,
    /// See the fields of the same names in a case.
    pub conversation: &'a Conversation,
    pub fakes: &'a [Fake],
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
        let driver: Box<dyn Driver> = match name {
            AgentName::Builtin => Box::new(builtin::Builtin::find(project)?),
            AgentName::DeepAgents => Box::new(Cli::find(deepagents::DeepAgents, project)?),
            AgentName::Claude => Box::new(Cli::find(claude::Claude, project)?),
            AgentName::Codex => Box::new(Cli::find(codex::Codex, project)?),
            AgentName::Gemini => Box::new(Cli::find(gemini::Gemini, project)?),
            AgentName::OpenCode => Box::new(Cli::find(opencode::OpenCode, project)?),
            AgentName::Command => Box::new(Cli::find(command::Command::of(project)?, project)?),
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
    ) -> Result<Transcript, Box<Failure>> {
        let turn = UserTurn {
            message: job.prompt,
            earlier: None,
            deadline: Instant::now() + job.timeout.0,
        };
        self.run(job, turn, &Inputs::default(), workspace, log, project)
    }

    /// Runs one turn of `job` in `workspace`, and adds the agent's events to the file `log`.
    pub(super) fn run(
        &self,
        job: &Job<'_>,
        turn: UserTurn<'_>,
        inputs: &Inputs,
        workspace: &Workspace,
        log: &Path,
        project: &Project,
    ) -> Result<Transcript, Box<Failure>> {
        let create = || {
            fs::create_dir_all(log.parent().unwrap_or(log))
                .and_then(|()| File::options().create(true).append(true).open(log))
        };
        let log = create()
            .or_cannot("write", log)
            .map_err(|problem| Failure::new(problem, Transcript::default()))?;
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

impl<'a> Job<'a> {
    /// A prompt, and nothing else that a case can add.
    pub fn new(
        prompt: &'a str,
        purpose: Purpose<'a>,
        model: Option<&'a str>,
        timeout: Seconds,
    ) -> Self {
        Self {
            prompt,
            conversation: Conversation::NONE,
            fakes: &[],
            system: None,
            skills_mount: None,
            retriever: None,
            purpose,
            model,
            timeout,
        }
    }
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

    /// No agent's own stream tells where the user spoke again.
    fn log_reply(&mut self) -> Result<()> {
        let event = Transcript::reply_event(self.turn.message).to_string();
        if self.turn.earlier.is_some() {
            self.log(&self.project.secrets.text(&event))
        } else {
            Ok(())
        }
    }

    /// What the agent is told beyond its own system prompt, for agents that see real paths.
    fn instructions(&self) -> Option<String> {
        let (root, skills) = (self.workspace.root.display(), self.skills);
        let paths = self.job.skills_mount.map(|mount| format!("\n\nHere, /home/user is {root}, and {mount} is {root}/{skills}. Use these real paths."));
        match self.job.purpose {
            Purpose::Judge { system } => Some(system.to_owned()),
            _ => self.job.system.map(|system| system.to_owned() + &paths.unwrap_or_default()),
        }
    }

    fn is_staged(&self, skill: &Skill) -> bool {
        self.inputs.skill_names().contains(&*skill.staged_name())
    }

    fn is_judge(&self) -> bool {
        matches!(self.job.purpose, Purpose::Judge { .. })
    }

    /// Writes a file of settings into the fresh home, before the agent can have left a link there.
    fn write_home_file(&self, path: &str, content: &str) -> Result<()> {
        if self.turn.earlier.is_some() {
            Ok(())
        } else {
            disk::write(&self.workspace.home.join(path), content)
        }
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
            Some(call)
                if !self
                    .turn
                    .earlier
                    .into_iter()
                    .chain([&self.transcript])
                    .any(|part| part.has_loaded(&skill)) =>
            {
                Err(Problem::new(format!(
                    "the agent was denied the `{}` call that loads `{skill}`",
                    call.tool
                ))
                .note(call.output.clone())
                .note("look for a deny rule in the staged agent settings"))
            }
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
