//! Reads suites one by one, and gives each of their tests to a skill.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocker::Blocker;
use super::catalogue::Catalogue;
use super::discovery::{self, Owners};
use super::forge;
use super::name::slug;
use super::omissions::Omissions;
use super::plugin::Plugin;
use super::read::{self, DeclaredTest, Ownerless, SuiteContent, SuiteReading, Unrun};
use super::skill::{Skill, folder_name};
use super::test::{Task, Test};
use crate::problem::{Location, Problem};
use crate::settings::Dataset;

pub(super) struct Gatherer<'a> {
    catalogue: &'a Catalogue,
    owners: OnceCell<Owners<'a>>,
    /// The id of the one skill whose tests are wanted, if not all.
    only: Option<&'a str>,
    /// The folder that first gave each skill a suite of each name.
    stems: HashMap<(String, String), PathBuf>,
    omissions: Omissions,
    tests: Vec<Test>,
    warnings: Vec<Problem>,
}

impl<'a> Gatherer<'a> {
    pub fn new(catalogue: &'a Catalogue, only: Option<&'a str>) -> Self {
        Self {
            catalogue,
            owners: OnceCell::new(),
            only,
            stems: HashMap::new(),
            omissions: Omissions::default(),
            tests: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn tests(&self) -> &[Test] {
        &self.tests
    }

    /// The tests, the warnings about their files, and what was left out.
    pub fn finish(mut self) -> (Vec<Test>, Vec<Problem>, Omissions) {
        self.omissions.forget_used(&self.tests, &self.catalogue.settings);
        (self.tests, self.warnings, self.omissions)
    }

    fn owners(&self) -> &Owners<'a> {
        self.owners.get_or_init(|| Owners::new(self.catalogue.skills()))
    }

    fn wants(&self, skill: &Skill) -> bool {
        self.only.is_none_or(|id| id == skill.id) && self.catalogue.is_chosen(skill)
    }

    pub fn add(&mut self, test: Test) {
        if self.wants(&test.skill) {
            self.tests.push(test);
        }
    }

    /// Each file that may hold a wanted test, with its skill if its path tells. In BMad's order.
    pub fn suites(&self) -> Vec<(PathBuf, Option<&'a Arc<Skill>>)> {
        let (Catalogue { settings, tree, .. }, project) =
            (self.catalogue, self.catalogue.project());
        let ours = settings.forge.dataset_paths().chain([&project.snapshots]).cloned();
        let ours = Vec::from_iter(ours.chain(self.catalogue.baseline_folder()));
        let find = |tree: &Path| {
            let leads_to_a_skill = |folder: &Path| {
                self.catalogue.skills().iter().any(|skill| skill.folder.starts_with(folder))
            };
            discovery::candidates(
                tree,
                read::is_case_folder,
                |folder| ours.iter().any(|ours| ours == folder),
                leads_to_a_skill,
            )
        };
        if let Some(given) = &settings.discovery.evals {
            let files = if given.is_dir() { read::candidates_in(given) } else { find(given) };
            return files.into_iter().map(|file| (file, self.catalogue.chosen().next())).collect();
        }
        let mut files = match tree.as_ref().filter(|tree| !tree.starts_with(&project.root)) {
            Some(outside) => find(outside),
            None => find(&project.root),
        };
        let outside =
            self.catalogue.skills().iter().filter(|skill| !skill.folder.starts_with(&project.root));
        let places = outside.flat_map(|skill| discovery::places(skill, &project.root));
        files.extend(places.flat_map(|place| read::candidates_in(&place)));
        files.retain(|file| !ours.contains(file));

        let with_owner =
            |file: PathBuf| (file.clone(), self.owners().by_path(&file, &project.root));
        let mut suites = Vec::from_iter(files.into_iter().map(with_owner));
        // Another skill's suite is read only if its queries may name the wanted one.
        suites.retain(|(file, owner)| {
            owner.is_none_or(|owner| self.wants(owner) || read::may_name_others(file))
        });
        suites.sort_by_cached_key(|(file, owner)| {
            let rank = owner.map(|owner| discovery::rank(file, owner, &project.root));
            // Formats that we have read for longer come first, so that their tests keep their names.
            (!read::is_first_format(file), rank, read::stem(file).is_some(), file.clone())
        });
        suites.dedup_by(|a, b| a.0 == b.0);
        suites
    }

    /// Reads one suite and adds its tests. Returns the skill that owns it.
    pub fn suite(&mut self, file: &Path, owner: Option<&'a Arc<Skill>>) -> Option<&'a Arc<Skill>> {
        let (settings, project) = (&self.catalogue.settings, self.catalogue.project());
        let is_given = settings.discovery.evals.as_deref() == Some(file);
        let SuiteReading { content, remarks } = read::file(file, is_given, project);
        let owner = owner
            .or_else(|| remarks.hints.iter().find_map(|hint| self.owners().by_hint(hint, file)))
            .or_else(|| self.owners().sole(file));
        let fallback = owner.is_none().then(|| self.fallback(&remarks.ownerless, file)).flatten();
        let skill = owner.or(fallback.as_ref());
        let wants_all = self.only.is_none() && self.catalogue.tree.is_none();
        let is_wanted = skill.map_or(wants_all, |skill| self.wants(skill));
        let mut warnings = self.omissions.add_remarks(remarks, is_wanted);
        let here = Location::file(project.show(file));
        let tests = match (content, skill) {
            (Ok(SuiteContent::Other), _) => Ok(Vec::new()),
            (Ok(SuiteContent::Unrun(why)), _) => {
                if is_wanted {
                    self.omissions.add_file(file, why);
                }
                Ok(Vec::new())
            }
            (Ok(SuiteContent::Entries(entries)), _)
                if skill.is_some()
                    || entries.iter().any(|entry| {
                        entry.owner.is_some() || self.hinted(entry, file).is_some()
                    }) =>
            {
                Ok(entries.into_iter().map(|entry| self.test(entry, file, skill)).collect())
            }
            (Ok(SuiteContent::Criteria), Some(owner)) => forge::read_criteria(file, project)
                .and_then(|criteria| {
                    warnings.extend(criteria.unreachable());
                    forge::tests_near(criteria, owner, settings)
                }),
            (Ok(_), _) => {
                if is_wanted {
                    self.omissions.add_file(file, Unrun::Ownerless);
                }
                Ok(Vec::new())
            }
            (Err(problem), _) => Err(problem),
        };
        self.warnings.extend(warnings.into_iter().filter(|_| is_wanted));
        let tests = tests.unwrap_or_else(|problem| {
            let skill = skill.cloned().unwrap_or_else(|| stand_in(file));
            let id = self.folder_prefix(file, &skill)
                + &slug(&file.file_name().unwrap_or_default().to_string_lossy());
            vec![Test::new(&skill, id, here.into(), Some(file.to_owned()), Task::Load(problem))]
        });
        tests.into_iter().for_each(|test| self.add(test));
        owner
    }

    /// What the tests of a suite that no skill owns are about, if its own runner would run it.
    fn fallback(&self, ownerless: &Ownerless, file: &Path) -> Option<Arc<Skill>> {
        let project = self.catalogue.project();
        // The root's name differs from one clone to the next, and a test's name must not.
        let name_of = |folder: &Path| {
            if folder == project.root { "project".to_owned() } else { folder_name(folder) }
        };
        Some(Arc::new(match ownerless {
            Ownerless::NotRun => return None,
            Ownerless::Alone => Skill::absent(&name_of(file.parent()?)),
            Ownerless::Group(folder) => {
                let plugin = Plugin::at(folder, project).ok().flatten().map(|plugin| plugin.name);
                let has_skills =
                    self.catalogue.skills().iter().any(|skill| skill.folder.starts_with(folder));
                Skill::group(&plugin.or_else(|| has_skills.then(|| name_of(folder)))?, folder)
            }
        }))
    }

    fn hinted(&self, entry: &DeclaredTest, file: &Path) -> Option<&'a Arc<Skill>> {
        // `owners` searches the project, which a test under nextest must not do without need.
        entry.hint.as_ref().and_then(|hint| self.owners().by_hint(hint, file))
    }

    fn test(&mut self, entry: DeclaredTest, file: &Path, owner: Option<&Arc<Skill>>) -> Test {
        let is_hinted =
            |skill: &&Arc<Skill>| !skill.is_absent() && entry.hint.as_ref() == Some(&skill.name);
        let hinted = owner.filter(is_hinted).or_else(|| self.hinted(&entry, file));
        let DeclaredTest { id, origin, mut task, owner: named, hint } = entry;
        let usual = owner.or(hinted).cloned().unwrap_or_else(|| stand_in(file));
        let skill = match named.map(|name| self.catalogue.find(&name)) {
            Some(Ok(skill)) => skill,
            Some(Err(problem)) if !matches!(task, Task::Retrieval(_)) => {
                let hint = "if this is the answer that you expect, and no skill, put it under `expected_output`";
                task = Task::Load(
                    problem
                        .at(origin.location())
                        .notes(matches!(task, Task::Trigger(_)).then(|| hint.to_owned())),
                );
                &usual
            }
            _ => &usual,
        };
        // A skill inside the owner's folder is staged with it.
        let other = hinted.filter(|other| {
            other.name != skill.name
                && (skill.is_absent() || !other.folder.starts_with(&skill.folder))
        });
        if let Some(hint) =
            hint.as_ref().filter(|_| hinted.is_none() && !skill.is_absent() && self.wants(skill))
        {
            self.omissions.add_key(format!("skill: {hint}"), origin.clone());
        }
        let blocked = |message: String, note: &str| {
            Some(Blocker { origin: origin.clone(), problem: Problem::new(message).note(note) })
        };
        match &mut task {
            Task::Eval(case) if skill.is_absent() && owner.is_none() => {
                let message = hint.map_or("no skill owns this case".to_owned(), |hint| {
                    format!("there is no skill named `{hint}`")
                });
                case.blocker = blocked(message, "name one of the project's skills in its `skill`");
            }
            Task::Eval(case) => {
                case.environment.skill_trees.extend(other.map(|other| other.folder.clone()));
                case.environment.skill_trees.extend(skill.is_group().then(|| skill.folder.clone()));
            }
            Task::Trigger(trigger) if skill.is_absent() => {
                trigger.also_ok.get_or_insert_default();
            }
            Task::Trigger(trigger) if other.is_some() && trigger.also_ok.is_none() => {
                let message = format!(
                    "this query is for `{}`, and its suite for `{}`",
                    hint.unwrap_or_default(),
                    skill.name
                );
                trigger.blocker =
                    blocked(message, "move it, or name the skill that should load in `expect`");
            }
            _ => {}
        }
        let stem = read::stem(file).map_or(String::new(), |stem| stem + ".");
        let id = format!("{}{stem}{id}", self.folder_prefix(file, skill));
        Test::new(skill, id, origin, Some(file.to_owned()), task)
    }

    /// Keeps ids apart among a skill's suites of one name: all but the first get their folder.
    fn folder_prefix(&mut self, file: &Path, skill: &Skill) -> String {
        let folder = file.parent().unwrap_or(file);
        let stem = file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let first = self.stems.entry((skill.id.clone(), stem)).or_insert_with(|| folder.to_owned());
        let project = self.catalogue.project();
        if first == folder { String::new() } else { slug(&project.show(folder)) + "." }
    }

    pub fn dataset(&mut self, dataset: &Dataset) {
        let (catalogue, mut name) = (self.catalogue, dataset.skill.clone());
        let project = catalogue.project();
        let tests = forge::read_criteria(&dataset.criteria, project).and_then(|criteria| {
            self.warnings.extend(criteria.unreachable());
            let skill = catalogue.find(name.get_or_insert(criteria.skill.clone()))?;
            forge::dataset_tests(&dataset.cases, criteria, skill, &catalogue.settings)
        });
        let broken = |problem| {
            let skill = name.and_then(|name| catalogue.find(&name).ok().cloned());
            let skill = skill.unwrap_or_else(|| stand_in(&dataset.criteria));
            let file = project.show(&dataset.criteria);
            let (id, origin) = (slug(&file), Location::file(file).into());
            vec![Test::new(&skill, id, origin, None, Task::Load(problem))]
        };
        tests.unwrap_or_else(broken).into_iter().for_each(|test| self.add(test));
    }
}

/// A placeholder skill for a file that no skill owns, named after the file's folder.
fn stand_in(file: &Path) -> Arc<Skill> {
    Arc::new(Skill::absent(&folder_name(file.parent().unwrap_or(file))))
}
