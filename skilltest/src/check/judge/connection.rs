//! The two ways to reach the model that judges: its API, or the agent.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use json::Value;

use crate::agent::{Aborted, Agent, Job, ModelNames, Purpose, profile};
use crate::attempt::{Attempt, FileEntry};
use crate::files::InnerPath;
use crate::mask::{Mask, Maskable, Masked};
use crate::model::{
    Attachment, Budget, Client, Estimate, Message, Meter, Request, Stop, is_claude,
};
use crate::problem::{Problem, Result};
use crate::settings::{
    AgentName, ApiSettings, JudgeName, JudgeSettings, Provider, Seconds, Settings,
};
use crate::workspace::{Host, Workspace, restore_shown_files};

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

/// A request to the judge's model, for grading or for any other feature that needs a model.
pub(crate) struct JudgeRequest<'a> {
    pub system: &'a str,
    /// The text before `prompt`. It is the same for every vote, so it can be cached.
    pub material: &'a str,
    pub prompt: String,
    pub schema: Option<&'a Value>,
    /// The attempt whose files a judge with tools may open.
    pub files: Option<&'a Attempt>,
    /// Where the transcript of a judge with tools is written.
    pub log: &'a Path,
    /// Whether to fail, and not retry without attachments, if the model refuses them.
    pub needs_attachments: bool,
    /// The secrets to mask before anything is sent.
    pub secrets: &'a Mask,
}

/// The texts of a request, which are sent only once they are masked.
struct Texts {
    system: String,
    material: String,
    prompt: String,
}

impl Maskable for Texts {
    fn mask(&mut self, mask: &Mask) {
        [&mut self.system, &mut self.material, &mut self.prompt]
            .into_iter()
            .for_each(|text| text.mask(mask));
    }
}

impl<'a> JudgeRequest<'a> {
    pub fn new(system: &'a str, prompt: String, log: &'a Path, secrets: &'a Mask) -> Self {
        Self {
            system,
            material: "",
            prompt,
            schema: None,
            files: None,
            log,
            needs_attachments: false,
            secrets,
        }
    }
}

impl Judge {
    /// Chooses the API or the agent as the judge. `named` is the judge model that the user chose.
    pub fn find(named: Option<&str>, settings: &Settings, host: &Arc<Host>) -> Result<Self> {
        let Settings { agents, api, judging, project, .. } = settings;
        let is_shared = |model: &&str| match agents
            .agent
            .map_or(ModelNames::OpenAi, |agent| profile(agent).models)
        {
            ModelNames::Api => true,
            ModelNames::OpenAi => {
                !is_claude(model) && Client::usual_provider(api, project) == Ok(Provider::OpenAi)
            }
            ModelNames::Own => false,
        };
        let model = named.or(agents.model.as_deref().filter(is_shared));
        let api = ApiSettings {
            max_tokens: judging.judge_max_tokens,
            temperature: judging.judge_temperature,
            ..api.clone()
        };
        let api = || Client::new(model, &api, project).map(Route::Api);
        let agent = || {
            Agent::find(settings, host).map(|agent| Route::Agent(agent, named.map(str::to_owned)))
        };
        let neither = |no_api: Problem, no_agent: Problem| {
            let reasons = no_api.into_line();
            Problem::new("there is no judge for prose checks")
                .note(format!("for `api`: {reasons}"))
                .note(format!("for `agent`: {}", no_agent.message))
        };
        let is_claude_code = agents.agent.unwrap_or(AgentName::DEFAULT) == AgentName::Claude;
        let route = match (judging.judge, cloud_to_stay_on(settings)) {
            (Some(JudgeName::Api), _) => api(),
            (Some(JudgeName::Agent), _) => agent(),
            (None, Some(switch)) => agent().map_err(|no_agent| {
                no_agent.note(format!(
                    "`{switch}` is on, so the agent judges and transcripts stay on that cloud; `judge: api` sends them to a model API"
                ))
            }),
            (None, None) => match api() {
                // Prefer Claude Code, since another vendor's gateway may not serve Claude.
                Ok(Route::Api(client))
                    if client.is_guess() && is_claude_code && is_claude(&client.name) =>
                {
                    agent().or(Ok(Route::Api(client)))
                }
                api => api.or_else(|no_api| agent().map_err(|no_agent| neither(no_api, no_agent))),
            },
        }?;
        let timeout = settings.run.timeout;
        Ok(Self { route, settings: settings.judging.clone(), host: Arc::clone(host), timeout })
    }

    /// The judge's kind and model, as they are stored with its answers.
    pub fn identity(&self) -> (JudgeName, Option<String>) {
        match &self.route {
            Route::Api(client) => (JudgeName::Api, Some(client.name.clone())),
            Route::Agent(_, model) => (JudgeName::Agent, model.clone()),
        }
    }

    /// How much of the budget to reserve for one call.
    pub fn estimate(&self) -> Estimate {
        match &self.route {
            Route::Api(client) => Estimate::at_price(client.price(0), None),
            Route::Agent(agent, _) => agent.estimate(None),
        }
    }

    pub fn describe(&self) -> String {
        match &self.route {
            Route::Api(client) => format!("api: {}", client.describe()),
            Route::Agent(agent, _) => format!("agent, with read-only tools; {}", agent.describe()),
        }
    }

    /// `None` if the agent judges.
    pub fn provider(&self) -> Option<Provider> {
        match &self.route {
            Route::Api(client) => Some(client.provider),
            Route::Agent(..) => None,
        }
    }

    /// Why the judge cannot answer at all, if this run has found that out.
    pub fn rejection(&self, budget: &Budget<'_>) -> Option<Problem> {
        match &self.route {
            Route::Api(client) => client.traffic(budget),
            Route::Agent(agent, model) => agent.traffic(budget, model.as_deref()),
        }
        .rejection()
    }

