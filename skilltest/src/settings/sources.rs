//! Resolves the settings from the defaults, the files, the variables and the flags.

use std::path::{Path, PathBuf};

use super::environment::Environment;
use super::forge::{self, ForgeCommand};
use super::project::{Frontend, Project, SETTINGS_FILES};
use super::secrets::Mask;
use super::table::{ReadSettings, Settings};
use super::values::RecordingMode;
use super::{bmad, homeclaw, layers};
use crate::document::Limits;
use crate::problem::{OrProblem, Result};

/// Settings from the command line, by key.
pub(crate) type Flags = Vec<(&'static str, String)>;

/// What the settings are read from, besides the project's files.
pub(crate) struct Sources {
    pub frontend: Frontend,
    /// By default, the project around the working directory.
    pub root: Option<PathBuf>,
    /// The skill or tree that the command line names.
    pub tree: Option<PathBuf>,
    pub environment: Environment,
    pub flags: Flags,
    pub forge: Option<ForgeCommand>,
}

impl Sources {
    pub fn of_process(frontend: Frontend) -> Self {
        let environment = Environment::of_process();
        Self { frontend, root: None, tree: None, environment, flags: Flags::new(), forge: None }
    }

    pub fn within(self, tree: Option<&Path>) -> Self {
        Self { tree: tree.map(Path::to_owned), ..self }
    }

    pub fn load(self) -> Result<Settings> {
        let Self { frontend, root, tree, environment, flags, forge } = self;
        let here = dunce::canonicalize(".").or_cannot("find", Path::new("."))?;
        let root = match root.as_deref().or(environment.get("SKILLTEST_ROOT").map(Path::new)) {
            Some(root) => dunce::canonicalize(root).or_cannot("find the project root", root)?,
            None => root_around(&here).to_owned(),
        };
        let project = Project { tree, ..Project::new(root, frontend, environment) };
        let files = SETTINGS_FILES.map(|name| project.root.join(name));
        let file =
            files.iter().find(|file| file.exists()).map(|file| project.read(file)).transpose()?;

        let mut defaults = Settings::defaults(project.clone());
        defaults.snapshot.snapshots = frontend == Frontend::Cargo;
        if project.environment.is_on("CI") {
            defaults.run.recordings = RecordingMode::Replay;
        }
        let layered = |mut settings: Settings| -> Result<Settings> {
            if let Some(file) = &file {
                layers::apply_file(&mut settings, file)?;
            }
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
            settings = layered(defaults)?;
        }
        complete_project(&mut settings);
        layers::load_adapter(&mut settings)?;
        forge::import(&mut settings, forge)?;
        Ok(settings)
    }
}

/// Fills in the parts of the project that depend on settings.
fn complete_project(settings: &mut Settings) {
    let Settings { project, reading, snapshot, processes, tracking, .. } = settings;
    let ReadSettings { max_file_bytes, max_nodes, max_depth } = *reading;
    project.limits = Limits { bytes: max_file_bytes, nodes: max_nodes, depth: max_depth };
    project.secrets = Mask::of_secrets(&project.environment, &processes.env_passthrough)
        .with_password_of(tracking.mlflow.as_deref());
    if let Some(folder) = &snapshot.snapshot_dir {
        (project.snapshots, project.recordings) = (folder.clone(), folder.join("recordings"));
    }
}

fn root_around(folder: &Path) -> &Path {
    let marks = || SETTINGS_FILES.into_iter().chain([bmad::FOLDER, ".git"]);
    let is_root = |folder: &&Path| marks().any(|mark| folder.join(mark).exists());
    folder.ancestors().find(is_root).unwrap_or(folder)
}
