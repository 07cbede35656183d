//! The project under test, its folders, and the process that we run in.

use std::path::{Path, PathBuf};

use super::cargo::CargoWorkspace;
use super::environment::Environment;
use super::trust::Trust;
use crate::document::{Document, Limits, read_text};
use crate::files::{disk, slashed};
use crate::mask::Mask;
use crate::problem::Result;

pub(crate) const SETTINGS_FILE: &str = "skilltest.yaml";
pub(super) const SETTINGS_FILES: [&str; 2] = [SETTINGS_FILE, "skilltest.yml"];
pub(crate) const PRIVATE_DIR: &str = ".skilltest";

/// How skilltest was started, which decides a few defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Frontend {
    Cargo,
    Command,
}

#[derive(Clone)]
pub(crate) struct Project {
    pub root: PathBuf,
    /// The Cargo package that holds the snapshots, or else the root.
    pub package: PathBuf,
    pub cargo: Option<CargoWorkspace>,
    /// The skill or tree that the command line names.
    pub tree: Option<PathBuf>,
    pub snapshots: PathBuf,
    pub recordings: PathBuf,
    /// Where runs go under Cargo, unless `output` is set.
    pub cargo_runs: Option<PathBuf>,
    /// Where the command's runs go, if another tool's settings say so.
    pub command_runs: Option<PathBuf>,
    /// Where another tool's output files go, in a run with that tool's flags.
    pub export_dir: Option<PathBuf>,
    pub frontend: Frontend,
    pub environment: Environment,
    /// The secrets in the user's variables. A test adds those in the files that it can reach.
    pub secrets: Mask,
    pub trust: Trust,
    /// How much of one of the user's files we are willing to read.
    pub limits: Limits,
    /// The keys in the project's suites that are only notes for people.
    pub note_keys: Vec<String>,
}

impl Project {
    /// A project with the default folders and limits, which the settings may change later.
    pub fn new(
        root: PathBuf,
        package: Option<PathBuf>,
        frontend: Frontend,
        environment: Environment,
    ) -> Self {
        let is_cargo = frontend == Frontend::Cargo;
        let package = package.unwrap_or_else(|| root.clone());
        Self {
            cargo: None,
            tree: None,
            // cargo-insta looks only in packages. Recordings are kept under the root, so that Cargo
            // and the command share them.
            snapshots: package.join("snapshots"),
            recordings: root.join("snapshots").join("recordings"),
            cargo_runs: is_cargo
                .then(|| cargo_target().unwrap_or(root.join("target")).join("skilltest")),
            command_runs: None,
            export_dir: None,
            secrets: Mask::default(),
            trust: Trust::default(),
            limits: Limits::DEFAULT,
            note_keys: Vec::new(),
            root,
            package,
            frontend,
            environment,
        }
    }

    /// `path` as messages show it: relative to the root, if it is inside the project.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => slashed(inside),
            Err(_) => slashed(path),
        }
    }

    /// `path` as the user can open it from the shell that they started us in.
    pub fn show_from_here(&self, path: &Path) -> String {
        // Cargo changes to the package's folder, so under Cargo the shell could be anywhere.
        let here = std::env::current_dir().ok();
        let here = here.filter(|here| self.frontend == Frontend::Command || *here == self.root);
        let relative = here.and_then(|here| path.strip_prefix(here).ok());
        relative.filter(|path| !path.as_os_str().is_empty()).unwrap_or(path).display().to_string()
    }

    pub fn read(&self, path: &Path) -> Result<Document> {
        Document::read(path, self.show(path), self.limits)
    }

    pub fn read_text(&self, path: &Path) -> Result<String> {
        read_text(path, &self.show(path), self.limits.bytes)
    }

    /// A program on `PATH`, or at a path.
    pub fn find_program(&self, name: &Path) -> Option<PathBuf> {
        let program = which::which_in(name, self.environment.get("PATH"), &self.root).ok()?;
        std::path::absolute(program).ok()
    }

    /// Where people's verdicts are kept, to be committed with the recordings.
    pub fn overrulings(&self) -> PathBuf {
        self.recordings.with_file_name("overrulings")
    }

    /// The folder in which all runs share their large files, each under its hash.
    pub fn file_pool(&self) -> PathBuf {
        self.cargo_runs.clone().unwrap_or_else(|| self.root.join(PRIVATE_DIR)).join(".files")
    }

    /// Under nextest each test has a process of its own.
    pub fn is_under_nextest(&self) -> bool {
        self.frontend == Frontend::Cargo && self.environment.has("NEXTEST")
    }

    /// Our folder in the project, which git ignores.
    pub fn private_dir(&self) -> Result<PathBuf> {
        let folder = self.root.join(PRIVATE_DIR);
        if !folder.exists() {
            disk::write(&folder.join(".gitignore"), "*\n")?;
        }
        Ok(folder)
    }
}

fn cargo_target() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists()).map(Path::to_owned)
}
