//! Tells which skill a suite belongs to, from where it lies.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::suite::model::skill::{Skill, folder_name};
use crate::suite::search::file_name::is_suite_folder;

pub(crate) struct Owners<'a> {
    skills: &'a [Arc<Skill>],
    by_folder: HashMap<&'a Path, &'a Arc<Skill>>,
    by_name: HashMap<String, Vec<&'a Arc<Skill>>>,
}

impl<'a> Owners<'a> {
    pub fn new(skills: &'a [Arc<Skill>]) -> Self {
        let mut by_name: HashMap<String, Vec<&Arc<Skill>>> = HashMap::new();
        for skill in skills {
            for name in [folder_name(&skill.folder), skill.staged_name()] {
                by_name.entry(name.to_lowercase()).or_default().push(skill);
            }
        }
        let by_folder = skills.iter().map(|skill| (&*skill.folder, skill)).collect();
        Self { skills, by_folder, by_name }
    }

    /// The nearest skill that contains `suite`, or else the first whose name is on its path.
    pub fn by_path(&self, suite: &Path, root: &Path) -> Option<&'a Arc<Skill>> {
        let enclosing = suite.ancestors().find_map(|folder| self.by_folder.get(folder).copied());
        // A skill at the root contains other skills' suites too, so try the names first.
        if let Some(skill) = enclosing.filter(|skill| skill.folder != root) {
            return Some(skill);
        }
        let stem = suite.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let prefixes = stem.rmatch_indices(['-', '_', '.']).map(|(end, _)| stem[..end].to_owned());
        let folders =
            suite.ancestors().skip(1).take_while(|folder| *folder != root).map(folder_name);
        let mut names = folders.chain([stem.clone()]).chain(prefixes);
        names.find_map(|name| self.by_name(&name, suite)).or(enclosing)
    }

    /// The skill called `name`. Among several, the one whose path is most like the suite's.
    fn by_name(&self, name: &str, suite: &Path) -> Option<&'a Arc<Skill>> {
        let namesakes = self.by_name.get(&name.to_lowercase())?;
        namesakes
            .iter()
            .copied()
            .max_by_key(|skill| (shared_folders(skill, suite), !skill.is_copy()))
    }

    /// The skill that `hint` means: a skill's name, or a path or URL that ends like its folder.
    pub fn by_hint(&self, hint: &str, suite: &Path) -> Option<&'a Arc<Skill>> {
        let path = Path::new(hint.strip_suffix(Skill::FILE).unwrap_or(hint));
        let shared = |skill: &Skill| shared_ending(skill, hint);
        let by_path = || {
            let fitting = self.skills.iter().filter(|skill| shared(skill) > 0);
            fitting.max_by_key(|skill| (shared(skill), !skill.is_copy()))
        };
        self.by_name(hint, suite)
            .or_else(by_path)
            .or_else(|| self.by_name(&folder_name(path), suite))
    }

    /// For a suite directly in a folder such as `evals`: the only skill beside that folder, if any.
    pub fn sole(&self, suite: &Path) -> Option<&'a Arc<Skill>> {
        let folder = suite.parent().filter(|folder| is_suite_folder(folder))?;
        let beside = folder.ancestors().find(|folder| !is_suite_folder(folder))?;
        let mut skills =
            self.skills.iter().filter(|skill| skill.folder.starts_with(beside) && !skill.is_copy());
        skills.next().filter(|_| skills.next().is_none())
    }
}

/// How many folder names the paths of `skill` and `suite` share. Names such as `tests` say nothing
/// about which skill is meant, and do not count.
pub(crate) fn shared_folders(skill: &Skill, suite: &Path) -> usize {
    let shared = skill.folder.iter().filter(|part| suite.iter().any(|own| own == *part));
    shared.filter(|part| !is_suite_folder(Path::new(part))).count()
}

/// How many trailing parts the path or URL `hint` shares with the folder of `skill`.
pub(crate) fn shared_ending(skill: &Skill, hint: &str) -> usize {
    let path = Path::new(hint.strip_suffix(Skill::FILE).unwrap_or(hint));
    skill.folder.iter().rev().zip(path.iter().rev()).take_while(|(a, b)| a == b).count()
}

/// The folders in which BMad looks for the suites of `skill`, in BMad's order. The last has `**`.
pub(crate) fn places(skill: &Skill, root: &Path) -> Vec<PathBuf> {
    let name = folder_name(&skill.folder);
    let beside = skill.folder.ancestors().nth(2).map(|folder| folder.join("evals").join(&name));
    let mut places: Vec<PathBuf> = [skill.folder.join("evals")].into_iter().chain(beside).collect();
    places.extend([root.join("evals").join(&name), root.join("evals/**").join(&name)]);
    places.dedup();
    places
}

/// The position of `suite` in the order of [`places`].
pub(crate) fn rank(suite: &Path, skill: &Skill, root: &Path) -> usize {
    let places = places(skill, root);
    let exact = places.iter().position(|place| suite.parent() == Some(place));
    exact.unwrap_or(places.len() + usize::from(!suite.starts_with(root.join("evals"))))
}
