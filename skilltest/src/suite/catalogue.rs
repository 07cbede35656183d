//! The skills of a project, and the tests of each.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::places::{self, Places};
use super::skill::folder_name;
use super::{Case, Criteria, Retrieval, Skill, Task, Test, forge, read, slug, walk};
use crate::document::Origin;
use crate::problem::{Location, OrProblem, Problem, Result, count};
use crate::settings::{Dataset, Project};

pub(crate) struct Catalogue {
    project: Arc<Project>,
    /// The part of the project that the user asked to test, if not all of it.
    tree: Option<PathBuf>,
    /// Every skill of the project, so that a test's name and competitors never depend on `tree`.
    skills: Vec<Arc<Skill>>,
    places: Places,
}

/// What reading the suites gave.
#[derive(Default)]
pub(crate) struct Found {
    pub tests: Vec<Test>,
    pub warnings: Vec<Problem>,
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
        let mut skills: Vec<Arc<Skill>> = walk::skill_files(&trees).iter().map(read).collect();
        skills.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { project, tree, skills, places: Places::default() })
    }

    pub fn skills(&self) -> &[Arc<Skill>] {
        &self.skills
    }

    /// The skills that the user asked to test.
    pub fn chosen(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills.iter().filter(|skill| self.is_chosen(skill))
    }

    fn is_chosen(&self, skill: &Skill) -> bool {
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

    /// The folders that hold any skill's suites, which no agent may see.
    pub fn suite_places(&self) -> HashSet<PathBuf> {
        let places = self.skills.iter().flat_map(|skill| self.places.of(skill, &self.project));
        let datasets = self
            .project
            .settings
            .datasets
            .iter()
            .flat_map(|dataset| [dataset.cases.clone(), dataset.criteria.clone()]);
        places.chain(datasets).filter_map(|place| dunce::canonicalize(place).ok()).collect()
    }

    /// Reads the suites of the chosen skills, or only of the one whose id is `only`.
    pub fn read(&self, only: Option<&str>) -> Result<Found> {
        if self.project.settings.evals.is_some() && self.chosen().count() > 1 {
            return Err(Problem::new(format!(
                "`evals` names one suite, but there are {}",
                count(self.chosen().count(), "skill")
            ))
            .note("give the path of the skill that it tests"));
        }
        let mut found = Found::default();
        for skill in self.chosen().filter(|skill| only.is_none_or(|id| id == skill.id)) {
            self.read_skill(skill, &mut found);
        }
        let is_wanted =
            |test: &Test| only.is_none_or(|id| id == test.skill.id) && self.is_chosen(&test.skill);
        let datasets =
            self.project.settings.datasets.iter().flat_map(|dataset| self.read_dataset(dataset));
        found.tests.extend(datasets.filter(is_wanted));
        found.tests.extend(self.read_shared_retrieval().into_iter().filter(is_wanted));
        if self.project.settings.skills_use_vector_search {
            let derived: Vec<Test> = found.tests.iter().filter_map(retrieval_of_trigger).collect();
            found.tests.extend(derived);
        }
        found.warnings.extend(self.conflicts());
        for rubric in found.tests.iter().filter_map(|test| test.case()?.rubric.as_ref()) {
            found.warnings.extend(rubric.criteria.unreachable());
            found.warnings.dedup();
        }
        Ok(found)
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

    /// A retrieval file in the project's own `evals`. Each query goes by the first skill that it names.
    fn read_shared_retrieval(&self) -> Vec<Test> {
        let shared = self.project.root.join("evals");
        if self.skills.iter().any(|skill| skill.folder == self.project.root) {
            return Vec::new();
        }
        let files = places::candidates(&shared)
            .into_iter()
            .filter(|file| file.file_stem() == Some("retrieval".as_ref()));
        let mut tests: Vec<Test> = files
            .flat_map(|file| read::suite(&file, &Arc::new(Skill::absent("evals")), &self.project))
            .collect();
        for test in &mut tests {
            let Task::Retrieval(retrieval) = &test.task else { continue };
            if let Some(skill) = retrieval
                .expected
                .iter()
                .chain(&retrieval.forbidden)
                .find_map(|name| self.find(name).ok())
            {
                (test.name.skill, test.skill) = (skill.id.clone(), Arc::clone(skill));
            }
        }
        tests
    }

    fn read_dataset(&self, dataset: &Dataset) -> Vec<Test> {
        let (project, mut name) = (&*self.project, dataset.skill.clone());
        let tests = Criteria::read(&dataset.criteria, project).and_then(|criteria| {
            let skill = self.find(name.get_or_insert(criteria.skill.clone()))?;
            forge::dataset_tests(&dataset.cases, criteria, skill, project)
        });
        tests.unwrap_or_else(|problem| {
            let name = name.as_deref().unwrap_or("unknown");
            let skill = self.find(name).map_or_else(|_| Arc::new(Skill::absent(name)), Arc::clone);
            let file = project.show(&dataset.criteria);
            vec![Test::new(
                &skill,
                slug(&file),
                Location::file(file).into(),
                None,
                Task::Load(problem),
            )]
        })
    }

    fn read_skill(&self, skill: &Arc<Skill>, found: &mut Found) {
        let project = &*self.project;
        let mut tests: Vec<Test> = Vec::new();
        // A second skill of one name is a copy; the suites that go by that name are the first's.
        let places_to_try = if skill.id.contains('@') { 1 } else { usize::MAX };
        for place in self.places.of(skill, project).iter().take(places_to_try) {
            let files = places::candidates(place);
            let here: Vec<Test> =
                files.iter().flat_map(|file| read::suite(file, skill, project)).collect();
            match (tests.first(), here.first()) {
                (None, _) => tests = here,
                (Some(used), Some(unused)) => found.warnings.push(
                    Problem::new(format!("`{}` is not run", project.show(place)))
                        .at(Location::file(unused.origin.file()))
                        .note(format!(
                            "`{}` was found first; pass `--evals` to run this one",
                            used.origin.file()
                        )),
                ),
                (Some(_), None) => {}
            }
        }
        if let (Err(problem), false) = (&skill.frontmatter, tests.is_empty()) {
            let origin = Location::file(project.show(&skill.file)).into();
            tests.insert(
                0,
                Test::new(skill, slug(Skill::FILE), origin, None, Task::Load(problem.clone())),
            );
        }
        found.tests.extend(tests);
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
        let skills = self.chosen().count();
        if skills == 0 {
            return self.no_skills();
        }
        let tried = self.chosen().take(SHOWN).map(|skill| {
            format!(
                "for `{}`, tried:\n{}",
                skill.name,
                self.places.describe(skill, &self.project).join("\n")
            )
        });
        Problem::new("no evals found")
            .notes(tried)
            .notes(
                (skills > SHOWN)
                    .then(|| format!("and likewise for {}", count(skills - SHOWN, "more skill"))),
            )
            .note("put an `evals.json` or `triggers.json` in one of these, or pass `--evals`")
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

fn retrieval_of_trigger(test: &Test) -> Option<Test> {
    let Task::Trigger(trigger @ super::Trigger { should_trigger: true, .. }) = &test.task else {
        return None;
    };
    let retrieval = Retrieval {
        query: trigger.query.clone(),
        expected: vec![test.skill.id.clone()],
        forbidden: Vec::new(),
    };
    Some(Test::new(
        &test.skill,
        test.name.id.clone(),
        test.origin.clone(),
        test.suite.clone(),
        Task::Retrieval(retrieval),
    ))
}

impl Found {
    /// Turns each test whose name is taken into a `load` test. Runners count two tests of one name
    /// as one, and file systems may not tell their folders apart by case.
    pub fn reject_duplicates(&mut self) {
        let mut taken: HashMap<String, Origin> = HashMap::new();
        for test in &mut self.tests {
            let (name, id) = (test.name.to_string(), test.name.id.clone());
            if let Some(first) = taken.get(&name.to_lowercase()) {
                if !matches!(test.task, Task::Load(_)) {
                    test.task = Task::Load(
                        test.origin
                            .problem(format!("two tests are named `{name}`"))
                            .note(format!("the other is at {}", first.location()))
                            .note("give this one another id, or remove it"),
                    );
                    test.name.kind = super::Kind::Load;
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
