//! Anthropic's Messages API.

use std::time::Duration;

use json::{Value, json};

use super::http::Endpoint;
use super::protocol::{
    Attachment, Call, Message, Options, Protocol, Reply, Request, SERVICE, Stop, Tool, ToolResult,
};
use super::usage::Usage;
use crate::settings::Environment;

pub(super) struct Anthropic;

impl Protocol for Anthropic {
    fn variables(&self) -> &'static [&'static str] {
        &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]
    }

    fn default_model(&self, environment: &Environment) -> Option<String> {
        // Claude Code reads this variable too, and takes short names that the API does not.
        let is_alias = |model: &&str| !model.contains(['-', ':', '/']);
        let named = environment.get("ANTHROPIC_MODEL").filter(|model| !is_alias(model));
        Some(named.unwrap_or("claude-sonnet-5-6").to_owned())
    }

    fn endpoint(&self, environment: &Environment, _model: &str) -> Endpoint {
        let base = environment.get("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com");
        let url = format!("{}/v1/messages", base.trim_end_matches('/'));
        let mut headers = vec![("anthropic-version", "2023-06-01".to_owned())];
        if let Some(key) = environment.get("ANTHROPIC_API_KEY") {
            headers.push(("x-api-key", key.to_owned()));
        }
        if let Some(token) = environment.get("ANTHROPIC_AUTH_TOKEN") {
            headers.push(("authorization", format!("Bearer {token}")));
        }
        Endpoint { service: SERVICE, url, headers }
    }

    fn encode(&self, options: &Options, request: Request<'_>) -> Value {
        let mut body = json!({
            "model": options.model,
            "max_tokens": options.max_tokens,
            "system": request.system,
            "messages": request.messages.iter().map(message).collect::<Value>(),
        });
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        if let Some(temperature) = options.temperature {
            body["temperature"] = temperature.into();
        }
        body
    }

    fn decode(&self, answer: &Value) -> Option<Reply> {
        let blocks = answer["content"].as_array()?;
        let call = |block: &Value| {
            let text = |key: &str| block[key].as_str().unwrap_or_default().to_owned();
            Call { id: text("id"), tool: text("name"), input: block["input"].clone() }
        };
        Some(Reply {
            waited: Duration::ZERO,
            text: blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
            calls: blocks.iter().filter(|block| block["type"] == "tool_use").map(call).collect(),
            stop: match answer["stop_reason"].as_str() {
                Some("max_tokens" | "model_context_window_exceeded") => Stop::Truncated,
                Some("refusal") => Stop::Refused,
                _ => Stop::Finished,
            },
            usage: Usage::from_anthropic(&answer["usage"]),
        })
    }
}

fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    json!({"name": name, "description": description, "input_schema": parameters})
}

fn result(ToolResult { id, output, is_error }: &ToolResult) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error})
}

fn attachment(Attachment { media_type, base64, .. }: &Attachment) -> Value {
    let kind = if *media_type == Attachment::PDF { "document" } else { "image" };
    json!({"type": kind, "source": {"type": "base64", "media_type": media_type, "data": base64}})
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::WithFiles(text, files) => {
            let blocks = files.iter().flat_map(|file| [file.caption(), attachment(file)]);
            let text = json!({"type": "text", "text": text});
            json!({"role": "user", "content": Value::from_iter(blocks.chain([text]))})
        }
        Message::Assistant(Reply { text, calls, .. }) => {
            let text = (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
            let calls = calls.iter().map(|call| {
                let input = call.input_to_send();
                json!({"type": "tool_use", "id": call.id, "name": call.tool, "input": input})
            });
            json!({"role": "assistant", "content": Value::from_iter(text.into_iter().chain(calls))})
        }
        Message::Results(results) => {
            json!({"role": "user", "content": results.iter().map(result).collect::<Value>()})
        }
    }
}
