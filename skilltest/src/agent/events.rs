//! What the readers of all agents' events share.

use serde_json::Value;

use super::session::Session;
use crate::problem::{Problem, Result};

/// Turns the output of one run of a program into its transcript.
pub(super) trait Events {
    /// An error ends the attempt at once. An event of an unknown kind is none.
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()>;

    /// Gets every line first, be it an event or not.
    fn line(&mut self, _line: &str, _session: &mut Session<'_>) {}

    /// Whether the events, now that there are no more, tell of an attempt that ran to its end.
    fn finish(&mut self, session: &mut Session<'_>) -> Result<()>;
}

impl Session<'_> {
    /// An error that the agent reports, whatever its exit status will be.
    pub(super) fn failed(&mut self, cause: &str) -> Problem {
        const REJECTIONS: &[&str] = &[
            "unauthorized",
            "unauthenticated",
            "authentication",
            "api key not valid",
            "invalid api key",
        ];
        let lower = cause.to_lowercase();
        self.was_rejected |= REJECTIONS.iter().any(|words| lower.contains(words));
        Problem::new(format!("the agent failed: {cause}"))
    }

    /// For agents that have no such limit of their own.
    pub(super) fn check_turns(&self) -> Result<()> {
        match self.project.settings.max_turns {
            Some(max) if self.transcript.turns > max.get() => Err(too_many_turns(max.get())),
            _ => Ok(()),
        }
    }

    /// `result` is how the agent says that it ended, if it does.
    pub(super) fn conclude(&self, result: Option<Result<()>>) -> Result<()> {
        result.unwrap_or_else(|| Err(Problem::new("the agent ended without a result")))?;
        if self.transcript.output.trim().is_empty() && self.transcript.calls().next().is_none() {
            return Err(Problem::new("the model answered with nothing"));
        }
        Ok(())
    }
}

pub(super) fn too_many_turns(max: u32) -> Problem {
    Problem::new(format!("the agent was not done after {max} turns"))
        .note("raise `max_turns` if it needs more")
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
