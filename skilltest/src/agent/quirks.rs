//! What an agent can do, and what its events say only in words or do not say at all.

use std::collections::BTreeSet;

use crate::attempt::{Gap, Outcome, ToolCall, Transcript};

/// One agent's quirks. In `refusals` and `outages`, each text is how the result of a failed call
/// begins, and a `*` stands for any words.
pub(crate) struct Quirks {
    /// The agent did not run the call.
    pub(super) refusals: &'static [&'static str],
    /// A subagent could not reach its model. This may also begin a line of stderr.
    pub(super) outages: &'static [&'static str],
    /// What the agent prints to stderr when it waits for its model API.
    pub(super) retry: Option<&'static str>,
    /// The tools that start a subagent whose own calls are not reported.
    pub(super) silent_subagents: &'static [&'static str],
    /// Whether a command that fails is reported as a success.
    pub(super) hides_exits: bool,
    /// Whether the agent's events show the end of a model's answer, after which no further call belongs to it.
    pub ends_answers: bool,
    /// Whether the agent can load a plugin, with its hooks, subagents and commands.
    pub has_plugins: bool,
    /// Whether the agent can ask the user a question within its turn, through a tool that we serve.
    pub asks_user: bool,
    /// Given an MCP server's name, the prefix that the agent puts before its tools' names. `None` without MCP.
    pub mcp_prefix: Option<fn(&str) -> String>,
}

impl Quirks {
    pub(super) const NONE: Self = Self {
        refusals: &[],
        outages: &[],
        retry: None,
        silent_subagents: &[],
        hides_exits: false,
        ends_answers: false,
        has_plugins: false,
        asks_user: false,
        mcp_prefix: None,
    };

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

    pub(super) fn is_outage(&self, line: &str) -> bool {
        begins_with(self.outages, line)
    }
}

fn fails_with(beginnings: &[&str], call: &ToolCall) -> bool {
    let output = call.output.trim_start_matches("<tool_use_error>").trim_start_matches("Error: ");
    call.outcome == Outcome::Failed
        && begins_with(beginnings, output.lines().next().unwrap_or_default())
}

fn begins_with(beginnings: &[&str], line: &str) -> bool {
    beginnings.iter().any(|beginning| {
        let (start, rest) = beginning.split_once('*').unwrap_or((beginning, ""));
        line.strip_prefix(start).is_some_and(|after| after.contains(rest))
    })
}
