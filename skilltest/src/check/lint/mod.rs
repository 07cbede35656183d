//! What is wrong with a skill, as far as its files tell.

mod references;
mod specification;

use std::fs;

use crate::document::read_text;
use crate::problem::{Location, Problem};
use crate::settings::Project;
use crate::suite::{Neighbours, Skill};

#[derive(Default)]
pub(crate) struct Lint {
    /// These break the skill.
    pub errors: Vec<Problem>,
    /// These break the specification, or some host.
    pub warnings: Vec<Problem>,
}

impl Lint {
    pub fn of(skill: &Skill, neighbours: &Neighbours, project: &Project) -> Self {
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
        lint.namesakes(skill, neighbours, &here, project);
        lint.listing(neighbours, &here, project);
        lint
    }

    fn namesakes(
        &mut self,
        skill: &Skill,
        neighbours: &Neighbours,
        here: &Location,
        project: &Project,
    ) {
        // An exact copy is how a skill is installed for a second agent.
        for other in neighbours
            .namesakes
            .iter()
            .filter(|other| fs::read(other).ok() != fs::read(&skill.file).ok())
        {
            let problem = Problem::new(format!(
                "`{}` is named `{}` too",
                project.show(other.parent().unwrap_or(other)),
                skill.name
            ));
            self.errors.push(
                problem.at(here.clone()).note("a host loads only one of them; rename the other"),
            );
        }
    }

    /// The budget is the whole catalogue's, so only the skill that takes most of it is told.
    fn listing(&mut self, neighbours: &Neighbours, here: &Location, project: &Project) {
        let budget = project.settings.max_listing_chars;
        if let Some(total) = neighbours.listing_chars.filter(|total| *total > budget) {
            let problem = Problem::new(format!(
                "listing all skills takes {total} characters, and `max_listing_chars` is {budget}"
            ));
            let why = "past its budget a host lists skills without their descriptions; this one is the longest";
            self.warnings.push(problem.at(here.clone()).note(why));
        }
    }
}
