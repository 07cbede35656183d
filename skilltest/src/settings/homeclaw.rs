//! HomeClaw's `config/core.yml`, whose keys for skills are settings of ours too.

use std::path::Path;

use json::json;

use super::layers;
use super::table::{KEYS, Settings};
use crate::document::Node;
use crate::problem::Result;

/// Takes the keys for skills from `file`, and ignores its many others.
pub(super) fn import(settings: &mut Settings, file: &Path) -> Result<()> {
    let core = settings.project.read(file)?;
    let name = core.root().text_or(&["skills_and_plugins_config_file"], "")?;
    let split_off = (!name.is_empty()).then(|| settings.project.read(&file.with_file_name(name)));
    let split_off = split_off.transpose()?;
    let (mut external, mut extra) = ("external_skills".to_owned(), Vec::new());
    for document in [Some(&core), split_off.as_ref()].into_iter().flatten() {
        let keys = document.root();
        for (key, node) in keys.entries() {
            let is_for_skills = key == "use_skills" || key.starts_with("skills_");
            let is_set = !node.value.is_null() && node.value != "";
            if is_for_skills && is_set && KEYS.iter().any(|ours| ours.name == key) {
                layers::apply_node(settings, key, &node)?;
            }
        }
        external = keys.text_or(&["external_skills_dir"], &external)?;
        extra = keys.read(&["skills_extra_dirs"], Node::texts)?.unwrap_or(extra);
        if let Some(tools) = keys.get(&["tools"])?
            && let Some(allowlist) = tools.get(&["run_skill_allowlist"])?
        {
            layers::apply(settings, "tools", &json!({"run_skill_allowlist": allowlist.texts()?}))?;
        }
    }
    // HomeClaw's relative paths start from the folder above `config`.
    let folder = file.parent().unwrap_or(file);
    let base = folder.parent().filter(|_| folder.ends_with("config")).unwrap_or(folder);
    layers::anchor_paths(settings, base);
    // Without `skills_dir` the whole project is searched. HomeClaw passes over a folder that is missing.
    if settings.selection.skills_dir.is_some() {
        let further =
            [external].into_iter().chain(extra).filter(|folder| !folder.trim().is_empty());
        settings.discovery.skills.extend(
            further.map(|folder| base.join(folder.trim())).filter(|folder| folder.is_dir()),
        );
    }
    Ok(())
}
