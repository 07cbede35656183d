//! Joins the parts of an answer that reached the limit on output tokens and was continued. Claude Code
//! gives only the last part as its result.

/// The main agent's answer so far.
#[derive(Default)]
pub(super) struct Answer {
    /// The text of the messages that the latest one continues.
    head: String,
    latest: String,
    /// Why the latest message ended, if the events say so.
    stop_reason: Option<String>,
    /// Whether the agent has written to its model since the latest message.
    is_prompted: bool,
}

impl Answer {
    pub fn begin_message(&mut self) {
        // Without partial messages the events have no stop reason, and only the agent's own request
        // to go on shows that the message was cut off.
        let was_cut_off =
            self.stop_reason.as_ref().map_or(self.is_prompted, |reason| reason == "max_tokens");
        let head = if was_cut_off { self.whole() } else { String::new() };
        *self = Self { head, ..Self::default() };
    }

    pub fn add_text(&mut self, text: &str) {
        self.latest += text;
    }

    pub fn note_stop(&mut self, reason: Option<&str>) {
        self.stop_reason = reason.map(str::to_owned).or(self.stop_reason.take());
    }

    pub fn note_prompt(&mut self) {
        self.is_prompted = true;
    }

    pub fn whole(&self) -> String {
        format!("{}{}", self.head, self.latest)
    }

    /// The whole answer, given the agent's `result`. That may be the last part, or all of it.
    pub fn ending_with(&self, result: &str) -> String {
        if result == self.whole() { result.to_owned() } else { format!("{}{result}", self.head) }
    }
}
