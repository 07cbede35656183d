//! Tool calls and usage, in a form that suits a snapshot.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::attempt::{self, ToolCall};
use crate::settings::Redactions;

/// The lines that agents add to a tool's result, and that differ each time: a subagent's id and
/// duration in Claude Code, and a command's process group in Gemini CLI.
static UNSTEADY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(agentId|duration_ms|Process Group PGID|Background PIDs): [^\n<]*")
        .expect("it is valid")
});

/// One use of a tool. See [`Attempt::calls`](crate::Attempt::calls).
///
/// The workspace's path is written `[WORKSPACE]`, and the setting `redactions` applies.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Call {
    /// The agent's own name for the tool.
    pub tool: String,
    /// The arguments, with their keys in alphabetical order.
    pub input: serde_json::Value,
    /// What the model was shown.
    pub result: String,
    /// How it went.
    pub outcome: Outcome,
}

/// How a [`Call`] went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The tool ran and reported no error.
    Worked,
    /// The tool ran and reported an error.
    Failed,
    /// The agent's permissions did not allow it.
    Denied,
    /// The agent would not run it, as when there is no such tool.
    Refused,
    /// The attempt ended before its result.
    Unfinished,
}

/// What an attempt took of the model. See [`Attempt::usage`](crate::Attempt::usage).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// How many times the model answered.
    pub turns: u32,
    /// The tokens that it read, whether from a cache or not.
    pub input_tokens: u64,
    /// The tokens that it wrote.
    pub output_tokens: u64,
}

impl Call {
    pub(super) fn of(call: &ToolCall, redactions: &Redactions) -> Self {
        let outcome = match call.outcome {
            attempt::Outcome::Worked => Outcome::Worked,
            attempt::Outcome::Failed => Outcome::Failed,
            attempt::Outcome::Denied => Outcome::Denied,
            attempt::Outcome::Refused => Outcome::Refused,
            attempt::Outcome::Unfinished => Outcome::Unfinished,
        };
        let mut input = serde_json::json!(call.input);
        input.sort_all_objects();
        redact(&mut input, redactions);
        let result =
            redactions.apply(UNSTEADY.replace_all(&call.output, "$1: [VARIES]").into_owned());
        Self { tool: call.tool.clone(), input, result, outcome }
    }
}

fn redact(value: &mut serde_json::Value, redactions: &Redactions) {
    match value {
        serde_json::Value::String(text) => *text = redactions.apply(std::mem::take(text)),
        serde_json::Value::Array(items) => {
            items.iter_mut().for_each(|item| redact(item, redactions))
        }
        serde_json::Value::Object(fields) => {
            fields.values_mut().for_each(|field| redact(field, redactions))
        }
        _ => {}
    }
}
