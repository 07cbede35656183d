//! A suite file that is being read, and the result of reading it.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::unrun::Unrun;
use crate::document::{Document, Node, Origin, RowSyntax};
use crate::files::InnerPath;
use crate::problem::{Problem, Result};
use crate::settings::Project;
use crate::suite::model::name::slug;
use crate::suite::model::pattern::PathPattern;
use crate::suite::model::shell::{Interpreter, SuiteCommand};
use crate::suite::model::test::Task;

/// The evidence that a file is a suite, apart from its name and its content.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SuitePlace {
    /// The user named this very file as a suite, or its tests have recordings.
    Given,
    /// The file is directly in a folder for suites, such as `evals`.
    ForSuites,
    Elsewhere,
}

pub(crate) struct SuiteReading {
    pub content: Result<SuiteContent>,
    pub remarks: Remarks,
}

pub(crate) enum SuiteContent {
    Entries(Vec<DeclaredTest>),
    Criteria,
    /// The file looks like tests, but none can be run from it.
    Unrun(Unrun),
    /// The file is not a suite.
    Other,
}

/// What a reader found out about a file, besides its tests.
#[derive(Default)]
pub(crate) struct Remarks {
    /// The skills that the file says it is for, by name or path. They may be wrong.
    pub hints: Vec<String>,
    pub ownerless: Ownerless,
    /// Each warning with the key that it is about, so that a key is reported only once.
    pub warnings: Vec<(String, Problem)>,
    /// The unread keys that are reported without stopping a test, each with its first location.
    pub unread_keys: Vec<(String, Origin)>,
    /// The other files that the suite is made of.
    pub parts: Vec<PathBuf>,
}

/// What becomes of a suite that no skill owns.
#[derive(Default)]
pub(crate) enum Ownerless {
    #[default]
    NotRun,
    /// The suite runs with only the skills that it names.
    Alone,
    /// The suite runs with all the skills below this folder.
    Group(PathBuf),
}

pub(crate) struct DeclaredTest {
    pub id: String,
    pub origin: Origin,
    pub task: Task,
    /// The skill that the entry expects to load or to be retrieved, if it names one.
    pub owner: Option<String>,
    /// The skill that a key such as `skill_name` says the entry is for, which may be wrong.
    pub hint: Option<String>,
}

/// What the readers of entries need to know about the whole file.
pub(super) struct SuiteFile<'a> {
    /// The document's root. It is watched, so that unread top-level keys can be reported.
    pub root: Node<'a>,
    pub file: &'a Path,
    pub folder: &'a Path,
    pub project: &'a Project,
    columns: &'a [String],
    remarks: RefCell<Remarks>,
}

impl DeclaredTest {
    /// A `load` test in place of the tests in a part of the suite that cannot be read.
    pub(super) fn broken(named_by: &Node<'_>, name: &str, problem: Problem) -> Self {
        Self {
            id: slug(name),
            origin: named_by.origin(),
            task: Task::Load(problem),
            owner: None,
            hint: None,
        }
    }
}

impl From<Option<Unrun>> for SuiteContent {
    fn from(unrun: Option<Unrun>) -> Self {
        unrun.map_or(Self::Other, Self::Unrun)
    }
}

impl<'a> SuiteFile<'a> {
    pub fn new(document: &'a Document, file: &'a Path, project: &'a Project) -> Self {
        Self {
            root: document.root().watched(),
            file,
            // In some formats, a case is a folder.
            folder: file.parent().filter(|_| !file.is_dir()).unwrap_or(file),
            project,
            columns: document.columns(),
            remarks: RefCell::default(),
        }
    }

    /// `None` unless the file has a record in each row.
    pub fn rows(&self) -> Option<RowSyntax> {
        RowSyntax::of(self.file)
    }

    pub fn into_reading(self, content: Result<SuiteContent>) -> SuiteReading {
        SuiteReading { content, remarks: self.remarks.into_inner() }
    }

