//! Tells which of the user's files would give an agent the answers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::attempt::is_litter;
use crate::settings::{Globs, Project, SETTINGS_FILE, Settings};
use crate::suite::{holds_answers, is_generated, may_hold_answers};

pub(super) struct Answers {
    /// Paths that settings name, and our own: snapshots, recordings, runs and the cases in Rust.
    named: Vec<PathBuf>,
    hide: Globs,
    /// What has been found of the files that had to be read, since every test stages them again.
    read: Mutex<HashMap<PathBuf, bool>>,
}

impl Answers {
    pub fn new(settings: &Settings) -> Self {
        let project = &settings.project;
        let ours = [SETTINGS_FILE, "snapshots", "tests/skills.rs", "Cargo.lock"]
            .map(|path| project.root.join(path));
        let named = settings.answer_paths().chain([&project.snapshots]).cloned().chain(ours);
        Self {
            read: Mutex::default(),
            hide: settings.staging.hide.clone(),
            named: named.map(|path| dunce::canonicalize(&path).unwrap_or(path)).collect(),
        }
    }

    /// Whether `path` is left out of any folder that is staged: a suite, a gold file or a result.
    pub fn withholds(&self, path: &Path, project: &Project) -> bool {
        self.names(path)
            || self.hides(path)
            || (may_hold_answers(path, project) && self.holds_answers(path, project))
    }

    /// Whether `path` is withheld for its place alone.
    pub fn names(&self, path: &Path) -> bool {
        self.named.iter().any(|named| named == path)
    }

    fn holds_answers(&self, path: &Path, project: &Project) -> bool {
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        *read.entry(path.to_owned()).or_insert_with(|| holds_answers(path, project))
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
