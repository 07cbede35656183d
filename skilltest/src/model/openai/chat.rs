//! Chat completions, which Ollama, llama.cpp and most gateways speak.

use json::{Value, json};

use crate::model::parameter::Parameter;
use crate::model::protocol::{Attachment, Call, Message, Options, Reply, Request, Stop, Tool};
use crate::model::usage::Usage;

pub(super) fn encode(options: &Options, request: Request<'_>) -> Value {
    let system = json!({"role": "system", "content": request.system});
    let messages: Value = [system]
        .into_iter()
        .chain(request.messages.iter().flat_map(|message| messages(message, options)))
        .collect();
    let mut body = json!({"model": options.model, "messages": messages});
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    let format = |schema| json!({"type": "json_schema", "json_schema": {"name": "answer", "strict": true, "schema": schema}});
    options.offer(&mut body, Parameter::MaxTokens, "max_tokens", Some(options.max_tokens));
    options.offer(&mut body, Parameter::Temperature, "temperature", options.temperature);
    options.offer(&mut body, Parameter::Schema, "response_format", request.schema.map(format));
    body
}

pub(super) fn decode(answer: &Value) -> Option<Reply> {
    let choice = &answer["choices"][0];
    let message = choice.get("message").filter(|message| message.is_object())?;
    let calls = message["tool_calls"].as_array().into_iter().flatten().enumerate();
    let call = |(position, call): (_, &Value)| {
        Call::of_function(call["id"].as_str(), position, &call["function"])
    };
    let is_refused = message["refusal"].as_str().is_some_and(|why| !why.is_empty());
    Some(Reply {
        text: message["content"].as_str().unwrap_or_default().to_owned(),
        calls: calls.map(call).collect(),
        stop: match choice["finish_reason"].as_str() {
            _ if is_refused => Stop::Refused,
            Some("content_filter") => Stop::Refused,
            Some("length") => Stop::Truncated,
            _ => Stop::Finished,
        },
        usage: Usage::from_openai(&answer["usage"], "prompt_tokens", "completion_tokens"),
        original: Some(message.clone()),
        ..Reply::default()
    })
}

fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    let function = json!({"name": name, "description": description, "parameters": parameters});
    json!({"type": "function", "function": function})
}

fn attachment(file: &Attachment) -> Value {
    match file.media_type {
        Attachment::PDF => {
            json!({"type": "file", "file": {"filename": file.name, "file_data": file.url()}})
        }
        _ => json!({"type": "image_url", "image_url": {"url": file.url()}}),
    }
}

fn messages(message: &Message, options: &Options) -> Vec<Value> {
    let user = |content: Value| vec![json!({"role": "user", "content": content})];
    match message {
        Message::User(text) => user(json!(text)),
        Message::About { material, files, question } if files.is_empty() => {
            user(json!(format!("{material}{question}")))
        }
        Message::About { material, files, question } => {
            let text = |text: &str| json!({"type": "text", "text": text});
            let files = files.iter().flat_map(|file| [text(&file.caption()), attachment(file)]);
            user([text(material)].into_iter().chain(files).chain([text(question)]).collect())
        }
        Message::Assistant(reply) => vec![assistant(reply, options)],
        Message::Results(results) => results
            .iter()
            .map(|tool| json!({"role": "tool", "tool_call_id": tool.id, "content": tool.output}))
            .collect(),
    }
}

/// An assistant message to send back. It keeps the server's extra fields on the message and on its
/// calls, since servers store reasoning there.
fn assistant(reply: &Reply, options: &Options) -> Value {
    let original = reply
        .original
        .as_ref()
        .filter(|_| options.sends(Parameter::Reasoning))
        .unwrap_or(&Value::Null);
    let calls = reply.calls.iter().enumerate().map(|(position, call)| {
        let function = json!({"name": call.tool, "arguments": call.input_to_send().to_string()});
        let ours = json!({"id": call.id, "type": "function", "function": function});
        with_rest_of(&original["tool_calls"][position], ours)
    });
    let mut message = json!({"role": "assistant", "content": reply.text});
    if !reply.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    with_rest_of(original, message)
}

fn with_rest_of(original: &Value, mut ours: Value) -> Value {
    for (key, value) in original.as_object().into_iter().flatten() {
        if ours.get(key).is_none() && !value.is_null() && *value != json!([]) {
            ours[key] = value.clone();
        }
    }
    ours
}
