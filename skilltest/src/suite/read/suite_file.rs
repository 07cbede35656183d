//! A suite file that is being read, and the result of reading it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use crate::document::{Document, Node, Origin};
use crate::problem::{Problem, Result};
use crate::settings::Project;
use crate::suite::shell::SuiteCommand;
use crate::suite::test::Task;

pub(crate) struct SuiteReading {
    pub content: Result<SuiteContent>,
    /// The skill that the file says it is for, which may be wrong.
    pub hint: Option<String>,
    pub warnings: Vec<Problem>,
}

pub(crate) enum SuiteContent {
    Entries(Vec<DeclaredTest>),
    Criteria,
    /// The file is not a suite.
    Other,
}

pub(crate) struct DeclaredTest {
    pub id: String,
    pub origin: Origin,
    pub task: Task,
    /// The skill that it tests, if it names one.
    pub owner: Option<String>,
}

/// What the readers of entries need to know about the whole file.
pub(super) struct SuiteFile<'a> {
    pub root: Node<'a>,
    pub file: &'a Path,
    pub folder: &'a Path,
    pub project: &'a Project,
    /// Each warning with the key that it is about, so that a key is reported only once.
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

    pub fn command(&self, text: String) -> SuiteCommand {
        SuiteCommand { text, folder: self.folder.to_owned() }
    }

    /// The overlay for every entry of the file.
    pub fn overlay(&self) -> PathBuf {
        self.folder.join("setup")
    }
}
