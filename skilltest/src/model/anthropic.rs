//! Anthropic's Messages API.

use json::{Value, json};

use super::http::Endpoint;
use super::parameter::Parameter;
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

    fn is_redirected(&self, environment: &Environment) -> bool {
        environment.has("ANTHROPIC_BASE_URL")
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
        options.offer(&mut body, Parameter::Temperature, "temperature", options.temperature);
        let format =
            |schema| json!({"format": {"type": "json_schema", "schema": without_lengths(schema)}});
        options.offer(&mut body, Parameter::Schema, "output_config", request.schema.map(format));
        if request.is_repeated && options.sends(Parameter::Cache) {
            mark_for_cache(&mut body, request);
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
            original: Some(blocks.iter().filter(|block| !is_blank(block)).cloned().collect()),
            text: blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
            calls: blocks.iter().filter(|block| block["type"] == "tool_use").map(call).collect(),
            stop: match answer["stop_reason"].as_str() {
                Some("max_tokens" | "model_context_window_exceeded") => Stop::Truncated,
                Some("refusal") => Stop::Refused,
                _ => Stop::Finished,
            },
            usage: Usage::from_anthropic(&answer["usage"]),
            ..Reply::default()
        })
    }
}

/// `schema` without `minItems` and `maxItems`, which the API refuses.
fn without_lengths(schema: &Value) -> Value {
    let Value::Object(fields) = schema else { return schema.clone() };
    let kept = fields.iter().filter(|(key, _)| !["minItems", "maxItems"].contains(&key.as_str()));
    kept.map(|(key, value)| (key.clone(), without_lengths(value))).collect()
}

/// Sets prompt-cache breakpoints after the system prompt, which other tests share, and after the
/// part that the next request will repeat.
fn mark_for_cache(body: &mut Value, request: Request<'_>) {
    let mark = |content: &mut Value, is_first: bool| {
        if let Some(words) = content.as_str() {
            *content = json!([text(words)]);
        }
        let mut blocks = content.as_array_mut().into_iter().flatten();
        if let Some(block) = if is_first { blocks.next() } else { blocks.next_back() } {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    };
    mark(&mut body["system"], false);
    if let Some((last, earlier)) = request.messages.split_last() {
        mark(
            &mut body["messages"][earlier.len()]["content"],
            matches!(last, Message::About { .. }),
        );
    }
}

/// Whether `block` is blank text, which the API sends in answers but refuses in requests.
fn is_blank(block: &Value) -> bool {
    block["text"].as_str().is_some_and(|text| text.trim().is_empty())
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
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
        Message::About { material, files, question } => {
            let files = files.iter().flat_map(|file| [text(&file.caption()), attachment(file)]);
            let blocks = [text(material)].into_iter().chain(files).chain([text(question)]);
            json!({"role": "user", "content": Value::from_iter(blocks)})
        }
        Message::Assistant(Reply { original: Some(blocks), .. }) => {
            let mut blocks = blocks.clone();
            let inputs = blocks
                .as_array_mut()
                .into_iter()
                .flatten()
                .filter_map(|block| block.get_mut("input"));
            inputs.filter(|input| !input.is_object()).for_each(|input| *input = json!({}));
            json!({"role": "assistant", "content": blocks})
        }
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| {
                let input = call.input_to_send();
                json!({"type": "tool_use", "id": call.id, "name": call.tool, "input": input})
            });
            let blocks =
                [text(&reply.text)].into_iter().chain(calls).filter(|block| !is_blank(block));
            json!({"role": "assistant", "content": Value::from_iter(blocks)})
        }
        Message::Results(results) => {
            json!({"role": "user", "content": results.iter().map(result).collect::<Value>()})
        }
    }
}
