//! Requests and replies, and the trait that translates them to and from each provider's format.

use std::time::Duration;

use json::Value;

use super::http;
use super::usage::Usage;
use crate::problem::{Problem, Result};
use crate::settings::Environment;

pub(super) const SERVICE: &str = "the model API";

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
    /// A message of the user's, with files that the model is to look at.
    WithFiles(String, Vec<Attachment>),
    Assistant(Reply),
    /// The results of the tool calls in the previous message.
    Results(Vec<ToolResult>),
}

/// A picture or a PDF.
#[derive(Clone)]
pub(crate) struct Attachment {
    pub name: String,
    pub media_type: &'static str,
    pub base64: String,
}

impl Attachment {
    pub const PDF: &str = "application/pdf";

    pub(super) fn caption(&self) -> Value {
        json::json!({"type": "text", "text": format!("The file {:?}:", self.name)})
    }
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
    /// A JSON object, unless the model produced malformed arguments.
    pub input: Value,
}

pub(crate) struct ToolResult {
    pub id: String,
    pub output: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub stop: Stop,
    /// `None` if the server did not count.
    pub usage: Option<Usage>,
    /// The time that went by on failed requests and on pauses between them.
    pub waited: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Stop {
    #[default]
    Finished,
    /// The answer reached `max_tokens`.
    Truncated,
    Refused,
}

pub(super) trait Protocol: Sync {
    /// The variables that select this provider if any one is set. The API key comes first.
    fn variables(&self) -> &'static [&'static str];

    /// Fails if this build has left out what it takes to call the API.
    fn check_features(&self) -> Result<()> {
        cfg!(feature = "http")
            .then_some(())
            .ok_or_else(|| Problem::missing_feature("calling a model API", "http"))
    }
    fn default_model(&self, environment: &Environment) -> Option<String>;
    fn endpoint(&self, environment: &Environment, model: &str) -> http::Endpoint;
    /// A bearer token that has to be fetched, because it expires.
    fn token(&self) -> Result<Option<String>, http::Error> {
        Ok(None)
    }
    fn takes_pdfs(&self, _options: &Options) -> bool {
        true
    }
    fn encode(&self, options: &Options, request: Request<'_>) -> Value;
    fn decode(&self, answer: &Value) -> Option<Reply>;
}

impl Call {
    /// Servers refuse a conversation that holds broken arguments, even their own.
    pub(super) fn input_to_send(&self) -> Value {
        if self.input.is_object() { self.input.clone() } else { json::json!({}) }
    }
}

/// The parameters that all requests to one model share.
pub(crate) struct Options {
    pub model: String,
    pub max_tokens: u32,
    pub temperature: Option<f64>,
    pub url: String,
}

/// The variables in which a protocol looks for its default model.
pub(crate) const MODEL_VARIABLES: &[&str] = &["ANTHROPIC_MODEL", "OPENAI_MODEL"];
