//! The packages of a Cargo workspace that have our harness, and which of them tests each skill.

use std::path::Path;

use super::table::Settings;

/// The settings of each package that has our harness.
#[derive(Default)]
pub(crate) struct Members(pub Vec<Settings>);

impl Members {
    /// The member that runs the skill `id` in `folder`: the nearest around it, else one that has its
    /// snapshots, else the first. `None` if none of them searches that folder.
    pub fn owner_of(&self, id: &str, folder: &Path) -> Option<&Settings> {
        let members = self.0.iter().rev().filter(|settings| searches(settings, folder));
        members.max_by_key(|Settings { project, .. }| {
            let depth =
                folder.starts_with(&project.package).then(|| project.package.iter().count());
            (depth, project.snapshots.join(id).is_dir())
        })
    }
}

fn searches(settings: &Settings, folder: &Path) -> bool {
    let mut trees =
        settings.discovery.skills.iter().chain(&settings.selection.skills_dir).peekable();
    match trees.peek() {
        None => folder.starts_with(&settings.project.root),
        Some(_) => {
            trees.any(|tree| dunce::canonicalize(tree).is_ok_and(|tree| folder.starts_with(tree)))
        }
    }
}
