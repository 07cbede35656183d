//! The judge: a model that grades prose checks, through its API or through the agent.

mod answer;
mod calibration;
mod material;
mod vote;

use std::path::Path;
use std::time::Instant;

use serde_json::Value;

pub(crate) use self::calibration::Calibration;
use self::material::Material;
use super::Finding;
use crate::agent::{Agent, Job, Purpose};
use crate::attempt::Attempt;
use crate::files::digest;
use crate::model::{Client, Cost, Message, Request, Stop, price};
use crate::problem::{Problem, Result};
use crate::settings::{AgentName, JudgeName, Project, Provider};
use crate::workspace::Workspace;

const INSTRUCTIONS: &str = include_str!("instructions.txt");
const SCORING: &str = include_str!("scoring.txt");
const UNUSABLE: &str = "the judge's answer was unusable twice";
const WITH_TOOLS: &str = "\nThe files are also in the folder `files`, where you can open images and PDFs. Quote only from the material.";

pub(crate) enum Judge {
    Api(Client),
    /// With the model that it is asked to use.
    Agent(Agent, Option<String>),
}

pub(crate) struct Question<'a> {
    pub attempt: &'a Attempt,
    pub brief: Briefing<'a>,
    pub claims: Vec<&'a str>,
}

/// A request to the judge's model, which also does the other jobs that need one.
pub(crate) struct JudgeRequest<'a> {
    pub system: &'a str,
    pub prompt: String,
    pub schema: Option<&'a Value>,
    /// The attempt whose files a judge with tools may open.
    pub files: Option<&'a Attempt>,
    /// Where such a judge's transcript is kept.
    pub log: &'a Path,
}

/// What the judge is shown.
#[derive(Clone, Copy)]
pub(crate) enum Briefing<'a> {
    /// The whole attempt. `background` says what a good result looks like, and is not graded.
    Attempt {
        background: Option<&'a str>,
    },
    Documents {
        gold: &'a str,
        generated: &'a str,
    },
}

impl Briefing<'_> {
    /// A hash of what a verdict depends on, besides its check and its attempt.
    pub fn digest(self) -> Option<String> {
        match self {
            Self::Attempt { background } => background.map(digest),
            Self::Documents { gold, generated } => Some(digest([gold, generated].join("\0"))),
        }
    }
}

impl Judge {
    /// `named` is the model that the user has chosen for the judge, if any.
    pub fn find(project: &Project, named: Option<&str>) -> Result<Self> {
        let settings = &project.settings;
        // An agent's `model` may be a name that only the agent knows.
        let shares_model = match settings.agent {
            Some(AgentName::Builtin) => true,
            Some(AgentName::OpenCode | AgentName::Gemini) => false,
            _ => Client::provider(project).is_ok_and(|provider| provider == Provider::OpenAi),
        };
        let model = named.or(settings.model.as_deref().filter(|_| shares_model));
        let api = || Client::new(project, model).map(Self::Api);
        let agent =
            || Agent::find(project).map(|agent| Self::Agent(agent, named.map(str::to_owned)));
        match settings.judge {
            Some(JudgeName::Api) => api(),
            Some(JudgeName::Agent) => agent(),
            None => api().or_else(|no_api| {
                agent().map_err(|no_agent| {
                    Problem::new("there is no judge for prose checks")
                        .note(format!(
                            "for `api`: {}",
                            [vec![no_api.message], no_api.notes].concat().join("; ")
                        ))
                        .note(format!("for `agent`: {}", no_agent.message))
                })
            }),
        }
    }

    /// Its kind and its model, as a recording keeps them.
    pub fn identity(&self) -> (JudgeName, Option<String>) {
        match self {
            Self::Api(client) => (JudgeName::Api, Some(client.model.clone())),
            Self::Agent(_, model) => (JudgeName::Agent, model.clone()),
        }
    }

    /// The model whose price we have to know.
    pub fn priced_model(&self) -> Option<&str> {
        match self {
            Self::Api(client) => Some(&client.model),
            Self::Agent(agent, _) => agent.priced_model(),
        }
    }

