//! The built-in agent's tools: one row each.

use serde_json::{Map, Value, json};

use super::files::Files;
use super::skills::Skills;
use crate::attempt::inputs::skill_of_file;
use crate::model::Tool;
use crate::problem::list;

type Answer = Result<String, String>;

struct FileTool {
    name: &'static str,
    description: &'static str,
    /// All take text. A `?` marks those that may be left out.
    parameters: &'static [&'static str],
    writes: bool,
    run: fn(&Files<'_>, &Input<'_>) -> Answer,
}

const FILE_TOOLS: &[FileTool] = &[
    FileTool {
        name: "write",
        description: "Write a file.",
        parameters: &["path", "content"],
        writes: true,
        run: |files, input| files.write(&input.text("path")?, &input.text("content")?),
    },
    FileTool {
        name: "read",
        description: "Read a file.",
        parameters: &["path", "offset?"],
        writes: false,
        run: |files, input| {
            files.read(&input.text("path")?, input.or("offset", "1").parse().unwrap_or(1))
        },
    },
    FileTool {
        name: "edit",
        description: "Replace text that occurs once in an existing file.",
        parameters: &["path", "old", "new"],
        writes: true,
        run: |files, input| {
            files.edit(&input.text("path")?, &input.text("old")?, &input.text("new")?)
        },
    },
    FileTool {
        name: "list",
        description: "List a folder.",
        parameters: &["path?"],
        writes: false,
        run: |files, input| files.list(&input.or("path", ".")),
    },
    FileTool {
        name: "glob",
        description: "Find files by a glob.",
        parameters: &["pattern"],
        writes: false,
        run: |files, input| files.glob(&input.text("pattern")?),
    },
    FileTool {
        name: "grep",
        description: "Search files with a regular expression.",
        parameters: &["pattern", "path?"],
        writes: false,
        run: |files, input| files.grep(&input.text("pattern")?, &input.or("path", ".")),
    },
];

pub(super) struct Toolbox<'a> {
    pub files: &'a Files<'a>,
    pub skills: &'a Skills,
    /// The skill that the agent started with, which needs no offering.
    pub loaded: Option<String>,
    pub may_write: bool,
}

struct Input<'a>(&'a Value);

impl Toolbox<'_> {
    pub fn definitions(&self) -> Vec<Tool> {
        self.skill_tool().into_iter().chain(self.file_tools().map(FileTool::definition)).collect()
    }

    pub fn call(&self, tool: &str, input: &Value) -> Answer {
        let input = Input(input);
        match self.file_tools().find(|known| known.name == tool) {
            Some(tool) => (tool.run)(self.files, &input),
            None if tool == "skill" => self.skills.choose(&input.text("name")?),
            None => Err(format!(
                "there is no tool `{tool}`; there are {}",
                list(self.definitions().iter().map(|tool| &tool.name))
            )),
        }
    }

    pub fn skill_loaded_by(&self, tool: &str, input: &Value) -> Option<String> {
        match tool {
            "skill" => input["name"].as_str().map(str::to_owned),
            "read" => skill_of_file(input["path"].as_str()?),
            _ => None,
        }
    }

    fn file_tools(&self) -> impl Iterator<Item = &'static FileTool> {
        FILE_TOOLS.iter().filter(|tool| self.may_write || !tool.writes)
    }

    /// Small models choose best with the skills listed here, and invent names without the `enum`.
    fn skill_tool(&self) -> Option<Tool> {
        let offered: Vec<_> = self
            .skills
            .offered()
            .filter(|skill| self.loaded.as_ref() != Some(&skill.name))
            .collect();
        let listing: Vec<String> = offered
            .iter()
            .map(|skill| format!("- {}: {}", skill.name, skill.description))
            .collect();
        let names: Value = offered.iter().map(|skill| &*skill.name).collect();
        (!offered.is_empty()).then(|| Tool {
            name: "skill",
            description: format!("Load a skill when the request matches its description. The skills:\n{}", listing.join("\n")),
            parameters: json!({"type": "object", "properties": {"name": {"type": "string", "enum": names}}, "required": ["name"]}),
        })
    }
}

impl FileTool {
    fn definition(&self) -> Tool {
        let property =
            |name: &&str| (name.trim_end_matches('?').to_owned(), json!({"type": "string"}));
        let properties: Map<String, Value> = self.parameters.iter().map(property).collect();
        let required: Value =
            self.parameters.iter().copied().filter(|name| !name.ends_with('?')).collect();
        Tool {
            name: self.name,
            description: self.description.to_owned(),
            parameters: json!({"type": "object", "properties": properties, "required": required}),
        }
    }
}

impl Input<'_> {
    /// Models often give a number, or a whole JSON document, where text was asked for.
    fn text(&self, name: &str) -> Answer {
        match &self.0[name] {
            Value::Null => Err(format!("the argument `{name}` is missing")),
            Value::String(text) => Ok(text.clone()),
            other => Ok(format!("{other:#}")),
        }
    }

    fn or(&self, name: &str, default: &str) -> String {
        self.text(name).unwrap_or_else(|_| default.to_owned())
    }
}
