//! Reads suites one by one, and gives each of their tests to a skill.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::catalogue::Catalogue;
use super::discovery::{self, Owners};
use super::file_name::{is_data, is_in_place_for_suites};
use super::listing::OwnedSuite;
use super::namesakes;
use super::omissions::Omissions;
use super::recorded::UnclaimedRecordings;
use super::shipped::ShippedFiles;
use crate::problem::{Location, Problem, Result};
use crate::settings::Dataset;
use crate::suite::forge;
use crate::suite::model::blocker::Blocker;
use crate::suite::model::name::slug;
use crate::suite::model::plugin::Plugin;
use crate::suite::model::skill::{Skill, folder_name};
use crate::suite::model::test::{Task, Test};
use crate::suite::read::{
    self, DeclaredTest, Ownerless, SuiteContent, SuitePlace, SuiteReading, Unrun,
};

pub(super) struct Gatherer<'a> {
    catalogue: &'a Catalogue,
    owners: OnceCell<Owners<'a>>,
    /// The id of the one skill whose tests are wanted, if not all.
    only: Option<&'a str>,
    /// For each skill id and file stem, the folder of the first such suite.
    stems: HashMap<(String, String), PathBuf>,
    shipped: ShippedFiles,
    /// The files that gave no tests. `recorded_suites` reads them again if they have recordings.
    passed_over: Vec<PassedOver<'a>>,
    sources: HashMap<String, Vec<OwnedSuite>>,
    omissions: Omissions,
    tests: Vec<Test>,
    warnings: Vec<Problem>,
}

struct PassedOver<'a> {
    file: PathBuf,
    owner: Option<&'a Arc<Skill>>,
    /// The ids of the file's entries, if it can be read as a suite.
    ids: Option<Vec<String>>,
    is_broken: bool,
}

pub(super) struct Gathered {
    pub tests: Vec<Test>,
    /// Warnings about the files that the tests came from.
    pub warnings: Vec<Problem>,
    pub omissions: Omissions,
    /// By skill, the files that gave it tests, in the order in which they were read.
    pub sources: HashMap<String, Vec<OwnedSuite>>,
}

