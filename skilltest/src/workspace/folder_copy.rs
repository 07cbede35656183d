//! Lists what a copy of one file or folder puts into a workspace, without what would give answers away.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::answers::Answers;
use crate::attempt::{InputContent, SKILLS};
use crate::files::InnerPath;
use crate::files::disk::is_empty_folder;
use crate::problem::{OrProblem, Problem, Result};
use crate::suite::{AnswerKind, Test, Variant};

/// Why something is staged, which decides what is left out of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A skill or a part of the project, copied without its answers.
    Background,
    /// What the skill ships with or links to, copied without its answers.
    Surrounding,
    /// A repository, copied without its answers and its vendored code.
    Repository,
    /// A folder beside the suite, whose files are copied over the workspace.
    Overlay,
    /// A file or folder that the case names.
    Declared,
    /// A folder that the case's own code has made, so everything in it is meant to be there.
    Prepared,
}

/// One copy of a file or folder. It holds all that its list of files depends on, so equal copies can share one list.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FolderCopy {
    source: PathBuf,
    /// Where the copy goes. `None` for the top of the workspace.
    destination: Option<InnerPath>,
    pub role: Role,
    /// Paths that are left out because they are staged in another place.
    pub staged_apart: Vec<PathBuf>,
    /// The skill whose link leads to `source`, if that is why it is staged.
    pub linked_by: Option<PathBuf>,
    is_for_agent: bool,
    /// The test's own suite, if it lies in `source`.
    suite: Option<PathBuf>,
    /// The endings of the paths that hold the case's own answers.
    withheld: Vec<PathBuf>,
    /// The folder of the skill under test, if it is outside the project.
    outside_skill: Option<PathBuf>,
    /// Where today's version is, if `source` is an old version of the skill.
    today: Option<PathBuf>,
}

#[derive(Default)]
pub(super) struct CopiedFiles {
    pub files: Vec<(InnerPath, InputContent)>,
    /// What the setting `hide` has left out, by the names that are shown to the user.
    pub hidden: Vec<String>,
}

impl FolderCopy {
    pub fn new(
        source: &Path,
        destination: Option<&InnerPath>,
        role: Role,
        test: &Test,
        answers: &Answers,
    ) -> Self {
        let skill = &test.skill.folder;
        let is_old = matches!(&test.variant, Some(Variant::Old { skill, .. }) if skill == source);
        Self {
            source: source.to_owned(),
            destination: destination.cloned(),
            role,
            staged_apart: Vec::new(),
            linked_by: None,
            is_for_agent: test.needs_agent(),
            suite: test.suite.clone().filter(|suite| is_old || suite.starts_with(source)),
            withheld: test.case().map_or(Vec::new(), |case| case.environment.withheld.clone()),
            outside_skill: (!skill.starts_with(&answers.project().root)).then(|| skill.clone()),
            today: is_old.then(|| skill.clone()),
        }
    }

