//! Requests and replies, and the trait that translates them to and from each provider's format.

use std::collections::BTreeSet;
use std::time::Duration;

use json::Value;

use super::http;
use super::parameter::Parameter;
use super::usage::Usage;
use crate::problem::{Problem, Result};
use crate::settings::Environment;

pub(super) const SERVICE: &str = "the model API";

#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [Tool],
    /// The answer's JSON Schema. Not every server enforces it, so prompts must describe it too.
    pub schema: Option<&'a Value>,
    /// Whether later requests will start with the same content, which makes it worth caching.
    pub is_repeated: bool,
}

pub(crate) enum Message {
    User(String),
    /// A user message in parts, so that `material` can be cached while `question` changes.
    About {
        material: String,
        files: Vec<Attachment>,
        question: String,
    },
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

    pub(super) fn caption(&self) -> String {
        format!("The file {:?}:", self.name)
    }

    pub(super) fn url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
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
    /// `None` if the server reported no token counts.
    pub usage: Option<Usage>,
    /// The message as received. Servers want their model's reasoning back, and check its signature.
    pub original: Option<Value>,
    /// `None` if the price or the tokens are unknown.
    pub cost_usd: Option<f64>,
    /// The time spent on failed requests and on pauses between them.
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

    /// Fails if this build lacks the Cargo feature needed to call the API.
    fn check_features(&self) -> Result<()> {
        cfg!(feature = "http")
            .then_some(())
            .ok_or_else(|| Problem::missing_feature("calling a model API", "http"))
    }
    /// Whether the user has set a custom base URL, which may be a gateway to any vendor's models.
    fn is_redirected(&self, _environment: &Environment) -> bool {
        false
    }
    fn default_model(&self, environment: &Environment) -> Option<String>;
    fn endpoint(&self, environment: &Environment, model: &str) -> http::Endpoint;
    /// The URL for a request, which may depend on the parameters that the model has refused.
    fn url(&self, options: &Options) -> String {
        options.url.clone()
    }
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

impl Request<'_> {
    pub(super) fn has_files(&self) -> bool {
        self.messages
            .iter()
            .any(|message| matches!(message, Message::About { files, .. } if !files.is_empty()))
    }

    /// The number of words in user messages and tool results. Each word is about one token or more.
    pub(super) fn words(&self) -> u64 {
        let texts = self.messages.iter().flat_map(|message| match message {
            Message::User(text) => vec![text],
            Message::About { material, question, .. } => vec![material, question],
            Message::Assistant(_) => Vec::new(),
            Message::Results(results) => results.iter().map(|result| &result.output).collect(),
        });
        let words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        words.filter(|word| !word.is_empty()).count() as u64
    }
}

impl Call {
    /// Reads a call in OpenAI's format, in which `arguments` is JSON in a string.
    pub(super) fn of_function(id: Option<&str>, position: usize, function: &Value) -> Self {
        let arguments = &function["arguments"];
        Self {
            id: id
                .filter(|id| !id.is_empty())
                .map_or_else(|| format!("call_{position}"), str::to_owned),
            tool: function["name"].as_str().unwrap_or_default().to_owned(),
            input: match arguments.as_str().map(str::trim) {
                Some("") => json::json!({}),
                Some(text) => json::from_str(text).unwrap_or_else(|_| arguments.clone()),
                None => arguments.clone(),
            },
        }
    }

    /// The input, or `{}` if it is malformed. Servers refuse a conversation with malformed
    /// arguments, even if their own model wrote them.
    pub(super) fn input_to_send(&self) -> Value {
        if self.input.is_object() { self.input.clone() } else { json::json!({}) }
    }
}

/// The parameters that all requests to one model share.
#[derive(Clone)]
pub(crate) struct Options {
    pub model: String,
    pub max_tokens: u32,
    pub temperature: Option<f64>,
    pub url: String,
    pub refused: BTreeSet<Parameter>,
}

impl Options {
    pub(super) fn sends(&self, parameter: Parameter) -> bool {
        !self.refused.contains(&parameter)
    }

    /// Sets `key` in `body`, if there is a `value` and the model has not refused its `parameter`.
    pub(super) fn offer(
        &self,
        body: &mut Value,
        parameter: Parameter,
        key: &str,
        value: Option<impl Into<Value>>,
    ) {
        if let Some(value) = value.filter(|_| self.sends(parameter)) {
            body[key] = value.into();
        }
    }
}

/// The variables in which a protocol looks for its default model.
pub(crate) const MODEL_VARIABLES: &[&str] = &["ANTHROPIC_MODEL", "OPENAI_MODEL"];
