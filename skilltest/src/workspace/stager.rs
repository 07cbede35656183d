//! Plans a test's workspace. Later steps overwrite earlier ones: project paths, overlays, skills,
//! and last the case's own files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::answers::Answers;
use super::collect::is_empty_folder;
use super::repository::read_repository;
use crate::attempt::{Input, InputContent, Inputs, SKILLS, is_bundled};
use crate::files::InnerPath;
use crate::problem::{OrProblem, Problem, Result, list};
use crate::suite::{
    Case, CaseEnvironment, Catalogue, InputFile, InputSource, Skill, Subject, Task, Test, Variant,
    command_name,
};

pub(crate) struct Stager {
    catalogue: Arc<Catalogue>,
    answers: Answers,
}

/// Why something is staged, which decides what is left out of it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A skill or a part of the project, copied without its answers.
    Background,
    /// Likewise, and without its vendored code.
    Repository,
    /// A folder beside the suite, whose files are copied over the workspace.
    Overlay,
    /// Named by the case.
    Declared,
    /// Made by the case's own code, so nothing in it is there by chance.
    Prepared,
}

struct Staging<'a> {
    stager: &'a Stager,
    test: &'a Test,
    inputs: Inputs,
}

impl Stager {
    pub fn new(catalogue: Arc<Catalogue>) -> Self {
        Self { answers: Answers::new(&catalogue.settings), catalogue }
    }

    pub fn plan(&self, test: &Test) -> Result<Inputs> {
        let mut staging = Staging { stager: self, test, inputs: Inputs::default() };
        match &test.task {
            Task::Eval(Case { subject: Subject::Document(_), .. }) => {}
            Task::Eval(Case { subject: Subject::Script(_), environment, .. }) => {
                staging.add(&test.skill.folder, None, Role::Background)?;
                staging.edit(None);
                staging.declared(environment)?;
            }
            Task::Eval(Case { subject: Subject::Agent(_), environment, .. }) => {
                staging.project_paths()?;
                environment
                    .repositories
                    .iter()
                    .try_for_each(|repository| staging.repository(repository))?;
                staging.overlays(&environment.overlays)?;
                for (name, origin) in &environment.skills {
                    let skill = self.further_skill(name, test);
                    staging.skill(&skill.map_err(|problem| problem.at(origin.location()))?)?;
                }
                staging.own_skill()?;
                staging.declared(environment)?;
            }
            Task::Retrieval(_) | Task::Lint => {}
            Task::Trigger(trigger) => {
                staging.project_paths()?;
                staging.overlays(&trigger.overlays)?;
                for skill in self.competitors(&test.skill, trigger.also_ok.is_some())? {
                    staging.skill(skill)?;
                }
                staging.own_skill()?;
            }
            Task::Load(problem) => return Err(problem.clone()),
        }
        Ok(staging.inputs)
    }

    /// The supporting files of the skill under test: its scripts, references and assets.
    pub fn bundle(&self, test: &Test) -> Result<Vec<InnerPath>> {
        let mut staging = Staging { stager: self, test, inputs: Inputs::default() };
        if !test.skill.is_absent() {
            staging.add(&test.skill.folder, None, Role::Background)?;
        }
        Ok(staging.inputs.files.into_keys().filter(|path| is_bundled(path.as_str())).collect())
    }

    /// Finds another skill that a case asks for. `name` is its folder, relative to the suite or to
    /// the project's root, or else its name.
    fn further_skill(&self, name: &str, test: &Test) -> Result<Arc<Skill>> {
        let project = self.catalogue.project();
        let in_base =
            |base: &Path| Skill::in_folder(&dunce::canonicalize(base.join(name)).ok()?, project);
        let suite = test.suite.as_deref().and_then(Path::parent);
        let by_folder = suite.and_then(in_base).or_else(|| in_base(&project.root));
        by_folder.map_or_else(|| self.catalogue.find(name).cloned(), |skill| Ok(Arc::new(skill)))
    }

    fn competitors(&self, skill: &Skill, is_routed: bool) -> Result<Vec<&Arc<Skill>>> {
        let all = || self.catalogue.skills().iter();
        let mut competitors = if is_routed { all().collect() } else { Vec::new() };
        let is_sibling = |other: &&Arc<Skill>| other.folder.parent() == skill.folder.parent();
        let in_setting = |problem: Problem| problem.note("it is named in `competitors`");
        for name in &self.catalogue.settings.staging.competitors {
            match name.as_str() {
                "all" => competitors.extend(all()),
                "siblings" => competitors.extend(all().filter(is_sibling)),
                name => competitors.push(self.catalogue.find(name).map_err(in_setting)?),
            }
        }
        competitors.retain(|competitor| competitor.name != skill.name && !competitor.is_copy());
        Ok(competitors)
    }
}

