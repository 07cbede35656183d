//! What a workspace holds before the agent starts. It is a plan: nothing is copied until asked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use once_cell::sync::OnceCell;
use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::entry::FileEntry;
use super::paths::SKILLS;
use crate::files::InnerPath;
use crate::mask::Mask;
use crate::problem::Result;
use crate::suite::{McpServer, Service, Skill, SuiteCommand};

#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    pub files: BTreeMap<InnerPath, Input>,
    /// The project's skills among them.
    pub skills: Vec<Arc<Skill>>,
    /// The user's own programs, by the names under which they are on `PATH`.
    pub programs: BTreeMap<String, PathBuf>,
    /// The files in `.git`, if the workspace starts with a history. Their times and hashes differ each
    /// time that they are made, so they are kept apart from `files`.
    pub repository: BTreeMap<InnerPath, FileEntry>,
    pub plugin: Option<StagedPlugin>,
    /// None of them is only `Declared`.
    pub servers: Vec<McpServer>,
    pub variables: BTreeMap<String, String>,
    /// The user's variables to pass on, as in the setting `env_passthrough`.
    pub passed_variables: Vec<String>,
    /// Programs that must be on `PATH`.
    pub requires: Vec<String>,
    pub services: Vec<Service>,
    pub before: Vec<SuiteCommand>,
    /// What those commands made, once they have run. It is among the `files` too.
    pub setup: SetupChanges,
    /// Every secret that an attempt with these inputs can reach.
    pub secrets: Mask,
    /// What the agent may miss, in words.
    pub cautions: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct StagedPlugin {
    pub name: String,
    /// Each of its skills by its staged name, with its folder in the plugin.
    pub skills: BTreeMap<String, InnerPath>,
    /// The names of the MCP servers that it declares.
    pub servers: BTreeSet<String>,
}

/// What the commands that prepare a workspace have made of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SetupChanges {
    pub files: Changes,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub git: BTreeMap<InnerPath, FileEntry>,
}

/// Why an input is there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reason {
    /// The case itself asked for it, which makes it material for the judge.
    Declared,
    /// It was put there for the test.
    Overlay,
    /// It is part of a skill or of the project.
    Background,
    /// The skill ships with it, or links to it.
    Surrounding,
}

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub source: InputContent,
    pub reason: Reason,
    /// A file is read once, so that an edit during a test cannot set its hash and its attempts apart.
    read: Arc<OnceCell<FileEntry>>,
}

#[derive(Clone, Debug)]
pub(crate) enum InputContent {
    File(PathBuf),
    Text(String),
    /// By a command that prepares the workspace.
    Made(FileEntry),
    EmptyFolder,
}

impl SetupChanges {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.git.is_empty()
    }
}

impl Input {
    pub fn new(source: InputContent, reason: Reason) -> Self {
        Self { source, reason, read: Arc::default() }
    }

    pub fn is_declared(&self) -> bool {
        self.reason == Reason::Declared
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
            InputContent::Made(entry) => Ok(entry.loaded()?.into_owned()),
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
    /// The staged files with the changes in `setup`, which the case's `before` commands have made.
    pub fn after(self: &Arc<Self>, setup: &SetupChanges) -> Arc<Self> {
        if setup.is_empty() {
            return Arc::clone(self);
        }
        let mut inputs =
            Self { setup: setup.clone(), repository: setup.git.clone(), ..Self::clone(self) };
        for (path, change) in setup.files.iter() {
            let reason = inputs.files.remove(path).map_or(Reason::Overlay, |input| input.reason);
            let source = change.entry().map(|entry| match entry {
                FileEntry::EmptyFolder => InputContent::EmptyFolder,
                entry => InputContent::Made(entry.clone()),
            });
            inputs.files.extend(source.map(|source| (path.clone(), Input::new(source, reason))));
        }
        Arc::new(inputs)
    }

    /// The commands in `before`, and then those of the services.
    pub fn setup_commands(&self) -> impl Iterator<Item = &SuiteCommand> {
        self.before.iter().chain(self.services.iter().map(|service| &service.command))
    }

    pub fn paths(&self) -> impl Iterator<Item = &InnerPath> {
        self.files.keys()
    }

    pub fn declared(&self) -> impl Iterator<Item = &InnerPath> {
        self.files.iter().filter(|(_, input)| input.is_declared()).map(|(path, _)| path)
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