    pub fn list(&self, answers: &Answers) -> Result<CopiedFiles> {
        let (Self { source, destination, role, .. }, project) = (self, answers.project());
        let mut copied = CopiedFiles::default();
        let mut walk = WalkDir::new(source).follow_links(true).into_iter();
        while let Some(found) = walk.next() {
            let found = match found {
                // A link to nothing, or to a folder above it, has nothing to add.
                Err(e) if e.depth() > 0 && e.path().is_none_or(Path::is_symlink) => continue,
                found => found.or_cannot("read", source)?,
            };
            let is_link = found.path().is_symlink();
            let real = if is_link {
                dunce::canonicalize(found.path()).or_cannot("read", found.path())?
            } else {
                found.path().to_owned()
            };
            let mut allowed = [&project.root, source].into_iter().chain(&self.outside_skill);
            let leads_out = is_link && !allowed.any(|folder| real.starts_with(folder));
            let is_repository = *role == Role::Declared
                && destination.is_some()
                && found.file_name() == ".git"
                && found.file_type().is_dir();
            let is_left_out = || {
                (leads_out && *role == Role::Surrounding)
                    || self.leaves_out(found.path(), &real, answers)
            };
            if found.depth() > 0 && !is_repository && is_left_out() {
                if *role != Role::Surrounding && answers.hides(found.path()) {
                    copied.hidden.push(project.show(found.path()));
                }
                if found.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            if leads_out {
                let link = project.show(found.path());
                let message = format!("`{link}` is a link that leads out of the project");
                let advice = "replace it with a copy, or add its name to `hide`";
                return Err(Problem::new(message).note(advice));
            }
            let path = match (destination, InnerPath::between(source, found.path())) {
                (Some(folder), Some(below)) => folder.join(&below),
                (None, Some(path)) => path,
                (Some(path), None) => path.clone(),
                (None, None) => continue,
            };
            if found.file_type().is_file() {
                copied.files.push((path, InputContent::File(real)));
            } else if matches!(role, Role::Overlay | Role::Declared | Role::Prepared)
                && is_empty_folder(&real)
            {
                copied.files.push((path, InputContent::EmptyFolder));
            }
        }
        Ok(copied)
    }

    /// Whether `source`, or a folder on the way to it from `start`, is left out.
    pub fn is_blocked_from(&self, start: &Path, answers: &Answers) -> bool {
        let mut way = self.source.ancestors().take_while(|step| !start.starts_with(step));
        way.any(|step| self.leaves_out(step, step, answers))
    }

    /// Whether `source`, or a folder on the way to it from `start`, holds answers.
    pub fn holds_answers_from(&self, start: &Path, answers: &Answers) -> bool {
        let mut way = self.source.ancestors().take_while(|step| !start.starts_with(step));
        way.any(|step| self.is_answer(step, true, answers))
    }

    /// Whether `path` is left out of the copy. `real` is the target of `path`, if that is a link.
    fn leaves_out(&self, path: &Path, real: &Path, answers: &Answers) -> bool {
        if self.role == Role::Prepared {
            return path == self.source.join(".git");
        }
        let is_private =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".env"));
        let below = path.strip_prefix(&self.source).ok();
        let is_whole = matches!(self.role, Role::Background | Role::Surrounding)
            || below.is_some_and(|below| below.starts_with(SKILLS));
        // An old version of the skill keeps its answers where today's does.
        let today = self.today.as_ref().zip(below).map(|(skill, below)| skill.join(below));
        let mut behind_the_link =
            real.ancestors().take_while(|step| real != path && !self.source.starts_with(step));
        Answers::is_clutter(path)
            || (self.role == Role::Surrounding && is_private)
            || (self.role == Role::Repository && path.ends_with("vendor"))
            || self.staged_apart.iter().any(|apart| apart == path)
            || self.suite.as_deref() == Some(real)
            || today.is_some_and(|path| answers.names(&path) || self.suite == Some(path))
            || self.withheld.iter().any(|answer| real.ends_with(answer))
            || self.is_answer(path, is_whole, answers)
            || behind_the_link.any(|step| self.is_answer(step, is_whole, answers))
    }

    /// Whether `path` gives answers away. `is_whole`: it comes with a skill or the project, and is no
    /// input of the case.
    fn is_answer(&self, path: &Path, is_whole: bool, answers: &Answers) -> bool {
        let kind = answers.kind_of(path);
        let start = self.linked_by.as_ref().unwrap_or(&self.source);
        let mut way = path.ancestors().take_while(|step| *step == path || !start.starts_with(step));
        let is_suspect = match kind {
            Some(AnswerKind::Certain) => true,
            Some(AnswerKind::Possible) if is_whole && self.is_for_agent => true,
            _ => is_whole && way.any(Answers::is_evals_folder),
        };
        answers.names(path) || (is_suspect && !answers.is_shipped(path, self.linked_by.as_deref()))
    }
}
