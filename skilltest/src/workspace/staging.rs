//! Adds files to the plan of one workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder_copy::{FolderCopy, Role};
use super::repository::read_repository;
use super::staging_sources::{PluginFiles, StagingSources, place_of};
use super::{lookup, servers};
use crate::attempt::{
    Input, InputContent, Inputs, PLUGIN, Reason, SKILLS, StagedPlugin, skill_of_file,
};
use crate::files::InnerPath;
use crate::problem::{OrProblem, Problem, Result, short_list};
use crate::settings::PluginMode;
use crate::suite::{
    CaseEnvironment, InputFile, InputSource, McpServer, Plugin, Skill, Test, Variant, command_name,
};

pub(super) struct Staging<'a> {
    sources: &'a StagingSources,
    test: &'a Test,
    pub inputs: Inputs,
    /// What the setting `hide` has taken away.
    hidden: BTreeSet<String>,
}

impl<'a> Staging<'a> {
    pub fn new(sources: &'a StagingSources, test: &'a Test) -> Self {
        Self { sources, test, inputs: Inputs::default(), hidden: BTreeSet::new() }
    }

    pub fn finish(mut self) -> Inputs {
        let hidden = short_list(&self.hidden);
        self.inputs.cautions.extend(
            (!hidden.is_empty())
                .then(|| format!("the setting `hide` keeps {hidden} from the agent")),
        );
        self.inputs
    }

    /// Stages the skill's plugin, or else what it links to. Returns the plugin's MCP servers.
    pub fn surroundings(&mut self) -> Result<Vec<McpServer>> {
        let (skill, settings) = (&self.test.skill, &self.sources.catalogue.settings);
        let has_plugin = settings.staging.plugin != PluginMode::Off
            && (!skill.is_absent() || (skill.is_group() && !self.test.is_without_group()));
        let plugin = if has_plugin { self.sources.plugin_of(skill)? } else { None };
        let servers = plugin.as_deref().map(|plugin| self.plugin(plugin)).transpose()?;
        if self.test.case().is_some() && !skill.is_absent() {
            self.linked_files(plugin.as_deref())?;
        }
        Ok(servers.unwrap_or_default())
    }

    /// Stages what the skill links to outside its folder, if that is not there yet.
    fn linked_files(&mut self, plugin: Option<&PluginFiles>) -> Result<()> {
        let (skill, answers) = (&self.test.skill, &self.sources.answers);
        for (source, beside_skill) in self.sources.linked_from(skill)?.iter() {
            let path = match plugin {
                None => Some(beside_skill.clone()),
                Some(plugin) if answers.is_shipped(source, Some(&skill.folder)) => {
                    plugin.place_of(source)
                }
                Some(_) => None,
            };
            let Some(path) = path.filter(|path| self.paths_at(path).next().is_none()) else {
                continue;
            };
            let mut copy = self.copy_of(source, Some(&path), Role::Surrounding);
            copy.linked_by = Some(skill.folder.clone());
            if !copy.is_blocked_from(&skill.folder, answers) {
                self.add_copy(copy)?;
            }
        }
        Ok(())
    }

    fn plugin(&mut self, files: &PluginFiles) -> Result<Vec<McpServer>> {
        let (plugin, top) = (&files.plugin, InnerPath::parse(PLUGIN)?);
        let mut skills = BTreeMap::new();
        for skill in &files.skills {
            let name = skill.staged_name();
            let usual = InnerPath::parse(&format!("skills/{name}"))?;
            let is_staged = skill.folder == self.test.skill.folder
                || self.paths_at(&place_of(skill)?).next().is_some();
            skills.insert(name, InnerPath::between(&plugin.root, &skill.folder).unwrap_or(usual));
            if !is_staged {
                self.skill(skill, Role::Surrounding)?;
            }
        }
        for part in &files.parts {
            let Some(path) = files.place_of(part) else { continue };
            let mut copy = self.copy_of(part, Some(&path), Role::Surrounding);
            copy.staged_apart
                .extend(files.apart.iter().filter(|apart| apart.starts_with(part)).cloned());
            if !part.is_symlink() && !copy.is_blocked_from(&plugin.root, &self.sources.answers) {
                self.add_copy(copy)?;
            }
        }
        if plugin.is_entry {
            let text = InputContent::Text(format!("{:#}\n", plugin.manifest));
            self.insert(top.join(&InnerPath::parse(Plugin::MANIFEST)?), text, Role::Surrounding);
        }
        let names = files.servers.iter().map(|server| server.name.clone()).collect();
        self.inputs.plugin =
            Some(StagedPlugin { name: plugin.name.clone(), skills, servers: names });
        Ok(files.servers.clone())
    }

