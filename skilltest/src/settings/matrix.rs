//! Several agents or models, on each of which every test runs.

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};

use super::project::Project;
use crate::problem::{Problem, Result};

/// The settings in which entries may differ.
const KEYS: &[&str] = &[
    "name",
    "agent",
    "model",
    "provider",
    "adapter",
    "allowed_tools",
    "max_turns",
    "max_tokens",
    "temperature",
    "preload_skill",
];

/// Settings that are laid over the project's. An agent's name alone stands for `agent: <name>`.
#[derive(Clone, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct MatrixEntry(#[cfg_attr(test, schemars(with = "Value"))] Map<String, Value>);

impl<'de> Deserialize<'de> for MatrixEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Object(keys) => Ok(Self(keys)),
            agent @ Value::String(_) => Ok(Self(Map::from_iter([("agent".to_owned(), agent)]))),
            _ => Err(de::Error::custom(
                "an entry is an agent's name, or settings such as `{agent: claude, model: haiku}`",
            )),
        }
    }
}

impl MatrixEntry {
    /// From its own keys alone, so that adding an entry renames no test.
    fn name(&self, project: &Project) -> String {
        let text = |key: &str| self.0.get(key)?.as_str();
        let adapter = project.settings.command_adapter().filter(|_| self.0.contains_key("adapter"));
        let agent =
            adapter.map(|adapter| adapter.name.as_deref().unwrap_or("command")).or(text("agent"));
        text("name").map_or_else(
            || Vec::from_iter(agent.into_iter().chain(text("model"))).join("-"),
            str::to_owned,
        )
    }

    fn over(&self, project: &Project) -> Result<Project> {
        let mut project = project.clone();
        if self.0.contains_key("adapter") {
            project.settings.agent = None;
        }
        for (key, value) in self.0.iter().filter(|(key, _)| *key != "name") {
            if !KEYS.contains(&&**key) {
                return Err(Problem::new(format!("an entry cannot set `{key}`"))
                    .suggest(key, KEYS.iter().copied()));
            }
            project.settings.apply(key, value)?;
        }
        project.settings.anchor_paths(&project.root);
        project.adopt_adapter().map(|()| project)
    }
}

impl Project {
    /// The project as each entry of the matrix sees it, with the entry's name.
    pub fn matrix(&self) -> Result<Vec<(String, Self)>> {
        let entry = |entry: &MatrixEntry| {
            let project = entry.over(self)?;
            match entry.name(&project) {
                name if name.trim().is_empty() => {
                    Err(Problem::new("an entry needs an `agent`, a `model` or a `name`"))
                }
                name => Ok((name, project)),
            }
        };
        let entries = self.settings.matrix.iter().map(entry);
        entries
            .collect::<Result<_>>()
            .map_err(|problem| problem.note("this is in the setting `matrix`"))
    }
}
