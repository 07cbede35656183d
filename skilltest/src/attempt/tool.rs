//! Tool calls, and the generic names that work with every agent: `read`, `write`, `shell`, `skill`.

use std::fmt::{self, Display};

use json::Value;
use serde::{Deserialize, Serialize};

use super::paths::skill_of_file;
use crate::problem::Result;
use crate::suite::{CallPattern, Pattern, ToolName};

pub(super) const GENERIC_NAMES: &[&str] = &["read", "write", "shell", "skill"];

/// The agents' own names for the tools behind each generic name, in lower case.
const READ: &[&str] = &["read", "read_file", "read_many_files", "view"];
const WRITE: &[&str] = &[
    "write",
    "edit",
    "multiedit",
    "notebookedit",
    "write_file",
    "edit_file",
    "replace",
    "apply_patch",
    "file_change",
    "create",
];
const SHELL: &[&str] = &["bash", "powershell", "command_execution", "run_shell_command"];

/// Claude Code lists this tool under one name and calls it by the other.
const SUBAGENT: &[&str] = &["task", "agent"];

/// What different agents call one and the same tool.
const SYNONYMS: &[&[&str]] = &[
    &["read", "read_file", "view"],
    &["write", "write_file", "create"],
    &["edit", "multiedit", "edit_file", "replace", "apply_patch", "file_change"],
    &["shell", "bash", "powershell", "command_execution", "run_shell_command"],
    &["grep", "rg", "search_file_content"],
    SUBAGENT,
    &["webfetch", "web_fetch"],
    &["websearch", "web_search"],
    SKILL,
];

/// The tools that load a skill by its name, and the keys of inputs that name a skill or a file.
const SKILL: &[&str] = &["skill", "activate_skill"];
const NAME_KEYS: &[&str] = &["skill", "name"];
const PATH_KEYS: &[&str] = &["file_path", "filePath", "path"];

/// Programs that print a file. Codex has no other way to read one.
const READERS: &[&str] =
    &["cat", "head", "tail", "sed", "less", "more", "bat", "nl", "awk", "Get-Content"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    /// Matches a result to its call while the agent runs.
    #[serde(skip)]
    pub id: String,
    pub tool: String,
    pub input: Value,
    /// The skill that this call asks for, or whose text is in its result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loads: Option<String>,
    pub outcome: Outcome,
    pub output: String,
    /// Whether its result has been searched for the text of skills.
    #[serde(skip)]
    pub is_examined: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Worked,
    Failed,
    /// The agent's permissions did not allow it.
    Denied,
    /// The agent would not run it, as when there is no such tool.
    Refused,
    /// The attempt ended before its result.
    Unfinished,
}

impl Outcome {
    /// Whether the tool was started.
    pub fn has_run(self) -> bool {
        !matches!(self, Self::Denied | Self::Refused)
    }
}

impl ToolCall {
    /// A call that has no result yet, by an agent whose skills lie in the folders `skills`.
    pub fn new(tool: &str, input: Value, skills: &[&str]) -> Self {
        let mut call = Self {
            id: String::new(),
            tool: tool.to_owned(),
            input,
            loads: None,
            outcome: Outcome::Unfinished,
            output: String::new(),
            is_examined: false,
        };
        call.loads = if call.is_among(SKILL) {
            call.argument(NAME_KEYS).map(|name| name.trim().trim_start_matches('/').to_owned())
        } else {
            call.file_read().and_then(|file| skill_of_file(file, skills))
        };
        call
    }

    /// Whether a check that names `tool` means this call. The generic names count only in lower
    /// case, so that `Write` still means Claude Code's own tool.
    pub fn is(&self, tool: &str) -> bool {
        self.tool.eq_ignore_ascii_case(tool)
            || (self.is_among(SUBAGENT) && SUBAGENT.contains(&&*tool.to_lowercase()))
            || is_same_mcp_tool(&self.tool, tool)
            || match tool {
                "read" => self.is_among(READ) || self.prints_a_file(),
                "write" => self.is_among(WRITE),
                "shell" => self.is_among(SHELL),
                "skill" => self.loads.is_some(),
                _ => false,
            }
    }

    /// Whether it is a call of the tool that a check names.
    pub fn is_of(&self, tool: &ToolName) -> Result<bool> {
        Ok(match tool {
            ToolName::Exact(name) => self.is(name),
            ToolName::Like(pattern) => pattern.is_match(&self.names().join("\n"))?,
            ToolName::Loading(skill) => self.loads.as_ref() == Some(skill),
        })
    }

