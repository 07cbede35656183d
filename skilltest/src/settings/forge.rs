//! Forge's `config.yaml` and defaults, which give way to all of our own settings.

use std::num::NonZeroU32;
use std::path::PathBuf;

use super::project::Project;
use super::values::{AgentName, Provider};
use crate::document::{Document, Node};
use crate::problem::Result;

const KEYS: &[&str] = &["model", "max_tokens", "project", "skill_base_path", "workspace_path"];

impl Project {
    pub(super) fn adopt_forge_config(&mut self) -> Result<()> {
        let usual =
            Some(self.root.join("devtools/test-skill/config.yaml")).filter(|file| file.exists());
        self.settings.forge_config = self.settings.forge_config.take().or(usual);
        self.settings.forge_config.clone().map_or(Ok(()), |file| self.adopt(&self.read(&file)?))
    }

    /// For a run with Forge's flags.
    pub fn adopt_forge_defaults(&mut self) -> Result<()> {
        // Many programs have a `config.yaml`, so one at the root counts only if all its keys are Forge's.
        let at_root = self
            .read(&self.root.join("config.yaml"))
            .ok()
            .filter(|_| self.settings.forge_config.is_none());
        if let Some(config) =
            at_root.filter(|config| config.root().entries().all(|(key, _)| KEYS.contains(&key)))
        {
            self.adopt(&config)?;
        }
        let has_claude = self.environment.matching("ANTHROPIC_*").next().is_some();
        if *self.settings.agent.get_or_insert(AgentName::Builtin) != AgentName::Claude {
            self.settings.max_tokens = self.settings.max_tokens.or(NonZeroU32::new(16384));
            if self.settings.provider.map_or(has_claude, |provider| provider != Provider::OpenAi) {
                self.settings.model.get_or_insert_with(|| "claude-opus-4-6".to_owned());
            }
        }
        Ok(())
    }

    /// Takes `output` as the folder for Forge's files, which leaves the run folder at its default.
    pub fn divert_output(&mut self) -> Option<PathBuf> {
        self.export_dir = self.settings.output.take();
        self.export_dir.clone()
    }

    fn adopt(&mut self, config: &Document) -> Result<()> {
        let (keys, settings) = (config.root(), &mut self.settings);
        let max_tokens =
            keys.read(&["max_tokens"], |node| node.whole_number(1))?.and_then(NonZeroU32::new);
        settings.model = settings.model.take().or(keys.read(&["model"], Node::text)?);
        settings.max_tokens = settings.max_tokens.or(max_tokens);
        settings.project = settings.project.take().or(keys.read(&["project"], Node::text)?);
        Ok(())
    }
}