impl<'a> Gatherer<'a> {
    pub fn new(catalogue: &'a Catalogue, only: Option<&'a str>) -> Self {
        Self {
            catalogue,
            owners: OnceCell::new(),
            only,
            stems: HashMap::new(),
            shipped: ShippedFiles::default(),
            passed_over: Vec::new(),
            sources: HashMap::new(),
            omissions: Omissions::default(),
            tests: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Gathered {
        self.omissions.forget_used(&self.tests, &self.catalogue.settings);
        for (file, problem) in self.omissions.take_broken_suites() {
            let owner =
                self.passed_over.iter().find(|own| own.file == file).and_then(|own| own.owner);
            let test = self.load_test(&file, owner, problem);
            self.add_from(&file, owner, vec![test]);
        }
        let Self { tests, warnings, omissions, sources, .. } = self;
        Gathered { tests, warnings, omissions, sources }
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

    /// Each file that may hold a wanted test, with the owner its path shows, in BMad's order.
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
        // Read another skill's suite only if its tests could belong to the wanted skill.
        suites.retain(|(file, owner)| {
            owner.is_none_or(|owner| {
                self.wants(owner)
                    || read::may_name_others(file)
                    || !self.catalogue.neighbours(owner).namesakes.is_empty()
            })
        });
        suites.sort_by_cached_key(|(file, owner)| {
            let rank = owner.map(|owner| discovery::rank(file, owner, &project.root));
            // JSON, YAML and plugin cases go first, so that their test ids get no folder prefix.
            (!read::is_first_format(file), rank, read::stem(file).is_some(), file.clone())
        });
        suites.dedup_by(|a, b| a.0 == b.0);
        suites
    }

    /// Reads a file, and adds its tests if it is a suite. `owner` is the skill in its path.
    pub fn file(&mut self, file: &Path, owner: Option<&'a Arc<Skill>>) {
        let place = if self.catalogue.settings.discovery.evals.as_deref() == Some(file) {
            SuitePlace::Given
        } else if is_in_place_for_suites(file, owner.map(|owner| &**owner)) {
            SuitePlace::ForSuites
        } else {
            SuitePlace::Elsewhere
        };
        let SuiteReading { content, remarks } = read::file(file, place, self.catalogue.project());
        let owner = self.owner(file, owner, &remarks.hints);
        let is_shipped = self.is_shipped(file, &content);
        if !is_shipped && !matches!(content, Ok(SuiteContent::Other | SuiteContent::Unrun(_))) {
            return self.suite(file, owner, SuiteReading { content, remarks });
        }
        let is_broken = matches!(
            content,
            Err(_) | Ok(SuiteContent::Unrun(Unrun::Broken(_) | Unrun::BrokenSuite(_)))
        );
        let (mut ids, project) = (None, self.catalogue.project());
        let why = match content {
            Ok(SuiteContent::Entries(entries)) => {
                ids = Some(entries.into_iter().map(|entry| entry.id).collect());
                (!self.shipped.is_kept_and_linked(file, project)).then_some(Unrun::Shipped)
            }
            Ok(SuiteContent::Unrun(why)) if !is_shipped => Some(why),
            _ => None,
        };
        // A broken suite with no owner becomes a test, which its nextest process must find again.
        let is_wanted = self.wants_files_of(owner) || (owner.is_none() && is_broken);
        if let Some(why) =
            why.filter(|why| why.is_worth_naming(file, owner.is_some(), &project.root))
            && is_wanted
        {
            self.omissions.add_file(file, why);
        }
        if is_data(file) || ids.is_some() {
            self.passed_over.push(PassedOver { file: file.to_owned(), owner, ids, is_broken });
        }
    }

    fn owner(
        &self,
        file: &Path,
        by_path: Option<&'a Arc<Skill>>,
        hints: &[String],
    ) -> Option<&'a Arc<Skill>> {
        by_path
            .or_else(|| hints.iter().find_map(|hint| self.owners().by_hint(hint, file)))
            .or_else(|| self.owners().sole(file))
    }

    fn wants_files_of(&self, skill: Option<&Arc<Skill>>) -> bool {
        let wants_all = self.only.is_none() && self.catalogue.tree.is_none();
        skill.map_or(wants_all, |skill| self.wants(skill))
    }

    /// Whether a skill ships `file`, which then is not a suite whatever its `content` is.
    fn is_shipped(&self, file: &Path, content: &Result<SuiteContent>) -> bool {
        let Catalogue { settings, .. } = self.catalogue;
        match content {
            _ if settings.discovery.evals.is_some() => false,
            Ok(SuiteContent::Other) => false,
            // A skill may link to a document outside its own folder, so ask all skills.
            Ok(SuiteContent::Unrun(Unrun::Prose)) => {
                let skills =
                    Vec::from_iter(self.catalogue.skills().iter().map(|skill| &*skill.folder));
                self.shipped.contains(file, false, &skills, &settings.project)
            }
            Ok(SuiteContent::Unrun(why)) => {
                self.shipped.contains(file, why.is_certain(), &[], &settings.project)
            }
            _ => self.shipped.contains(file, true, &[], &settings.project),
        }
    }

    /// Reads as suites the files that were passed over although their tests have recordings.
    pub fn recorded_suites(&mut self) {
        if self.passed_over.is_empty() {
            return;
        }
        let project = self.catalogue.project();
        let recordings = UnclaimedRecordings::find(&self.tests, project);
        let (recorded, others): (Vec<_>, _) = mem::take(&mut self.passed_over)
            .into_iter()
            .partition(|passed_over| self.is_recorded(passed_over, &recordings));
        self.passed_over = others;
        for PassedOver { file, owner, .. } in recorded {
            self.omissions.remove_file(&file);
            let mut reading = read::file(&file, SuitePlace::Given, project);
            if let Ok(SuiteContent::Unrun(why)) = reading.content {
                let problem = why.problem().at(Location::file(project.show(&file)));
                reading.content =
                    Err(problem.note("its tests have recordings; if it is no suite, delete those"));
            }
            self.suite(&file, owner, reading);
        }
    }

    fn is_recorded(&self, passed_over: &PassedOver<'_>, recordings: &UnclaimedRecordings) -> bool {
        let PassedOver { file, owner, ids, is_broken } = passed_over;
        let folder = owner.map_or(String::new(), |owner| self.folder_prefix(file, owner));
        let prefix = folder + &read::stem(file).map_or(String::new(), |stem| stem + ".");
        let mut recorded =
            recordings.ids(owner.map(|owner| &**owner)).filter_map(|id| id.strip_prefix(&prefix));
        match ids {
            Some(ids) => recorded.any(|id| ids.iter().any(|own| own == id)),
            // Without a prefix, the recordings could be left over from another file's cases.
            None => {
                (!prefix.is_empty() || (*is_broken && owner.is_some())) && recorded.next().is_some()
            }
        }
    }

    fn suite(&mut self, file: &Path, owner: Option<&'a Arc<Skill>>, reading: SuiteReading) {
        let (settings, project) = (&self.catalogue.settings, self.catalogue.project());
        let SuiteReading { content, remarks } = reading;
        let fallback = owner.is_none().then(|| self.fallback(&remarks.ownerless, file)).flatten();
        let skill = owner.or(fallback.as_ref());
        let (is_wanted, hints) = (self.wants_files_of(skill), remarks.hints.clone());
        let mut warnings = self.omissions.add_remarks(remarks, is_wanted);
        let tests = match (content, skill) {
            (Ok(SuiteContent::Entries(entries)), _)
                if skill.is_some()
                    || entries.iter().any(|entry| self.needs_no_owner(entry, file)) =>
            {
                Ok(entries.into_iter().map(|entry| self.test(entry, file, skill, &hints)).collect())
            }
            (Ok(SuiteContent::Criteria), Some(owner)) => forge::read_criteria(file, project)
                .and_then(|criteria| {
                    warnings.extend(criteria.unreachable());
                    forge::tests_near(criteria, owner, settings)
                }),
            (Ok(SuiteContent::Other), _) => Ok(Vec::new()),
            (Ok(_), _) => {
                if is_wanted {
                    self.omissions.add_file(file, Unrun::Ownerless);
                }
                Ok(Vec::new())
            }
            (Err(problem), _) => Err(problem),
        };
        self.warnings.extend(warnings.into_iter().filter(|_| is_wanted));
        let tests = tests.unwrap_or_else(|problem| vec![self.load_test(file, skill, problem)]);
        self.add_from(file, owner, tests);
    }

    /// Whether `entry` says itself which skill it is for, or that no skill may load.
    fn needs_no_owner(&self, entry: &DeclaredTest, file: &Path) -> bool {
        matches!(&entry.task, Task::Trigger(trigger) if trigger.also_ok.is_some())
            || entry.owner.is_some()
            || self.hinted(entry, file).is_some()
    }

    /// The test that stands for a whole file which cannot be read.
    fn load_test(&mut self, file: &Path, skill: Option<&Arc<Skill>>, problem: Problem) -> Test {
        let skill = skill.cloned().unwrap_or_else(|| stand_in(file));
        let id = self.claim_prefix(file, &skill)
            + &slug(&file.file_name().unwrap_or_default().to_string_lossy());
        let origin = Location::file(self.catalogue.project().show(file)).into();
        Test::new(&skill, id, origin, Some(file.to_owned()), Task::Load(problem))
    }

    fn add_from(&mut self, file: &Path, owner: Option<&Arc<Skill>>, mut tests: Vec<Test>) {
        tests.retain(|test| self.wants(&test.skill));
        for skill in BTreeSet::from_iter(tests.iter().map(|test| &test.skill.id)) {
            self.sources.entry(skill.clone()).or_default().push((file.to_owned(), owner.cloned()));
        }
        self.tests.append(&mut tests);
    }

    /// A placeholder skill for a suite that no skill owns, if the suite's format allows running it.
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
        // Call `owners` only for a hint: its search would slow down each nextest process.
        entry.hint.as_ref().and_then(|hint| self.owners().by_hint(hint, file))
    }

