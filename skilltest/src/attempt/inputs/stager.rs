//! Plans a test's workspace. Later steps overwrite earlier ones: project paths, overlays, skills,
//! and last the case's own files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::answers::Answers;
use super::{Input, Inputs, SKILLS, Source};
use crate::inner_path::InnerPath;
use crate::problem::{OrProblem, Problem, Result, list};
use crate::settings::Project;
use crate::suite::{Catalogue, InputFile, Skill, Task, Test};

pub(crate) struct Stager {
    project: Arc<Project>,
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
    /// Put beside the suite for the agent to see.
    Overlay,
    /// Named by the case.
    Declared,
}

struct Plan<'a> {
    stager: &'a Stager,
    test: &'a Test,
    inputs: Inputs,
}

impl Stager {
    pub fn new(project: Arc<Project>, catalogue: Arc<Catalogue>) -> Self {
        Self { answers: Answers::new(&project, &catalogue), project, catalogue }
    }

    pub fn plan(&self, test: &Test) -> Result<Inputs> {
        let mut plan = Plan { stager: self, test, inputs: Inputs::default() };
        match &test.task {
            Task::Eval(case) if case.document.is_some() => {}
            Task::Eval(case) if case.script.is_some() => {
                plan.add(&test.skill.folder, None, Role::Background)?;
                case.files.iter().try_for_each(|file| plan.input_file(file))?;
            }
            Task::Eval(case) => {
                plan.project_paths()?;
                case.repositories.iter().try_for_each(|repository| plan.repository(repository))?;
                plan.overlays(&case.overlays)?;
                plan.skill(&test.skill)?;
                case.files.iter().try_for_each(|file| plan.input_file(file))?;
            }
            Task::Retrieval(_) => {}
            Task::Trigger(trigger) => {
                plan.project_paths()?;
                plan.overlays(&trigger.overlays)?;
                self.competitors(&test.skill)?
                    .into_iter()
                    .try_for_each(|skill| plan.skill(skill))?;
                plan.skill(&test.skill)?;
            }
            Task::Load(problem) => return Err(problem.clone()),
        }
        Ok(plan.inputs)
    }

    fn competitors(&self, skill: &Skill) -> Result<Vec<&Arc<Skill>>> {
        let all = self.catalogue.skills().iter();
        let mut competitors = Vec::new();
        for name in &self.project.settings.competitors {
            match name.as_str() {
                "all" => competitors.extend(all.clone()),
                "siblings" => competitors
                    .extend(all.clone().filter(|s| s.folder.parent() == skill.folder.parent())),
                name => competitors.push(
                    self.catalogue
                        .find(name)
                        .map_err(|p| p.note("it is named in `competitors`"))?,
                ),
            }
        }
        competitors.retain(|competitor| competitor.name != skill.name);
        Ok(competitors)
    }
}

impl Plan<'_> {
    fn project_paths(&mut self) -> Result<()> {
        let project = &self.stager.project;
        let default =
            Vec::from_iter(project.root.join("_bmad").is_dir().then(|| "_bmad".to_owned()));
        for written in project.settings.copy.as_ref().unwrap_or(&default) {
            let in_setting = |problem: Problem| problem.note("it is named in `copy`");
            let path = if written == "." {
                None
            } else {
                Some(InnerPath::parse(written).map_err(in_setting)?)
            };
            let source = path
                .as_ref()
                .map_or_else(|| project.root.clone(), |path| path.under(&project.root));
            let mut on_the_way = source.ancestors().take_while(|step| *step != project.root);
            if on_the_way.any(|step| self.stager.answers.withholds(step, project)) {
                return Err(in_setting(Problem::new(format!(
                    "`{written}` holds evals or their answers"
                ))));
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
        overlays
            .iter()
            .filter(|overlay| overlay.is_dir())
            .try_for_each(|overlay| self.add(overlay, None, Role::Overlay))
    }

    fn skill(&mut self, skill: &Arc<Skill>) -> Result<()> {
        self.inputs.skills.push(Arc::clone(skill));
        let folder = InnerPath::parse(&format!("{SKILLS}/{}", skill.staged_name()))?;
        // An overlay's copy of the skill must not show through the real one.
        self.inputs.files.retain(|path, _| path.below(folder.as_str()).is_none());
        self.add(&skill.folder, Some(&folder), Role::Background)
    }

    fn input_file(&mut self, file: &InputFile) -> Result<()> {
        let project = &self.stager.project;
        let here = |problem: Problem| problem.at(file.origin.location());
        let path = InnerPath::parse(&file.path).map_err(here)?;
        let suite = self.test.suite.as_deref().and_then(Path::parent);
        let suite = suite.map_or_else(|| self.test.skill.folder.join("evals"), Path::to_owned);
        let mut tried = vec![
            path.under(&suite),
            path.under(&self.test.skill.folder),
            path.under(&project.root),
        ];
        tried.dedup();
        let Some(source) = tried.iter().find(|source| source.exists()) else {
            return Err(here(Problem::new(format!(
                "the input file `{}` does not exist",
                file.path
            )))
            .note(format!("tried {}", list(tried.iter().map(|source| project.show(source))))));
        };
        if Some(source) == self.test.suite.as_ref() {
            return Err(here(Problem::new("a case cannot show the agent its own suite")));
        }
        self.add(source, Some(&path), Role::Declared).map_err(here)
    }

    /// Plans a copy of the file or folder `source` at `destination`, or else at the top.
    fn add(&mut self, source: &Path, destination: Option<&InnerPath>, role: Role) -> Result<()> {
        let project = &*self.stager.project;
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
            if is_link
                && ![&project.root, &self.test.skill.folder, source]
                    .iter()
                    .any(|inside| real.starts_with(inside))
            {
                return Err(Problem::new(format!(
                    "`{}` is a link that leads out of the project",
                    project.show(found.path())
                ))
                .note("replace it with a copy, or add its name to `hide`"));
            }
            let path = match (destination, InnerPath::between(source, found.path())) {
                (Some(folder), Some(below)) => folder.join(&below),
                (None, Some(path)) => path,
                (Some(path), None) => path.clone(),
                (None, None) => continue,
            };
            let source = if found.file_type().is_file() {
                Source::File(real)
            } else if matches!(role, Role::Overlay | Role::Declared)
                && real.read_dir().is_ok_and(|mut inside| inside.next().is_none())
            {
                Source::EmptyFolder
            } else {
                continue;
            };
            self.inputs.files.insert(path, Input { source, is_declared: role == Role::Declared });
        }
        Ok(())
    }

    /// `real` is where `path` leads, if it is a link.
    fn leaves_out(&self, path: &Path, real: &Path, source: &Path, role: Role) -> bool {
        let Stager { project, answers, .. } = self.stager;
        let is_in_a_skill = path.strip_prefix(source).is_ok_and(|below| below.starts_with(SKILLS));
        let withheld = || {
            let mut on_the_way = real.ancestors().take_while(|step| !source.starts_with(step));
            answers.withholds(path, project)
                || (real != path && on_the_way.any(|step| answers.withholds(step, project)))
        };
        Answers::is_clutter(path)
            || self.test.suite.as_deref() == Some(real)
            || self
                .test
                .case()
                .is_some_and(|case| case.withheld.iter().any(|answer| answer == real))
            || (role == Role::Repository && path.ends_with("vendor"))
            || ((matches!(role, Role::Background | Role::Repository) || is_in_a_skill)
                && withheld())
    }
}
