//! The tests of a project: every suite, read and given to its skill.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::catalogue::Catalogue;
use super::gatherer::{Gathered, Gatherer};
use super::listing::{self, Listing, OwnedSuite};
use crate::document::Origin;
use crate::problem::{Location, Problem, Result, count};
use crate::settings::LintMode;
use crate::suite::model::name::Kind;
use crate::suite::model::skill::Skill;
use crate::suite::model::test::{Task, Test};
use crate::suite::model::trigger::{Retrieval, Trigger};
use crate::suite::read::may_name_others;

#[derive(Default)]
pub(crate) struct Found {
    pub tests: Vec<Test>,
    pub warnings: Vec<Problem>,
    /// By skill, the files that gave it tests, in the order in which they were read.
    sources: HashMap<String, Vec<OwnedSuite>>,
    /// Whether a possible suite cannot be parsed, but is too uncertain to become a `load` test.
    has_broken_file: bool,
}

impl Found {
    /// The tests of the chosen skills, or only of the one whose id is `only`.
    pub fn read(catalogue: &Catalogue, only: Option<&str>) -> Result<Found> {
        let (project, listing) = (catalogue.project(), catalogue.listing.get());
        if catalogue.settings.discovery.evals.is_some() && catalogue.chosen().count() > 1 {
            let skills = count(catalogue.chosen().count(), "skill");
            return Err(Problem::new(format!("`evals` names one suite, but there are {skills}"))
                .note("give the path of the skill that it tests"));
        }
        let mut gatherer = Gatherer::new(catalogue, only);
        let suites = match listing {
            Some(listing) => {
                listing.suites.iter().map(|(file, owner)| (file.clone(), owner.as_ref())).collect()
            }
            None => gatherer.suites(),
        };
        suites.into_iter().for_each(|(file, owner)| gatherer.file(&file, owner));
        gatherer.recorded_suites();
        catalogue.settings.forge.datasets.iter().for_each(|dataset| gatherer.dataset(dataset));
        if catalogue.settings.linting.lint != LintMode::Off {
            let listed = listing.map(|listing| std::slice::from_ref(&listing.skill));
            for skill in listed.unwrap_or_else(|| catalogue.skills()) {
                let origin = Location::file(project.show(&skill.file)).into();
                gatherer.add(Test::new(skill, String::new(), origin, None, Task::Lint));
            }
        }

        let Gathered { tests, mut warnings, omissions, sources } = gatherer.finish();
        let has_broken_file = omissions.has_broken_file();
        warnings.extend(omissions.warnings(project));
        let mut found = Found { tests, warnings, sources, has_broken_file };
        if catalogue.settings.selection.skills_use_vector_search {
            let derived: Vec<Test> = found.tests.iter().filter_map(retrieval_of_trigger).collect();
            found.tests.extend(derived);
        }
        found.tests.sort_by(|a, b| a.name.skill.cmp(&b.name.skill));
        found.warnings.extend(catalogue.conflicts());
        Ok(found)
    }

    /// Caches each skill's suites for the test processes of this nextest run.
    pub fn save_listing(&self, catalogue: &Catalogue) {
        let of_skill = |skill: &Arc<Skill>| Listing {
            skill: Arc::clone(skill),
            neighbours: catalogue.neighbours(skill),
            suites: self.sources.get(&skill.id).cloned().unwrap_or_default(),
        };
        listing::save(catalogue.skills().iter().map(of_skill), catalogue.project());
    }

    /// For a filtered run: keeps only the warnings about the chosen tests' files, and adds warnings
    /// about unreadable files that might hold matching tests.
    pub fn narrow_warnings(&mut self, is_chosen: impl Fn(&Test) -> bool) {
        let (chosen, others): (Vec<&Test>, Vec<&Test>) =
            self.tests.iter().partition(|test| is_chosen(test));
        let files = HashSet::<&str>::from_iter(chosen.iter().map(|test| test.origin.file()));
        let is_about_them = |warning: &Problem| match &warning.location {
            Some(location) => files.contains(&*location.file),
            None => warning
                .notes
                .iter()
                .any(|note| files.iter().any(|file| note.contains(&format!(" at {file}:")))),
        };
        self.warnings.retain(is_about_them);
        self.warnings.extend(others.into_iter().filter_map(Test::hidden_load_error));
    }

    /// Whether there is a test other than lint, or one of the `filters` asks for lint.
    pub fn has_evals(&self, filters: &[String]) -> bool {
        let wants_lint = filters.iter().any(|filter| filter.rsplit(':').next() == Some("lint"));
        self.tests.iter().any(|test| wants_lint || test.name.kind != Kind::Lint)
    }

    /// Whether an unreadable file may hold tests of any skill, and not only of the file's owner.
    pub fn may_lack_any(&self) -> bool {
        let is_shared = |test: &Test| {
            test.suite
                .as_deref()
                .is_some_and(|file| test.skill.is_absent() || may_name_others(file))
        };
        self.has_broken_file
            || self.tests.iter().any(|test| test.name.kind == Kind::Load && is_shared(test))
    }

    /// Turns each test with a duplicate name into a failing `load` test, since Cargo and nextest
    /// would merge the two. Letter case is ignored, as some file systems ignore it.
    pub fn reject_duplicates(&mut self) {
        let mut taken: HashMap<String, Origin> = HashMap::new();
        for test in &mut self.tests {
            let (name, id) = (test.name.to_string(), test.name.id.clone());
            if let Some(first) = taken.get(&name.to_lowercase()) {
                if !matches!(test.task, Task::Load(_)) {
                    let problem = test.origin.problem(format!("two tests are named `{name}`"));
                    let problem = problem.note(format!("the other is at {}", first.location()));
                    test.task = Task::Load(problem.note("give this one another id, or remove it"));
                    test.name.kind = Kind::Load;
                }
                for n in 2.. {
                    if !taken.contains_key(&test.name.to_string().to_lowercase()) {
                        break;
                    }
                    test.name.id = format!("{id}~{n}");
                }
            }
            taken.insert(test.name.to_string().to_lowercase(), test.origin.clone());
        }
    }
}

fn retrieval_of_trigger(test: &Test) -> Option<Test> {
    let Task::Trigger(trigger @ Trigger { should_trigger: true, .. }) = &test.task else {
        return None;
    };
    let Test { skill, name, origin, suite, .. } = test;
    let (query, expected) = (trigger.query.clone(), vec![skill.id.clone()]);
    let task = Task::Retrieval(Retrieval { query, expected, forbidden: Vec::new() });
    Some(Test::new(skill, name.id.clone(), origin.clone(), suite.clone(), task))
}
