//! What a workspace holds before the agent starts. It is a plan: nothing is copied until asked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::entry::FileEntry;
use crate::files::InnerPath;
use crate::problem::Result;
use crate::suite::Skill;

/// Where skills are staged. For an agent that looks elsewhere, they are moved there while it runs.
pub(crate) const SKILLS: &str = ".claude/skills";

/// The skill whose `SKILL.md` is at `path`, if that is in one of the `folders` of skills.
pub(crate) fn skill_of_file(path: &str, folders: &[&str]) -> Option<String> {
    let path = path.replace('\\', "/");
    let (folder, skill) = path.strip_suffix("/SKILL.md")?.rsplit_once('/')?;
    folders.iter().any(|skills| folder.ends_with(skills)).then(|| skill.to_owned())
}

/// Whether `path`, inside a skill, is a supporting file for the agent, and no readme or the like.
pub(crate) fn is_bundled(path: &str) -> bool {
    const OTHERS: &[&str] =
        &["skill.md", "readme", "license", "licence", "notice", "changelog", "."];
    !OTHERS.iter().any(|start| path.to_lowercase().starts_with(start))
}

/// Whether a file of this name is an editor's or a file manager's.
pub(crate) fn is_litter(name: &str) -> bool {
    let is_swap =
        name.starts_with('.') && [".swp", ".swo", ".swn"].iter().any(|end| name.ends_with(end));
    let is_autosave = name.starts_with('#') && name.ends_with('#');
    is_swap
        || is_autosave
        || name.ends_with('~')
        || [".#", "._", "~$", ".~lock."].iter().any(|start| name.starts_with(start))
        || [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name)
}

#[derive(Debug, Default)]
pub(crate) struct Inputs {
    pub files: BTreeMap<InnerPath, Input>,
    /// The project's skills among them.
    pub skills: Vec<Arc<Skill>>,
    /// The user's own programs, by the names under which they are on `PATH`.
    pub programs: BTreeMap<String, PathBuf>,
    /// The files in `.git`, if the workspace starts with a history. Their times and hashes differ each
    /// time that they are made, so they are kept apart from `files`.
    pub repository: BTreeMap<InnerPath, FileEntry>,
}

#[derive(Debug)]
pub(crate) struct Input {
    pub source: InputContent,
    /// Whether the case itself asked for it, which makes it material for the judge.
    pub is_declared: bool,
    /// Whether it is part of a skill or of the project, and not put there for the test.
    pub is_background: bool,
    /// A file is read once, so that an edit during a test cannot set its hash and its attempts apart.
    read: OnceCell<FileEntry>,
}

#[derive(Debug)]
pub(crate) enum InputContent {
    File(PathBuf),
    Text(String),
    EmptyFolder,
}

impl Input {
    pub fn new(source: InputContent, is_declared: bool, is_background: bool) -> Self {
        Self { source, is_declared, is_background, read: OnceCell::new() }
    }

    /// The user's file that it is a copy of.
    pub fn original(&self) -> Option<&Path> {
        if let InputContent::File(file) = &self.source { Some(file) } else { None }
    }

    pub fn entry(&self) -> Result<&FileEntry> {
        self.read.get_or_try_init(|| match &self.source {
            InputContent::File(file) => FileEntry::read_file(file),
            InputContent::Text(text) => {
                Ok(FileEntry::File { content: text.clone().into(), executable: false })
            }
            InputContent::EmptyFolder => Ok(FileEntry::EmptyFolder),
        })
    }

    /// This spares reading a file that has not been read.
    pub fn is_executable(&self) -> bool {
        match self.read.get() {
            Some(entry) => matches!(entry, FileEntry::File { executable: true, .. }),
            None => self.original().is_some_and(FileEntry::is_executable_at),
        }
    }
}

impl Inputs {
    pub fn paths(&self) -> impl Iterator<Item = &InnerPath> {
        self.files.keys()
    }

    pub fn declared(&self) -> impl Iterator<Item = &InnerPath> {
        self.files.iter().filter(|(_, input)| input.is_declared).map(|(path, _)| path)
    }

    /// The names of the staged skills, those from overlays too.
    pub fn skill_names(&self) -> BTreeSet<&str> {
        self.paths().filter_map(|path| Some(path.below(SKILLS)?.split_once('/')?.0)).collect()
    }

    pub fn read(&self, path: &InnerPath) -> Result<Option<FileEntry>> {
        self.files.get(path).map(|input| input.entry().cloned()).transpose()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        self.repository.iter().try_for_each(|(path, entry)| entry.write(folder, path))?;
        self.files.iter().try_for_each(|(path, input)| input.entry()?.write(folder, path))
    }

    pub fn is_folder(&self, path: &InnerPath) -> bool {
        self.files.get(path).is_some_and(|input| matches!(input.source, InputContent::EmptyFolder))
    }

    pub fn size(&self, path: &InnerPath) -> Option<u64> {
        let FileEntry::File { content, .. } = self.files.get(path)?.entry().ok()? else {
            return None;
        };
        Some(content.len() as u64)
    }
}
