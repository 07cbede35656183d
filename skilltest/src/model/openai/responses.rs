//! The Responses API, with nothing stored on the server.

use json::{Value, json};

use crate::model::parameter::Parameter;
use crate::model::protocol::{Attachment, Call, Message, Options, Reply, Request, Stop, Tool};
use crate::model::usage::Usage;

const CALL: &str = "function_call";

pub(super) fn encode(options: &Options, request: Request<'_>) -> Value {
    let input: Value = request.messages.iter().flat_map(items).collect();
    let mut body = json!({"model": options.model, "instructions": request.system, "input": input, "store": false});
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
        let reasoning = json!(["reasoning.encrypted_content"]);
        options.offer(&mut body, Parameter::Reasoning, "include", Some(reasoning));
    }
    let format = |schema| json!({"format": {"type": "json_schema", "name": "answer", "strict": true, "schema": schema}});
    options.offer(&mut body, Parameter::MaxTokens, "max_output_tokens", Some(options.max_tokens));
    options.offer(&mut body, Parameter::Temperature, "temperature", options.temperature);
    options.offer(&mut body, Parameter::Schema, "text", request.schema.map(format));
    body
}

pub(super) fn decode(answer: &Value) -> Option<Reply> {
    let output = answer["output"].as_array().filter(|_| answer["status"] != "failed")?;
    let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
    let parts = || of_type("message").filter_map(|item| item["content"].as_array()).flatten();
    let call =
        |(position, item): (_, &Value)| Call::of_function(item["call_id"].as_str(), position, item);
    Some(Reply {
        text: parts().filter_map(|part| part["text"].as_str()).collect(),
        calls: of_type(CALL).enumerate().map(call).collect(),
        stop: match answer["incomplete_details"]["reason"].as_str() {
            _ if parts().any(|part| part["type"] == "refusal") => Stop::Refused,
            Some("content_filter") => Stop::Refused,
            Some(_) => Stop::Truncated,
            None => Stop::Finished,
        },
        usage: Usage::from_openai(&answer["usage"], "input_tokens", "output_tokens"),
        original: Some(answer["output"].clone()),
        ..Reply::default()
    })
}

/// A tool's definition. It is not strict, since that would make every argument required.
fn tool(Tool { name, description, parameters }: &Tool) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

fn attachment(file: &Attachment) -> Value {
    match file.media_type {
        Attachment::PDF => {
            json!({"type": "input_file", "filename": file.name, "file_data": file.url()})
        }
        _ => json!({"type": "input_image", "image_url": file.url(), "detail": "auto"}),
    }
}

fn items(message: &Message) -> Vec<Value> {
    match message {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::About { material, files, question } => {
            let text = |text: &str| json!({"type": "input_text", "text": text});
            let files = files.iter().flat_map(|file| [text(&file.caption()), attachment(file)]);
            let parts = [text(material)].into_iter().chain(files).chain([text(question)]);
            vec![json!({"role": "user", "content": Value::from_iter(parts)})]
        }
        Message::Assistant(Reply { original: Some(Value::Array(items)), calls, .. }) => {
            let mut items = items.clone();
            for (item, call) in items.iter_mut().filter(|item| item["type"] == CALL).zip(calls) {
                item["arguments"] = call.input_to_send().to_string().into();
            }
            items
        }
        Message::Assistant(Reply { text, calls, .. }) => {
            let said = (!text.is_empty()).then(|| json!({"role": "assistant", "content": text}));
            let calls = calls.iter().map(|call| {
                let arguments = call.input_to_send().to_string();
                json!({"type": CALL, "call_id": call.id, "name": call.tool, "arguments": arguments})
            });
            said.into_iter().chain(calls).collect()
        }
        Message::Results(results) => results
            .iter()
            .map(|tool| json!({"type": "function_call_output", "call_id": tool.id, "output": tool.output}))
            .collect(),
    }
}
