//! One answer, as each model API spells it. It starts as a content block of Anthropic's.

use serde_json::{Value, json};

pub fn chat_completion(block: &Value) -> Value {
    let mut message = json!({"role": "assistant", "content": block["text"]});
    if block["type"] == "tool_use" {
        let function = json!({"name": block["name"], "arguments": block["input"].to_string()});
        message["tool_calls"] =
            json!([{"id": block["id"], "type": "function", "function": function}]);
    }
    json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "completion_tokens": 50}})
}

pub fn anthropic_stream(mut message: Value) -> String {
    let mut block = message["content"][0].take();
    let delta = match block["type"].as_str() {
        Some("text") => {
            json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))})
        }
        _ => {
            json!({"type": "input_json_delta", "partial_json": std::mem::replace(&mut block["input"], json!({})).to_string()})
        }
    };
    message["content"] = json!([]);
    let stop = message["stop_reason"].take();
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ];
    named_events(&events)
}

/// OpenAI's Responses API, which Codex speaks.
pub fn responses_stream(block: &Value, id: u64) -> String {
    let item = match block["name"].as_str() {
        None => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": block["text"]}]})
        }
        Some(name) if block["input"].is_string() => {
            json!({"type": "custom_tool_call", "call_id": block["id"], "name": name, "input": block["input"]})
        }
        // An MCP tool is spelt `namespace/name`.
        Some(name) => {
            let (namespace, name) = name
                .split_once('/')
                .map_or((None, name), |(namespace, name)| (Some(namespace), name));
            json!({"type": "function_call", "call_id": block["id"], "namespace": namespace, "name": name, "arguments": block["input"].to_string()})
        }
    };
    let usage = json!({"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050});
    named_events(&[
        json!({"type": "response.created", "response": {"id": format!("resp_{id}")}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": format!("resp_{id}"), "usage": usage}}),
    ])
}

pub fn gemini_stream(block: &Value) -> String {
    let part = match block["name"].as_str() {
        None => json!({"text": block["text"]}),
        Some(name) => json!({"functionCall": {"name": name, "args": block["input"]}}),
    };
    let answer = json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": 1050},
    });
    format!("data: {answer}\n\n")
}

fn named_events(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}
