//! Runs a skill's tests on edited versions of it. The user's files are never touched: edits exist
//! only in workspaces, and their recordings in our private folder.

mod mutate;
mod tune;

pub(crate) use self::mutate::{Mutation, Notice};
pub(crate) use self::tune::{Candidate, Tuning};
use crate::document::read_text;
use crate::files::InnerPath;
use crate::problem::Result;
use crate::settings::Project;
use crate::suite::Skill;

/// The name and text of a skill's `SKILL.md`.
fn instructions(skill: &Skill, project: &Project) -> Result<(InnerPath, String)> {
    let name = InnerPath::parse(&skill.file.file_name().unwrap_or_default().to_string_lossy())?;
    Ok((name, read_text(&skill.file, &project.show(&skill.file), project.settings.max_file_bytes)?))
}
