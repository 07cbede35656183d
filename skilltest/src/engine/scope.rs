//! One test, with all that its steps look things up in.

use regex::Regex;

use super::context::Context;
use crate::run::Record;
use crate::settings::{Frontend, RecordingMode};
use crate::suite::Test;

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub test: &'a Test,
    pub context: &'a Context,
    /// The command that runs this test alone. An experiment's tests have none.
    pub rerun: Option<&'a str>,
}

impl Scope<'_> {
    pub fn blank_record(self) -> Record {
        Record::new(self.test, &self.context.settings)
    }

    /// A note that says `what` to do, and how to run the test with `recordings` set to `mode`.
    pub fn hint(self, what: &str, mode: RecordingMode) -> String {
        match (self.rerun, self.context.project().frontend) {
            (Some(rerun), Frontend::Cargo) => {
                format!("{what}: SKILLTEST_RECORDINGS={mode} {rerun}")
            }
            (Some(rerun), Frontend::Command) => {
                let earlier = Regex::new(r" --recordings[ =]\w+").expect("it is valid");
                format!("{what}: {} --recordings {mode}", earlier.replace_all(rerun, ""))
            }
            (None, _) => format!("{what}: set `recordings` to `{mode}`"),
        }
    }
}
