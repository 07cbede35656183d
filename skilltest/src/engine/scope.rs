//! One test, with all that its steps look things up in.

use super::context::Context;
use crate::report::with_mode;
use crate::run::Record;
use crate::settings::RecordingMode;
use crate::suite::Test;

#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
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
        match self.rerun {
            Some(rerun) => {
                format!("{what}: {}", with_mode(rerun, mode, self.context.project().frontend))
            }
            None => format!("{what}: set `recordings` to `{mode}`"),
        }
    }
}
