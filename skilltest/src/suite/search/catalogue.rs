//! The skills of a project.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::listing::{self, Listing, Neighbours};
use super::skill_place::SkillPlace;
use super::{crowding, discovery, homeclaw};
use crate::document::Origin;
use crate::problem::{OrProblem, Problem, Result, count};
use crate::settings::{Project, Settings};
use crate::suite::model::case::Case;
use crate::suite::model::name::slug;
use crate::suite::model::skill::Skill;
use crate::suite::model::test::{Task, Test};

pub(crate) struct Catalogue {
    pub settings: Arc<Settings>,
    /// The part of the project that the user asked to test, if not all of it.
    pub(super) tree: Option<PathBuf>,
    /// Every skill of the project, so that a test's name and competitors never depend on `tree`.
    skills: OnceCell<Vec<Arc<Skill>>>,
    /// The folders to search, when a skill is first needed.
    trees: Vec<PathBuf>,
    test_dir: Option<PathBuf>,
    all_neighbours: OnceCell<HashMap<String, Neighbours>>,
    /// The skill that nextest's listing cached for this process, which may make a search needless.
    pub(super) listing: OnceCell<Listing>,
}

impl Catalogue {
    /// A catalogue of the skills that the command line names, or else of those in the settings.
    pub fn discover(settings: Arc<Settings>) -> Result<Self> {
        let project = &settings.project;
        let resolve = |path: &Path| {
            let found = dunce::canonicalize(path).or_cannot("find", path)?;
            Ok(if found.is_file() { found.parent().unwrap_or(&found).to_owned() } else { found })
        };
        let tree =
            project.tree.as_deref().map(resolve).transpose()?.filter(|tree| *tree != project.root);
        let named: Vec<&PathBuf> =
            settings.discovery.skills.iter().chain(&settings.selection.skills_dir).collect();
        let mut trees: Vec<PathBuf> = match (&tree, &named[..]) {
            (Some(outside), _) if !outside.starts_with(&project.root) => Vec::new(),
            (_, []) => vec![project.root.clone()],
            (_, named) => named.iter().map(|tree| resolve(tree)).collect::<Result<_>>()?,
        };
        // The test folder is often removed once its skills are released, so it may be missing.
        let test_dir =
            settings.selection.skills_test_dir.as_deref().and_then(|folder| resolve(folder).ok());
        trees.extend(tree.iter().chain(&test_dir).cloned());

        Ok(Self {
            settings,
            tree,
            trees,
            test_dir,
            skills: OnceCell::new(),
            all_neighbours: OnceCell::new(),
            listing: OnceCell::new(),
        })
    }

    pub fn project(&self) -> &Project {
        &self.settings.project
    }

    /// Uses nextest's cached listing of the skill `id`, if there is one, instead of searching.
    pub fn use_listing(&self, id: &str) {
        if let Some(listing) = listing::load(id, self.project()) {
            let _ = self.listing.set(listing);
        }
    }

    /// The baseline's folder, which the search skips. `None` if it contains the tree under test.
    pub(super) fn baseline_folder(&self) -> Option<PathBuf> {
        let folder = dunce::canonicalize(self.settings.run.baseline.folder()?).ok()?;
        (!self.tree.as_ref().unwrap_or(&self.project().root).starts_with(&folder)).then_some(folder)
    }

    fn search(&self) -> Vec<Arc<Skill>> {
        let (Self { trees, test_dir, .. }, project) = (self, self.project());
        let (files, old) = (discovery::skill_files(trees), self.baseline_folder());
        let files = files
            .into_iter()
            .filter(|(file, _)| old.as_ref().is_none_or(|old| !file.starts_with(old)));
        let mut by_id = HashMap::<String, Vec<Skill>>::new();
        for (file, parents) in files {
            let mut skill = Skill { parents, ..Skill::read(&file, project) };
            if test_dir.as_ref().is_some_and(|folder| file.starts_with(folder)) {
                (skill.id, skill.is_trial) = (homeclaw::trial_id(&skill), true);
            }
            by_id.entry(skill.id.to_lowercase()).or_default().push(skill);
        }
        let mut skills = Vec::new();
        for mut namesakes in by_id.into_values() {
            namesakes.sort_by_key(|skill| Reverse(SkillPlace::of(skill, project)));
            for copy in &mut namesakes[1..] {
                copy.id = format!("{}@{}", copy.id, slug(&project.show(&copy.folder)));
            }
            skills.extend(namesakes.into_iter().map(Arc::new));
        }
        skills.sort_by(|a, b| (&a.id, &a.file).cmp(&(&b.id, &b.file)));
        skills
    }

    pub fn skills(&self) -> &[Arc<Skill>] {
        self.skills.get_or_init(|| self.search())
    }

