//! What the readers of all agents' events share.

use serde_json::Value;

use super::session::Session;
use crate::problem::Result;

/// Turns the output of one run of a program into its transcript.
pub(super) trait Events {
    /// An error ends the attempt at once. An event of an unknown kind is none.
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()>;

    /// Gets every line first, be it an event or not.
    fn line(&mut self, _line: &str, _session: &mut Session<'_>) {}

    /// Whether the events, now that there are no more, tell of an attempt that ran to its end.
    fn finish(&mut self, session: &mut Session<'_>) -> Result<()>;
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
