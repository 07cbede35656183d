//! What is wrong with a skill, as far as its files tell.

mod references;
mod specification;

use std::fs;
use std::sync::Arc;

use crate::document::read_text;
use crate::problem::{Location, Problem};
use crate::settings::Project;
use crate::suite::Skill;

#[derive(Default)]
pub(crate) struct Lint {
    /// These break the skill.
    pub errors: Vec<Problem>,
    /// These break the specification, or some host.
    pub warnings: Vec<Problem>,
}

impl Lint {
    pub fn of(skill: &Skill, all: &[Arc<Skill>], project: &Project) -> Self {
        let mut lint = Self::default();
        let here = Location::file(project.show(&skill.file));
        match (&skill.frontmatter, skill.frontmatter_document(project)) {
            (Ok(_), Ok(document)) => lint.frontmatter(&document.root(), skill, project),
            (Err(problem), _) => lint.errors.push(problem.clone()),
            (_, Err(problem)) => lint.errors.push(problem),
        }
        if let Ok(text) = read_text(&skill.file, &here.file, project.settings.max_file_bytes) {
            lint.references(&text, skill, project);
            lint.file(&text, skill, &here);
        }
        lint.namesakes(skill, all, &here, project);
        lint.listing(skill, all, &here, project);
        lint
    }

    fn namesakes(&mut self, skill: &Skill, all: &[Arc<Skill>], here: &Location, project: &Project) {
        // One in HomeClaw's test folder is meant to stand beside the released one.
        let is_on_trial = |skill: &Skill| skill.id.starts_with("test__");
        for other in all.iter().filter(|other| {
            other.name == skill.name
                && other.id != skill.id
                && is_on_trial(other) == is_on_trial(skill)
        }) {
            // An exact copy is how a skill is installed for a second agent.
            if fs::read(&other.file).ok() != fs::read(&skill.file).ok() {
                let problem = Problem::new(format!(
                    "`{}` is named `{}` too",
                    project.show(&other.folder),
                    skill.name
                ));
                self.errors.push(
                    problem
                        .at(here.clone())
                        .note("a host loads only one of them; rename the other"),
                );
            }
        }
    }

    /// The budget is the whole catalogue's, so only the skill that takes most of it is told.
    fn listing(&mut self, skill: &Skill, all: &[Arc<Skill>], here: &Location, project: &Project) {
        let settings = &project.settings;
        let length = |skill: &Skill| {
            skill.name.len()
                + skill.description().chars().count().min(settings.max_description_chars)
                + 4
        };
        let listed = || all.iter().filter(|skill| !skill.is_copy());
        let total: usize = listed().map(|skill| length(skill)).sum();
        if total > settings.max_listing_chars
            && listed()
                .max_by_key(|skill| length(skill))
                .is_some_and(|longest| longest.id == skill.id)
        {
            let problem = Problem::new(format!(
                "listing all skills takes {total} characters, and `max_listing_chars` is {}",
                settings.max_listing_chars
            ));
            self.warnings.push(problem.at(here.clone()).note("past its budget a host lists skills without their descriptions; this one is the longest"));
        }
    }
}
