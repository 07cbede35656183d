//! Several agents or models, on each of which every test runs.

use super::layers;
use super::table::Settings;
use super::values::MatrixEntry;
use crate::problem::{Problem, Result};

/// The settings in which entries may differ.
const ENTRY_KEYS: &[&str] = &[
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

/// The name and the settings of each entry of the matrix.
pub(crate) fn matrix_settings(settings: &Settings) -> Result<Vec<(String, Settings)>> {
    let resolve = |entry: &MatrixEntry| {
        let settings = overlay(entry, settings.clone())?;
        let name = name(entry, &settings);
        if name.trim().is_empty() {
            return Err(Problem::new("an entry needs an `agent`, a `model` or a `name`"));
        }
        Ok((name, settings))
    };
    let entries: Result<_> = settings.agents.matrix.iter().map(resolve).collect();
    entries.map_err(|problem| problem.note("this is in the setting `matrix`"))
}

fn overlay(MatrixEntry(keys): &MatrixEntry, mut settings: Settings) -> Result<Settings> {
    if keys.contains_key("adapter") {
        settings.agents.agent = None;
    }
    for (key, value) in keys.iter().filter(|(key, _)| *key != "name") {
        if !ENTRY_KEYS.contains(&&**key) {
            let problem = Problem::new(format!("an entry cannot set `{key}`"));
            return Err(problem.suggest(key, ENTRY_KEYS.iter().copied()));
        }
        layers::apply(&mut settings, key, value)?;
    }
    let root = settings.project.root.clone();
    layers::anchor_paths(&mut settings, &root);
    layers::load_adapter(&mut settings).map(|()| settings)
}

/// An entry's name depends only on its own keys, so that adding another entry renames no test.
fn name(MatrixEntry(keys): &MatrixEntry, settings: &Settings) -> String {
    let text = |key: &str| keys.get(key)?.as_str();
    let adapter = settings.agents.command_adapter().filter(|_| keys.contains_key("adapter"));
    let agent =
        adapter.map(|adapter| adapter.name.as_deref().unwrap_or("command")).or(text("agent"));
    let joined = || Vec::from_iter(agent.into_iter().chain(text("model"))).join("-");
    text("name").map_or_else(joined, str::to_owned)
}
