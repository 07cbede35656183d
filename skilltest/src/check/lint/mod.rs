//! Finds what is wrong with a skill by reading its files, without running an agent.

mod problems;
mod references;
mod specification;

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) use self::problems::LintFindings;
use crate::document::read_text;
use crate::problem::{Location, Problem};
use crate::problem::{count, list};
use crate::settings::{LintMode, LintSettings, Project};
use crate::suite::{Neighbours, Plugin, Skill};

pub(crate) fn lint_skill(
    skill: &Skill,
    neighbours: &Neighbours,
    settings: &LintSettings,
    project: &Project,
) -> LintFindings {
    let mut lint = LintFindings::default();
    let here = Location::file(project.show(&skill.file));
    match (&skill.frontmatter, skill.frontmatter_document(project)) {
        (Ok(_), Ok(document)) => {
            specification::frontmatter(&mut lint, &document.root(), skill, settings, project)
        }
        (Err(problem), _) => lint.errors.push(problem.clone()),
        (_, Err(problem)) => lint.errors.push(problem),
    }
    if let Ok(text) = read_text(&skill.file, &here.file, project.limits.bytes) {
        references::check(&mut lint, &text, skill, project);
        specification::file(&mut lint, &text, skill, &here);
    }
    namesakes(&mut lint, skill, neighbours, &here, project);
    listing(&mut lint, neighbours, &here);
    if settings.lint == LintMode::Strict {
        lint.errors.append(&mut lint.warnings);
    }
    lint
}

fn namesakes(
    lint: &mut LintFindings,
    skill: &Skill,
    neighbours: &Neighbours,
    here: &Location,
    project: &Project,
) {
    // An exact copy is fine: that is how a skill is installed for a second agent.
    let differs = |other: &&PathBuf| fs::read(other).ok() != fs::read(&skill.file).ok();
    // Hosts prefix a skill's name with its plugin's, so skills of different plugins never clash.
    let plugin = |file: &Path| Some(Plugin::around(file.parent()?, project).ok()??.root);
    for other in neighbours
        .namesakes
        .iter()
        .filter(differs)
        .filter(|other| plugin(other) == plugin(&skill.file))
    {
        let folder = project.show(other.parent().unwrap_or(other));
        let problem = Problem::new(format!("`{folder}` is named `{}` too", skill.name));
        let advice = "a host loads only one of them; rename the other";
        // Skills in different parent folders may never be installed together, so only warn.
        let is_certain = other.parent().and_then(Path::parent) == skill.folder.parent()
            || plugin(other).is_some();
        let problems = if is_certain { &mut lint.errors } else { &mut lint.warnings };
        problems.push(problem.at(here.clone()).note(advice));
    }
}

fn listing(lint: &mut LintFindings, Neighbours { crowded_out, .. }: &Neighbours, here: &Location) {
    if !crowded_out.is_empty() {
        let skills = count(crowded_out.len(), "skill");
        let problem = Problem::new(format!(
            "with all skills of this folder installed, {skills} would be listed without a description: {}",
            list(crowded_out)
        ));
        lint.warnings.push(problem.at(here.clone()).note(
            "shorten the descriptions, or set `max_listing_chars` if your host has more room",
        ));
    }
}
