//! The project under test: its root, its settings, and where its stored files go.

use std::path::{Path, PathBuf};

use super::Settings;
use super::environment::Environment;
use super::layers::Flags;
use super::secrets::Mask;
use super::values::{Baseline, RecordingMode};
use crate::document::{Document, Limits};
use crate::files::{disk, slashed};
use crate::problem::{OrProblem, Result};

pub(crate) const SETTINGS_FILE: &str = "skilltest.yaml";
pub(crate) const PRIVATE_DIR: &str = ".skilltest";

/// How the user came in, which decides a few defaults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Frontend {
    Cargo,
    Command,
}

#[derive(Clone)]
pub(crate) struct Project {
    pub root: PathBuf,
    pub frontend: Frontend,
    pub settings: Settings,
    pub environment: Environment,
    pub secrets: Mask,
    /// Where Forge's files go, in a run with its flags.
    pub export_dir: Option<PathBuf>,
    /// The skill or tree that the command line names.
    pub tree: Option<PathBuf>,
}

impl Project {
    /// Opens the project at `root`, or else the one around the working directory.
    pub fn open(
        frontend: Frontend,
        root: Option<&Path>,
        environment: Environment,
        flags: &Flags,
    ) -> Result<Self> {
        let here = dunce::canonicalize(".").or_cannot("find", Path::new("."))?;
        let root = match root.or(environment.get("SKILLTEST_ROOT").map(Path::new)) {
            Some(root) => dunce::canonicalize(root).or_cannot("find the project root", root)?,
            None => root_around(&here).to_owned(),
        };
        let recordings =
            if environment.is_on("CI") { RecordingMode::Replay } else { RecordingMode::Auto };
        let defaults =
            Settings { snapshots: frontend == Frontend::Cargo, recordings, ..Settings::default() };
        let file =
            [SETTINGS_FILE, "skilltest.yml"].into_iter().find(|name| root.join(name).exists());
        let file = file
            .map(|name| Document::read(&root.join(name), name.to_owned(), Limits::DEFAULT))
            .transpose()?;
        let over = |mut settings: Settings| -> Result<Settings> {
            file.iter().try_for_each(|file| settings.apply_file(file, &root))?;
            settings.apply_variables(&environment)?;
            settings.apply_flags(flags)?;
            settings.anchor_paths(&here);
            Ok(settings)
        };
        let mut settings = over(defaults.clone())?;
        // Our settings name HomeClaw's file and yet win over it, so they are applied again.
        if let Some(homeclaw) = &settings.homeclaw_config {
            let mut base = defaults;
            base.apply_homeclaw(homeclaw, &root)?;
            settings = over(base)?;
        }
        let secrets = Mask::of_secrets(&environment, &settings.env_passthrough)
            .with_password_of(settings.mlflow.as_deref());
        let mut project =
            Self { root, frontend, settings, environment, secrets, export_dir: None, tree: None };
        project.adopt_adapter()?;
        project.adopt_forge_config().map(|()| project)
    }

    /// `path` as messages show it: from the root, where it lies inside.
    pub fn show(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".to_owned(),
            Ok(inside) => slashed(inside),
            Err(_) => slashed(path),
        }
    }

    /// `path` as the user can open it from the shell that they started us in.
    pub fn show_from_here(&self, path: &Path) -> String {
        // Cargo moves into the package, so under it the shell could be anywhere.
        let here = std::env::current_dir()
            .ok()
            .filter(|here| self.frontend == Frontend::Command || *here == self.root);
        here.and_then(|here| path.strip_prefix(here).ok())
            .filter(|path| !path.as_os_str().is_empty())
            .unwrap_or(path)
            .display()
            .to_string()
    }

    pub fn read(&self, path: &Path) -> Result<Document> {
        Document::read(path, self.show(path), self.settings.limits())
    }

    /// A program on `PATH`, or at a path.
    pub fn find_program(&self, name: &Path) -> Option<PathBuf> {
        std::path::absolute(which::which_in(name, self.environment.get("PATH"), &self.root).ok()?)
            .ok()
    }

    /// The places that may hold suites, answers or results, and may lie outside the root.
    pub fn elsewhere(&self) -> impl Iterator<Item = PathBuf> {
        let settings = &self.settings;
        let datasets =
            settings.datasets.iter().flat_map(|dataset| [&dataset.cases, &dataset.criteria]);
        let baseline =
            if let Baseline::Folder(folder) = &settings.baseline { Some(folder) } else { None };
        let single = [
            &self.tree,
            &self.export_dir,
            &settings.output,
            &settings.evals,
            &settings.skills_dir,
            &settings.skills_test_dir,
        ];
        single
            .into_iter()
            .flatten()
            .chain(&settings.skills)
            .chain(datasets)
            .chain(baseline)
            .cloned()
            .chain(self.cargo_runs())
    }

    /// The baseline's folder, if it lies among the project's own skills and is not being tested.
    pub fn baseline_inside(&self) -> Option<PathBuf> {
        let Baseline::Folder(folder) = &self.settings.baseline else { return None };
        let (folder, tested) = (
            dunce::canonicalize(folder).ok()?,
            dunce::canonicalize(self.tree.as_ref().unwrap_or(&self.root)).ok()?,
        );
        (!tested.starts_with(&folder)).then_some(folder)
    }

    /// Then each test has a process of its own.
    pub fn is_under_nextest(&self) -> bool {
        self.frontend == Frontend::Cargo && self.environment.has("NEXTEST")
    }

    /// Where runs go under Cargo, unless `output` is set.
    pub fn cargo_runs(&self) -> Option<PathBuf> {
        let program = std::env::current_exe().unwrap_or_default();
        let target = program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists());
        (self.frontend == Frontend::Cargo).then(|| {
            target.map_or_else(|| self.root.join("target"), Path::to_owned).join("skilltest")
        })
    }

    /// Our folder in the project, which git ignores.
    pub fn private_dir(&self) -> Result<PathBuf> {
        let folder = self.root.join(PRIVATE_DIR);
        if !folder.exists() {
            disk::write(&folder.join(".gitignore"), "*\n")?;
        }
        Ok(folder)
    }

    /// The package whose tests are running, or the root for the command.
    pub fn package(&self) -> &Path {
        // Read at run time, so that it follows a nextest archive to another machine.
        let manifest =
            self.environment.get("CARGO_MANIFEST_DIR").filter(|_| self.frontend == Frontend::Cargo);
        manifest.map_or(&self.root, Path::new)
    }

    /// In the package by default, because cargo-insta looks nowhere else.
    pub fn snapshot_dir(&self) -> PathBuf {
        self.settings.snapshot_dir.clone().unwrap_or_else(|| self.package().join("snapshots"))
    }
}

fn root_around(folder: &Path) -> &Path {
    const MARKS: [&str; 4] = [SETTINGS_FILE, "skilltest.yml", "_bmad", ".git"];
    let is_root = |folder: &&Path| MARKS.iter().any(|mark| folder.join(mark).exists());
    folder.ancestors().find(is_root).unwrap_or(folder)
}
