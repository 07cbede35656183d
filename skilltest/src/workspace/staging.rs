//! Adds files to the plan of one workspace, and leaves out what would give the answers away.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use walkdir::WalkDir;

use super::answers::Answers;
use super::collect::is_empty_folder;
use super::repository::read_repository;
use super::surroundings::{linked_from, parts_of};
use super::{lookup, servers};
use crate::attempt::{Input, InputContent, Inputs, PLUGIN, Reason, SKILLS, StagedPlugin};
use crate::files::{InnerPath, disk};
use crate::problem::{OrProblem, Problem, Result, short_list};
use crate::settings::PluginMode;
use crate::suite::{
    CaseEnvironment, Catalogue, InputFile, InputSource, McpServer, Plugin, Skill, Test, Variant,
    command_name,
};

/// What all workspaces of a project are planned from.
pub(super) struct StagingSources {
    pub catalogue: Arc<Catalogue>,
    answers: Answers,
    /// What each skill links to, by its folder.
    links: Mutex<HashMap<PathBuf, Links>>,
}

type Links = Arc<[(PathBuf, InnerPath)]>;

impl StagingSources {
    pub fn new(catalogue: Arc<Catalogue>) -> Self {
        Self { answers: Answers::new(&catalogue.settings), links: Mutex::default(), catalogue }
    }

    fn linked_from(&self, skill: &Skill) -> Result<Links> {
        let (place, mut links) =
            (place_of(skill)?, self.links.lock().unwrap_or_else(PoisonError::into_inner));
        let find = || linked_from(skill, &place, self.catalogue.project()).into();
        Ok(Arc::clone(links.entry(skill.folder.clone()).or_insert_with(find)))
    }
}

/// Why something is staged, which decides what is left out of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A skill or a part of the project, copied without its answers.
    Background,
    /// Likewise, for what the skill ships with or links to.
    Surrounding,
    /// Likewise, and without its vendored code.
    Repository,
    /// A folder beside the suite, whose files are copied over the workspace.
    Overlay,
    /// Named by the case.
    Declared,
    /// Made by the case's own code, so nothing in it is there by chance.
    Prepared,
}

pub(super) struct Staging<'a> {
    sources: &'a StagingSources,
    test: &'a Test,
    pub inputs: Inputs,
    /// The plugin's skills, which are staged apart from its other files.
    apart: Vec<PathBuf>,
    /// What the setting `hide` has taken away.
    hidden: BTreeSet<String>,
}

impl<'a> Staging<'a> {
    pub fn new(sources: &'a StagingSources, test: &'a Test) -> Self {
        Self {
            sources,
            test,
            inputs: Inputs::default(),
            apart: Vec::new(),
            hidden: BTreeSet::new(),
        }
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
        let plugin = match settings.staging.plugin {
            PluginMode::Off => None,
            _ if !skill.is_absent() => Plugin::around(&skill.folder, &settings.project)?,
            _ if skill.is_group() && !self.test.is_without_group() => {
                Plugin::at(&skill.folder, &settings.project)?
            }
            _ => None,
        };
        if let Some(plugin) = plugin {
            return self.plugin(&plugin);
        }
        if self.test.case().is_some() && !skill.is_absent() {
            for (source, path) in self.sources.linked_from(skill)?.iter() {
                let is_there = self
                    .inputs
                    .paths()
                    .any(|staged| staged == path || staged.below(path.as_str()).is_some());
                let mut way =
                    source.ancestors().take_while(|above| !skill.folder.starts_with(above));
                if !is_there
                    && !way.any(|step| self.leaves_out(step, step, source, Role::Surrounding))
                {
                    self.add(source, Some(path), Role::Surrounding)?;
                }
            }
        }
        Ok(Vec::new())
    }