    fn test(
        &mut self,
        entry: DeclaredTest,
        file: &Path,
        owner: Option<&Arc<Skill>>,
        hints: &[String],
    ) -> Test {
        let is_hinted =
            |skill: &&Arc<Skill>| !skill.is_absent() && entry.hint.as_ref() == Some(&skill.name);
        let hinted = owner.filter(is_hinted).or_else(|| self.hinted(&entry, file));
        let DeclaredTest { id, origin, mut task, owner: named, hint } = entry;
        let usual = owner.or(hinted).cloned().unwrap_or_else(|| stand_in(file));
        let hints = Vec::from_iter(hints.iter().chain(&hint).chain(&named).cloned());
        let find = |name: &String| {
            if usual.name == *name && !usual.is_absent() && !usual.is_trial {
                Ok(&usual)
            } else {
                self.catalogue.find(name)
            }
        };
        let skill = match named.as_ref().map(find) {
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
        let skill =
            namesakes::choose(skill, file, &hints, self.catalogue).unwrap_or_else(|problem| {
                task = Task::Load(problem.at(Location::file(origin.file())));
                skill
            });
        // Stage the hinted skill too, unless it is inside `skill` and so is staged already.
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
        let id = format!("{}{stem}{id}", self.claim_prefix(file, skill));
        Test::new(skill, id, origin, Some(file.to_owned()), task)
    }

    /// A prefix that keeps test ids unique if a skill has several suites with the same stem. It is
    /// empty for the first suite, and the folder's path for the others.
    fn folder_prefix(&self, file: &Path, skill: &Skill) -> String {
        let folder = file.parent().unwrap_or(file);
        match self.stems.get(&stem_key(file, skill)) {
            Some(first) if first != folder => slug(&self.catalogue.project().show(folder)) + ".",
            _ => String::new(),
        }
    }

    /// Like `folder_prefix`, but first registers `file` if no suite has its stem yet.
    fn claim_prefix(&mut self, file: &Path, skill: &Skill) -> String {
        let folder = file.parent().unwrap_or(file);
        self.stems.entry(stem_key(file, skill)).or_insert_with(|| folder.to_owned());
        self.folder_prefix(file, skill)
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

fn stem_key(file: &Path, skill: &Skill) -> (String, String) {
    (skill.id.clone(), file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase())
}

/// A placeholder skill for a file that no skill owns, named after the file's folder.
fn stand_in(file: &Path) -> Arc<Skill> {
    Arc::new(Skill::absent(&folder_name(file.parent().unwrap_or(file))))
}
