//! Where a skill's suites are looked for: BMad's five places, in its order.

use std::fs;
use std::path::{Path, PathBuf};

use once_cell::sync::OnceCell;

use super::skill::folder_name;
use super::{Skill, read, walk};
use crate::document::Syntax;
use crate::settings::Project;

#[derive(Default)]
pub(super) struct Places {
    /// Every folder below the project's `evals`, walked once and only if needed.
    below_evals: OnceCell<Vec<PathBuf>>,
}

impl Places {
    /// The places to try for `skill`, best first.
    pub fn of(&self, skill: &Skill, project: &Project) -> Vec<PathBuf> {
        if let Some(given) = &project.settings.evals {
            return vec![given.clone()];
        }
        let names = [folder_name(&skill.folder), skill.staged_name()];
        let central = project.root.join("evals");
        let beside = skill.folder.ancestors().nth(2).map(|folder| folder.join("evals"));
        let is_input = |folder: &Path| {
            ["setup", "files", "fixtures"].iter().any(|name| folder.ends_with(name))
        };
        let below =
            self.below_evals.get_or_init(|| walk::folders(&central, |folder| !is_input(folder)));

        let mut places = vec![skill.folder.join("evals")];
        let named = beside
            .iter()
            .chain([&central])
            .flat_map(|evals| names.iter().map(|name| evals.join(name)));
        let fuzzy = below.iter().filter(|folder| names.iter().any(|name| folder.ends_with(name)));
        for place in named.chain(fuzzy.cloned()) {
            if !places.contains(&place) {
                places.push(place);
            }
        }
        places
    }

    /// The places of [`Places::of`] as a message lists them.
    pub fn describe(&self, skill: &Skill, project: &Project) -> Vec<String> {
        let places = self.of(skill, project);
        let fuzzy = project
            .settings
            .evals
            .is_none()
            .then(|| format!("evals/**/{}", folder_name(&skill.folder)));
        places.iter().map(|place| project.show(place)).chain(fuzzy).collect()
    }
}

/// The files at `place` that could be suites, those with the usual names first.
pub(super) fn candidates(place: &Path) -> Vec<PathBuf> {
    if place.is_file() {
        return vec![place.to_owned()];
    }
    let mut files: Vec<PathBuf> = fs::read_dir(place)
        .into_iter()
        .flatten()
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|file| Syntax::of(file).is_some() && !file.is_dir())
        .collect();
    files.sort_by_key(|file| (read::stem(file).is_some(), file.clone()));
    files
}