    fn plugin(&mut self, plugin: &Plugin) -> Result<Vec<McpServer>> {
        let (project, top) = (self.sources.catalogue.project(), InnerPath::parse(PLUGIN)?);
        let mut skills = BTreeMap::new();
        for skill in plugin.skills.iter().filter_map(|folder| Skill::in_folder(folder, project)) {
            let name = skill.staged_name();
            let usual = InnerPath::parse(&format!("skills/{name}"))?;
            let is_staged = skill.folder == self.test.skill.folder
                || self.inputs.skill_names().contains(&*name);
            skills.insert(name, InnerPath::between(&plugin.root, &skill.folder).unwrap_or(usual));
            if !is_staged {
                self.skill(&Arc::new(skill), Role::Surrounding)?;
            }
        }
        // A marketplace may list only some of the skills in a folder.
        let unlisted = disk::paths_in(&plugin.root.join("skills"))?.into_iter();
        let unlisted = unlisted.filter(|folder| folder.join(Skill::FILE).is_file());
        self.apart = plugin
            .skills
            .iter()
            .cloned()
            .chain(unlisted)
            .chain([plugin.root.join(Skill::FILE)])
            .collect();
        for part in parts_of(plugin, project) {
            let Some(path) = InnerPath::between(&plugin.root, &part) else { continue };
            if !self.leaves_out(&part, &part, &plugin.root, Role::Surrounding) && !part.is_symlink()
            {
                self.add(&part, Some(&top.join(&path)), Role::Surrounding)?;
            }
        }
        self.apart.clear();
        if plugin.is_entry {
            let text = InputContent::Text(format!("{:#}\n", plugin.manifest));
            self.insert(top.join(&InnerPath::parse(Plugin::MANIFEST)?), text, Role::Surrounding);
        }
        let servers = plugin.servers(project);
        let names = servers.iter().map(|server| server.name.clone()).collect();
        self.inputs.plugin =
            Some(StagedPlugin { name: plugin.name.clone(), skills, servers: names });
        Ok(servers)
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
        let (project, answers) = (self.sources.catalogue.project(), &self.sources.answers);
        let root = &project.root;
        let is_answer =
            |path: &Path| Answers::is_evals_folder(path) || answers.withholds(path, project);
        for written in self.sources.catalogue.settings.staging.copy.iter().flatten() {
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
                // `copy` or an overlay may have installed it for any agent.
                let place = format!("/skills/{}/", skill.staged_name());
                self.inputs.files.retain(|path, input| {
                    input.is_declared()
                        || !(path.as_str().starts_with('.') && path.as_str().contains(&place))
                });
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

    pub fn skill(&mut self, skill: &Arc<Skill>, role: Role) -> Result<()> {
        if skill.is_absent() {
            return Ok(());
        }
        self.inputs.skills.push(Arc::clone(skill));
        let place = place_of(skill)?;
        // An overlay's copy of the skill must not show through the real one.
        self.inputs.files.retain(|path, _| path.below(place.as_str()).is_none());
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
        // A repository inside the inputs is nothing for a judge to read.
        let reason = if path.folders().any(|folder| folder.ends_with("/.git")) {
            Reason::Surrounding
        } else {
            reason
        };
        self.inputs.files.insert(path, Input::new(source, reason));
    }

    /// What the case itself names or makes.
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
        // An input from above the suite is staged without the way up to it.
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
        let project = self.sources.catalogue.project();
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
            let allowed = [&project.root, &self.test.skill.folder, source];
            let leads_out = is_link && !allowed.iter().any(|folder| real.starts_with(folder));
            let is_repository = role == Role::Declared
                && destination.is_some()
                && found.file_name() == ".git"
                && found.file_type().is_dir();
            let is_left_out = || {
                (leads_out && role == Role::Surrounding)
                    || self.leaves_out(found.path(), &real, source, role)
            };
            if found.depth() > 0 && !is_repository && is_left_out() {
                self.hidden.extend(
                    (role != Role::Surrounding && self.sources.answers.hides(found.path()))
                        .then(|| project.show(found.path())),
                );
                if found.file_type().is_dir() {
                    walk.skip_current_dir();
                }
                continue;
            }
            if leads_out {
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
        let (project, answers) = (self.sources.catalogue.project(), &self.sources.answers);
        let is_in_a_skill = path.strip_prefix(source).is_ok_and(|below| below.starts_with(SKILLS));
        let is_whole = matches!(role, Role::Background | Role::Surrounding) || is_in_a_skill;
        let is_private =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".env"));
        if role == Role::Surrounding && (is_private || self.apart.iter().any(|apart| apart == path))
        {
            return true;
        }
        let is_answer = |path: &Path| {
            answers.withholds(path, project) || (is_whole && Answers::is_evals_folder(path))
        };
        // An old version of the skill keeps its answers where today's does.
        let today = self.test.in_todays_skill(path);
        let mut behind_the_link =
            real.ancestors().take_while(|step| real != path && !source.starts_with(step));
        Answers::is_clutter(path)
            || self.test.suite.as_deref() == Some(real)
            || today.is_some_and(|path| answers.names(&path) || self.test.suite == Some(path))
            || self.test.case().is_some_and(|case| {
                case.environment.withheld.iter().any(|answer| real.ends_with(answer))
            })
            || (role == Role::Repository && path.ends_with("vendor"))
            || is_answer(path)
            || behind_the_link.any(is_answer)
    }
}

pub(super) fn place_of(skill: &Skill) -> Result<InnerPath> {
    InnerPath::parse(&format!("{SKILLS}/{}", skill.staged_name()))
}