    pub fn servers(&mut self, own: &[McpServer], of_plugin: Vec<McpServer>) -> Result<()> {
        let (servers, cautions) =
            servers::resolve(own, &self.inputs, of_plugin, &self.sources.catalogue.settings)?;
        self.inputs.servers = servers;
        self.inputs.cautions.extend(cautions.into_iter().filter(|_| self.test.case().is_some()));
        Ok(())
    }

    /// A folder's content is laid over the workspace, with its repository. A file keeps its name.
    fn fixture(&mut self, written: &str) -> Result<()> {
        let source = self.find(written, "fixture")?;
        if source.is_file() {
            let name = InnerPath::parse(&source.file_name().unwrap_or_default().to_string_lossy())?;
            return self.add(&source, Some(&name), Role::Declared);
        }
        self.lay_over(&source, Role::Declared)
    }

    fn lay_over(&mut self, folder: &Path, role: Role) -> Result<()> {
        if folder.join(".git/HEAD").is_file() {
            self.inputs.repository = read_repository(folder)?;
        }
        self.add(folder, None, role)
    }

    pub fn project_paths(&mut self) -> Result<()> {
        let root = &self.sources.catalogue.project().root;
        for written in self.sources.catalogue.settings.staging.copy.iter().flatten() {
            let in_setting = |problem: Problem| problem.note("it is named in `copy`");
            let path = (written != ".").then(|| InnerPath::parse(written));
            let path = path.transpose().map_err(in_setting)?;
            let source = path.as_ref().map_or_else(|| root.clone(), |path| path.under(root));
            let copy = self.copy_of(&source, path.as_ref(), Role::Background);
            if copy.holds_answers_from(root, &self.sources.answers) {
                let problem = Problem::new(format!("`{written}` holds evals or their answers"));
                return Err(in_setting(problem));
            }
            self.add_copy(copy).map_err(in_setting)?;
        }
        Ok(())
    }

    pub fn repository(&mut self, repository: &Path) -> Result<()> {
        let source =
            dunce::canonicalize(repository).or_cannot("find the repository", repository)?;
        let name = InnerPath::parse(&source.file_name().unwrap_or_default().to_string_lossy())?;
        self.add(&source, Some(&name), Role::Repository)
    }

    pub fn overlays(&mut self, overlays: &[PathBuf]) -> Result<()> {
        let mut folders = overlays.iter().filter(|overlay| overlay.is_dir());
        folders.try_for_each(|overlay| self.lay_over(overlay, Role::Overlay))
    }

    /// The skill under test, as the test's variant has it.
    pub fn own_skill(&mut self) -> Result<()> {
        let skill = &self.test.skill;
        match &self.test.variant {
            _ if skill.is_absent() => Ok(()),
            Some(Variant::Without) => {
                self.remove_copies_of(skill);
                Ok(())
            }
            Some(Variant::Old { skill: folder, .. }) => self.skill(
                &Arc::new(Skill { folder: folder.clone(), ..Skill::clone(skill) }),
                Role::Background,
            ),
            _ => {
                self.skill(skill, Role::Background)?;
                self.edit(Some(&place_of(skill)?));
                Ok(())
            }
        }
    }

    /// Removes other copies of `skill` from the plan. The setting `copy` or an overlay may have
    /// installed it for any agent, and its plugin may repeat its text in another agent's format.
    fn remove_copies_of(&mut self, skill: &Skill) {
        let place = format!("/skills/{}/", skill.staged_name());
        self.inputs.files.retain(|path, input| {
            let is_installed = path.as_str().starts_with('.') && path.as_str().contains(&place);
            // Other skills are kept, since skills that were written from one template share much of their text.
            let is_other_skill = skill_of_file(path.as_str(), &[SKILLS]).is_some();
            let has_text = || {
                matches!(input.reason, Reason::Background | Reason::Surrounding)
                    && input.original().is_some_and(|file| self.sources.has_text_of(skill, file))
            };
            input.is_declared() || !(is_installed || (!is_other_skill && has_text()))
        });
    }

    /// The staged path `top`, and those below it.
    fn paths_at(&self, top: &InnerPath) -> impl Iterator<Item = &InnerPath> {
        let later = self.inputs.files.range::<InnerPath, _>(top..).map(|(path, _)| path);
        let alike = later.take_while(|path| path.as_str().starts_with(top.as_str()));
        alike.filter(move |path| *path == top || path.below(top.as_str()).is_some())
    }

