//! What a workspace holds before the agent starts. It is a plan: nothing is copied until asked.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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
}

#[derive(Debug)]
pub(crate) enum InputContent {
    File(PathBuf),
    Text(String),
    EmptyFolder,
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
        let read = |input: &Input| match &input.source {
            InputContent::File(file) => FileEntry::read_file(file),
            InputContent::Text(text) => {
                Ok(FileEntry::File { content: text.clone().into(), executable: false })
            }
            InputContent::EmptyFolder => Ok(FileEntry::EmptyFolder),
        };
        self.files.get(path).map(read).transpose()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        self.repository.iter().try_for_each(|(path, entry)| entry.write(folder, path))?;
        self.paths()
            .try_for_each(|path| self.read(path)?.map_or(Ok(()), |entry| entry.write(folder, path)))
    }

    pub fn is_folder(&self, path: &InnerPath) -> bool {
        self.files.get(path).is_some_and(|input| matches!(input.source, InputContent::EmptyFolder))
    }

    pub fn size(&self, path: &InnerPath) -> Option<u64> {
        match &self.files.get(path)?.source {
            InputContent::File(file) => Some(fs::metadata(file).ok()?.len()),
            InputContent::Text(text) => Some(text.len() as u64),
            InputContent::EmptyFolder => None,
        }
    }
}
