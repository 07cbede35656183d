//! The file that entries stand in, and what reading it gives.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use crate::document::{Document, Node, Origin};
use crate::problem::{Problem, Result};
use crate::settings::Project;
use crate::suite::test::Task;

pub(crate) struct SuiteReading {
    pub content: Result<SuiteContent>,
    /// The skill that the file says it is for, which is not always so.
    pub hint: Option<String>,
    pub warnings: Vec<Problem>,
}

pub(crate) enum SuiteContent {
    Entries(Vec<DeclaredTest>),
    Criteria,
    /// No suite.
    Other,
}

pub(crate) struct DeclaredTest {
    pub id: String,
    pub origin: Origin,
    pub task: Task,
    /// The skill that it tests, if it names one.
    pub owner: Option<String>,
}

/// What entries need to know about the file that they stand in.
pub(super) struct SuiteFile<'a> {
    pub root: Node<'a>,
    pub file: &'a Path,
    pub folder: &'a Path,
    pub project: &'a Project,
    /// With the key that each is about, which is reported only once.
    warnings: RefCell<Vec<(String, Problem)>>,
}

impl<'a> SuiteFile<'a> {
    pub fn new(document: &'a Document, file: &'a Path, project: &'a Project) -> Self {
        Self {
            root: document.root(),
            file,
            // A `claude plugin eval` case is a folder.
            folder: file.parent().filter(|_| !file.is_dir()).unwrap_or(file),
            project,
            warnings: RefCell::default(),
        }
    }

    pub fn warn(&self, key: &str, warning: impl FnOnce() -> Problem) {
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.iter().any(|(about, _)| about == key) {
            warnings.push((key.to_owned(), warning()));
        }
    }

    pub fn into_warnings(self) -> Vec<Problem> {
        self.warnings.into_inner().into_iter().map(|(_, warning)| warning).collect()
    }

    /// The overlay for every entry of the file.
    pub fn overlay(&self) -> PathBuf {
        self.folder.join("setup")
    }
}
