//! The one client for model APIs. Each provider is a [`Protocol`]: a way to spell a request.

mod anthropic;
mod budget;
pub(crate) mod http;

mod openai;
mod usage;
mod vertex;

use std::time::Instant;

use serde_json::Value;

pub(crate) use self::budget::{Account, Estimate, Work};
pub(crate) use self::openai::with_version;
pub(crate) use self::usage::{Cost, Usage, price};
pub(crate) use self::vertex::vertex_region;
use crate::problem::{Problem, Result, list};
use crate::settings::{Environment, Mask, Project, Provider};

const SERVICE: &str = "the model API";

pub(crate) struct Client {
    protocol: &'static dyn Protocol,
    endpoint: http::Endpoint,
    pub model: String,
    /// The variable that let us in.
    pub credentials: &'static str,
    pub max_tokens: u32,
    temperature: Option<f64>,
    secrets: Mask,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [Tool],
    /// The JSON Schema of the answer. Not every server enforces it, so prompts must describe it too.
    pub schema: Option<&'a Value>,
}

pub(crate) enum Message {
    User(String),
    Assistant(Reply),
    /// Of the calls in the message before.
    Results(Vec<ToolResult>),
}

pub(crate) struct Tool {
    pub name: &'static str,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub id: String,
    pub tool: String,
    /// An object, unless the model made a mess of it.
    pub input: Value,
}

pub(crate) struct ToolResult {
    pub id: String,
    pub output: String,
    pub is_error: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub stop: Stop,
    /// `None` if the server did not count.
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stop {
    Finished,
    /// The answer reached `max_tokens`.
    Truncated,
    Refused,
}

trait Protocol: Sync {
    /// The variables of which one must be set, the key's first.
    fn variables(&self) -> &'static [&'static str];
    fn default_model(&self, environment: &Environment) -> Option<String>;
    fn endpoint(&self, environment: &Environment, model: &str) -> http::Endpoint;
    /// A bearer token that has to be fetched, because it expires.
    fn token(&self) -> Result<Option<String>, http::Error> {
        Ok(None)
    }
    fn encode(&self, client: &Client, request: Request<'_>) -> Value;
    fn decode(&self, answer: &Value) -> Option<Reply>;
}

/// Vertex comes first, as in Forge: its variable is set only on purpose.
const PROTOCOLS: &[(Provider, &dyn Protocol)] = &[
    (Provider::Vertex, &vertex::Vertex),
    (Provider::Anthropic, &anthropic::Anthropic),
    (Provider::OpenAi, &openai::OpenAi),
];

impl Call {
    /// Servers refuse a conversation that holds broken arguments, even their own.
    fn input_to_send(&self) -> Value {
        if self.input.is_object() { self.input.clone() } else { serde_json::json!({}) }
    }
}

impl Client {
    /// Cheap, and touches no network, so that listing can ask whether there is a client.
    pub fn new(project: &Project, model: Option<&str>) -> Result<Self> {
        let (provider, protocol) = Self::protocol(project)?;
        let model =
            model.map(str::to_owned).or_else(|| protocol.default_model(&project.environment));
        let unnamed = || {
            Problem::new(format!("no model is named for the provider `{provider}`"))
                .note("set `model`, or `judge_model` for the judge alone")
        };
        let model = model.ok_or_else(unnamed)?;
        Ok(Self {
            protocol,
            endpoint: protocol.endpoint(&project.environment, &model),
            model,
            credentials: protocol
                .variables()
                .iter()
                .find(|name| project.environment.has(name))
                .unwrap_or(&""),
            max_tokens: project.settings.max_tokens.map_or(8192, u32::from),
            temperature: project.settings.temperature,
            secrets: project.secrets.clone(),
        })
    }

    /// The provider that the user chose, or else the one whose variables are set.
    pub fn provider(project: &Project) -> Result<Provider> {
        Self::protocol(project).map(|(provider, _)| provider)
    }

    fn protocol(project: &Project) -> Result<(Provider, &'static dyn Protocol)> {
        let allowed = || {
            PROTOCOLS
                .iter()
                .filter(|(name, _)| project.settings.provider.is_none_or(|p| p == *name))
        };
        let is_set = |protocol: &dyn Protocol| {
            protocol.variables().iter().any(|name| project.environment.has(name))
        };
        allowed().find(|(_, protocol)| is_set(*protocol)).copied().ok_or_else(|| {
            let variables = list(allowed().flat_map(|(_, protocol)| protocol.variables()));
            Problem::new("no model API is set up").note(format!("set one of {variables}"))
        })
    }

    pub fn describe(&self) -> String {
        format!("`{}` at {}, with `{}`", self.model, self.endpoint.url, self.credentials)
    }

    pub fn ask(&self, request: Request<'_>, deadline: Instant) -> Result<Reply, http::Error> {
        let (mut endpoint, mut secrets) = (self.endpoint.clone(), self.secrets.clone());
        if let Some(token) = self.protocol.token()? {
            secrets = secrets.with(&token, "[TOKEN]");
            endpoint.headers.push(("authorization", format!("Bearer {token}")));
        }
        let post = |request| {
            endpoint.call(
                reqwest::Method::POST,
                self.protocol.encode(self, request).to_string().into(),
                &secrets,
                deadline,
            )
        };
        let answer = match post(request) {
            Err(error) if request.schema.is_some() && error.mentions("response_format") => {
                post(Request { schema: None, ..request })
            }
            answer => answer,
        }?;
        self.protocol.decode(&answer).ok_or_else(|| endpoint.unreadable(&answer.to_string()))
    }
}
