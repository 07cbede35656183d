//! The MCP servers that an agent is given, real or mocked. Their JSON is hashed into the
//! fingerprints of recordings, so fields may be added but not changed.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use json::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::problem::{Problem, Result};
use crate::settings::Project;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct McpServer {
    pub name: String,
    pub kind: ServerKind,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ServerKind {
    /// The real server that the plugin or a staged `.mcp.json` declares under this name.
    Declared,
    Real(RealServer),
    Mock(Vec<MockTool>),
}

/// An entry of a `.mcp.json`. It has a `command` or a `url`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RealServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    #[serde(rename = "type")]
    pub transport: Option<String>,
    /// The folders against which the server's relative paths are resolved.
    #[serde(skip)]
    pub bases: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct MockTool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the tool's input. Null accepts any object.
    pub input_schema: Value,
    /// The expected inputs, by dotted path. A call that does not meet them fails the case.
    pub expect: Map<String, Value>,
    /// A call gets the first answer whose condition matches and that is not used up.
    pub answers: Vec<MockAnswer>,
    /// The content of the files that answers can insert with `{{file:…}}`, by path.
    pub files: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct MockAnswer {
    pub when: Condition,
    pub body: MockBody,
    pub is_error: bool,
    /// Whether the answer is given only once.
    pub is_once: bool,
    pub delay_ms: u32,
}

/// When a mock's answer applies. Every field that is set must match the call's input.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Condition {
    /// The whole input must equal this value.
    pub equals: Option<Value>,
    /// Patterns for top-level fields of the input, by field name.
    pub patterns: BTreeMap<String, String>,
    pub schema: Option<Value>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MockBody {
    Text(String),
    /// Text with `{{input.…}}` and `{{file:…}}` placeholders.
    Template(String),
    /// The judge's model makes up the tool's answer, following these instructions.
    Played {
        instructions: String,
        abort_when: Option<String>,
    },
}

impl Default for MockBody {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl McpServer {
    /// Reads the servers in `value`: the content of a `.mcp.json`, the path of such a file, or a
    /// list of the names of declared servers.
    pub fn all_in(value: &Value, bases: &[PathBuf], project: &Project) -> Result<Vec<Self>> {
        let declared =
            |name: &str| Self { name: name.trim().to_owned(), kind: ServerKind::Declared };
        match value.get("mcpServers").unwrap_or(value) {
            Value::Null => Ok(Vec::new()),
            Value::String(file) if file.ends_with(".json") => {
                let file = bases
                    .iter()
                    .map(|base| base.join(file))
                    .find(|file| file.exists())
                    .unwrap_or(file.into());
                let document = project.read(&file)?;
                let servers = document.root().value;
                Self::all_in(
                    if servers.is_object() { servers } else { &Value::Bool(false) },
                    bases,
                    project,
                )
            }
            Value::String(names) => Ok(names.split(',').map(declared).collect()),
            Value::Array(items) => Ok(items
                .iter()
                .map(|item| Self::all_in(item, bases, project))
                .collect::<Result<Vec<_>>>()?
                .concat()),
            Value::Object(servers) => {
                let wanted = servers.iter().filter(|(_, entry)| **entry != false);
                let server = |(name, entry): (&String, &Value)| match entry {
                    Value::Bool(_) | Value::Null => Ok(declared(name)),
                    _ => RealServer::of(name, entry, bases)
                        .map(|real| Self { name: name.clone(), kind: ServerKind::Real(real) }),
                };
                wanted.map(server).collect()
            }
            _ => {
                Err(Problem::new("`mcp_servers` is in the shape of a `.mcp.json`, or lists names"))
            }
        }
    }

    pub fn tools(&self) -> &[MockTool] {
        if let ServerKind::Mock(tools) = &self.kind { tools } else { &[] }
    }
}

impl RealServer {
    fn of(name: &str, entry: &Value, bases: &[PathBuf]) -> Result<Self> {
        let wrong = |why: &dyn Display| {
            Problem::new(format!("the MCP server `{name}` is not as in a `.mcp.json`: {why}"))
        };
        let server = Self::deserialize(entry).map_err(|error| wrong(&error))?;
        if server.command.is_some() == server.url.is_some() {
            return Err(wrong(&"it needs either a `command` or a `url`"));
        }
        Ok(Self { bases: bases.to_vec(), ..server })
    }

    /// The user's file that `word` names by a relative path. `word` is the command or an argument.
    pub fn file_named(&self, word: &str) -> Option<PathBuf> {
        let is_path = word.contains(['/', '.']) && Path::new(word).is_relative();
        self.bases
            .iter()
            .filter(|_| is_path)
            .map(|base| base.join(word))
            .find(|file| file.is_file())
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.command.iter().chain(&self.args).filter_map(|word| self.file_named(word))
    }
}

impl MockTool {
    /// Appends `answer`. Earlier answers with the same condition become single-use, so repeated
    /// calls get the answers in order, and the last one repeats.
    pub fn add(&mut self, answer: MockAnswer) {
        self.answers
            .iter_mut()
            .filter(|earlier| earlier.when == answer.when)
            .for_each(|earlier| earlier.is_once = true);
        self.answers.push(answer);
    }

    /// Whether a call to this tool can fail the case by itself.
    pub fn has_demands(&self) -> bool {
        let may_abort = |answer: &MockAnswer| {
            matches!(answer.body, MockBody::Played { abort_when: Some(_), .. })
        };
        !self.expect.is_empty() || self.answers.iter().any(may_abort)
    }
}
