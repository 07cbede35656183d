//! The skills of a project.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::skill::folder_name;
use super::{Case, Skill, Task, Test, discovery, slug};
use crate::document::Origin;
use crate::problem::{OrProblem, Problem, Result, count};
use crate::settings::Project;

pub(crate) struct Catalogue {
    pub(super) project: Arc<Project>,
    /// The part of the project that the user asked to test, if not all of it.
    pub(super) tree: Option<PathBuf>,
    /// Every skill of the project, so that a test's name and competitors never depend on `tree`.
    skills: Vec<Arc<Skill>>,
}

impl Catalogue {
    /// Finds the skills at `path`, or else those that the settings name. Reads no suite.
    pub fn discover(project: Arc<Project>, path: Option<&Path>) -> Result<Self> {
        let resolve = |path: &Path| {
            let found = dunce::canonicalize(path).or_cannot("find", path)?;
            Ok(if found.is_file() { found.parent().unwrap_or(&found).to_owned() } else { found })
        };
        let tree = path.map(resolve).transpose()?.filter(|tree| *tree != project.root);
        let named: Vec<&PathBuf> =
            project.settings.skills.iter().chain(&project.settings.skills_dir).collect();
        let mut trees: Vec<PathBuf> = match (&tree, &named[..]) {
            (Some(outside), _) if !outside.starts_with(&project.root) => Vec::new(),
            (_, []) => vec![project.root.clone()],
            (_, named) => named.iter().map(|tree| resolve(tree)).collect::<Result<_>>()?,
        };
        // HomeClaw does not mind a test folder that is not there.
        let test_dir =
            project.settings.skills_test_dir.as_deref().and_then(|folder| resolve(folder).ok());
        trees.extend(tree.iter().chain(&test_dir).cloned());

        let mut ids = HashSet::new();
        let read = |file: &PathBuf| {
            let mut skill = Skill::read(file, &project);
            if test_dir.as_ref().is_some_and(|folder| file.starts_with(folder)) {
                skill.id = format!("test__{}", slug(&folder_name(&skill.folder)));
            }
            if !ids.insert(skill.id.to_lowercase()) {
                skill.id = format!("{}@{}", skill.id, slug(&project.show(&skill.folder)));
            }
            Arc::new(skill)
        };
        let mut skills: Vec<Arc<Skill>> = discovery::skill_files(&trees).iter().map(read).collect();
        skills.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { project, tree, skills })
    }

    pub fn skills(&self) -> &[Arc<Skill>] {
        &self.skills
    }

    /// The skills that the user asked to test.
    pub fn chosen(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills.iter().filter(|skill| self.is_chosen(skill))
    }

    pub(super) fn is_chosen(&self, skill: &Skill) -> bool {
        self.tree.iter().all(|tree| skill.folder.starts_with(tree))
    }

    pub fn find(&self, name: &str) -> Result<&Arc<Skill>> {
        let by_id = self.skills.iter().find(|skill| skill.id == name);
        by_id.or_else(|| self.skills.iter().find(|skill| skill.is_called(name))).ok_or_else(|| {
            let problem = Problem::new(format!("there is no skill named `{name}`"));
            match &self.skills[..] {
                [] => problem.note(self.no_skills().message),
                skills => problem.suggest(name, skills.iter().map(|skill| &*skill.id)),
            }
        })
    }

    /// The settings for selection that defeat each other, or name what is not there.
    pub fn conflicts(&self) -> Vec<Problem> {
        let folders =
            self.project.settings.skills_force_include_rules.iter().flat_map(|rule| &rule.folders);
        let unknown = folders
            .filter_map(|folder| self.find(folder).err())
            .map(|problem| problem.note("a force-include rule names it"));
        self.project.settings.conflicts().into_iter().chain(unknown).collect()
    }

    /// The test for a case that is written in Rust.
    pub fn adopt(&self, skill: &str, origin: Origin, case: Case) -> Test {
        let id = slug(&case.id);
        match self.find(skill) {
            Ok(skill) => Test::new(skill, id, origin, None, Task::Eval(case)),
            Err(problem) => {
                let problem = problem.at(origin.location());
                Test::new(&Arc::new(Skill::absent(skill)), id, origin, None, Task::Load(problem))
            }
        }
    }

    /// Why there is nothing to run.
    pub fn nothing_found(&self) -> Problem {
        const SHOWN: usize = 5;
        let (project, skills) = (&self.project, self.chosen().count());
        if skills == 0 {
            return self.no_skills();
        }
        let tried = self.chosen().take(SHOWN).map(|skill| {
            let places = project
                .settings
                .evals
                .clone()
                .map_or_else(|| discovery::places(skill, &project.root), |given| vec![given]);
            let places: Vec<String> = places.iter().map(|place| project.show(place)).collect();
            format!("for `{}`, tried:\n{}", skill.name, places.join("\n"))
        });
        Problem::new("no evals found")
            .notes(tried)
            .notes(
                (skills > SHOWN)
                    .then(|| format!("and likewise for {}", count(skills - SHOWN, "more skill"))),
            )
            .note("put an `evals.json` or `triggers.json` in one of these, or pass `--evals`")
            .note("to lint the skills all the same, filter by `lint`")
    }

    fn no_skills(&self) -> Problem {
        let searched = self
            .tree
            .as_ref()
            .or(self.project.settings.skills.first())
            .unwrap_or(&self.project.root);
        Problem::new(format!(
            "no evals found: there is no `SKILL.md` at or below `{}`",
            searched.display()
        ))
    }
}
