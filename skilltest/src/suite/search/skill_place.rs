//! Ranks skills of one name by where they lie.

use std::path::Path;

use crate::settings::Project;
use crate::suite::model::plugin::Plugin;
use crate::suite::model::skill::Skill;

/// Where a skill is kept. Among skills with the same name, the last variant here gets the name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SkillPlace {
    /// In a hidden folder, like a copy that was installed for an agent.
    Hidden,
    Visible,
    /// Among the skills that a plugin ships.
    Shipped,
}

impl SkillPlace {
    pub fn of(skill: &Skill, project: &Project) -> Self {
        let is_hidden = |folder: &Path| {
            let below = folder.strip_prefix(&project.root).unwrap_or(folder);
            below.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
        };
        match Plugin::around(&skill.folder, project) {
            Ok(Some(plugin)) if !is_hidden(&plugin.root) => Self::Shipped,
            _ if is_hidden(&skill.folder) => Self::Hidden,
            _ => Self::Visible,
        }
    }
}
