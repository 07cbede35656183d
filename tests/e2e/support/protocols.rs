//! One answer, as each model API spells it. It starts as a content block of Anthropic's.

use serde_json::{Value, json};

pub fn chat_completion(block: &Value, signature: Option<&str>) -> Value {
    let mut message = json!({"role": "assistant", "content": block["text"]});
    if block["type"] == "tool_use" {
        let function = json!({"name": block["name"], "arguments": block["input"].to_string()});
        message["tool_calls"] =
            json!([{"id": block["id"], "type": "function", "function": function}]);
    }
    if let Some(signature) = signature {
        message["tool_calls"][0]["extra_content"] =
            json!({"google": {"thought_signature": signature}});
    }
    json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "completion_tokens": 50}})
}

pub fn anthropic_stream(mut message: Value) -> String {
    let blocks = std::mem::replace(&mut message["content"], json!([]));
    let end = json!({"type": "message_delta", "delta": {"stop_reason": message["stop_reason"].take()}, "usage": {"output_tokens": 50}});
    // The output is not known yet.
    message["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in blocks.as_array().unwrap().iter().cloned().enumerate() {
        let kind = block["type"].clone();
        let mut take = |key: &str, empty| std::mem::replace(&mut block[key], empty);
        let deltas = match kind.as_str() {
            Some("text") => vec![json!({"type": "text_delta", "text": take("text", json!(""))})],
            Some("thinking") => vec![
                json!({"type": "thinking_delta", "thinking": take("thinking", json!(""))}),
                json!({"type": "signature_delta", "signature": take("signature", json!(""))}),
            ],
            _ => vec![
                json!({"type": "input_json_delta", "partial_json": take("input", json!({})).to_string()}),
            ],
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.extend([end, json!({"type": "message_stop"})]);
    named_events(&events)
}

pub fn response(block: &Value, signature: Option<&str>) -> Value {
    let item = match block["name"].as_str() {
        None => {
            json!({"type": "message", "id": "msg_1", "status": "completed", "role": "assistant", "content": [{"type": "output_text", "text": block["text"], "annotations": []}]})
        }
        Some(name) => {
            json!({"type": "function_call", "id": "fc_1", "status": "completed", "call_id": block["id"], "name": name, "arguments": block["input"].to_string()})
        }
    };
    let reasoning = signature.map(|signature| json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature}));
    let usage = json!({"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 50});
    json!({"status": "completed", "output": Value::from_iter(reasoning.into_iter().chain([item])), "usage": usage})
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
