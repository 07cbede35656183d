//! Plans a test's workspace. Later steps overwrite earlier ones: project paths, overlays, skills,
//! and last the case's own files.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::folder_copy::Role;
use super::staging::Staging;
use super::staging_sources::StagingSources;
use crate::attempt::{Inputs, is_bundled};
use crate::files::InnerPath;
use crate::problem::{Problem, Result};
use crate::suite::{Case, CaseEnvironment, Catalogue, Skill, Subject, Task, Test};

pub(crate) struct Stager {
    sources: StagingSources,
}

impl Stager {
    pub fn new(catalogue: Arc<Catalogue>) -> Self {
        Self { sources: StagingSources::new(catalogue) }
    }

    pub fn plan(&self, test: &Test) -> Result<Inputs> {
        let mut staging = Staging::new(&self.sources, test);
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
                for skill in self.further_skills(environment, test)? {
                    staging.skill(&skill, Role::Background)?;
                }
                let of_plugin = staging.surroundings()?;
                staging.own_skill()?;
                staging.declared(environment)?;
                staging.servers(&environment.servers, of_plugin)?;
            }
            Task::Retrieval(_) | Task::Lint | Task::Gate => {}
            Task::Trigger(trigger) => {
                staging.project_paths()?;
                staging.overlays(&trigger.overlays)?;
                for skill in self.competitors(&test.skill, trigger.also_ok.is_some())? {
                    staging.skill(skill, Role::Background)?;
                }
                let of_plugin = staging.surroundings()?;
                staging.own_skill()?;
                staging.servers(&[], of_plugin)?;
            }
            Task::Load(problem) => return Err(problem.clone()),
        }
        Ok(staging.finish())
    }

    /// The supporting files of the skill under test: its scripts, references and assets.
    pub fn bundle(&self, test: &Test) -> Result<Vec<InnerPath>> {
        let mut staging = Staging::new(&self.sources, test);
        if !test.skill.is_absent() {
            staging.add(&test.skill.folder, None, Role::Background)?;
        }
        Ok(staging.inputs.files.into_keys().filter(|path| is_bundled(path.as_str())).collect())
    }

    /// The skills that a case asks for besides its own, one of each name.
    fn further_skills(
        &self,
        environment: &CaseEnvironment,
        test: &Test,
    ) -> Result<Vec<Arc<Skill>>> {
        let mut skills = Vec::new();
        for (name, origin) in &environment.skills {
            skills.extend(self.named(name, test).map_err(|problem| problem.at(origin.location()))?);
        }
        if !test.is_without_group() {
            skills.extend(environment.skill_trees.iter().flat_map(|tree| self.below(tree)));
        }
        let mut names = HashSet::new();
        names.extend((!test.skill.is_absent()).then(|| test.skill.staged_name()));
        skills.retain(|skill| names.insert(skill.staged_name()));
        Ok(skills)
    }

    /// `name` is the path of a skill or a folder of skills, from the suite or from the project's
    /// root, or else a skill's name.
    fn named(&self, name: &str, test: &Test) -> Result<Vec<Arc<Skill>>> {
        let (catalogue, path) =
            (&self.sources.catalogue, name.strip_suffix(Skill::FILE).unwrap_or(name));
        let bases = test
            .suite
            .as_deref()
            .and_then(Path::parent)
            .into_iter()
            .chain([&*catalogue.project().root]);
        let folders =
            Vec::from_iter(bases.filter_map(|base| dunce::canonicalize(base.join(path)).ok()));
        if let Some(skill) =
            folders.iter().find_map(|folder| Skill::in_folder(folder, catalogue.project()))
        {
            return Ok(vec![Arc::new(skill)]);
        }
        catalogue.find(name).map(|skill| vec![Arc::clone(skill)]).or_else(|problem| {
            folders
                .iter()
                .map(|folder| self.below(folder))
                .find(|skills| !skills.is_empty())
                .ok_or(problem)
        })
    }

    fn below(&self, tree: &Path) -> Vec<Arc<Skill>> {
        let skills = self.sources.catalogue.skills().iter();
        skills.filter(|skill| skill.folder.starts_with(tree)).cloned().collect()
    }

    fn competitors(&self, skill: &Skill, is_routed: bool) -> Result<Vec<&Arc<Skill>>> {
        let all = || self.sources.catalogue.skills().iter();
        let mut competitors = if is_routed { all().collect() } else { Vec::new() };
        let in_setting = |problem: Problem| problem.note("it is named in `competitors`");
        for name in &self.sources.catalogue.settings.staging.competitors {
            match name.as_str() {
                "all" => competitors.extend(all()),
                "siblings" => competitors.extend(self.sources.catalogue.siblings(skill)),
                name => competitors.push(self.sources.catalogue.find(name).map_err(in_setting)?),
            }
        }
        // Of several skills with one name, a copy competes only if the original does not.
        let originals = competitors.iter().filter(|competitor| !competitor.is_copy());
        let mut names = HashSet::<&str>::from_iter(originals.map(|original| &*original.name));
        competitors.retain(|competitor| {
            competitor.name != skill.name
                && (!competitor.is_copy() || names.insert(&competitor.name))
        });
        Ok(competitors)
    }
}
