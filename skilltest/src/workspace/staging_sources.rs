//! What all workspaces of a project are planned from. Each folder is searched once, since a large
//! project has thousands of tests that stage the same thousands of files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::answers::Answers;
use super::folder_copy::{CopiedFiles, FolderCopy, Role};
use super::skill_words::SkillWords;
use super::surroundings::{linked_from, parts_of};
use crate::attempt::{PLUGIN, SKILLS};
use crate::files::{InnerPath, disk};
use crate::problem::Result;
use crate::settings::Project;
use crate::suite::{Catalogue, McpServer, Plugin, Skill};

pub(super) struct StagingSources {
    pub catalogue: Arc<Catalogue>,
    pub answers: Answers,
    copies: Cache<FolderCopy, Result<Arc<CopiedFiles>>>,
    /// What each skill links to, by the skill's folder.
    links: Cache<PathBuf, LinkedFiles>,
    /// Each skill's plugin, by the `SKILL.md` or by the folder of a group.
    plugins: Cache<PathBuf, Result<Option<Arc<PluginFiles>>>>,
    /// The words of each file, by its path.
    texts: Cache<PathBuf, Arc<SkillWords>>,
    /// Whether a file is a copy of a skill's text, by the `SKILL.md` and that file.
    text_copies: Cache<[PathBuf; 2], bool>,
}

/// Each linked file or folder, and where it is staged.
type LinkedFiles = Arc<[(PathBuf, InnerPath)]>;

/// A plugin, and what is staged of it.
pub(super) struct PluginFiles {
    pub plugin: Plugin,
    pub skills: Vec<Arc<Skill>>,
    /// The files and folders at the plugin's top that are staged.
    pub parts: Vec<PathBuf>,
    /// The plugin's skills, which are staged apart from its other files or not at all.
    pub apart: Vec<PathBuf>,
    pub servers: Vec<McpServer>,
}

impl StagingSources {
    pub fn new(catalogue: Arc<Catalogue>) -> Self {
        Self {
            answers: Answers::new(Arc::clone(&catalogue.settings)),
            copies: Cache::new(),
            links: Cache::new(),
            plugins: Cache::new(),
            texts: Cache::new(),
            text_copies: Cache::new(),
            catalogue,
        }
    }

    pub fn files_of(&self, copy: FolderCopy) -> Result<Arc<CopiedFiles>> {
        let list = |copy: &FolderCopy| copy.list(&self.answers).map(Arc::new);
        match copy.role {
            Role::Background | Role::Surrounding | Role::Repository => self.copies.get(copy, list),
            // These lists are not cached, since a case's own code may write its inputs just before it runs.
            Role::Overlay | Role::Declared | Role::Prepared => list(&copy),
        }
    }

    pub fn linked_from(&self, skill: &Skill) -> Result<LinkedFiles> {
        let (place, project) = (place_of(skill)?, self.catalogue.project());
        Ok(self.links.get(skill.folder.clone(), |_| linked_from(skill, &place, project).into()))
    }

    /// The plugin that has `skill`, or that a group of skills is.
    pub fn plugin_of(&self, skill: &Skill) -> Result<Option<Arc<PluginFiles>>> {
        let project = self.catalogue.project();
        let find = if skill.is_group() { Plugin::at } else { Plugin::around };
        self.plugins.get(skill.folder.join(&skill.file), |_| {
            let Some(plugin) = find(&skill.folder, project)? else { return Ok(None) };
            Ok(Some(Arc::new(PluginFiles::of(plugin, project)?)))
        })
    }

    /// Whether `file` is a copy of the instructions of `skill`.
    pub fn has_text_of(&self, skill: &Skill, file: &Path) -> bool {
        let project = self.catalogue.project();
        self.text_copies.get([skill.file.clone(), file.to_owned()], |_| {
            let own =
                self.texts.get(skill.file.clone(), |own| SkillWords::read(own, project).into());
            own.is_copied_in(&SkillWords::read(file, project))
        })
    }
}

impl PluginFiles {
    fn of(plugin: Plugin, project: &Project) -> Result<Self> {
        let skills = plugin.skills.iter().filter_map(|folder| Skill::in_folder(folder, project));
        // A marketplace may list only some of the skills in a folder.
        let unlisted = disk::paths_in(&plugin.root.join("skills"))?.into_iter();
        let unlisted = unlisted.filter(|folder| folder.join(Skill::FILE).is_file());
        let listed = plugin.skills.iter().filter(|folder| **folder != plugin.root).cloned();
        Ok(Self {
            skills: skills.map(Arc::new).collect(),
            parts: parts_of(&plugin, project),
            apart: listed.chain(unlisted).chain([plugin.root.join(Skill::FILE)]).collect(),
            servers: plugin.servers(project),
            plugin,
        })
    }

    /// Where `path` is staged, if it is in the plugin and in none of its skills.
    pub fn place_of(&self, path: &Path) -> Option<InnerPath> {
        let below = InnerPath::between(&self.plugin.root, path)?;
        let is_apart = self.apart.iter().any(|apart| path.starts_with(apart));
        InnerPath::parse(PLUGIN).ok().filter(|_| !is_apart).map(|top| top.join(&below))
    }
}

pub(super) fn place_of(skill: &Skill) -> Result<InnerPath> {
    InnerPath::parse(&format!("{SKILLS}/{}", skill.staged_name()))
}

struct Cache<K, V>(Mutex<BTreeMap<K, V>>);

impl<K: Ord, V: Clone> Cache<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, compute: impl FnOnce(&K) -> V) -> V {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(key).or_insert_with_key(compute).clone()
    }
}
