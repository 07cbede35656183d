//! Finds a project's root and its files of settings.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::bmad;
use super::cargo::CargoWorkspace;
use super::project::SETTINGS_FILES;
use crate::document::{Document, Limits};

/// The settings that say where skills or suites are. A Cargo member that sets one is a project by itself.
const KEYS_OF_A_PROJECT: &[&str] =
    &["skills", "evals", "skills_dir", "homeclaw_config", "datasets"];

pub(super) struct Place {
    pub root: PathBuf,
    /// The folders whose files of settings apply, weakest first.
    pub layers: Vec<PathBuf>,
}

impl Place {
    /// `named` is the root that the user gave, if any.
    pub fn around(here: &Path, named: Option<PathBuf>, cargo: Option<&CargoWorkspace>) -> Self {
        let member = cargo.and_then(|cargo| {
            cargo.members.iter().rfind(|member| here.starts_with(member) && **member != cargo.root)
        });
        let (Some(cargo), Some(member)) = (cargo, member) else {
            let root = named.unwrap_or_else(|| marked_root(here).unwrap_or(here).to_owned());
            return Self { layers: vec![root.clone()], root };
        };
        let outer = marked_root(&cargo.root).unwrap_or(&cargo.root).to_owned();
        let root = named.unwrap_or_else(|| match marked_root(here) {
            Some(root) if root.starts_with(member) && (root != member || is_a_project(member)) => {
                root.to_owned()
            }
            Some(root) if !root.starts_with(member) => root.to_owned(),
            None if has_recordings(member) => member.clone(),
            _ => outer.clone(),
        });
        let mut layers = match &root {
            root if root == member => vec![outer, member.clone()],
            root if member.starts_with(root) => vec![outer, root.clone(), member.clone()],
            root => vec![root.clone()],
        };
        layers.dedup();
        Self { root, layers }
    }
}

pub(super) fn settings_file(folder: &Path) -> Option<PathBuf> {
    SETTINGS_FILES.iter().map(|name| folder.join(name)).find(|file| file.exists())
}

fn marked_root(folder: &Path) -> Option<&Path> {
    let marks = || SETTINGS_FILES.into_iter().chain([bmad::FOLDER, ".git"]);
    folder.ancestors().find(|folder| marks().any(|mark| folder.join(mark).exists()))
}

fn has_recordings(folder: &Path) -> bool {
    folder.join("snapshots/recordings").is_dir()
}

fn is_a_project(member: &Path) -> bool {
    let Some(file) = settings_file(member) else { return true };
    let keys = Document::read(&file, String::new(), Limits::DEFAULT);
    let is_searched = |found: &walkdir::DirEntry| {
        !["target", "node_modules"].iter().any(|name| found.file_name() == *name)
    };
    let mut files = WalkDir::new(member).into_iter().filter_entry(is_searched).flatten();
    has_recordings(member)
        || keys.is_ok_and(|keys| keys.root().has(KEYS_OF_A_PROJECT))
        || files.any(|file| file.file_name().eq_ignore_ascii_case("SKILL.md"))
}