impl Staging<'_> {
    fn project_paths(&mut self) -> Result<()> {
        let (project, answers) = (self.stager.catalogue.project(), &self.stager.answers);
        let root = &project.root;
        let is_answer =
            |path: &Path| Answers::is_evals_folder(path) || answers.withholds(path, project);
        for written in self.stager.catalogue.settings.staging.copy.iter().flatten() {
            let in_setting = |problem: Problem| problem.note("it is named in `copy`");
            let path = (written != ".").then(|| InnerPath::parse(written));
            let path = path.transpose().map_err(in_setting)?;
            let source = path.as_ref().map_or_else(|| root.clone(), |path| path.under(root));
            if source.ancestors().take_while(|step| step != root).any(is_answer) {
                let problem = Problem::new(format!("`{written}` holds evals or their answers"));
                return Err(in_setting(problem));
            }
            self.add(&source, path.as_ref(), Role::Background).map_err(in_setting)?;
        }
        Ok(())
    }

    fn repository(&mut self, repository: &Path) -> Result<()> {
        let source =
            dunce::canonicalize(repository).or_cannot("find the repository", repository)?;
        let name = InnerPath::parse(&source.file_name().unwrap_or_default().to_string_lossy())?;
        self.add(&source, Some(&name), Role::Repository)
    }

    fn overlays(&mut self, overlays: &[PathBuf]) -> Result<()> {
        let mut folders = overlays.iter().filter(|overlay| overlay.is_dir());
        folders.try_for_each(|overlay| self.add(overlay, None, Role::Overlay))
    }

    /// The skill under test, as the test's variant has it.
    fn own_skill(&mut self) -> Result<()> {
        let skill = &self.test.skill;
        match &self.test.variant {
            Some(Variant::Without) => {
                // `copy` or an overlay may have installed it for any agent.
                let place = format!("/skills/{}/", skill.staged_name());
                self.inputs.files.retain(|path, input| {
                    input.is_declared
                        || !(path.as_str().starts_with('.') && path.as_str().contains(&place))
                });
                Ok(())
            }
            Some(Variant::Old { skill: folder, .. }) => {
                self.skill(&Arc::new(Skill { folder: folder.clone(), ..Skill::clone(skill) }))
            }
            _ => {
                self.skill(skill)?;
                self.edit(Some(&place_of(skill)?));
                Ok(())
            }
        }
    }

    fn skill(&mut self, skill: &Arc<Skill>) -> Result<()> {
        if skill.is_absent() {
            return Ok(());
        }
        self.inputs.skills.push(Arc::clone(skill));
        let place = place_of(skill)?;
        // An overlay's copy of the skill must not show through the real one.
        self.inputs.files.retain(|path, _| path.below(place.as_str()).is_none());
        self.add(&skill.folder, Some(&place), Role::Background)
    }

    /// Applies the variant's edit to the skill at `place`, or else at the top of the workspace.
    fn edit(&mut self, place: Option<&InnerPath>) {
        let Some(Variant::Edited { file, content }) = &self.test.variant else { return };
        let path = place.map_or_else(|| file.clone(), |place| place.join(file));
        match content {
            Some(text) => self.insert(path, InputContent::Text(text.clone()), Role::Background),
            None => drop(self.inputs.files.remove(&path)),
        }
    }

    fn insert(&mut self, path: InnerPath, source: InputContent, role: Role) {
        let is_declared = matches!(role, Role::Declared | Role::Prepared);
        self.inputs.files.insert(path, Input::new(source, is_declared, role == Role::Background));
    }

    /// What the case itself names or makes.
    fn declared(&mut self, environment: &CaseEnvironment) -> Result<()> {
        for (program, origin) in &environment.programs {
            let path = super::program::find(program, self.stager.catalogue.project());
            self.inputs.programs.insert(
                command_name(program),
                path.map_err(|problem| problem.at(origin.location()))?,
            );
        }
        let Some(prepared) = &environment.prepared else {
            return environment.files.iter().try_for_each(|file| self.input_file(file));
        };
        let folder = dunce::canonicalize(prepared.path()).or_cannot("find", prepared.path())?;
        self.inputs.repository = read_repository(&folder)?;
        self.add(&folder, None, Role::Prepared)
    }

    fn input_file(&mut self, file: &InputFile) -> Result<()> {
        let project = self.stager.catalogue.project();
        let here = |problem: Problem| problem.at(file.origin.location());
        let error = |message: &str| here(Problem::new(message));
        if file.path.contains("://") || file.source.path().is_some_and(|from| from.contains("://"))
        {
            let advice = "commit a copy beside the suite";
            return Err(error("input files are not downloaded").note(advice));
        }
        let path = InnerPath::parse(&file.path).map_err(here)?;
        if let InputSource::Inline(text) = &file.source {
            self.insert(path, InputContent::Text(text.clone()), Role::Declared);
            return Ok(());
        }
        let written = file.source.path().map_or(path.to_string(), |from| from.replace('\\', "/"));
        let suite = self.test.suite.as_deref().and_then(Path::parent);
        let suite = suite.map_or_else(|| self.test.skill.folder.join("evals"), Path::to_owned);
        let bases = [&suite, &self.test.skill.folder, &project.root];
        let mut tried = bases.map(|base| base.join(&written)).to_vec();
        tried.dedup();
        let Some(source) = tried.iter().find(|source| source.exists()) else {
            return Err(error(&format!("the input file `{written}` does not exist"))
                .note(format!("tried {}", list(tried.iter().map(|source| project.show(source))))));
        };
        let real = dunce::canonicalize(source).or_cannot("find", source)?;
        let real_bases = bases.map(|base| dunce::canonicalize(base).unwrap_or(base.clone()));
        if !real_bases.iter().any(|base| real.starts_with(base)) {
            return Err(error(&format!("the input file `{written}` lies outside the project")));
        }
        if Some(&real) == self.test.suite.as_ref() {
            return Err(error("a case cannot show the agent its own suite"));
        }
        self.add(&real, Some(&path), Role::Declared).map_err(here)
    }

    /// Plans a copy of the file or folder `source` at `destination`, or else in the root.
    fn add(&mut self, source: &Path, destination: Option<&InnerPath>, role: Role) -> Result<()> {
        let project = self.stager.catalogue.project();
        let mut walk = WalkDir::new(source).follow_links(true).into_iter();
        while let Some(found) = walk.next() {
            let found = match found {
                // A link to nothing, or to a folder above it, has nothing to add.
                Err(e) if e.depth() > 0 && e.path().is_none_or(Path::is_symlink) => continue,
                found => found.or_cannot("read", source)?,
            };
            let is_link = found.path().is_symlink();
            let real = if is_link {
                dunce::canonicalize(found.path()).or_cannot("read", found.path())?
            } else {
                found.path().to_owned()
            };
            if found.depth() > 0 && self.leaves_out(found.path(), &real, source, role) {
                if found.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            let allowed = [&project.root, &self.test.skill.folder, source];
            if is_link && !allowed.iter().any(|folder| real.starts_with(folder)) {
                let link = project.show(found.path());
                let message = format!("`{link}` is a link that leads out of the project");
                let advice = "replace it with a copy, or add its name to `hide`";
                return Err(Problem::new(message).note(advice));
            }
            let path = match (destination, InnerPath::between(source, found.path())) {
                (Some(folder), Some(below)) => folder.join(&below),
                (None, Some(path)) => path,
                (Some(path), None) => path.clone(),
                (None, None) => continue,
            };
            if found.file_type().is_file() {
                self.insert(path, InputContent::File(real), role);
            } else if matches!(role, Role::Overlay | Role::Declared | Role::Prepared)
                && is_empty_folder(&real)
            {
                self.insert(path, InputContent::EmptyFolder, role);
            }
        }
        Ok(())
    }

    /// Whether `path` is left out of the copy of `source`. `real` is its target, if it is a link.
    fn leaves_out(&self, path: &Path, real: &Path, source: &Path, role: Role) -> bool {
        if role == Role::Prepared {
            return path == source.join(".git");
        }
        let (project, answers) = (self.stager.catalogue.project(), &self.stager.answers);
        let is_in_a_skill = path.strip_prefix(source).is_ok_and(|below| below.starts_with(SKILLS));
        let is_whole = role == Role::Background || is_in_a_skill;
        let is_answer = |path: &Path| {
            answers.withholds(path, project) || (is_whole && Answers::is_evals_folder(path))
        };
        let mut behind_the_link =
            real.ancestors().take_while(|step| real != path && !source.starts_with(step));
        Answers::is_clutter(path)
            || self.test.suite.as_deref() == Some(real)
            || self.test.case().is_some_and(|case| {
                case.environment.withheld.iter().any(|answer| real.ends_with(answer))
            })
            || (role == Role::Repository && path.ends_with("vendor"))
            || is_answer(path)
            || behind_the_link.any(is_answer)
    }
}

fn place_of(skill: &Skill) -> Result<InnerPath> {
    InnerPath::parse(&format!("{SKILLS}/{}", skill.staged_name()))
}
