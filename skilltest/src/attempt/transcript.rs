//! The one model of what an agent said and did.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Usage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transcript {
    /// As the agent reported them.
    pub version: Option<String>,
    pub model: Option<String>,
    pub steps: Vec<Step>,
    /// The agent's last message.
    pub output: String,
    /// Answers from the model.
    pub turns: u32,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    pub seconds: f64,
    /// The agent's exit status, unless we stopped it.
    pub status: Option<i32>,
    #[serde(skip)]
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// The model begins an answer, which took these tokens.
    Turn(Option<Usage>),
    Say(String),
    Call(ToolCall),
    /// The prompt named this skill as a command, which loads it without a tool call.
    Invoke(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub tool: String,
    pub input: Value,
    /// The skill that this call tries to load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loads: Option<String>,
    pub outcome: Outcome,
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Worked,
    Failed,
    /// The agent's permissions did not allow it.
    Denied,
    /// The attempt ended before its result.
    Unfinished,
}

impl Transcript {
    pub(super) fn begin_turn(&mut self, usage: Option<Usage>) {
        self.turns += 1;
        self.steps.push(Step::Turn(usage));
        if let Some(usage) = usage {
            *self.usage.get_or_insert_default() += usage;
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.steps.iter().filter_map(|step| match step {
            Step::Call(call) => Some(call),
            _ => None,
        })
    }

    /// Each try at loading a skill, and how it went.
    pub fn loads(&self) -> impl Iterator<Item = (&str, Outcome)> {
        self.steps.iter().filter_map(|step| match step {
            Step::Call(call) => Some((call.loads.as_deref()?, call.outcome)),
            Step::Invoke(skill) => Some((skill, Outcome::Worked)),
            Step::Turn(_) | Step::Say(_) => None,
        })
    }

    pub fn skills_loaded(&self) -> BTreeSet<&str> {
        self.loads()
            .filter(|(_, outcome)| *outcome == Outcome::Worked)
            .map(|(skill, _)| skill)
            .collect()
    }

    pub fn has_loaded(&self, skill: &str) -> bool {
        self.loads().any(|load| load == (skill, Outcome::Worked))
    }

    pub fn has_tried(&self, skill: &str) -> bool {
        self.loads().any(|(tried, _)| tried == skill)
    }

    pub fn denied(&self) -> impl Iterator<Item = &ToolCall> {
        self.calls().filter(|call| call.outcome == Outcome::Denied)
    }
}

impl ToolCall {
    /// Whether a check that names `tool` means this call.
    pub fn is(&self, tool: &str) -> bool {
        self.tool.eq_ignore_ascii_case(tool)
    }

    /// The input as `key: value` lines, with text as itself and not as JSON spells it.
    pub fn input_text(&self) -> String {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match &self.input {
            Value::Object(fields) => fields
                .iter()
                .map(|(key, value)| format!("{key}: {}", plain(value)))
                .collect::<Vec<_>>()
                .join("\n"),
            other => plain(other),
        }
    }
}
