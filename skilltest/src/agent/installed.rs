//! An agent that is ready to run, and one turn of it.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::driver::Driver;
use super::job::{Job, UserTurn};
use super::session::Session;
use super::table::profile;
use crate::attempt::{Inputs, Transcript};
use crate::model::{Estimate, price};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{AgentName, AgentSettings, ApiSettings, Frontend, Settings};
use crate::suite::CURRENT_DATE;
use crate::workspace::{Host, Workspace};

const PLUGIN_SKILLS: &str = ".claude/plugin/skills";

/// An agent that is installed and has credentials.
pub(crate) struct Agent {
    pub name: AgentName,
    driver: Box<dyn Driver>,
    settings: AgentSettings,
    api: ApiSettings,
}

/// An attempt that ended early, and so tells us nothing about the skill.
pub(crate) struct Aborted {
    pub problem: Problem,
    /// As far as it got. Those tokens were paid for.
    pub transcript: Transcript,
    pub response: Response,
}

/// Whether the agent reached its model.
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
    pub fn find(settings: &Settings, host: &Arc<Host>) -> Result<Self> {
        let default =
            (settings.project.frontend == Frontend::Command).then_some(AgentName::DEFAULT);
        let unset = || {
            Problem::new("no agent is set")
                .note("set `agent: claude` in `skilltest.yaml`, or `SKILLTEST_AGENT=claude`")
        };
        let name = settings.agents.agent.or(default).ok_or_else(unset)?;
        let driver = (profile(name).find)(settings, host)?;
        Ok(Self { name, driver, settings: settings.agents.clone(), api: settings.api.clone() })
    }

    pub fn describe(&self) -> String {
        format!("{}: {}", self.name, self.driver.describe())
    }

    /// What to reserve for an attempt, given what an earlier one of the same test cost.
    pub fn estimate(&self, earlier_cost: Option<f64>) -> Estimate {
        match self.driver.priced_model() {
            Some(model) => Estimate::at_price(price(model, &self.api), earlier_cost),
            None => earlier_cost.map_or(Estimate::Unknown, Estimate::Dollars),
        }
    }

    pub fn program(&self) -> Option<&Path> {
        self.driver.program()
    }

    pub fn version(&self) -> Option<String> {
        self.driver.version()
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
    ) -> Result<Transcript, Box<Aborted>> {
        let deadline = Instant::now() + job.timeout.0;
        let turn = UserTurn { message: job.prompt, earlier: None, deadline };
        self.run(job, turn, &Inputs::default(), workspace, log)
    }

    /// Runs one turn of `job` in `workspace`, and adds the agent's events to the file `log`.
    pub fn run(
        &self,
        job: &Job<'_>,
        turn: UserTurn<'_>,
        inputs: &Inputs,
        workspace: &Workspace,
        log: &Path,
    ) -> Result<Transcript, Box<Aborted>> {
        let open = || File::options().create(true).append(true).open(log);
        let log = fs::create_dir_all(log.with_file_name(""))
            .and_then(|()| open())
            .or_cannot("write", log);
        let log = log.map_err(|problem| Aborted::new(problem, Transcript::default()))?;
        let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        let dated = |text: &str| text.replace(CURRENT_DATE, &today);
        let (prompt, mut message, system) =
            (dated(job.prompt), dated(turn.message), job.system.map(dated));
        let profile = profile(self.name);
        if let Some(skill) =
            job.purpose.skill().filter(|_| job.invokes_skill && turn.earlier.is_none())
        {
            message = (profile.invoke)(&skill.staged_name(), &message);
        }
        let job = &Job { prompt: &prompt, system: system.as_deref(), ..*job };
        let mut session = Session {
            job,
            turn: UserTurn { message: &message, ..turn },
            skills: self.driver.skills(),
            skill_folders: Vec::from_iter(
                [self.driver.skills()]
                    .into_iter()
                    .chain(job.mounts.map(|mounts| &*mounts.skills))
                    .chain([PLUGIN_SKILLS]),
            ),
            inputs,
            workspace,
            project: &workspace.host.project,
            settings: &self.settings,
            api: &self.api,
            log,
            transcript: Transcript {
                was_sandboxed: workspace.is_sandboxed,
                ..Transcript::default()
            },
            was_rejected: false,
            quirks: &profile.quirks,
            waited: Duration::ZERO,
        };

        let started = Instant::now();
        let result = session.log_reply().and_then(|()| self.driver.run(&mut session));
        profile.quirks.interpret(&mut session.transcript);
        let result = result
            .and_then(|()| session.check_subagents())
            .and_then(|()| session.check_loading_was_allowed());
        let Session { mut transcript, was_rejected, waited, .. } = session;
        transcript.seconds = started.elapsed().saturating_sub(waited).as_millis() as f64 / 1000.0;
        transcript.cost_usd = cost(&transcript, &self.api);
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
fn cost(transcript: &Transcript, api: &ApiSettings) -> Option<f64> {
    let model = transcript.model.as_deref().unwrap_or_default();
    let computed = price(model, api).and_then(|price| Some(transcript.usage?.cost(price)));
    let reported = transcript.cost_usd.filter(|_| !api.prices.contains_key(model));
    reported.or(computed).or((transcript.turns == 0).then_some(0.0))
}

impl Aborted {
    pub fn new(problem: Problem, transcript: Transcript) -> Box<Self> {
        let response = if transcript.turns == 0 { Response::Silent } else { Response::Answered };
        Box::new(Self { problem, transcript, response })
    }
}