    pub fn describe(&self, project: &Project) -> String {
        match self {
            Self::Api(client) => format!("api: {}", client.describe()),
            Self::Agent(agent, _) => {
                format!("agent, with read-only tools; {}", agent.describe(project))
            }
        }
    }

    /// The model's answer. Adds what it spends to `cost`.
    pub fn consult(
        &self,
        request: JudgeRequest<'_>,
        project: &Project,
        cost: &mut Cost,
    ) -> Result<String> {
        let JudgeRequest { system, prompt, schema, files, log } = request;
        let settings = &project.settings;
        match self {
            Self::Api(client) => {
                let request =
                    Request { system, messages: &[Message::User(prompt)], tools: &[], schema };
                let reply = client.ask(request, Instant::now() + settings.timeout.0)?;
                *cost += reply
                    .usage
                    .zip(price(&client.model, settings))
                    .map(|(usage, price)| usage.cost(price))
                    .into();
                match reply.stop {
                    Stop::Refused => Err(Problem::new("the judge refused to answer")),
                    Stop::Finished | Stop::Truncated => Ok(reply.text),
                }
            }
            Self::Agent(agent, model) => {
                let workspace = Workspace::new(project)?;
                // One level down, where an agent does not look for its own settings.
                files
                    .iter()
                    .try_for_each(|attempt| attempt.restore_into(&workspace.root.join("files")))?;
                let system = &format!("{system}{}", files.map_or("", |_| WITH_TOOLS));
                let job = Job::new(
                    &prompt,
                    Purpose::Judge { system },
                    model.as_deref(),
                    settings.timeout,
                );
                let result = agent.ask(&job, &workspace, log, project);
                *cost +=
                    result.as_ref().unwrap_or_else(|aborted| &aborted.transcript).cost_usd.into();
                result.map(|transcript| transcript.output).map_err(|aborted| aborted.problem)
            }
        }
    }

    /// One finding for each claim, in one call. Claims whose answer is unusable are asked again
    /// once. Adds what it spends to `cost`, and keeps the agent judge's transcripts in `folder`.
    fn grade_once(
        &self,
        question: &Question<'_>,
        vote: u32,
        folder: &Path,
        project: &Project,
        cost: &mut Cost,
    ) -> Vec<Result<Finding>> {
        let all_fail = |problem: Problem| vec![Err(problem); question.claims.len()];
        let material = match Material::gather(question, project) {
            Ok(material) => material,
            Err(problem) => return all_fail(problem),
        };
        let mut findings = all_fail(Problem::new("the judge was not asked"));
        let mut complaints: Vec<String> = Vec::new();
        for round in 1..=2 {
            let open: Vec<usize> = (0..findings.len()).filter(|&i| findings[i].is_err()).collect();
            if open.is_empty() {
                break;
            }
            let claims: Vec<&str> = open.iter().map(|&i| question.claims[i]).collect();
            let prompt = material.prompt(&claims, &complaints);
            let system = if material.is_scored() {
                [INSTRUCTIONS, SCORING].concat()
            } else {
                INSTRUCTIONS.to_owned()
            };
            let schema = answer::schema(claims.len(), material.is_scored());
            let log = folder.join(format!("judge-{}.jsonl", 2 * vote + round));
            let request = JudgeRequest {
                system: &system,
                prompt,
                schema: Some(&schema),
                files: Some(question.attempt),
                log: &log,
            };
            let answer = self.consult(request, project, cost);
            let answer = match answer {
                Ok(answer) => answer,
                Err(problem) => {
                    open.iter().for_each(|&i| findings[i] = Err(problem.clone()));
                    break;
                }
            };
            for (&i, finding) in open.iter().zip(answer::read(&answer, claims.len(), &material)) {
                findings[i] = finding.map_err(|problem| {
                    if !complaints.contains(&problem.message) {
                        complaints.push(problem.message.clone());
                    }
                    Problem { message: format!("{UNUSABLE}: {}", problem.message), ..problem }
                        .note(format!("the check: {}", question.claims[i]))
                });
            }
        }
        findings
    }
}
