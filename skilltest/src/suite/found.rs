//! The tests of a project: every suite, read and given to its skill.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocker::Blocker;
use super::catalogue::Catalogue;
use super::discovery::{self, Owners};
use super::forge;
use super::listing::{self, Listing, OwnedSuite};
use super::name::{Kind, slug};
use super::omissions::Omissions;
use super::plugin::Plugin;
use super::read::{self, DeclaredTest, Ownerless, SuiteContent, SuiteReading, Unrun};
use super::skill::{Skill, folder_name};
use super::test::{Task, Test};
use super::trigger::{Retrieval, Trigger};
use crate::document::Origin;
use crate::problem::{Location, Problem, Result, count};
use crate::settings::{Dataset, LintMode};

#[derive(Default)]
pub(crate) struct Found {
    pub tests: Vec<Test>,
    pub warnings: Vec<Problem>,
    /// By skill, the files that gave it tests, in the order in which they were read.
    sources: HashMap<String, Vec<OwnedSuite>>,
}

/// Reads the suites of some of a catalogue's skills.
struct Gatherer<'a> {
    catalogue: &'a Catalogue,
    owners: OnceCell<Owners<'a>>,
    /// The id of the one skill whose tests are wanted, if not all.
    only: Option<&'a str>,
    /// The folder that first gave each skill a suite of each name.
    stems: HashMap<(String, String), PathBuf>,
    omissions: Omissions,
    found: Found,
}

impl<'a> Gatherer<'a> {
    fn owners(&self) -> &Owners<'a> {
        self.owners.get_or_init(|| Owners::new(self.catalogue.skills()))
    }

    fn wants(&self, skill: &Skill) -> bool {
        self.only.is_none_or(|id| id == skill.id) && self.catalogue.is_chosen(skill)
    }

    fn add(&mut self, test: Test) {
        if self.wants(&test.skill) {
            self.found.tests.push(test);
        }
    }

    /// Each file that may hold a wanted test, with its skill if its path tells. In BMad's order.
    fn suites(&self) -> Vec<(PathBuf, Option<&'a Arc<Skill>>)> {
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
    fn suite(&mut self, file: &Path, owner: Option<&'a Arc<Skill>>) -> Option<&'a Arc<Skill>> {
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
        self.found.warnings.extend(warnings.into_iter().filter(|_| is_wanted));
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
        self.owners().by_hint(entry.hint.as_ref()?, file)
    }

    fn test(&mut self, entry: DeclaredTest, file: &Path, owner: Option<&Arc<Skill>>) -> Test {
        let hinted = self.hinted(&entry, file);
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

    fn dataset(&mut self, dataset: &Dataset) {
        let (catalogue, mut name) = (self.catalogue, dataset.skill.clone());
        let project = catalogue.project();
        let tests = forge::read_criteria(&dataset.criteria, project).and_then(|criteria| {
            self.found.warnings.extend(criteria.unreachable());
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

fn retrieval_of_trigger(test: &Test) -> Option<Test> {
    let Task::Trigger(trigger @ Trigger { should_trigger: true, .. }) = &test.task else {
        return None;
    };
    let Test { skill, name, origin, suite, .. } = test;
    let (query, expected) = (trigger.query.clone(), vec![skill.id.clone()]);
    let task = Task::Retrieval(Retrieval { query, expected, forbidden: Vec::new() });
    Some(Test::new(skill, name.id.clone(), origin.clone(), suite.clone(), task))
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
        let mut gatherer = Gatherer {
            catalogue,
            owners: OnceCell::new(),
            only,
            stems: HashMap::new(),
            omissions: Omissions::default(),
            found: Found::default(),
        };
        let suites = match listing {
            Some(listing) => {
                listing.suites.iter().map(|(file, owner)| (file.clone(), owner.as_ref())).collect()
            }
            None => gatherer.suites(),
        };
        for (file, owner) in suites {
            let first = gatherer.found.tests.len();
            let owner = gatherer.suite(&file, owner);
            let Found { tests, sources, .. } = &mut gatherer.found;
            for skill in BTreeSet::from_iter(tests[first..].iter().map(|test| &test.skill.id)) {
                sources.entry(skill.clone()).or_default().push((file.clone(), owner.cloned()));
            }
        }
        catalogue.settings.forge.datasets.iter().for_each(|dataset| gatherer.dataset(dataset));
        if catalogue.settings.linting.lint != LintMode::Off {
            let listed = listing.map(|listing| std::slice::from_ref(&listing.skill));
            for skill in listed.unwrap_or_else(|| catalogue.skills()) {
                let origin = Location::file(project.show(&skill.file)).into();
                gatherer.add(Test::new(skill, String::new(), origin, None, Task::Lint));
            }
        }

        let Gatherer { mut found, omissions, .. } = gatherer;
        found.warnings.extend(omissions.warnings(&found.tests, &catalogue.settings));
        if catalogue.settings.selection.skills_use_vector_search {
            let derived: Vec<Test> = found.tests.iter().filter_map(retrieval_of_trigger).collect();
            found.tests.extend(derived);
        }
        found.tests.sort_by(|a, b| a.name.skill.cmp(&b.name.skill));
        found.warnings.extend(catalogue.conflicts());
        Ok(found)
    }

    /// Leaves each skill's suites where the processes of this nextest run will look for them.
    pub fn save_listing(&self, catalogue: &Catalogue) {
        let of_skill = |skill: &Arc<Skill>| Listing {
            skill: Arc::clone(skill),
            neighbours: catalogue.neighbours(skill),
            suites: self.sources.get(&skill.id).cloned().unwrap_or_default(),
        };
        listing::save(catalogue.skills().iter().map(of_skill), catalogue.project());
    }

    /// For a run that a filter narrows to the tests that are `chosen`. It keeps the warnings about
    /// their files, and warns of the files that might have held more of them.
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

    /// Whether there is more than lint, or lint is what one of the `filters` asks for.
    pub fn has_evals(&self, filters: &[String]) -> bool {
        let wants_lint = filters.iter().any(|filter| filter.contains("lint"));
        self.tests.iter().any(|test| wants_lint || test.name.kind != Kind::Lint)
    }

    /// Turns each test whose name is taken into a `load` test. Cargo and nextest count two tests of
    /// one name as one. Case is ignored, as some file systems ignore it in the tests' folders.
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
