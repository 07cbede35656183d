//! HomeClaw's `config/core.yml`, whose keys for skills are settings of ours too.

use std::path::Path;

use serde_json::json;

use super::{KEYS, Settings};
use crate::document::{Document, Limits, Node};
use crate::problem::{Problem, Result};

impl Settings {
    /// Takes the keys for skills from `file`, and passes over its many others.
    pub(super) fn apply_homeclaw(&mut self, file: &Path, root: &Path) -> Result<()> {
        let read = |file: &Path| {
            Document::read(
                file,
                file.strip_prefix(root).unwrap_or(file).display().to_string(),
                Limits::DEFAULT,
            )
        };
        let core = read(file)?;
        let split_off = core
            .root()
            .read(&["skills_and_plugins_config_file"], Node::text)?
            .filter(|name| !name.is_empty());
        let split_off = split_off.map(|name| read(&file.with_file_name(name))).transpose()?;
        for document in [Some(&core), split_off.as_ref()].into_iter().flatten() {
            let keys = document.root();
            let is_ours = |key: &str| {
                (key == "use_skills" || key.starts_with("skills_"))
                    && KEYS.iter().any(|k| k.name == key)
            };
            for (key, node) in keys
                .entries()
                .filter(|(key, node)| is_ours(key) && !node.value.is_null() && node.value != "")
            {
                self.apply_node(key, &node)?;
            }
            if let Some(allowlist) = keys
                .get(&["tools"])?
                .map(|tools| tools.get(&["run_skill_allowlist"]))
                .transpose()?
                .flatten()
            {
                self.apply("tools", &json!({"run_skill_allowlist": allowlist.texts()?}))?;
            }
        }
        // Its paths start from the folder above `config`.
        let folder = file.parent().unwrap_or(root);
        self.anchor_paths(folder.parent().filter(|_| folder.ends_with("config")).unwrap_or(folder));
        Ok(())
    }

    /// The settings for selection that defeat each other.
    pub fn conflicts(&self) -> Vec<Problem> {
        let (searches, usual) = (self.skills_use_vector_search, Self::default());
        let is_tuned = !self.skills_force_include_rules.is_empty()
            || self.skills_similarity_threshold != usual.skills_similarity_threshold
            || (self.skills_max_retrieved, self.skills_max_in_prompt)
                != (usual.skills_max_retrieved, usual.skills_max_in_prompt);
        let conflicts = [
            (!self.use_skills, "`use_skills` is false, so no skill is ever selected"),
            (
                !searches && is_tuned,
                "`skills_use_vector_search` is false, so the threshold, the caps and the force-include rules do nothing",
            ),
            (
                searches && self.skills_max_in_prompt > self.skills_max_retrieved,
                "`skills_max_in_prompt` is above `skills_max_retrieved`, so it is never reached",
            ),
            (
                searches && !self.skills_refresh_on_startup,
                "`skills_refresh_on_startup` is false, so new and changed skills do not reach the index",
            ),
            (
                self.skills_test_dir.is_some() && self.skills_test_dir == self.skills_dir,
                "`skills_test_dir` is `skills_dir`, so every skill counts as one under test",
            ),
        ];
        conflicts
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, message)| Problem::new(message))
            .collect()
    }
}
