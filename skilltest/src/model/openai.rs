//! OpenAI's chat completions, which Ollama, llama.cpp and most gateways speak too.

use serde_json::{Value, json};

use super::http::Endpoint;
use super::{Client, Message, Protocol, Reply, Request, Stop, Usage};
use crate::settings::Environment;

pub(super) struct OpenAi;

impl Protocol for OpenAi {
    fn variables(&self) -> &'static [&'static str] {
        &["OPENAI_API_KEY", "OPENAI_BASE_URL"]
    }

    fn default_model(&self, environment: &Environment) -> Option<String> {
        environment.get("OPENAI_MODEL").map(str::to_owned)
    }

    fn endpoint(&self, environment: &Environment) -> Endpoint {
        let base = environment
            .get("OPENAI_BASE_URL")
            .unwrap_or("https://api.openai.com")
            .trim_end_matches('/');
        let is_bare_host = base.matches('/').count() == 2;
        let key =
            environment.get("OPENAI_API_KEY").map(|key| ("authorization", format!("Bearer {key}")));
        Endpoint {
            url: format!("{base}{}/chat/completions", if is_bare_host { "/v1" } else { "" }),
            headers: Vec::from_iter(key),
        }
    }

    fn encode(&self, client: &Client, request: Request<'_>) -> Value {
        let system = json!({"role": "system", "content": request.system});
        let messages: Value =
            [system].into_iter().chain(request.messages.iter().flat_map(messages)).collect();
        let mut body = json!({"model": client.model, "messages": messages});
        // OpenAI's reasoning models refuse the old name; several other servers ignore the new one.
        let is_openai =
            [".openai.com/", ".azure.com/"].iter().any(|host| client.endpoint.url.contains(host));
        body[if is_openai { "max_completion_tokens" } else { "max_tokens" }] =
            client.max_tokens.into();
        if let Some(temperature) = client.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(schema) = request.schema {
            body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}});
        }
        body
    }

    fn decode(&self, answer: &Value) -> Option<Reply> {
        let choice = &answer["choices"][0];
        let message = choice.get("message")?;
        Some(Reply {
            text: message["content"].as_str().unwrap_or_default().to_owned(),
            stop: match choice["finish_reason"].as_str() {
                _ if message["refusal"].as_str().is_some_and(|why| !why.is_empty()) => {
                    Stop::Refused
                }
                Some("content_filter") => Stop::Refused,
                Some("length") => Stop::Truncated,
                _ => Stop::Finished,
            },
            usage: usage(&answer["usage"]),
        })
    }
}

fn messages(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
    }
}

fn usage(usage: &Value) -> Option<Usage> {
    let cached = usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0);
    Some(Usage {
        input_tokens: usage["prompt_tokens"].as_u64()?.saturating_sub(cached),
        output_tokens: usage["completion_tokens"].as_u64()?,
        cache_read_input_tokens: cached,
        cache_creation_input_tokens: 0,
    })
}
