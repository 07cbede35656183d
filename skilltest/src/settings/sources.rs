//! Resolves the settings from the defaults, the files, the variables and the flags.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::cargo::CargoWorkspace;
use super::environment::Environment;
use super::forge::ForgeCommand;
use super::members::Members;
use super::place::{Place, settings_file};
use super::project::{Frontend, Project};
use super::table::{ReadSettings, Settings};
use super::trust::Trust;
use super::values::RecordingMode;
use super::{bmad, forge, homeclaw, layers, requests, secrets};
use crate::document::Limits;
use crate::mask::{Mask, Secret};
use crate::problem::{OrProblem, Result};

/// Settings from the command line, by key.
pub(crate) type Flags = Vec<(&'static str, String)>;

/// What the settings are read from, besides the project's files.
#[derive(Clone)]
pub(crate) struct Sources {
    pub frontend: Frontend,
    /// By default, the project around the working directory.
    pub root: Option<PathBuf>,
    /// The skill or tree that the command line names.
    pub tree: Option<PathBuf>,
    pub environment: Environment,
    pub flags: Flags,
    pub forge: Option<ForgeCommand>,
    /// Whether this process runs one test that has been chosen already.
    pub is_one_test: bool,
}

impl Sources {
    pub fn of_process(frontend: Frontend) -> Self {
        let environment = Environment::of_process();
        Self {
            frontend,
            root: None,
            tree: None,
            environment,
            flags: Flags::new(),
            forge: None,
            is_one_test: false,
        }
    }

    pub fn within(self, tree: Option<&Path>) -> Self {
        Self { tree: tree.map(Path::to_owned), ..self }
    }

    pub fn load(&self) -> Result<Settings> {
        // Read at run time, so that it follows a nextest archive to another machine.
        let package =
            self.environment.get("CARGO_MANIFEST_DIR").filter(|_| self.frontend == Frontend::Cargo);
        let package =
            package.map(|folder| dunce::canonicalize(folder).unwrap_or_else(|_| folder.into()));
        self.load_for(package, &current_folder()?)
    }

    /// The settings of the packages that have our harness, in the Cargo workspace around `project`.
    pub fn load_members(&self, project: &Project) -> Result<Members> {
        // A process that runs one chosen test, as under nextest, need not know which member runs which skill.
        let packages =
            project.cargo.iter().filter(|_| !self.is_one_test).flat_map(CargoWorkspace::harnesses);
        let members = packages.map(|member| self.load_for(Some(member.clone()), member));
        members.collect::<Result<_>>().map(Members)
    }

    /// The folders in which `project` and the packages with our harness keep their snapshots.
    pub fn snapshot_folders(&self, project: &Project) -> Result<BTreeSet<PathBuf>> {
        let members = self.load_members(project)?.0.into_iter();
        Ok(members
            .map(|member| member.project.snapshots)
            .chain([project.snapshots.clone()])
            .collect())
    }

    /// The settings of `package`, for a process whose project is looked for around `start`.
    fn load_for(&self, package: Option<PathBuf>, start: &Path) -> Result<Settings> {
        let Self { frontend, root, tree, environment, flags, forge, .. } = self.clone();
        let cargo = CargoWorkspace::around(start);
        let here = self.shell_folder(cargo.as_ref())?;
        let root = root.or(environment.get("SKILLTEST_ROOT").map(PathBuf::from));
        let root = root
            .map(|root| {
                dunce::canonicalize(here.join(&root)).or_cannot("find the project root", &root)
            })
            .transpose()?;
        let cargo = match &root {
            Some(root) if !start.starts_with(root) && package.is_none() => {
                CargoWorkspace::around(root)
            }
            _ => cargo,
        };
        let Place { root, layers } = Place::around(start, root, cargo.as_ref());
        let project = Project { tree, cargo, ..Project::new(root, package, frontend, environment) };
        let read = |folder: &PathBuf| {
            Some(project.read(&settings_file(folder)?).map(|file| (folder.clone(), file)))
        };
        let files = layers.iter().filter_map(read).collect::<Result<Vec<_>>>()?;

        let mut defaults = Settings::defaults(project.clone());
        defaults.snapshot.snapshots = frontend == Frontend::Cargo;
        if project.environment.is_on("CI") {
            defaults.run.recordings = RecordingMode::Replay;
        }
        let with_files = |mut settings: Settings| -> Result<Settings> {
            for (folder, file) in &files {
                layers::apply_file(&mut settings, file, folder)?;
                if !folder.starts_with(&project.root) {
                    forget_places(&mut settings);
                }
            }
            Ok(settings)
        };
        let layered = |settings: Settings| -> Result<Settings> {
            let mut settings = with_files(settings)?;
            bmad::import(&mut settings);
            layers::apply_variables(&mut settings, &project.environment)?;
            flags.iter().try_for_each(|(key, text)| layers::overrule(&mut settings, key, text))?;
            layers::anchor_paths(&mut settings, &here);
            Ok(settings)
        };
        let mut settings = layered(defaults.clone())?;
        // Our settings say where HomeClaw's file is, but override it, so they are applied again.
        if let Some(file) = &settings.selection.homeclaw_config {
            homeclaw::import(&mut defaults, file)?;
            settings = layered(defaults.clone())?;
        }
        complete_project(&mut settings);
        layers::load_adapter(&mut settings)?;
        forge::import(&mut settings, forge)?;
        if frontend == Frontend::Command && !project.environment.is_on("CI") {
            // What a flag or a variable has overridden is not obeyed, and so needs no trust.
            let (mut asked, in_force) =
                (requests::of(&with_files(defaults)?), requests::of(&settings));
            asked.retain(|request| in_force.contains(request));
            settings.project.trust =
                Trust::new(asked, settings.processes.trust, &project.root, &project.environment)?;
        }
        Ok(settings)
    }

    /// Where relative paths in flags and variables start. Cargo runs each member's tests in that member's
    /// folder, so there it is the folder that Cargo was started in.
    fn shell_folder(&self, cargo: Option<&CargoWorkspace>) -> Result<PathBuf> {
        let here = current_folder()?;
        let Some(cargo) =
            cargo.filter(|cargo| self.frontend == Frontend::Cargo && cargo.root != here)
        else {
            return Ok(here);
        };
        let shell = self.environment.get("PWD").and_then(|folder| dunce::canonicalize(folder).ok());
        Ok(shell
            .filter(|shell| shell.starts_with(&cargo.root))
            .unwrap_or_else(|| cargo.root.clone()))
    }
}

fn current_folder() -> Result<PathBuf> {
    dunce::canonicalize(".").or_cannot("find", Path::new("."))
}

/// Resets the settings that say what to test: a nested project inherits only those that say how tests run.
fn forget_places(settings: &mut Settings) {
    let Settings { discovery, staging, forge, selection, snapshot, .. } = settings;
    (*discovery, *staging, *forge, *selection) = Default::default();
    snapshot.snapshot_dir = None;
}

/// Fills in the parts of the project that depend on settings.
fn complete_project(settings: &mut Settings) {
    let Settings { project, reading, snapshot, processes, tracking, .. } = settings;
    let ReadSettings { max_file_bytes, max_nodes, max_depth, .. } = *reading;
    project.note_keys.clone_from(&reading.note_keys);
    project.limits = Limits { bytes: max_file_bytes, nodes: max_nodes, depth: max_depth };
    let in_url = Secret::random_in("PASSWORD", tracking.mlflow.as_deref().unwrap_or_default());
    project.secrets =
        Mask::new(secrets::of_project(&project.environment, &processes.env_passthrough))
            .with(in_url);
    if let Some(folder) = &snapshot.snapshot_dir {
        (project.snapshots, project.recordings) = (folder.clone(), folder.join("recordings"));
    }
}
