//! The skills that the built-in agent finds in its workspace.

use std::fs;
use std::path::PathBuf;

use super::files::Files;
use crate::agent::session::Session;
use crate::attempt::SKILLS;
use crate::document::{read_text, split_frontmatter};
use crate::files::InnerPath;
use crate::problem::{Result, list};
use crate::suite::Skill;

pub(super) struct Skills(Vec<Staged>);

pub(super) struct Staged {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// The skill's folder in the project, unless the skill came from an overlay.
    pub source: Option<PathBuf>,
    /// Whether the skill's author lets a model choose it, and the host has selected it.
    is_offered: bool,
    body: String,
    /// The folder of the skill's other files, if it has any.
    folder: Option<String>,
}

impl Skills {
    pub fn find(session: &Session<'_>, files: &Files<'_>) -> Result<Self> {
        let Session { job, inputs, project, .. } = *session;
        let workspace = &session.workspace.root;
        let ranking = job.retriever.map(|retriever| retriever.select(job.prompt)).transpose()?;
        let is_selected = |skill: &Skill| {
            let Some(ranking) = &ranking else { return true };
            ranking.position(skill).is_some_and(|at| ranking.ranks[at].is_selected())
        };
        let staged = |folder: fs::DirEntry| {
            let skill = Skill::in_folder(&folder.path(), project)?;
            let text = read_text(&skill.file, "", project.limits.bytes).ok()?;
            let source =
                inputs.skills.iter().find(|source| *source.staged_name() == folder.file_name());
            Some(Staged {
                path: folder.path(),
                source: source.map(|source| source.folder.clone()),
                name: folder.file_name().into_string().ok()?,
                description: skill.description().to_owned(),
                is_offered: skill.frontmatter.is_ok_and(|frontmatter| frontmatter.model_invocable)
                    && source.is_none_or(|source| is_selected(source)),
                body: split_frontmatter(&text).map_or(&*text, |(_, body)| body).trim().to_owned(),
                folder: (fs::read_dir(folder.path()).ok()?.count() > 1)
                    .then_some(files.show(&InnerPath::between(workspace, &folder.path())?)),
            })
        };
        let folders = fs::read_dir(workspace.join(SKILLS)).into_iter().flatten().flatten();
        let mut skills = Vec::from_iter(folders.filter_map(staged));
        skills.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self(skills))
    }

    pub fn offered(&self) -> impl Iterator<Item = &Staged> {
        self.0.iter().filter(|skill| skill.is_offered)
    }

    pub fn have_scripts(&self) -> bool {
        self.0.iter().any(|skill| skill.path.join("scripts").is_dir())
    }

    /// The skill that the model asks for, by its name or by that of its folder.
    pub fn choose(&self, name: &str) -> Result<&Staged, String> {
        let is_it = |skill: &&Staged| {
            skill.name == name || skill.source.as_ref().is_some_and(|source| source.ends_with(name))
        };
        let known = || list(self.offered().map(|skill| &skill.name));
        let unknown = || format!("there is no skill `{name}`; there are {}", known());
        self.offered().find(is_it).ok_or_else(unknown)
    }

    /// Offers the skill `name` whatever the host would select, since the agent starts with it.
    pub fn preload(&mut self, name: &str) -> Option<String> {
        let skill = self.0.iter_mut().find(|skill| skill.name == name)?;
        skill.is_offered = true;
        Some(skill.instructions())
    }
}

impl Staged {
    pub fn instructions(&self) -> String {
        match &self.folder {
            Some(folder) => format!("{}\n\nThe files of this skill are in {folder}/.", self.body),
            None => self.body.clone(),
        }
    }
}
