//! What the readers of all agents' events share.

use std::borrow::Cow;
use std::sync::LazyLock;

use json::Value;
use regex::{Captures, Regex};

use super::session::Session;
use crate::problem::Result;

/// Turns the output of one run of a program into its transcript.
pub(super) trait Events {
    /// Reads one event. An error ends the attempt at once, so an event of an unknown kind is ignored.
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()>;

    /// Gets every line first, be it an event or not.
    fn line(&mut self, _line: &str, _session: &mut Session<'_>) {}

    /// Called after the last event. Fails unless the events show that the attempt ran to its end.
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

pub(super) enum Line {
    Event(Value),
    /// The line begins like an event, but is not valid JSON.
    Damaged,
    Other,
}

pub(super) fn parse_event(line: &str) -> Line {
    match json::from_str(line).or_else(|_| json::from_str(&without_lone_surrogates(line))) {
        Ok(event @ Value::Object(_)) => Line::Event(event),
        Err(_)
            if line.contains("{\"type\":")
                || (line.starts_with('{') && line.contains("\"type\"")) =>
        {
            Line::Damaged
        }
        _ => Line::Other,
    }
}

/// JavaScript prints half a surrogate pair where it has cut a text inside an emoji. No Rust string
/// can hold one, so it becomes the replacement character.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    // The first two alternatives match valid escapes, to skip them: a whole pair, and an escaped backslash.
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\\\|(\\ud[89a-f][0-9a-f]{2})")
            .expect("it is valid")
    });
    ESCAPES.replace_all(json, |found: &Captures<'_>| {
        found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned()
    })
}
