//! An agent that is ready to run, and one turn of it.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bill::Bill;
use super::driver::Driver;
use super::job::{Job, UserTurn};
use super::preload::with_instructions;
use super::session::Session;
use super::skill_text::SkillTexts;
use super::table::profile;
use crate::attempt::{Inputs, Step, Transcript};
use crate::mask::{Maskable, Secret};
use crate::model::{ApiErrorKind, ApiFailure, Budget, Estimate, Meter, RateLimiter, price};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{AgentName, AgentSettings, ApiSettings, Frontend, Settings};
use crate::suite::CURRENT_DATE;
use crate::workspace::{Host, Workspace};

/// How often an attempt that had begun to cost money is made again after an outage.
const PAID_RETRIES: u32 = 2;
/// A model may think for this long, so a shorter timeout does not show that the agent is dead.
const LONG_SILENCE: Duration = Duration::from_secs(300);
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
    /// The transcript as far as the attempt got. Its tokens were paid for.
    pub transcript: Transcript,
    pub response: Response,
}

/// Whether the agent reached its model.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Response {
    Answered,
    /// The agent never got an answer from a model.
    Silent,
    /// The timeout was too short to tell whether the agent would get an answer.
    Pending,
    /// The agent's credentials or its model's name were turned down.
    Rejected,
    /// The agent gave up on a model API that may recover.
    Outage(ApiErrorKind),
}

impl Agent {
    /// Finds the agent. This is cheap and starts nothing, so that listing the tests can call it.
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

    pub(super) fn may_write_config(&self) -> bool {
        self.settings.write_config
    }

    pub fn describe(&self) -> String {
        format!("{}: {}", self.name, self.driver.describe())
    }

    /// The secrets in the variables and the logins that the agent gets.
    pub fn secrets(&self) -> Vec<Secret> {
        self.driver.secrets()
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

    /// Whether the agent can be given a further user turn.
    pub fn converses(&self) -> bool {
        self.driver.converses()
    }

    pub fn traffic(&self, budget: &Budget<'_>, model: Option<&str>) -> RateLimiter {
        budget.traffic(&format!("{} {}", self.name, model.unwrap_or_default()))
    }

    /// Calls `attempt` at the run's pace, and retries it while `aborted` reports an outage of the model API.
    pub fn retry_outages<T>(
        mut traffic: RateLimiter,
        mut attempt: impl FnMut() -> T,
        aborted: impl Fn(&T) -> Option<&Aborted>,
    ) -> T {
        let mut paid_for = 0;
        loop {
            traffic.wait();
            let result = attempt();
            let Some(Aborted { problem, transcript, response }) = aborted(&result) else {
                return result;
            };
            paid_for += u32::from(transcript.turns > 0);
            match *response {
                Response::Rejected => traffic.note_rejection(problem),
                Response::Outage(trouble)
                    if paid_for <= PAID_RETRIES
                        && traffic.should_retry(&ApiFailure::new(trouble, &problem.message), 0) =>
                {
                    continue;
                }
                _ => {}
            }
            return result;
        }
    }

    /// Answers the prompt of `job` in a workspace that holds no inputs.
    pub fn ask(
        &self,
        job: &Job<'_>,
        workspace: &Workspace,
        log: &Path,
        meter: &Meter<'_>,
    ) -> Result<Transcript, Box<Aborted>> {
        let deadline = Instant::now() + job.timeout.0;
        let turn = UserTurn { message: job.prompt, earlier: None, deadline };
        let secrets = workspace.secrets.with(self.secrets());
        self.run(job, turn, &Inputs { secrets, ..Inputs::default() }, workspace, log, meter)
    }

    /// Runs one turn of `job` in `workspace`, and adds the agent's events to the file `log`.
    pub fn run(
        &self,
        job: &Job<'_>,
        turn: UserTurn<'_>,
        inputs: &Inputs,
        workspace: &Workspace,
        log: &Path,
        meter: &Meter<'_>,
    ) -> Result<Transcript, Box<Aborted>> {
        let open = || File::options().create(true).append(true).open(log);
        let log = fs::create_dir_all(log.with_file_name(""))
            .and_then(|()| open())
            .or_cannot("write", log);
        let log = log.map_err(unstarted)?;
        let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        let dated = |text: &str| text.replace(CURRENT_DATE, &today);
        let (prompt, mut message, system) =
            (dated(job.prompt), dated(turn.message), job.system.map(dated));
        let profile = profile(self.name);
        let mut steps = Vec::new();
        if let Some(skill) =
            job.purpose.skill().filter(|_| job.invokes_skill && turn.earlier.is_none())
        {
            message = match (profile.invoke)(skill, inputs, &message) {
                Some(message) => message,
                None => {
                    let skills = job.mounts.map_or(self.driver.skills(), |mounts| &mounts.skills);
                    steps.push(Step::Invoke(skill.staged_name()));
                    with_instructions(skill, &message, inputs, skills, profile.quirks.has_plugins)
                        .map_err(unstarted)?
                }
            };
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
            skill_texts: SkillTexts::of(inputs),
            inputs,
            workspace,
            project: &workspace.host.project,
            settings: &self.settings,
            api: &self.api,
            log,
            transcript: Transcript {
                steps,
                was_sandboxed: workspace.is_sandboxed,
                ..Transcript::default()
            },
            trouble: None,
            is_answering: false,
            quirks: &profile.quirks,
            bill: Bill::new(meter, self.traffic(&meter.budget, job.model)),
        };

        let started = Instant::now();
        let result = session.log_reply().and_then(|()| self.driver.run(&mut session));
        profile.quirks.interpret(&mut session.transcript);
        let result = result
            .and_then(|()| session.check_subagents())
            .and_then(|()| session.check_loading_was_allowed());
        let Session { mut transcript, trouble, bill, .. } = session;
        transcript.seconds =
            started.elapsed().saturating_sub(bill.waited).as_millis() as f64 / 1000.0;
        transcript.cost_usd = bill.settle(&transcript, &self.api);
        transcript.mask(&inputs.secrets);
        let Err(mut problem) = result else { return Ok(transcript) };
        problem.mask(&inputs.secrets);
        let response = match trouble {
            Some(ApiErrorKind::Rejected) => Response::Rejected,
            Some(trouble) => Response::Outage(trouble),
            None if transcript.turns > 0 => Response::Answered,
            None if Instant::now() >= turn.deadline && job.timeout.0 < LONG_SILENCE => {
                Response::Pending
            }
            None => Response::Silent,
        };
        Err(Box::new(Aborted { problem, transcript, response }))
    }
}

fn unstarted(problem: Problem) -> Aborted {
    Aborted { problem, transcript: Transcript::default(), response: Response::Silent }
}