    /// Whether `file` can be attached to a request. An agent judge has to open files itself.
    pub(super) fn takes(&self, file: &Attachment) -> bool {
        matches!(&self.route, Route::Api(client) if client.takes(file))
    }

    /// Returns the model's answer. Secrets are masked first.
    pub fn ask(&self, request: JudgeRequest<'_>, meter: &Meter<'_>) -> Result<String> {
        self.ask_with(request, Vec::new(), meter).map(|(answer, _)| answer)
    }

    /// Like `ask`, with `attachments`. Also returns the names of those that the model saw.
    pub(super) fn ask_with(
        &self,
        request: JudgeRequest<'_>,
        mut attachments: Vec<Attachment>,
        meter: &Meter<'_>,
    ) -> Result<(String, Vec<String>)> {
        let texts = request.secrets.apply(Texts {
            system: request.system.to_owned(),
            material: request.material.to_owned(),
            prompt: request.prompt.clone(),
        });
        let answer = match &self.route {
            Route::Api(client) => self.ask_api(client, &texts, &request, &mut attachments, meter),
            Route::Agent(agent, model) => {
                self.ask_agent(agent, model.as_deref(), &texts, &request, &mut attachments, meter)
            }
        }?;
        let answer = request.secrets.json_line(&answer).into_inner();
        Ok((answer, attachments.into_iter().map(|file| file.name).collect()))
    }

    /// Asks through the API. Afterwards `files` holds only the attachments that were sent.
    fn ask_api(
        &self,
        client: &Client,
        texts: &Masked<Texts>,
        request: &JudgeRequest<'_>,
        files: &mut Vec<Attachment>,
        meter: &Meter<'_>,
    ) -> Result<String> {
        let (Texts { system, material, prompt }, schema) = (&**texts, request.schema);
        // Cache only for several votes, since writing to the cache costs extra.
        let is_repeated = !material.is_empty() && self.settings.judge_votes.0 > 1;
        let ask = |files: &[Attachment]| {
            let message = match material.as_str() {
                "" => Message::User(prompt.clone()),
                _ => Message::About {
                    material: material.to_owned(),
                    files: files.to_vec(),
                    question: prompt.clone(),
                },
            };
            let request = Request { system, messages: &[message], tools: &[], schema, is_repeated };
            client.ask(request, self.timeout.0, meter)
        };
        files.retain(|file| client.takes(file));
        let reply = match ask(files) {
            // Retry without attachments, since claims about text can still be judged.
            Err(error)
                if !files.is_empty()
                    && !request.needs_attachments
                    && error.may_be_about_content() =>
            {
                files.clear();
                ask(files)
            }
            reply => reply,
        };
        let reply = reply.map_err(|error| match error.is_about_length() {
            true => error.note("the attempt does not fit the judge's context; set `judge_model` to a model with a larger one"),
            false => error,
        })?;
        match reply.stop {
            Stop::Finished => Ok(reply.text),
            Stop::Refused => Err(Problem::new("the judge refused to answer")),
            Stop::Truncated => Err(Problem::new(format!(
                "the judge's answer was cut off, at a limit of {} tokens",
                client.options.max_tokens
            ))
            .note("raise `judge_max_tokens`; the model's thinking counts towards it")),
        }
    }

    /// Asks the agent. Afterwards `files` holds only the attachments that the agent opened.
    fn ask_agent(
        &self,
        agent: &Agent,
        model: Option<&str>,
        texts: &Masked<Texts>,
        request: &JudgeRequest<'_>,
        files: &mut Vec<Attachment>,
        meter: &Meter<'_>,
    ) -> Result<String> {
        let system = &format!("{}{}", texts.system, request.files.map_or("", |_| WITH_TOOLS));
        let prompt = &format!("{}{}", texts.material, texts.prompt);
        let job = Job::new(prompt, Purpose::Judge { system }, model, self.timeout);
        let ask = || {
            meter.check()?;
            self.rejection(&meter.budget).map_or(Ok(()), Err)?;
            let workspace = Workspace::new(&self.host)?;
            if let Some(attempt) = request.files {
                // Use a subfolder, so that the judge does not load the attempt's files as its
                // settings.
                let folder = workspace.root.join("files");
                restore_shown_files(attempt, &folder, &self.host)?;
                for pages in files.iter().filter(|file| file.media_type == Attachment::PDF) {
                    let content = BASE64_STANDARD.decode(&pages.base64).unwrap_or_default();
                    FileEntry::File { content, executable: false }
                        .write(&folder, &InnerPath::parse(&pages.name)?)?;
                }
            }
            Ok(agent.ask(&job, &workspace, request.log, meter))
        };
        fn aborted<T>(result: &Result<Result<T, Box<Aborted>>>) -> Option<&Aborted> {
            result.as_ref().ok()?.as_ref().err().map(Box::as_ref)
        }
        let transcript = Agent::retry_outages(agent.traffic(&meter.budget, model), ask, aborted)?
            .map_err(|aborted| aborted.problem)?;
        files.retain(|file| {
            transcript.calls().any(|call| call.has_opened(&format!("files/{}", file.name)))
        });
        Ok(transcript.output)
    }
}

/// The variable that puts the agent on a cloud provider, if it is set and `provider` is not.
fn cloud_to_stay_on(settings: &Settings) -> Option<&'static str> {
    let agent = profile(settings.agents.agent.unwrap_or(AgentName::DEFAULT));
    (agent.cloud_switch)(&settings.project.environment).filter(|_| settings.api.provider.is_none())
}
