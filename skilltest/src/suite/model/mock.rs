//! Mocks of the things outside its workspace that an agent would use.

use serde::Serialize;

/// A mock's JSON is hashed into an attempt's fingerprint, so fields may be added but not changed.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Mock {
    Command(FakeCommand),
}

/// One response of a fake program. A call gets the first response that matches it.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct FakeCommand {
    pub program: String,
    /// The arguments that this response is for, joined by spaces. `*` matches any text.
    pub when: Option<String>,
    pub stdout: String,
    pub stderr: String,
    pub status: u8,
}

impl Mock {
    pub fn command(&self) -> Option<&FakeCommand> {
        match self {
            Self::Command(command) => Some(command),
        }
    }
}
