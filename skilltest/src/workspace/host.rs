//! What all workspaces of a run share: this machine, and the limits that the user has set on it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use once_cell::sync::OnceCell;

use super::ignored::{IgnoreCache, IgnoredFiles};
use super::sandbox::{Mechanism, Sandbox};
use super::suite_folder::{SuiteCopy, SuiteFiles};
use super::toolchain::Toolchains;
use super::tracker::has_access_times;
use crate::attempt::Inputs;
use crate::problem::{Problem, Result};
use crate::settings::{ProcessSettings, Project, SandboxMode, Settings};
use crate::suite::SuiteCommand;

/// The sandbox mechanism. Finding it takes a trial start, so that is done at most once, and only when needed.
static MECHANISM: OnceCell<Result<Mechanism>> = OnceCell::new();

pub(crate) struct Host {
    pub project: Project,
    pub settings: ProcessSettings,
    /// The project's folders, which no confined process may read.
    hidden: Vec<PathBuf>,
    sandbox: OnceCell<Option<Sandbox>>,
    toolchains: OnceCell<Toolchains>,
    has_access_times: OnceCell<bool>,
    ignored: IgnoreCache,
    suite_folders: Mutex<HashMap<PathBuf, Arc<SuiteFiles>>>,
}

impl Host {
    /// This is cheap, since even listing the tests needs a host. The sandbox is built on first use.
    pub fn new(settings: &Settings) -> Arc<Self> {
        Arc::new(Self {
            project: settings.project.clone(),
            settings: settings.processes.clone(),
            hidden: settings.project_paths().cloned().collect(),
            sandbox: OnceCell::new(),
            toolchains: OnceCell::new(),
            has_access_times: OnceCell::new(),
            ignored: IgnoreCache::default(),
            suite_folders: Mutex::default(),
        })
    }

    /// `None` if the sandbox is off, or if this machine has none.
    #[cfg_attr(
        windows,
        allow(unreachable_code, unused_variables, reason = "no mechanism exists there")
    )]
    pub(super) fn sandbox(&self) -> Option<&Sandbox> {
        let create = || {
            let mechanism = self.mechanism().ok()??.clone();
            // Temporary folders hold the other attempts, of this run and of others.
            let hidden = [&self.hidden[..], &[self.temporary_folder()]].concat();
            Some(Sandbox::new(
                mechanism,
                hidden,
                &self.toolchains().paths(),
                &self.settings,
                &self.project.environment,
            ))
        };
        self.sandbox.get_or_init(create).as_ref()
    }

    /// What confines processes. `None` if the user wants nothing to, and an error if nothing can.
    pub fn mechanism(&self) -> Result<Option<&'static Mechanism>> {
        let find = || {
            MECHANISM
                .get_or_init(|| Mechanism::find(&self.project))
                .as_ref()
                .map_err(Problem::clone)
        };
        (self.settings.sandbox != SandboxMode::Off).then(find).transpose()
    }

    /// Fails if no process may be started with these settings.
    pub(super) fn check_sandbox(&self) -> Result<()> {
        self.project.trust.check()?;
        match (self.settings.sandbox, self.mechanism()) {
            (SandboxMode::Required, Err(why)) => Err(Problem {
                message: format!("`sandbox` is `required`, and {}", why.message),
                ..why
            }),
            _ => Ok(()),
        }
    }

    /// Fails if an agent with a shell would run unconfined, and the user has not asked for that.
    pub fn check_confinement(&self) -> Result<()> {
        self.check_sandbox()?;
        self.mechanism().map(drop).map_err(|why| {
            Problem { message: format!("no sandbox works here, since {}", why.message), ..why }
                .note(
                    "or set `sandbox: off`, which lets the agent read and change all that you can",
                )
        })
    }

    /// The sandbox in a word or two.
    pub fn describe_sandbox(&self) -> String {
        match self.mechanism() {
            Ok(mechanism) => mechanism.map_or("off", Mechanism::name).to_owned(),
            Err(why) => format!("none, since {}", why.message),
        }
    }

    /// As `describe_sandbox`, unless nothing has needed a sandbox so far.
    pub fn sandbox_in_use(&self) -> Option<String> {
        (self.settings.sandbox == SandboxMode::Off || MECHANISM.get().is_some())
            .then(|| self.describe_sandbox())
    }

    pub(super) fn toolchains(&self) -> &Toolchains {
        self.toolchains.get_or_init(|| Toolchains::of(&self.project))
    }

    /// A copy of the suite's folder in `parent`, if `command` uses that folder.
    pub(super) fn copy_suite(
        &self,
        command: &SuiteCommand,
        parent: &Path,
    ) -> Result<Option<SuiteCopy>> {
        let copy = || self.suite_files(&command.folder)?.copy_into(parent, self.has_access_times());
        command.uses_folder().then(copy).transpose()
    }

    pub(super) fn has_access_times(&self) -> bool {
        *self.has_access_times.get_or_init(|| has_access_times(&self.temporary_folder()))
    }

    pub fn ignored<'a>(&self, inputs: &'a Inputs) -> IgnoredFiles<'a> {
        self.ignored.among(inputs, &self.project)
    }

    /// What a command can reach when it gets `folder` as `$SUITE_DIR`.
    pub fn suite_files(&self, folder: &Path) -> Result<Arc<SuiteFiles>> {
        let mut known = self.suite_folders.lock().unwrap_or_else(PoisonError::into_inner);
        if !known.contains_key(folder) {
            known.insert(folder.to_owned(), SuiteFiles::list(folder, &self.project)?.into());
        }
        Ok(Arc::clone(&known[folder]))
    }

    /// Where workspaces are made: outside the project if possible, since an agent would find
    /// instructions and answers there.
    pub(super) fn temporary_folder(&self) -> PathBuf {
        let usual = std::env::temp_dir();
        let others: &[&str] = if cfg!(unix) { &["/tmp", "/var/tmp"] } else { &[] };
        // The usual folder of macOS is so deep that a socket in an attempt's would have too long a path.
        let short = cfg!(target_os = "macos").then_some(Path::new("/tmp"));
        let folders =
            short.into_iter().chain([usual.as_path()]).chain(others.iter().map(Path::new));
        let mut real = folders.filter_map(|folder| dunce::canonicalize(folder).ok());
        real.find(|folder| !folder.starts_with(&self.project.root)).unwrap_or_else(|| usual.clone())
    }
}