    pub fn warn(&self, key: &str, warning: impl FnOnce() -> Problem) {
        let warnings = &mut self.remarks.borrow_mut().warnings;
        if !warnings.iter().any(|(about, _)| about == key) {
            warnings.push((key.to_owned(), warning()));
        }
    }

    pub fn report_unread(&self, key: &str, node: &Node<'_>) {
        let keys = &mut self.remarks.borrow_mut().unread_keys;
        if !keys.iter().any(|(known, _)| known == key) {
            keys.push((key.to_owned(), node.origin()));
        }
    }

    pub fn unread_keys(&self) -> Vec<String> {
        self.remarks.borrow().unread_keys.iter().map(|(key, _)| key.clone()).collect()
    }

    /// Whether the file is a table with one of these columns, whose cells may all be empty.
    pub fn has_column(&self, names: &[&str]) -> bool {
        self.columns.iter().any(|column| Node::is_one_of(column, names))
    }

    pub fn hint_at(&self, skills: impl IntoIterator<Item = String>) {
        self.remarks.borrow_mut().hints.extend(skills);
    }

    pub fn if_ownerless(&self, ownerless: Ownerless) {
        self.remarks.borrow_mut().ownerless = ownerless;
    }

    /// Reads another file that belongs to this suite.
    pub fn part(&self, file: &Path) -> Result<Document> {
        self.claim(file);
        self.project.read(file)
    }

    pub fn text_of_part(&self, file: &Path) -> Result<String> {
        self.claim(file);
        Ok(self.project.read_text(file)?.replace("\r\n", "\n"))
    }

    /// Says that `file` belongs to this suite, so that it is not reported as one that is not run.
    pub fn claim(&self, file: &Path) {
        self.remarks.borrow_mut().parts.extend(dunce::canonicalize(file));
    }

    /// The sorted files that `glob` matches from the suite's folder. A folder means all its files.
    pub fn files(&self, glob: &Node<'_>) -> Result<Vec<PathBuf>> {
        let written = glob.text()?;
        let first_wildcard = written.find(['*', '?', '{']);
        let end = first_wildcard
            .map_or(written.len(), |at| written[..at].rfind('/').map_or(0, |slash| slash + 1));
        let (top, rest) = (self.folder.join(&written[..end]), &written[end..]);
        let pattern = first_wildcard
            .map(|_| PathPattern::parse(rest))
            .transpose()
            .map_err(|problem| glob.locate(problem))?;
        let fits = |file: &PathBuf| {
            let below = || InnerPath::between(&top, file);
            file.is_file()
                && pattern.as_ref().is_none_or(|pattern| {
                    below().is_some_and(|path| pattern.matches(path.as_str()))
                })
        };
        let all = WalkDir::new(&top)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path);
        let files = Vec::from_iter(all.filter(fits));
        if files.is_empty() {
            Err(glob.problem(format!("no file fits `{written}`")))
        } else {
            Ok(files)
        }
    }

    pub fn command(&self, text: String, interpreter: Interpreter) -> SuiteCommand {
        SuiteCommand { text, folder: self.folder.to_owned(), interpreter }
    }

    /// For a case that is a folder: the parent of the `evals` folder that the case is in.
    pub fn home(&self) -> &'a Path {
        let evals = self.folder.ancestors().take(4).find(|folder| folder.ends_with("evals"));
        evals.or(self.folder.parent()).and_then(Path::parent).unwrap_or(self.folder)
    }

    /// The overlay for every entry of the file.
    pub fn overlay(&self) -> PathBuf {
        self.folder.join("setup")
    }
}

/// The prefix for the ids of the tests in `file`. `None` for a standard name such as `evals`.
pub(in crate::suite) fn stem(file: &Path) -> Option<String> {
    let stem = file.file_stem().filter(|_| !file.is_dir())?.to_string_lossy();
    let is_usual = ["evals", "triggers", "cases", "scripts"].contains(&&*stem.to_lowercase());
    (!is_usual).then(|| slug(&stem))
}
