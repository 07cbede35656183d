//! Stand-ins for programs and MCP tools, as a case written in Rust declares them.

use crate::suite::FakeCommand;
use crate::suite::{McpServer, MockAnswer, MockBody, MockTool, ServerKind};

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

/// One answer of a mocked MCP tool. See [`Eval::fake_tool`](crate::Eval::fake_tool).
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeTool {
    server: String,
    tool: String,
    answer: MockAnswer,
}

impl FakeTool {
    /// Has `tool` of `server` answer with `text`. Checks know the tool as `mcp__<server>__<tool>`.
    pub fn new(
        server: impl Into<String>,
        tool: impl Into<String>,
        text: impl Into<String>,
    ) -> Self {
        let answer = MockAnswer { body: MockBody::Text(text.into()), ..MockAnswer::default() };
        Self { server: server.into(), tool: tool.into(), answer }
    }

    /// Answers only calls whose `field` has this text, or this number or other value as JSON.
    pub fn when(mut self, field: impl Into<String>, value: &str) -> Self {
        self.answer.when.patterns.insert(field.into(), format!("^{}$", regex::escape(value)));
        self
    }

    /// Makes the answer an error of the tool.
    pub fn error(mut self) -> Self {
        self.answer.is_error = true;
        self
    }

    pub(super) fn add_to(self, servers: &mut Vec<McpServer>) {
        let server = servers
            .iter()
            .position(|server| server.name == self.server)
            .map(|at| servers.remove(at));
        let mut tools = server.map(|server| server.tools().to_vec()).unwrap_or_default();
        let at = tools.iter().position(|tool| tool.name == self.tool).unwrap_or_else(|| {
            tools.push(MockTool { name: self.tool, ..MockTool::default() });
            tools.len() - 1
        });
        tools[at].add(self.answer);
        servers.push(McpServer { name: self.server, kind: ServerKind::Mock(tools) });
    }
}
