//! Tells which of the user's files would give an agent the answers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::attempt::is_litter;
use crate::settings::{Project, SETTINGS_FILE, Settings};
use crate::suite::{AnswerKind, ShippedFiles, answers_in, is_generated};

pub(super) struct Answers {
    settings: Arc<Settings>,
    /// Paths that settings name, and our own: snapshots, recordings, runs and the cases in Rust.
    named: Vec<PathBuf>,
    /// Caches the kind of answers that each path holds, since many tests stage the same files.
    kinds: Mutex<HashMap<PathBuf, Option<AnswerKind>>>,
    shipped: ShippedFiles,
}

impl Answers {
    pub fn new(settings: Arc<Settings>) -> Self {
        let project = &settings.project;
        let ours = [SETTINGS_FILE, "snapshots", "tests/skills.rs", "Cargo.lock"]
            .map(|path| project.root.join(path));
        let named = settings.answer_paths().chain([&project.snapshots]).cloned().chain(ours);
        Self {
            named: named.map(|path| dunce::canonicalize(&path).unwrap_or(path)).collect(),
            kinds: Mutex::default(),
            shipped: ShippedFiles::default(),
            settings,
        }
    }

    pub fn project(&self) -> &Project {
        &self.settings.project
    }

    /// Whether `path` is withheld for its place or its name alone, even if a skill ships it.
    pub fn names(&self, path: &Path) -> bool {
        self.named.iter().any(|named| named == path)
            || (!self.settings.staging.hide.is_default && self.hides(path))
    }

    /// Whether the setting `hide` matches the name of `path`.
    pub fn hides(&self, path: &Path) -> bool {
        self.settings.staging.hide.set.is_match(path.file_name().unwrap_or_default())
    }

    pub fn kind_of(&self, path: &Path) -> Option<AnswerKind> {
        if self.hides(path) {
            return Some(AnswerKind::Certain);
        }
        let mut kinds = self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
        *kinds.entry(path.to_owned()).or_insert_with(|| answers_in(path, self.project()))
    }

    /// Whether `path` is part of a skill that it lies in, or of the skill in the folder `linked_by`.
    pub fn is_shipped(&self, path: &Path, linked_by: Option<&Path>) -> bool {
        let holds_answers = self.kind_of(path) == Some(AnswerKind::Certain);
        self.shipped.contains(path, holds_answers, linked_by.as_slice(), self.project())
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
