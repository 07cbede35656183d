//! What an agent said and did, in the same form for every agent.

use std::collections::{BTreeSet, HashSet};

use json::Value;
use serde::{Deserialize, Serialize};

use super::detail::Detail;
use super::gap::Gap;
use super::tool::{GENERIC_NAMES, Outcome, Refusal, ToolCall};
use crate::mask::{Mask, Maskable};
use crate::model::Usage;
use crate::suite::ToolName;

/// About what a step takes in memory besides its text.
const STEP_BYTES: usize = 256;

/// The result of an unfinished call may still come if the call is among this many latest steps.
pub(crate) const OPEN_STEPS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Transcript {
    /// The agent's version. Both this and `model` are as the agent reported them.
    pub version: Option<String>,
    pub model: Option<String>,
    pub steps: Vec<Step>,
    /// The tools that the agent was offered, if that is known.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tools: BTreeSet<String>,
    /// The agent's last message.
    pub output: String,
    /// How many times the model answered.
    pub turns: u32,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    /// Without the time that it is known to have waited for its model API.
    pub seconds: f64,
    /// The agent's exit status, unless we stopped it.
    pub status: Option<i32>,
    /// Each call of a fake command: its name, then its arguments. See [`split_stdin`].
    #[serde(rename = "fake_calls", default, skip_serializing_if = "Vec::is_empty")]
    pub mock_calls: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub server_calls: Vec<ServerCall>,
    #[serde(default, skip_serializing_if = "Detail::is_everything")]
    pub detail: Detail,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_sandboxed: bool,
    /// Whether the agent listed the skill to its model without the description.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacked_description: bool,
    /// The hosts that its processes reached through our proxy, and those that we refused them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub refused_hosts: BTreeSet<String>,
    /// Notes on what the agent withheld from its model or from us, which may explain a failure.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub caveats: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub gaps: BTreeSet<Gap>,
    #[serde(skip)]
    pub stderr: String,
    /// Why the script of a script test was not started. Such a test is never replayed.
    #[serde(skip)]
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// The model begins an answer, which took these tokens.
    Turn(Option<Usage>),
    Say(String),
    Call(ToolCall),
    /// This skill loaded without a call of its own, as when the prompt names it as a command.
    Invoke(String),
    /// The user speaks again.
    Reply(String),
}

/// A call to an MCP tool, as its server saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ServerCall {
    pub tool: String,
    pub input: Value,
    pub output: String,
    pub verdict: ServerVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ServerVerdict {
    Ok,
    ToolError,
    /// The call broke what its mock expects.
    Violation,
}

/// The words of a fake command's call, and its input. That comes last, after a NUL, which no argument has.
pub(crate) fn split_stdin(call: &[String]) -> (&[String], &str) {
    let with_input =
        call.split_last().and_then(|(last, words)| Some((words, last.strip_prefix('\0')?)));
    with_input.unwrap_or((call, ""))
}

impl Transcript {
    pub fn begin_turn(&mut self, usage: Option<Usage>) {
        self.turns += 1;
        self.steps.push(Step::Turn(usage));
        if let Some(usage) = usage {
            *self.usage.get_or_insert_default() += usage;
        }
    }

    /// For agents that do not mark their model's answers: one begins after each tool's result.
    pub fn ensure_turn(&mut self) {
        let has_result =
            |step: &Step| matches!(step, Step::Call(call) if call.outcome != Outcome::Unfinished);
        if self.turns == 0 || self.steps.last().is_some_and(has_result) {
            self.begin_turn(None);
        }
    }

    pub fn say(&mut self, text: &str) {
        text.clone_into(&mut self.output);
        self.steps.push(Step::Say(text.to_owned()));
    }

    /// Adds the agent's answer to a further message of the user's.
    pub fn continue_with(&mut self, reply: &str, mut next: Self) {
        let mut steps = std::mem::take(&mut self.steps);
        steps.push(Step::Reply(reply.to_owned()));
        steps.append(&mut next.steps);
        next.caveats.append(&mut self.caveats);
        next.gaps.append(&mut self.gaps);
        next.hosts.append(&mut self.hosts);
        next.refused_hosts.append(&mut self.refused_hosts);
        if let Some(usage) = &mut next.usage {
            *usage += self.usage.unwrap_or_default();
        }
        *self = Self {
            steps,
            detail: self.detail.min(next.detail),
            lacked_description: self.lacked_description,
            turns: self.turns + next.turns,
            usage: next.usage.or(self.usage),
            cost_usd: self.cost_usd.zip(next.cost_usd).map(|(a, b)| a + b),
            seconds: ((self.seconds + next.seconds) * 1000.0).round() / 1000.0,
            version: next.version.or(self.version.take()),
            model: next.model.or(self.model.take()),
            ..next
        };
    }

    pub fn calls_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut ToolCall> {
        self.steps.iter_mut().filter_map(|step| match step {
            Step::Call(call) => Some(call),
            _ => None,
        })
    }