    /// The skills that share a parent folder with `skill`, directly or through links.
    pub fn siblings(&self, skill: &Skill) -> impl Iterator<Item = &Arc<Skill>> {
        // A skill from nextest's listing has no `parents`, so take them from the search.
        let found = self.skills().iter().find(|found| found.file == skill.file);
        let parents = found.map_or(&[][..], |found| &found.parents);
        self.skills().iter().filter(|other| other.parents.iter().any(|own| parents.contains(own)))
    }

    pub fn neighbours(&self, skill: &Skill) -> Neighbours {
        if let Some(listing) = self.listing.get().filter(|listing| listing.skill.id == skill.id) {
            return listing.neighbours.clone();
        }
        let all = self.all_neighbours.get_or_init(|| self.all_neighbours());
        all.get(&skill.id).cloned().unwrap_or_default()
    }

    fn all_neighbours(&self) -> HashMap<String, Neighbours> {
        let mut by_folder: HashMap<_, Vec<&Skill>> = HashMap::new();
        self.skills()
            .iter()
            .filter(|skill| !skill.is_copy())
            .for_each(|skill| by_folder.entry(skill.folder.parent()).or_default().push(skill));
        let crowded_out = by_folder
            .values()
            .map(|siblings| crowding::without_description(siblings, &self.settings));
        let crowded_out = HashMap::<_, _>::from_iter(crowded_out.filter_map(|skills| {
            Some((&skills.first()?.id, Vec::from_iter(skills.iter().map(|skill| skill.id.clone()))))
        }));
        let key = |skill: &Skill| (skill.name.clone(), skill.is_trial);
        let mut by_name: HashMap<_, Vec<&Skill>> = HashMap::new();
        self.skills().iter().for_each(|skill| by_name.entry(key(skill)).or_default().push(skill));
        let neighbours = |skill: &Arc<Skill>| Neighbours {
            namesakes: by_name[&key(skill)]
                .iter()
                .filter(|other| other.id != skill.id)
                .map(|other| other.file.clone())
                .collect(),
            crowded_out: crowded_out.get(&skill.id).cloned().unwrap_or_default(),
        };
        self.skills().iter().map(|skill| (skill.id.clone(), neighbours(skill))).collect()
    }

    /// The skills that the user asked to test.
    pub fn chosen(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills().iter().filter(|skill| self.is_chosen(skill))
    }

    pub(super) fn is_chosen(&self, skill: &Skill) -> bool {
        self.tree.as_ref().is_none_or(|tree| skill.folder.starts_with(tree))
    }

    pub fn find(&self, name: &str) -> Result<&Arc<Skill>> {
        if let Some(listing) = self.listing.get().filter(|listing| listing.skill.id == name) {
            return Ok(&listing.skill);
        }
        let skills = self.skills();
        let by_id =
            skills.binary_search_by(|skill| (*skill.id).cmp(name)).ok().map(|at| &skills[at]);
        by_id.or_else(|| skills.iter().find(|skill| skill.is_called(name))).ok_or_else(|| {
            let problem = Problem::new(format!("there is no skill named `{name}`"));
            match skills {
                [] => problem.note(self.no_skills().message),
                _ => problem.suggest(name, skills.iter().map(|skill| &*skill.id)),
            }
        })
    }

    /// Warnings about selection settings that contradict each other, or name a missing skill.
    pub fn conflicts(&self) -> Vec<Problem> {
        let rules = &self.settings.selection.skills_force_include_rules;
        let unknown = rules
            .iter()
            .flat_map(|rule| &rule.folders)
            .filter_map(|folder| self.find(folder).err())
            .map(|problem| problem.note("a force-include rule names it"));
        homeclaw::conflicts(&self.settings.selection).into_iter().chain(unknown).collect()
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
        let (project, skills) = (self.project(), self.chosen().count());
        if skills == 0 {
            return self.no_skills();
        }
        let tried = self.chosen().take(SHOWN).map(|skill| {
            let places = match &self.settings.discovery.evals {
                Some(given) => vec![given.clone()],
                None => discovery::places(skill, &project.root),
            };
            let places: Vec<String> = places.iter().map(|place| project.show(place)).collect();
            format!("for `{}`, tried:\n{}", skill.name, places.join("\n"))
        });
        let more = skills.saturating_sub(SHOWN);
        Problem::new("no evals found")
            .note("`skilltest draft` writes a first suite")
            .notes(tried)
            .notes((more > 0).then(|| format!("and likewise for {}", count(more, "more skill"))))
            .note("put an `evals.json` or `triggers.json` in one of these, or pass `--evals`")
            .note("to lint the skills all the same, filter by `lint`")
    }

    fn no_skills(&self) -> Problem {
        let named = self.tree.as_ref().or(self.settings.discovery.skills.first());
        let searched = named.unwrap_or(&self.project().root).display();
        Problem::new(format!("no evals found: there is no `SKILL.md` at or below `{searched}`"))
    }
}
