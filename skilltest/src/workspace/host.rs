//! What all workspaces of a run share: this machine, and the limits that the user has set on it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use once_cell::sync::OnceCell;

use super::ignored::{IgnoreCache, IgnoredFiles};
use super::sandbox::Sandbox;
use super::suite_folder::SuiteFiles;
use super::tracker::has_access_times;
use crate::attempt::Inputs;
use crate::problem::Result;
use crate::settings::{ProcessSettings, Project, Settings};

pub(crate) struct Host {
    pub project: Project,
    pub settings: ProcessSettings,
    /// The project's folders, which no confined process may read.
    hidden: Vec<PathBuf>,
    sandbox: OnceCell<Sandbox>,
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
            has_access_times: OnceCell::new(),
            ignored: IgnoreCache::default(),
            suite_folders: Mutex::default(),
        })
    }

    /// `None` if the sandbox is off, or if this machine has none and the user does not require one.
    pub(super) fn sandbox(&self) -> Result<Option<&Sandbox>> {
        let create = || {
            // Temporary folders hold the other attempts, of this run and of others.
            let hidden = [&self.hidden[..], &[self.temporary_folder()]].concat();
            Sandbox::new(hidden, &self.settings, &self.project.environment)
        };
        Ok(Sandbox::is_on(self.settings.sandbox)?.then(|| self.sandbox.get_or_init(create)))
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
        let folders = [usual.as_path()].into_iter().chain(others.iter().map(Path::new));
        let mut real = folders.filter_map(|folder| dunce::canonicalize(folder).ok());
        real.find(|folder| !folder.starts_with(&self.project.root)).unwrap_or_else(|| usual.clone())
    }
}
