//! The two ways to reach the model that judges: its API, or the agent.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use json::Value;

use crate::agent::{Agent, Job, ModelNames, Purpose, profile};
use crate::attempt::Attempt;
use crate::model::{Attachment, Client, Cost, Estimate, Message, Request, Stop};
use crate::problem::{Problem, Result};
use crate::settings::{JudgeName, JudgeSettings, Provider, Seconds, Settings};
use crate::workspace::{Host, Workspace, restore_files};

const WITH_TOOLS: &str = "\nThe files are also in the folder `files`, where you must open any picture \
 or PDF that a check is about. Quote only from the material.";

pub(crate) struct Judge {
    route: Route,
    pub(super) settings: JudgeSettings,
    pub(super) host: Arc<Host>,
    timeout: Seconds,
}

enum Route {
    Api(Client),
    /// The agent, and the model that it is asked to use.
    Agent(Agent, Option<String>),
}

/// A request to the judge's model. Features other than grading that need a model use it too.
pub(crate) struct JudgeRequest<'a> {
    pub system: &'a str,
    pub prompt: String,
    pub schema: Option<&'a Value>,
    /// The attempt whose files a judge with tools may open.
    pub files: Option<&'a Attempt>,
    /// Where such a judge's transcript is kept.
    pub log: &'a Path,
}

impl Judge {
    /// `named` is the model that the user has chosen for the judge, if any.
    pub fn find(named: Option<&str>, settings: &Settings, host: &Arc<Host>) -> Result<Self> {
        let Settings { agents, api, project, .. } = settings;
        let shares_model =
            match agents.agent.map_or(ModelNames::Aliases, |agent| profile(agent).models) {
                ModelNames::Api => true,
                ModelNames::Aliases => Client::provider(api, project) == Ok(Provider::OpenAi),
                ModelNames::Own => false,
            };
        let model = named.or(agents.model.as_deref().filter(|_| shares_model));
        let api = || Client::new(model, api, project).map(Route::Api);
        let agent = || {
            Agent::find(settings, host).map(|agent| Route::Agent(agent, named.map(str::to_owned)))
        };
        let neither = |no_api: Problem, no_agent: Problem| {
            let reasons = [vec![no_api.message], no_api.notes].concat().join("; ");
            Problem::new("there is no judge for prose checks")
                .note(format!("for `api`: {reasons}"))
                .note(format!("for `agent`: {}", no_agent.message))
        };
        let route = match settings.judging.judge {
            Some(JudgeName::Api) => api(),
            Some(JudgeName::Agent) => agent(),
            None => api().or_else(|no_api| agent().map_err(|no_agent| neither(no_api, no_agent))),
        }?;
        let timeout = settings.run.timeout;
        Ok(Self { route, settings: settings.judging.clone(), host: Arc::clone(host), timeout })
    }

    /// Its kind and its model, as a recording keeps them.
    pub fn identity(&self) -> (JudgeName, Option<String>) {
        match &self.route {
            Route::Api(client) => (JudgeName::Api, Some(client.options.model.clone())),
            Route::Agent(_, model) => (JudgeName::Agent, model.clone()),
        }
    }

    /// How much of the budget to reserve for one call.
    pub fn estimate(&self) -> Estimate {
        match &self.route {
            Route::Api(client) => Estimate::at_price(client.price, None),
            Route::Agent(agent, _) => agent.estimate(None),
        }
    }

    pub fn describe(&self) -> String {
        match &self.route {
            Route::Api(client) => format!("api: {}", client.describe()),
            Route::Agent(agent, _) => format!("agent, with read-only tools; {}", agent.describe()),
        }
    }

    /// Returns the model's answer, and adds what it spends to `cost`. Secrets are masked first.
    pub fn ask(&self, request: JudgeRequest<'_>, cost: &mut Cost) -> Result<String> {
        self.ask_with(request, Vec::new(), cost).map(|(answer, _)| answer)
    }

    /// Also returns the names of those `attachments` that the model has looked at.
    pub(super) fn ask_with(
        &self,
        request: JudgeRequest<'_>,
        mut attachments: Vec<Attachment>,
        cost: &mut Cost,
    ) -> Result<(String, Vec<String>)> {
        let JudgeRequest { system, prompt, schema, files, log } = request;
        let secrets = &self.host.project.secrets;
        let (system, prompt) = (&*secrets.text(system), secrets.text(&prompt).into_owned());
        let answer = match &self.route {
            Route::Api(client) => {
                attachments.retain(|file| client.takes(file));
                let ask = |attachments: &[Attachment]| {
                    let message = match attachments {
                        [] => Message::User(prompt.clone()),
                        _ => Message::WithFiles(prompt.clone(), attachments.to_vec()),
                    };
                    let request = Request { system, messages: &[message], tools: &[], schema };
                    client.ask(request, Instant::now() + self.timeout.0)
                };
                let reply = match ask(&attachments) {
                    // The claims that are about text can still be judged.
                    Err(error) if !attachments.is_empty() && error.may_be_about_content() => {
                        attachments.clear();
                        ask(&attachments)
                    }
                    reply => reply,
                }?;
                *cost +=
                    reply.usage.zip(client.price).map(|(usage, price)| usage.cost(price)).into();
                if reply.stop == Stop::Refused {
                    return Err(Problem::new("the judge refused to answer"));
                }
                reply.text
            }
            Route::Agent(agent, model) => {
                let workspace = Workspace::new(&self.host)?;
                if let Some(attempt) = files {
                    // One level down, where an agent does not look for its own settings.
                    restore_files(attempt, &workspace.root.join("files"))?;
                }
                let system = &format!("{system}{}", files.map_or("", |_| WITH_TOOLS));
                let job =
                    Job::new(&prompt, Purpose::Judge { system }, model.as_deref(), self.timeout);
                let result = agent.ask(&job, &workspace, log);
                *cost +=
                    result.as_ref().unwrap_or_else(|aborted| &aborted.transcript).cost_usd.into();
                let transcript = result.map_err(|aborted| aborted.problem)?;
                attachments.retain(|file| {
                    transcript.calls().any(|call| call.has_opened(&format!("files/{}", file.name)))
                });
                transcript.output
            }
        };
        Ok((answer, attachments.into_iter().map(|file| file.name).collect()))
    }
}
