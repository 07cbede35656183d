//! The built-in agent's tools: one row each.

use std::time::Instant;

use json::{Map, Value, json};

use super::files::{Files, ToolAnswer};
use super::skills::{Skills, Staged};
use crate::attempt::skill_of_file;
use crate::model::Tool;
use crate::problem::{Result, list, shorten};
use crate::settings::Seconds;
use crate::suite::Script;
use crate::workspace::{Ran, ScriptRunner, Workspace};

struct FileTool {
    name: &'static str,
    description: &'static str,
    /// The names of the parameters, which all take text. A `?` marks an optional one.
    parameters: &'static [&'static str],
    writes: bool,
    run: fn(&Files<'_>, &ToolInput<'_>) -> ToolAnswer,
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
    /// The skill that the agent started with, which the `skill` tool therefore does not offer.
    pub loaded: Option<String>,
    pub may_write: bool,
    pub workspace: &'a Workspace,
    pub always_runs_skills: bool,
    pub deadline: Instant,
}

struct ToolInput<'a>(&'a Value);

impl Toolbox<'_> {
    pub fn definitions(&self) -> Vec<Tool> {
        let file_tools = self.file_tools().map(FileTool::definition);
        self.skill_tool().into_iter().chain(file_tools).chain(self.run_skill_tool()).collect()
    }

    /// Runs `tool`. The outer `Err`, such as a missing interpreter, ends the attempt; the inner one goes to the model.
    pub fn call(&self, tool: &str, input: &Value) -> Result<ToolAnswer> {
        let input = ToolInput(input);
        let skill = |key: &str| input.text(key).and_then(|name| self.skills.choose(&name));
        Ok(match self.file_tools().find(|known| known.name == tool) {
            Some(tool) => (tool.run)(self.files, &input),
            None if tool == "skill" => skill("name").map(Staged::instructions),
            None if tool == "run_skill" => match skill("skill_name") {
                Ok(skill) => self.run_skill(skill, &input)?,
                Err(unknown) => Err(unknown),
            },
            None => Err(format!(
                "there is no tool `{tool}`; there are {}",
                list(self.definitions().iter().map(|tool| &tool.name))
            )),
        })
    }

    fn run_skill(&self, skill: &Staged, input: &ToolInput<'_>) -> Result<ToolAnswer> {
        let script = Script::new(input.or("script", ""), input.texts("args"), String::new());
        if !skill.path.join("scripts").is_dir() {
            let answer = format!(
                "`{}` is an instruction-only skill: it has no scripts. Follow its instructions:\n\n{}",
                skill.name,
                skill.instructions()
            );
            return Ok(if script.name.is_empty() { Ok(answer) } else { Err(answer) });
        }
        if script.name.is_empty() {
            let hint = "No script was run. Name one, as the skill's instructions say:";
            return Ok(Ok(format!("{hint}\n\n{}", skill.instructions())));
        }
        let runner = ScriptRunner {
            workspace: self.workspace,

            staged: &skill.path,
            source: skill.source.as_deref(),
        };
        let timeout = Seconds(self.deadline.saturating_duration_since(Instant::now()));
        Ok(match runner.run(&script, timeout)? {
            Ran::Refused(why) => Err(why.to_string()),
            Ran::Exited { status: 0, stdout, .. } => Ok(shorten(&stdout, 100_000)),
            Ran::Exited { status, stdout, stderr } => {
                let stdout = shorten(&stdout, 100_000);
                Err(format!("the script exited with status {status}\n{stdout}{stderr}"))
            }
        })
    }

    /// The `run_skill` tool. It is left out where `skill` would do as well, since every tool distracts a small model.
    fn run_skill_tool(&self) -> Option<Tool> {
        let names: Vec<&str> = self.skills.offered().map(|skill| &*skill.name).collect();
        let is_of_use = self.skills.have_scripts() || self.always_runs_skills;
        let properties = json!({
            "skill_name": {"type": "string", "enum": names},
            "script": {"type": "string"},
            "args": {"type": "array", "items": {"type": "string"}},
        });
        (is_of_use && !names.is_empty()).then(|| Tool {
            name: "run_skill",
            description: "Run a script from a skill's scripts folder. Without a script, get the skill's instructions.".to_owned(),
            parameters: json!({"type": "object", "properties": properties, "required": ["skill_name"]}),
        })
    }

    pub fn skill_loaded_by(&self, tool: &str, input: &Value, folders: &[&str]) -> Option<String> {
        let staged_name = |name: &str| {
            self.skills.choose(name).map_or_else(|_| name.to_owned(), |skill| skill.name.clone())
        };
        match tool {
            "skill" => input["name"].as_str().map(staged_name),
            "run_skill" => input["skill_name"].as_str().map(staged_name),
            "read" => skill_of_file(input["path"].as_str()?, folders),
            _ => None,
        }
    }

    fn file_tools(&self) -> impl Iterator<Item = &'static FileTool> {
        FILE_TOOLS.iter().filter(|tool| self.may_write || !tool.writes)
    }

    /// The `skill` tool. Small models choose best with the skills listed in it, and invent names without the `enum`.
    fn skill_tool(&self) -> Option<Tool> {
        let is_new = |skill: &&Staged| self.loaded.as_ref() != Some(&skill.name);
        let offered = Vec::from_iter(self.skills.offered().filter(is_new));
        let line = |skill: &&Staged| format!("- {}: {}", skill.name, skill.description);
        let listing = Vec::from_iter(offered.iter().map(line));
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

impl ToolInput<'_> {
    /// The argument `name` as text. Models often give a number, or a whole JSON document, where text was asked for.
    fn text(&self, name: &str) -> ToolAnswer {
        match &self.0[name] {
            Value::Null => Err(format!("the argument `{name}` is missing")),
            Value::String(text) => Ok(text.clone()),
            other => Ok(format!("{other:#}")),
        }
    }

    fn texts(&self, name: &str) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match &self.0[name] {
            Value::Null => Vec::new(),
            Value::Array(items) => items.iter().map(text).collect(),
            one => vec![text(one)],
        }
    }

    fn or(&self, name: &str, default: &str) -> String {
        self.text(name).unwrap_or_else(|_| default.to_owned())
    }
}
