//! OpenAI's chat completions, which Ollama, llama.cpp and most gateways speak too.

use std::time::Duration;

use json::{Value, json};

use super::http::Endpoint;
use super::protocol::{
    Attachment, Call, Message, Options, Protocol, Reply, Request, SERVICE, Stop, Tool,
};
use super::usage::Usage;
use crate::settings::Environment;

pub(super) struct OpenAi;

impl Protocol for OpenAi {
    fn variables(&self) -> &'static [&'static str] {
        &["OPENAI_API_KEY", "OPENAI_BASE_URL"]
    }

    fn default_model(&self, environment: &Environment) -> Option<String> {
        environment.get("OPENAI_MODEL").map(str::to_owned)
    }

    fn endpoint(&self, environment: &Environment, _model: &str) -> Endpoint {
        let base = environment.get("OPENAI_BASE_URL").unwrap_or("https://api.openai.com");
        let url = format!("{}/chat/completions", with_version(base));
        let key =
            environment.get("OPENAI_API_KEY").map(|key| ("authorization", format!("Bearer {key}")));
        Endpoint { service: SERVICE, url, headers: Vec::from_iter(key) }
    }

    /// Other servers may drop a file without a word.
    fn takes_pdfs(&self, options: &Options) -> bool {
        is_openai(options)
    }

    fn encode(&self, options: &Options, request: Request<'_>) -> Value {
        let system = json!({"role": "system", "content": request.system});
        let messages: Value =
            [system].into_iter().chain(request.messages.iter().flat_map(messages)).collect();
        let mut body = json!({"model": options.model, "messages": messages});
        // OpenAI's reasoning models refuse the old name; several other servers ignore the new one.
        body[if is_openai(options) { "max_completion_tokens" } else { "max_tokens" }] =
            options.max_tokens.into();
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
        }
        if let Some(temperature) = options.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(schema) = request.schema {
            let format = json!({"name": "answer", "strict": true, "schema": schema});
            body["response_format"] = json!({"type": "json_schema", "json_schema": format});
        }
        body
    }

    fn decode(&self, answer: &Value) -> Option<Reply> {
        let choice = &answer["choices"][0];
        let message = choice.get("message")?;
        let calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
        let is_refused = message["refusal"].as_str().is_some_and(|why| !why.is_empty());
        Some(Reply {
            waited: Duration::ZERO,
            text: message["content"].as_str().unwrap_or_default().to_owned(),
            calls: calls.iter().enumerate().map(call).collect(),
            stop: match choice["finish_reason"].as_str() {
                _ if is_refused => Stop::Refused,
                Some("content_filter") => Stop::Refused,
                Some("length") => Stop::Truncated,
                _ => Stop::Finished,
            },
            usage: usage(&answer["usage"]),
        })
    }
}

/// People give a server's address with or without its `/v1`.
pub(crate) fn with_version(base: &str) -> String {
    let base = base.trim_end_matches('/');
    let is_bare_host = base.matches('/').count() == 2;
    format!("{base}{}", if is_bare_host { "/v1" } else { "" })
}

fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    let function = json!({"name": name, "description": description, "parameters": parameters});
    json!({"type": "function", "function": function})
}

fn is_openai(options: &Options) -> bool {
    [".openai.com/", ".azure.com/"].iter().any(|host| options.url.contains(host))
}

fn attachment(Attachment { name, media_type, base64 }: &Attachment) -> Value {
    let url = format!("data:{media_type};base64,{base64}");
    match *media_type {
        Attachment::PDF => json!({"type": "file", "file": {"filename": name, "file_data": url}}),
        _ => json!({"type": "image_url", "image_url": {"url": url}}),
    }
}

fn messages(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::WithFiles(text, files) => {
            let parts = files.iter().flat_map(|file| [file.caption(), attachment(file)]);
            let text = json!({"type": "text", "text": text});
            vec![json!({"role": "user", "content": Value::from_iter(parts.chain([text]))})]
        }
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| {
                let arguments = call.input_to_send().to_string();
                let function = json!({"name": call.tool, "arguments": arguments});
                json!({"id": call.id, "type": "function", "function": function})
            });
            let mut message = json!({"role": "assistant", "content": reply.text});
            if !reply.calls.is_empty() {
                message["tool_calls"] = calls.collect();
            }
            vec![message]
        }
        Message::Results(results) => results
            .iter()
            .map(|tool| json!({"role": "tool", "tool_call_id": tool.id, "content": tool.output}))
            .collect(),
    }
}

fn call((position, call): (usize, &Value)) -> Call {
    let arguments = &call["function"]["arguments"];
    Call {
        id: call["id"].as_str().map_or_else(|| format!("call_{position}"), str::to_owned),
        tool: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
        input: match arguments.as_str().map(str::trim) {
            Some("") => json!({}),
            Some(text) => json::from_str(text).unwrap_or_else(|_| arguments.clone()),
            None => arguments.clone(),
        },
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
