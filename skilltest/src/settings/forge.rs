//! Imports Forge's `config.yaml` and defaults. Any setting of ours takes precedence over them.

use std::num::NonZeroU32;

use super::table::Settings;
use super::values::{AgentName, Provider};
use crate::document::{Document, Node};
use crate::problem::Result;

const CONFIG_KEYS: &[&str] =
    &["model", "max_tokens", "project", "skill_base_path", "workspace_path"];

/// The subcommand of `forge test-skill` whose flags the user gave.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ForgeCommand {
    Run,
    Eval,
}

pub(super) fn import(settings: &mut Settings, command: Option<ForgeCommand>) -> Result<()> {
    let is_run = command == Some(ForgeCommand::Run);
    if let Some(config) = config(settings, is_run)? {
        let (keys, Settings { agents, api, forge, .. }) = (config.root(), &mut *settings);
        let max_tokens = keys.read(&["max_tokens"], |node| node.whole_number(1))?;
        agents.model = agents.model.take().or(keys.read(&["model"], Node::text)?);
        api.max_tokens = api.max_tokens.or(max_tokens.and_then(NonZeroU32::new));
        forge.project = forge.project.take().or(keys.read(&["project"], Node::text)?);
    }
    let Settings { agents, api, run, project, .. } = settings;
    if is_run && *agents.agent.get_or_insert(AgentName::Builtin) != AgentName::Claude {
        api.max_tokens = api.max_tokens.or(NonZeroU32::new(16384));
        let has_claude = project.environment.matching("ANTHROPIC_*").next().is_some();
        if api.provider.map_or(has_claude, |provider| provider != Provider::OpenAi) {
            agents.model.get_or_insert_with(|| "claude-opus-4-6".to_owned());
        }
    }
    // `--output` is where Forge's files go, which leaves the run folder at its default.
    if command.is_some() {
        project.export_dir = run.output.take();
    }
    Ok(())
}

fn config(settings: &Settings, is_run: bool) -> Result<Option<Document>> {
    let project = &settings.project;
    let usual =
        Some(project.root.join("devtools/test-skill/config.yaml")).filter(|file| file.exists());
    if let Some(file) = settings.forge.forge_config.clone().or(usual) {
        return project.read(&file).map(Some);
    }
    // Many programs have a `config.yaml`, so one at the root must have only Forge's keys.
    let at_root = is_run.then(|| project.read(&project.root.join("config.yaml")).ok()).flatten();
    Ok(at_root.filter(|config| config.root().entries().all(|(key, _)| CONFIG_KEYS.contains(&key))))
}
