//! Tells which of the user's files would give an agent the answers.

use std::path::{Path, PathBuf};

use crate::attempt::is_litter;
use crate::settings::{Globs, Project, SETTINGS_FILE, Settings};
use crate::suite::{holds_answers, is_generated};

pub(super) struct Answers {
    /// Paths that settings name, and our own: snapshots, recordings, runs and the cases in Rust.
    named: Vec<PathBuf>,
    hide: Globs,
}

impl Answers {
    pub fn new(settings: &Settings) -> Self {
        let project = &settings.project;
        let ours = [SETTINGS_FILE, "snapshots", "tests/skills.rs", "Cargo.lock"]
            .map(|path| project.root.join(path));
        let named = settings.answer_paths().chain([&project.snapshots]).cloned().chain(ours);
        Self {
            hide: settings.staging.hide.clone(),
            named: named.map(|path| dunce::canonicalize(&path).unwrap_or(path)).collect(),
        }
    }

    /// Whether `path` is left out of any folder that is staged: a suite, a gold file or a result.
    pub fn withholds(&self, path: &Path, project: &Project) -> bool {
        self.named.iter().any(|named| named == path)
            || self.hides(path)
            || holds_answers(path, project)
    }

    /// Whether the setting `hide` fits `path`.
    pub fn hides(&self, path: &Path) -> bool {
        self.hide.0.is_match(path.file_name().unwrap_or_default())
    }

    /// Whether `path` is where a skill keeps its suites, with whatever notes and inputs they have.
    pub fn is_evals_folder(path: &Path) -> bool {
        path.ends_with("evals") && path.is_dir()
    }

    /// Whether `path` is something that editors, file managers and build tools leave behind.
    pub fn is_clutter(path: &Path) -> bool {
        is_litter(&path.file_name().unwrap_or_default().to_string_lossy())
            || path.ends_with(".git")
            || (path.is_dir() && is_generated(path))
    }
}
