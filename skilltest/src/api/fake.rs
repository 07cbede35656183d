//! A stand-in for a program, as a case written in Rust declares it.

use crate::suite::FakeCommand;

/// One answer of a stand-in for a program, such as `gh`. See [`Eval::fake`](crate::Eval::fake).
///
/// Unless told otherwise it answers every call, prints nothing and succeeds.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fake(pub(super) FakeCommand);

impl Fake {
    /// An answer of the program of this name.
    pub fn new(program: impl Into<String>) -> Self {
        Self(FakeCommand { program: program.into(), ..FakeCommand::default() })
    }

    /// Answers only these arguments, with spaces between them and `*` for any text.
    pub fn when(self, arguments: impl Into<String>) -> Self {
        Self(FakeCommand { when: Some(arguments.into()), ..self.0 })
    }

    /// What it prints.
    pub fn stdout(self, text: impl Into<String>) -> Self {
        Self(FakeCommand { stdout: text.into(), ..self.0 })
    }

    /// What it prints as an error.
    pub fn stderr(self, text: impl Into<String>) -> Self {
        Self(FakeCommand { stderr: text.into(), ..self.0 })
    }

    /// The status that it ends with.
    pub fn exit_code(self, status: u8) -> Self {
        Self(FakeCommand { status, ..self.0 })
    }
}