    /// Whether it is a call that `wanted` describes. `matches` applies a pattern to a part of its input.
    pub fn fits(
        &self,
        wanted: &CallPattern,
        matches: impl Fn(&str, &Pattern) -> Result<bool>,
    ) -> Result<bool> {
        let mut fits = self.is_of(&wanted.tool)?;
        if let Some(input) = &wanted.input {
            fits = fits
                && (matches(&self.input_text(), input)?
                    || matches(&self.input.to_string(), input)?);
        }
        for (name, pattern) in &wanted.arguments {
            fits = fits
                && self.argument_text(name).map_or(Ok(false), |text| matches(&text, pattern))?;
        }
        Ok(fits)
    }

    /// Its tool's name, and the other agents' names for that tool.
    pub fn names(&self) -> Vec<String> {
        let synonyms = SYNONYMS.iter().filter(|names| self.is_among(names)).copied().flatten();
        let of_server = self.tool.strip_prefix("mcp__").and_then(|name| name.split_once("__"));
        let of_server = of_server
            .into_iter()
            .flat_map(|(server, tool)| [format!("{server}-{tool}"), tool.to_owned()]);
        synonyms.map(|&name| name.to_owned()).chain(of_server).chain([self.tool.clone()]).collect()
    }

    /// `path` stands for whichever key the agent names a file with.
    pub fn argument_text(&self, name: &str) -> Option<String> {
        let keys = if name == "path" { PATH_KEYS } else { &[name] };
        keys.iter().find_map(|key| self.input.get(key)).map(plain)
    }

    /// The input as `key: value` lines, with text as itself and not as JSON spells it.
    pub fn input_text(&self) -> String {
        let Value::Object(fields) = &self.input else { return plain(&self.input) };
        let lines = fields.iter().map(|(key, value)| format!("{key}: {}", plain(value)));
        Vec::from_iter(lines).join("\n")
    }

    /// Whether it read a file whose path ends with `path`, with a tool that can show pictures.
    pub fn has_opened(&self, path: &str) -> bool {
        let file = self.file_read().filter(|_| self.outcome == Outcome::Worked);
        file.is_some_and(|file| file.replace('\\', "/").ends_with(path))
    }

    /// The file that it writes, for a tool that names one.
    pub fn file_written(&self) -> Option<&str> {
        self.argument(PATH_KEYS).filter(|_| self.is_among(WRITE))
    }

    fn is_among(&self, tools: &[&str]) -> bool {
        tools.iter().any(|tool| self.tool.eq_ignore_ascii_case(tool))
    }

    fn argument(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.input[key].as_str())
    }

    fn file_read(&self) -> Option<&str> {
        self.argument(PATH_KEYS).filter(|_| self.is_among(READ))
    }

    /// Whether it is a shell command that gives a file to one of the `READERS`.
    fn prints_a_file(&self) -> bool {
        let script = self.argument(&["command"]).filter(|_| self.is_among(SHELL));
        script.unwrap_or_default().split([';', '|', '&', '\n']).any(|command| {
            let mut words =
                command.split_whitespace().map(|word| word.trim_matches(['"', '\'', '(', ')']));
            words.next().is_some_and(|program| READERS.contains(&program))
                && !words.clone().any(|word| word.starts_with('>') || word.starts_with("-i"))
                && words.any(|word| !word.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
        })
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Claude Code calls a plugin's server `plugin_<plugin>_<server>`. Either name fits the other.
fn is_same_mcp_tool(a: &str, b: &str) -> bool {
    let is_longer = |long: &str, short: &str| {
        let both = long.strip_prefix("mcp__plugin_").zip(short.strip_prefix("mcp__"));
        both.is_some_and(|(long, short)| {
            long.strip_suffix(short)
                .is_some_and(|plugin| plugin.ends_with('_') && !plugin.contains("__"))
        })
    };
    is_longer(a, b) || is_longer(b, a)
}

/// Why a script was not started. Each variant holds the script's name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Refusal {
    NotAllowed(String),
    Outside(String),
    Missing(String),
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAllowed(name) => write!(f, "script '{name}' is not in run_skill_allowlist"),
            Self::Outside(name) => {
                write!(f, "script '{name}' is outside the skill's scripts folder")
            }
            Self::Missing(name) => {
                write!(f, "there is no script '{name}' in the skill's scripts folder")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use json::json;

    use super::*;

    #[test]
    fn a_shell_command_reads_only_if_it_prints_a_file() {
        for (command, reads) in [
            ("sed -n '1,80p' \"/w/notes.md\"", true),
            ("cd docs && cat ./notes.md", true),
            ("ls notes.md | head -n 3", false),
            ("cat > notes.md", false),
            ("sed -i s/a/b/ notes.md", false),
        ] {
            let call = ToolCall::new("command_execution", json!({"command": command}), &[]);
            assert_eq!(["read", "shell"].map(|tool| call.is(tool)), [reads, true], "{command}");
        }
    }

    #[test]
    fn a_capital_names_the_agents_own_tool() {
        let edit = ToolCall::new("Edit", json!({}), &[]);
        assert!(edit.is("write") && edit.is("edit") && !edit.is("Write"));
    }
}
