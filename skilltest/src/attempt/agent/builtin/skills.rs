//! The skills that the built-in agent finds in its workspace.

use std::fs;
use std::path::Path;

use super::files::Files;
use crate::attempt::inputs::SKILLS;
use crate::document::read_text;
use crate::inner_path::InnerPath;
use crate::problem::list;
use crate::settings::Project;
use crate::suite::Skill;

pub(super) struct Skills(Vec<Staged>);

pub(super) struct Staged {
    pub name: String,
    pub description: String,
    /// Whether its author lets a model choose it.
    is_offered: bool,
    body: String,
    /// Where its other files are, if it has any.
    folder: Option<String>,
}

impl Skills {
    pub fn find(workspace: &Path, files: &Files<'_>, project: &Project) -> Self {
        let staged = |folder: fs::DirEntry| {
            let skill = Skill::in_folder(&folder.path(), project)?;
            let text = read_text(&skill.file, "", project.settings.max_file_bytes).ok()?;
            Some(Staged {
                name: folder.file_name().into_string().ok()?,
                description: skill.description().to_owned(),
                is_offered: skill.frontmatter.is_ok_and(|frontmatter| frontmatter.model_invocable),
                body: Skill::split(&text).map_or(&*text, |(_, body)| body).trim().to_owned(),
                folder: (fs::read_dir(folder.path()).ok()?.count() > 1)
                    .then_some(files.show(&InnerPath::between(workspace, &folder.path())?)),
            })
        };
        let mut skills: Vec<Staged> = fs::read_dir(workspace.join(SKILLS))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(staged)
            .collect();
        skills.sort_by(|a, b| a.name.cmp(&b.name));
        Self(skills)
    }

    pub fn offered(&self) -> impl Iterator<Item = &Staged> {
        self.0.iter().filter(|skill| skill.is_offered)
    }

    /// The instructions of a skill that the model asks for.
    pub fn choose(&self, name: &str) -> Result<String, String> {
        match self.offered().any(|skill| skill.name == name) {
            true => self.load(name),
            false => Err(format!(
                "there is no skill `{name}`; there are {}",
                list(self.offered().map(|skill| &skill.name))
            )),
        }
    }

    pub fn load(&self, name: &str) -> Result<String, String> {
        let skill = self
            .0
            .iter()
            .find(|skill| skill.name == name)
            .ok_or_else(|| format!("cannot read the skill `{name}`"))?;
        Ok(match &skill.folder {
            Some(folder) => format!("{}\n\nThe files of this skill are in {folder}/.", skill.body),
            None => skill.body.clone(),
        })
    }
}
