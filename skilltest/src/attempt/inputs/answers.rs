//! Tells which of the user's files would give an agent the answers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::document::Syntax;
use crate::settings::{Project, SETTINGS_FILE};
use crate::suite::{Catalogue, is_generated};

pub(super) struct Answers {
    /// Where suites lie: folders, or single files.
    suites: HashSet<PathBuf>,
    /// Our own files: settings, snapshots, recordings, runs and the cases in Rust.
    ours: Vec<PathBuf>,
}

impl Answers {
    pub fn new(project: &Project, catalogue: &Catalogue) -> Self {
        let mut ours = vec![project.snapshot_dir(), project.root.join(SETTINGS_FILE)];
        ours.extend(
            ["snapshots", "tests/skills.rs", "Cargo.lock"].map(|path| project.root.join(path)),
        );
        ours.extend(project.settings.output.iter().chain(&project.export_dir).cloned());
        let ours =
            ours.into_iter().map(|path| dunce::canonicalize(&path).unwrap_or(path)).collect();
        Self { suites: catalogue.suite_places(), ours }
    }

    /// Whether `path` is left out when a skill or a part of the project is copied whole.
    pub fn withholds(&self, path: &Path, project: &Project) -> bool {
        let name = path.file_name().unwrap_or_default();
        self.suites.contains(path)
            || self.ours.iter().any(|ours| ours == path)
            || project.settings.hide.0.is_match(name)
            || (name == "evals" && path.is_dir())
            || ["evals", "triggers"]
                .iter()
                .any(|&stem| path.file_stem() == Some(stem.as_ref()) && Syntax::of(path).is_some())
    }

    /// Whether `path` is left out even of a folder that a case asks for.
    pub fn is_clutter(path: &Path) -> bool {
        path.ends_with(".DS_Store")
            || path.ends_with(".git")
            || (path.is_dir() && is_generated(path))
    }
}
