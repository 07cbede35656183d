//! What an agent's events say only in words, or do not say at all.

use std::collections::BTreeSet;

use crate::attempt::{Gap, Outcome, ToolCall, Transcript};

/// Each text is how the result of a failed call begins. A `*` in it stands for any words.
pub(crate) struct Quirks {
    /// The agent did not run the call.
    pub(super) refusals: &'static [&'static str],
    /// A subagent could not reach its model.
    pub(super) outages: &'static [&'static str],
    /// The tools that start a subagent whose own calls are not reported.
    pub(super) silent_subagents: &'static [&'static str],
    /// Whether a command that fails is reported as a success.
    pub(super) hides_exits: bool,
}

impl Quirks {
    pub(super) const NONE: Self =
        Self { refusals: &[], outages: &[], silent_subagents: &[], hides_exits: false };

    /// Marks the calls that were refused, and notes what the agent has not shown.
    pub fn interpret(&self, transcript: &mut Transcript) {
        let mut gaps = BTreeSet::new();
        for call in transcript.calls_mut() {
            if fails_with(self.refusals, call) {
                call.outcome = Outcome::Refused;
            }
            if call.outcome.has_run() && self.silent_subagents.contains(&&*call.tool) {
                gaps.insert(Gap::HiddenCalls);
            }
            if self.hides_exits && call.is("shell") {
                gaps.insert(Gap::HiddenExits);
            }
        }
        transcript.gaps.append(&mut gaps);
    }

    /// The call of a subagent that could not reach its model.
    pub fn outage<'t>(&self, transcript: &'t Transcript) -> Option<&'t ToolCall> {
        transcript.calls().find(|call| fails_with(self.outages, call))
    }
}

fn fails_with(beginnings: &[&str], call: &ToolCall) -> bool {
    let output = call.output.trim_start_matches("<tool_use_error>").trim_start_matches("Error: ");
    let line = output.lines().next().unwrap_or_default();
    let begins = |beginning: &&str| {
        let (start, rest) = beginning.split_once('*').unwrap_or((beginning, ""));
        line.strip_prefix(start).is_some_and(|after| after.contains(rest))
    };
    call.outcome == Outcome::Failed && beginnings.iter().any(begins)
}