    pub fn call_with(&mut self, id: &str) -> Option<&mut ToolCall> {
        self.calls_mut().rfind(|call| call.id == id)
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.steps.iter().filter_map(|step| match step {
            Step::Call(call) => Some(call),
            _ => None,
        })
    }

    /// Whether the agent is known to have no such `tool`, so that a check of it could only go one way.
    pub fn lacks(&self, tool: &ToolName) -> bool {
        let is_of = |call: &ToolCall| call.is_of(tool) != Ok(false);
        let mut have_run = self.calls().filter(|call| call.outcome.has_run());
        match tool {
            ToolName::Loading(_) => false,
            ToolName::Exact(name) if GENERIC_NAMES.contains(&&**name) => false,
            // A subagent may have tools that the agent's own list does not.
            _ if self.calls().any(|call| call.outcome.has_run() && is_of(call)) => false,
            // With no list, a call shows at least that the agent has another name for the tool.
            ToolName::Exact(name) if self.tools.is_empty() => {
                have_run.any(|call| call.names().iter().any(|own| own.eq_ignore_ascii_case(name)))
            }
            _ => {
                let mut offered =
                    self.tools.iter().map(|name| ToolCall::new(name, Value::Null, &[]));
                !self.tools.is_empty() && !offered.any(|call| is_of(&call))
            }
        }
    }

    /// Each try at loading a skill, and how it went.
    pub fn loads(&self) -> impl Iterator<Item = (&str, Outcome)> {
        self.steps.iter().filter_map(Step::load)
    }

    pub fn skills_loaded(&self) -> BTreeSet<&str> {
        let loaded = self.loads().filter(|(_, outcome)| *outcome == Outcome::Worked);
        loaded.map(|(skill, _)| skill).collect()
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

    /// Gives up detail until the steps fit into `max_bytes`.
    pub fn abridge(&mut self, max_bytes: usize) {
        if self.detail == Detail::Everything && self.bytes() > max_bytes {
            self.detail = Detail::Calls;
        }
        if self.detail == Detail::Calls {
            self.calls_mut().for_each(|call| call.output = String::new());
            if self.bytes() > max_bytes {
                self.detail = Detail::Loads;
            }
        }
        if self.detail == Detail::Loads {
            let (mut left, mut seen) = (self.steps.len(), HashSet::new());
            let mut is_new = |(skill, outcome): (&str, _)| seen.insert((skill.to_owned(), outcome));
            self.steps.retain(|step| {
                left -= 1;
                match step {
                    _ if left == 0 => true,
                    Step::Call(call) if call.outcome == Outcome::Unfinished => left < OPEN_STEPS,
                    step => step.load().is_some_and(&mut is_new),
                }
            });
        }
    }

    fn bytes(&self) -> usize {
        let text = |step: &Step| match step {
            Step::Turn(_) => 0,
            Step::Say(text) | Step::Invoke(text) | Step::Reply(text) => text.len(),
            Step::Call(call) => call.input_text().len() + call.output.len() + STEP_BYTES,
        };
        self.steps.iter().map(|step| STEP_BYTES + text(step)).sum()
    }

    /// Why steps may be missing, for a check that needs this much detail.
    pub fn missing_steps(&self, needed: Detail) -> impl Iterator<Item = Gap> {
        let lost = if self.detail == Detail::Text { Gap::TextOnly } else { Gap::Abridged };
        let unseen =
            [Gap::UnreadEvent, Gap::HiddenCalls].into_iter().filter(|gap| self.gaps.contains(gap));
        (self.detail < needed).then_some(lost).into_iter().chain(unseen)
    }

    /// The placeholders that stand for secrets in its attempt.
    pub fn masks(&self) -> impl Iterator<Item = &str> {
        self.gaps.iter().filter_map(|gap| match gap {
            Gap::Masked(placeholder) => Some(&**placeholder),
            _ => None,
        })
    }
}

/// It is masked once it is parsed, since a secret may equal a word of the agent's own protocol.
impl Maskable for Transcript {
    fn mask(&mut self, mask: &Mask) {
        for step in &mut self.steps {
            match step {
                Step::Say(text) | Step::Reply(text) => text.mask(mask),
                Step::Call(call) => {
                    call.input.mask(mask);
                    call.output.mask(mask);
                }
                Step::Turn(_) | Step::Invoke(_) => {}
            }
        }
        for call in &mut self.server_calls {
            call.input.mask(mask);
            call.output = mask.message(&call.output).into_inner();
        }
        self.output.mask(mask);
        self.stderr.mask(mask);
        self.mock_calls.mask(mask);
        for texts in [&mut self.caveats, &mut self.hosts, &mut self.refused_hosts] {
            *texts = texts.iter().map(|text| mask.message(text).into_inner()).collect();
        }
    }
}

impl Step {
    pub fn load(&self) -> Option<(&str, Outcome)> {
        match self {
            Self::Call(call) => Some((call.loads.as_deref()?, call.outcome)),
            Self::Invoke(skill) => Some((skill, Outcome::Worked)),
            Self::Turn(_) | Self::Say(_) | Self::Reply(_) => None,
        }
    }
}
