//! HomeClaw's `config/core.yml`, whose keys for skills are settings of ours too.

use std::path::Path;

use serde_json::json;

use super::layers;
use super::table::{KEYS, Settings};
use crate::document::Node;
use crate::problem::Result;

/// Takes the keys for skills from `file`, and passes over its many others.
pub(super) fn import(settings: &mut Settings, file: &Path) -> Result<()> {
    let core = settings.project.read(file)?;
    let split_off = core
        .root()
        .read(&["skills_and_plugins_config_file"], Node::text)?
        .filter(|name| !name.is_empty());
    let split_off =
        split_off.map(|name| settings.project.read(&file.with_file_name(name))).transpose()?;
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
            layers::apply_node(settings, key, &node)?;
        }
        if let Some(allowlist) = keys
            .get(&["tools"])?
            .map(|tools| tools.get(&["run_skill_allowlist"]))
            .transpose()?
            .flatten()
        {
            layers::apply(settings, "tools", &json!({"run_skill_allowlist": allowlist.texts()?}))?;
        }
    }
    // Its paths start from the folder above `config`.
    let folder = file.parent().unwrap_or(file);
    layers::anchor_paths(
        settings,
        folder.parent().filter(|_| folder.ends_with("config")).unwrap_or(folder),
    );
    Ok(())
}
