//! Stand-ins for what an agent would reach outside its workspace.

use serde::Serialize;

/// Its JSON goes into the fingerprint of an attempt, so the fields of a kind may only grow.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Mock {
    Command(FakeCommand),
}

/// One answer of a stand-in for a program. The first that fits a call is given.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct FakeCommand {
    pub program: String,
    /// The arguments that it answers, with spaces between them and `*` for any text.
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
