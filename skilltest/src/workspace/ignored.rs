//! Asks git which of the user's files it ignores. Other machines lack those files, and they are where
//! secrets are kept.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use crate::attempt::Inputs;
use crate::files::{InnerPath, git};
use crate::problem::{Problem, Result, shorten};
use crate::settings::Project;

/// Remembers git's answer for each file, since many tests stage the same ones.
#[derive(Default)]
pub(super) struct IgnoreCache(Mutex<HashMap<PathBuf, Result<Option<PathBuf>>>>);

/// The inputs that git ignores.
#[derive(Default)]
pub(crate) struct IgnoredFiles<'a> {
    /// The inputs below each file or folder that git ignores as a whole.
    pub(super) groups: BTreeMap<PathBuf, Vec<&'a InnerPath>>,
    /// The inputs for which git failed to answer.
    pub(super) unknown: Vec<&'a InnerPath>,
    pub failure: Option<Problem>,
}

/// The folder whose `.gitignore` files apply to a path.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct WorkTree {
    top: PathBuf,
    is_repository: bool,
}

impl<'a> IgnoredFiles<'a> {
    /// The inputs that another clone lacks. A skill that is ignored as a whole is installed or
    /// generated there too.
    pub fn local_only(&self, inputs: &Inputs) -> BTreeSet<&'a InnerPath> {
        let groups = self.groups.iter().filter(|(top, _)| !holds_a_skill(top, inputs));
        groups.flat_map(|(_, paths)| paths).copied().collect()
    }
}

pub(super) fn holds_a_skill(folder: &Path, inputs: &Inputs) -> bool {
    inputs.skills.iter().any(|skill| skill.folder.starts_with(folder))
}

impl IgnoreCache {
    pub fn among<'a>(&self, inputs: &'a Inputs, project: &Project) -> IgnoredFiles<'a> {
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let originals =
            || inputs.files.iter().filter_map(|(path, input)| Some((path, input.original()?)));
        let new = originals().map(|(_, file)| file).filter(|file| !answers.contains_key(*file));
        let new_answers = ask_about(&Vec::from_iter(new), project);
        answers.extend(new_answers);

        let mut ignored = IgnoredFiles::default();
        for (path, file) in originals() {
            match &answers[file] {
                Ok(None) => {}
                Ok(Some(top)) => ignored.groups.entry(top.clone()).or_default().push(path),
                Err(problem) => {
                    ignored.unknown.push(path);
                    ignored.failure.get_or_insert_with(|| problem.clone());
                }
            }
        }
        ignored
    }
}

/// For each file, the outermost path above it that git ignores, if there is one.
///
/// Git refuses a path behind a link or in a submodule, so each file is asked about by its real
/// path, in the repository that owns it.
fn ask_about(files: &[&Path], project: &Project) -> Vec<(PathBuf, Result<Option<PathBuf>>)> {
    let mut folders: HashMap<&Path, (PathBuf, Option<WorkTree>)> = HashMap::new();
    let mut by_tree: BTreeMap<Option<WorkTree>, Vec<(&Path, PathBuf)>> = BTreeMap::new();
    for file in files {
        let parent = file.parent().unwrap_or(file);
        let (real_parent, tree) = folders.entry(parent).or_insert_with(|| {
            let real = dunce::canonicalize(parent).unwrap_or_else(|_| parent.to_owned());
            let tree = WorkTree::around(&real, project);
            (real, tree)
        });
        let real = real_parent.join(file.file_name().unwrap_or_default());
        by_tree.entry(tree.clone()).or_default().push((file, real));
    }
    let mut answers = Vec::new();
    for (tree, files) in by_tree {
        let is_repository = tree.as_ref().is_some_and(|tree| tree.is_repository);
        let ignored = match &tree {
            Some(tree) => tree.ignored_among(files.iter().map(|(_, real)| &**real), project),
            None => Ok(HashSet::new()),
        };
        for (file, real) in files {
            let top = ignored.as_ref().map_err(Problem::clone).map(|ignored| {
                let top = real.ancestors().filter(|step| ignored.contains(*step)).last();
                // Without a repository, convention is all that marks a `.env` as private.
                top.or((!is_repository && real.ends_with(".env")).then_some(&real)).map(Into::into)
            });
            answers.push((file.to_owned(), top));
        }
    }
    answers
}

impl WorkTree {
    /// The nearest repository, or else the outermost folder of the project that has a `.gitignore`.
    fn around(folder: &Path, project: &Project) -> Option<Self> {
        let has_git = |top: &&Path| top.join(".git").is_file() || top.join(".git/HEAD").is_file();
        if let Some(top) = folder.ancestors().find(has_git) {
            return Some(Self { top: top.to_owned(), is_repository: true });
        }
        let in_project = folder.ancestors().take_while(|top| top.starts_with(&project.root));
        let top = in_project.filter(|top| top.join(".gitignore").is_file()).last()?;
        Some(Self { top: top.to_owned(), is_repository: false })
    }

    /// Which of `files`, and of the folders above them, git ignores.
    fn ignored_among<'f>(
        &self,
        files: impl Iterator<Item = &'f Path>,
        project: &Project,
    ) -> Result<HashSet<PathBuf>> {
        let steps = files.flat_map(|file| file.ancestors().take_while(|step| *step != self.top));
        self.check_ignore(&steps.collect()).map_err(|error| {
            let top = project.show(&self.top);
            Problem::new(format!("git cannot tell which files in `{top}` it ignores"))
                .note(shorten(&error.to_string(), 600))
                .note("any of them may hold a secret, so make `git status` work in that folder")
        })
    }

    fn check_ignore(&self, paths: &BTreeSet<&Path>) -> io::Result<HashSet<PathBuf>> {
        // The paths go through a file: git answers while it reads, so two pipes could deadlock.
        let mut list = tempfile::tempfile()?;
        let text = String::from_iter(paths.iter().map(|path| format!("{}\0", path.display())));
        list.write_all(text.as_bytes())?;
        list.rewind()?;
        let mut command = git::command(&self.top, &["check-ignore", "-z", "--stdin"]);
        // Inside a git hook, this variable names the index of the hook's repository, which may be another one.
        command.env_remove("GIT_INDEX_FILE");
        let stand_in = (!self.is_repository).then(empty_repository).transpose()?;
        if let Some(folder) = &stand_in {
            command.env("GIT_DIR", folder.path()).env("GIT_WORK_TREE", &self.top);
        }
        let output = command.stdin(list).output()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match output.status.code() {
            // Exit code 1 means that no path is ignored, unless git also prints an error.
            Some(1) if output.stderr.is_empty() => Ok(HashSet::new()),
            Some(0) => Ok(text(&output.stdout).split_terminator('\0').map(Into::into).collect()),
            Some(1) if output.stderr.starts_with(b"warning:") => Ok(HashSet::new()),
            _ => {
                Err(io::Error::other(format!("{} {}", output.status, text(&output.stderr).trim())))
            }
        }
    }
}

/// A stand-in repository, since git reads `.gitignore` files only when it has one.
fn empty_repository() -> io::Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    ["objects", "refs"].iter().try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
    fs::write(folder.path().join("HEAD"), "ref: refs/heads/main\n").map(|()| folder)
}
