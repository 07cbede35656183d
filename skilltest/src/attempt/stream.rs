//! A transcript as `transcript.jsonl`, for attempts that left no stream of their own. It has the
//! shape of Claude Code's `stream-json`, which is what tools built around BMad's runner read.

use json::{Value, json};

use super::tool::{Outcome, ToolCall};
use super::transcript::{Step, Transcript};

pub(crate) fn of(transcript: &Transcript) -> String {
    let steps = (0..transcript.steps.len()).flat_map(|index| events_of_step(transcript, index));
    steps.chain([result_event(transcript)]).map(|event| format!("{event}\n")).collect()
}

pub(crate) fn events_of_step(transcript: &Transcript, index: usize) -> Vec<Value> {
    match &transcript.steps[index] {
        Step::Turn(_) => Vec::new(),
        Step::Say(text) => vec![message("assistant", json!({"type": "text", "text": text}))],
        Step::Reply(text) => vec![reply_event(text)],
        Step::Invoke(skill) => {
            vec![json!({"type": "system", "subtype": "skill_loaded", "skill": skill})]
        }
        Step::Call(call) => {
            let (id, is_error) = (format!("call_{index}"), call.outcome != Outcome::Worked);
            let ToolCall { tool, input, output, .. } = call;
            let request = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
            let result = json!({
                "type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error,
            });
            vec![message("assistant", request), message("user", result)]
        }
    }
}

fn message(role: &str, block: Value) -> Value {
    json!({"type": role, "message": {"role": role, "content": [block]}})
}

pub(crate) fn reply_event(text: &str) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": text}})
}

pub(crate) fn result_event(transcript: &Transcript) -> Value {
    json!({
        "type": "result", "subtype": "success", "result": transcript.output,
        "num_turns": transcript.turns, "usage": transcript.usage,
    })
}
