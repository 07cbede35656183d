//! Tells which of the user's files would give an agent the answers.

use std::fs;
use std::path::{Path, PathBuf};

use crate::settings::{Project, SETTINGS_FILE};
use crate::suite::{holds_answers, is_generated, may_be_suite};

pub(super) struct Answers {
    /// What settings name, and our own files: snapshots, recordings, runs and the cases in Rust.
    named: Vec<PathBuf>,
}

impl Answers {
    pub fn new(project: &Project) -> Self {
        let settings = &project.settings;
        let mut named = vec![project.snapshot_dir(), project.root.join(SETTINGS_FILE)];
        named.extend(
            ["snapshots", "tests/skills.rs", "Cargo.lock"].map(|path| project.root.join(path)),
        );
        named.extend(
            [&settings.output, &settings.evals, &project.export_dir].into_iter().flatten().cloned(),
        );
        named.extend(
            settings
                .datasets
                .iter()
                .flat_map(|dataset| [dataset.cases.clone(), dataset.criteria.clone()]),
        );
        Self {
            named: named
                .into_iter()
                .map(|path| dunce::canonicalize(&path).unwrap_or(path))
                .collect(),
        }
    }

    /// Whether `path` is left out of any folder that is staged: a suite, a gold file or a result.
    pub fn withholds(&self, path: &Path, project: &Project) -> bool {
        let from_root = path.strip_prefix(&project.root).unwrap_or(path);
        self.named.iter().any(|named| named == path)
            || project.settings.hide.0.is_match(path.file_name().unwrap_or_default())
            || if path.is_dir() {
                is_export(path)
            } else {
                (may_be_suite(from_root) || from_root.to_string_lossy().contains("criteria"))
                    && holds_answers(path, project)
            }
    }

    /// Whether `path` is where a skill keeps its suites, with whatever notes and inputs they have.
    pub fn is_evals_folder(path: &Path) -> bool {
        path.ends_with("evals") && path.is_dir()
    }

    pub fn is_clutter(path: &Path) -> bool {
        path.ends_with(".DS_Store")
            || path.ends_with(".git")
            || (path.is_dir() && is_generated(path))
    }
}

/// Forge's output holds earlier answers, and its scores quote the gold document.
fn is_export(folder: &Path) -> bool {
    let marks = [("trace.json", "\"ticket_key\""), ("results.json", "\"gold_path\"")];
    marks.iter().any(|(file, key)| {
        fs::read_to_string(folder.join(file)).is_ok_and(|text| text.contains(key))
    })
}
