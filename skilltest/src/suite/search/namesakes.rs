//! Chooses among skills that have the same name.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::catalogue::Catalogue;
use super::discovery::{shared_ending, shared_folders};
use super::skill_place::SkillPlace;
use crate::problem::{Problem, Result};
use crate::suite::model::skill::Skill;

/// The skill that `suite` means, of all those that have the name of `skill`. `hints` are the names
/// and paths that the suite gives. It is an error if nothing tells two different skills apart.
pub(super) fn choose<'a>(
    skill: &'a Arc<Skill>,
    suite: &Path,
    hints: &[String],
    catalogue: &'a Catalogue,
) -> Result<&'a Arc<Skill>> {
    let is_explicit = skill.is_absent()
        || catalogue.settings.discovery.evals.is_some()
        || suite.starts_with(&skill.folder)
        || (skill.is_copy() && hints.contains(&skill.id));
    if is_explicit || catalogue.neighbours(skill).namesakes.is_empty() {
        return Ok(skill);
    }
    let project = catalogue.project();
    let rank = |skill: &Skill| {
        // A hint that shares only one part is just the name, which every namesake has.
        let by_hint =
            hints.iter().map(|hint| shared_ending(skill, hint)).filter(|parts| *parts > 1);
        (by_hint.max(), shared_folders(skill, suite), SkillPlace::of(skill, project))
    };
    let namesakes = catalogue.skills().iter();
    let namesakes =
        namesakes.filter(|other| other.name == skill.name && other.is_trial == skill.is_trial);
    let ranked = Vec::from_iter(namesakes.map(|skill| (rank(skill), skill)));
    let highest = ranked.iter().map(|(rank, _)| *rank).max();
    let mut best =
        ranked.iter().filter(|(rank, _)| Some(*rank) == highest).map(|(_, skill)| *skill);
    let first = best.next().unwrap_or(skill);
    let Some(rival) = best.find(|other| fs::read(&other.file).ok() != fs::read(&first.file).ok())
    else {
        return Ok(first);
    };
    let [first, rival] = [first, rival].map(|skill| project.show(&skill.folder));
    Err(Problem::new(format!(
        "`{first}` and `{rival}` are both named `{}`, and nothing says which one to test",
        skill.name
    ))
    .note("give its folder in `skill_path`, move the suite into its `evals`, or rename the other"))
}