    pub fn skill(&mut self, skill: &Arc<Skill>, role: Role) -> Result<()> {
        if skill.is_absent() {
            return Ok(());
        }
        self.inputs.skills.push(Arc::clone(skill));
        let place = place_of(skill)?;
        // Remove an overlay's copy of the skill, so that none of its files mix with the real skill's.
        for path in Vec::from_iter(self.paths_at(&place).cloned()) {
            self.inputs.files.remove(&path);
        }
        self.add(&skill.folder, Some(&place), role)
    }

    /// Applies the variant's edit to the skill at `place`, or else at the top of the workspace.
    pub fn edit(&mut self, place: Option<&InnerPath>) {
        let Some(Variant::Edited { file, content }) = &self.test.variant else { return };
        let path = place.map_or_else(|| file.clone(), |place| place.join(file));
        match content {
            Some(text) => self.insert(path, InputContent::Text(text.clone()), Role::Background),
            None => drop(self.inputs.files.remove(&path)),
        }
    }

    fn insert(&mut self, path: InnerPath, source: InputContent, role: Role) {
        let reason = match role {
            Role::Declared | Role::Prepared => Reason::Declared,
            Role::Overlay | Role::Repository => Reason::Overlay,
            Role::Background => Reason::Background,
            Role::Surrounding => Reason::Surrounding,
        };
        // Files of a nested `.git` count as surroundings, since they are of no use to a judge.
        let reason = if path.as_str().contains("/.git/") { Reason::Surrounding } else { reason };
        self.inputs.files.insert(path, Input::new(source, reason));
    }

    /// Stages what the case itself names or makes.
    pub fn declared(&mut self, environment: &CaseEnvironment) -> Result<()> {
        for (program, origin) in &environment.programs {
            let path = super::program::find(program, self.sources.catalogue.project());
            self.inputs.programs.insert(
                command_name(program),
                path.map_err(|problem| problem.at(origin.location()))?,
            );
        }
        self.inputs.variables.clone_from(&environment.variables);
        self.inputs.passed_variables.clone_from(&environment.passed_variables);
        self.inputs.before.clone_from(&environment.before);
        self.inputs.requires.clone_from(&environment.requires);
        self.inputs.services.clone_from(&environment.services);
        let Some(prepared) = &environment.prepared else {
            for (fixture, origin) in &environment.fixtures {
                self.fixture(fixture).map_err(|problem| problem.at(origin.location()))?;
            }
            return environment.files.iter().try_for_each(|file| self.input_file(file));
        };
        let folder = dunce::canonicalize(prepared.path()).or_cannot("find", prepared.path())?;
        self.lay_over(&folder, Role::Prepared)
    }

    fn input_file(&mut self, file: &InputFile) -> Result<()> {
        let here = |problem: Problem| problem.at(file.origin.location());
        let error = |message: &str| here(Problem::new(message));
        if file.path.contains("://") || file.source.path().is_some_and(|from| from.contains("://"))
        {
            let advice = "commit a copy beside the suite";
            return Err(error("input files are not downloaded").note(advice));
        }
        // An input whose path starts with `../` is staged without that prefix.
        let is_same = matches!(file.source, InputSource::Same);
        let path = if is_same { file.path.trim_start_matches("../") } else { &file.path };
        let path = InnerPath::parse(path).map_err(here)?;
        if let InputSource::Inline(text) = &file.source {
            self.insert(path, InputContent::Text(text.clone()), Role::Declared);
            return Ok(());
        }
        let written = file.source.path().unwrap_or(&file.path).trim().replace('\\', "/");
        self.add(&self.find(&written, "input file").map_err(here)?, Some(&path), Role::Declared)
            .map_err(here)
    }

    fn find(&self, written: &str, what: &str) -> Result<PathBuf> {
        let has_plugin = self.inputs.plugin.is_some();
        lookup::find(written, what, self.test, has_plugin, self.sources.catalogue.project())
    }

    /// Plans a copy of the file or folder `source` at `destination`, or else in the root.
    pub fn add(
        &mut self,
        source: &Path,
        destination: Option<&InnerPath>,
        role: Role,
    ) -> Result<()> {
        self.add_copy(self.copy_of(source, destination, role))
    }

    fn copy_of(&self, source: &Path, destination: Option<&InnerPath>, role: Role) -> FolderCopy {
        FolderCopy::new(source, destination, role, self.test, &self.sources.answers)
    }

    fn add_copy(&mut self, copy: FolderCopy) -> Result<()> {
        let (role, copied) = (copy.role, self.sources.files_of(copy)?);
        self.hidden.extend(copied.hidden.iter().cloned());
        for (path, content) in &copied.files {
            self.insert(path.clone(), content.clone(), role);
        }
        Ok(())
    }
}
