//! Plans a test's workspace. Later steps overwrite earlier ones: project paths, overlays, skills,
//! and last the case's own files.

use std::path::Path;
use std::sync::Arc;

use super::staging::{Role, Staging, StagingSources};
use crate::attempt::{Inputs, is_bundled};
use crate::files::InnerPath;
use crate::problem::{Problem, Result};
use crate::suite::{Case, Catalogue, Skill, Subject, Task, Test};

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
                for (name, origin) in &environment.skills {
                    let skill = self.further_skill(name, test);
                    staging.skill(
                        &skill.map_err(|problem| problem.at(origin.location()))?,
                        Role::Background,
                    )?;
                }
                let of_plugin = staging.surroundings()?;
                staging.own_skill()?;
                staging.declared(environment)?;
                staging.servers(&environment.servers, of_plugin)?;
            }
            Task::Retrieval(_) | Task::Lint => {}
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

    /// Finds another skill that a case asks for. `name` is its folder, relative to the suite or to
    /// the project's root, or else its name.
    fn further_skill(&self, name: &str, test: &Test) -> Result<Arc<Skill>> {
        let project = self.sources.catalogue.project();
        let in_base =
            |base: &Path| Skill::in_folder(&dunce::canonicalize(base.join(name)).ok()?, project);
        let suite = test.suite.as_deref().and_then(Path::parent);
        let by_folder = suite.and_then(in_base).or_else(|| in_base(&project.root));
        by_folder
            .map_or_else(|| self.sources.catalogue.find(name).cloned(), |skill| Ok(Arc::new(skill)))
    }

    fn competitors(&self, skill: &Skill, is_routed: bool) -> Result<Vec<&Arc<Skill>>> {
        let all = || self.sources.catalogue.skills().iter();
        let mut competitors = if is_routed { all().collect() } else { Vec::new() };
        let is_sibling = |other: &&Arc<Skill>| other.folder.parent() == skill.folder.parent();
        let in_setting = |problem: Problem| problem.note("it is named in `competitors`");
        for name in &self.sources.catalogue.settings.staging.competitors {
            match name.as_str() {
                "all" => competitors.extend(all()),
                "siblings" => competitors.extend(all().filter(is_sibling)),
                name => competitors.push(self.sources.catalogue.find(name).map_err(in_setting)?),
            }
        }
        competitors.retain(|competitor| competitor.name != skill.name && !competitor.is_copy());
        Ok(competitors)
    }
}
