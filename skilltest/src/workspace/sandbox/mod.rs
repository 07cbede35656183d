//! Confines a process: it writes only inside its attempt, and reads neither the project nor the
//! user's home.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod platform;
mod readable;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use self::readable::ReadablePaths;
use super::folder::temporary_folder;
use super::process::Launch;
use crate::problem::{Problem, Result};
use crate::recording::Store;
use crate::settings::{Project, SandboxMode};

/// The rest of `/dev` is hidden, since root could read the disks there.
const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/ptmx",
    "/dev/pts",
];

pub(crate) struct Sandbox {
    readable: ReadablePaths,
    /// `readable` with each list of paths that a process has needed. Few of them differ.
    widened: Mutex<HashMap<Vec<PathBuf>, Arc<ReadablePaths>>>,
    writable: Vec<PathBuf>,
}

impl Sandbox {
    /// `None` if it is off, or if this machine has none and the user can do without.
    pub fn of(project: &Project) -> Result<Option<Arc<Self>>> {
        // A process has one project, and the entries of its matrix share these settings.
        static SANDBOX: OnceLock<Arc<Sandbox>> = OnceLock::new();
        Ok(Self::is_on(project)?
            .then(|| Arc::clone(SANDBOX.get_or_init(|| Arc::new(Self::new(project))))))
    }

    pub fn describe(project: &Project) -> Result<String> {
        Ok(match (Self::is_on(project)?, platform::probe()) {
            (true, _) => "Landlock".to_owned(),
            (false, Ok(())) => "off".to_owned(),
            (false, Err(why)) => format!("none, since {why}"),
        })
    }

    fn is_on(project: &Project) -> Result<bool> {
        match (project.settings.sandbox, platform::probe()) {
            (SandboxMode::Required, Err(why)) => {
                Err(Problem::new(format!("`sandbox` is `required`, and {why}"))
                    .note("use Linux 6.2 or later with Landlock enabled, or set `sandbox: auto`"))
            }
            (setting, probe) => Ok(setting != SandboxMode::Off && probe.is_ok()),
        }
    }

    fn new(project: &Project) -> Self {
        let settings = &project.settings;
        // Temporary folders hold the other attempts, of this run and of others.
        let mut hidden = vec![
            project.root.clone(),
            project.snapshot_dir(),
            Store::of(project).folder,
            temporary_folder(project),
            "/tmp".into(),
            "/dev".into(),
        ];
        hidden.extend(project.environment.home().map(Path::to_owned));
        hidden.extend(project.elsewhere());
        let mut readable = ReadablePaths::all_but(&hidden);
        std::env::split_paths(project.environment.get("PATH").unwrap_or_default())
            .for_each(|folder| readable.add_programs(&folder));
        readable.paths.extend(settings.sandbox_read.iter().cloned());
        Self {
            readable,
            widened: Mutex::default(),
            writable: DEVICES
                .iter()
                .map(PathBuf::from)
                .chain(settings.sandbox_write.iter().cloned())
                .collect(),
        }
    }

    /// Calls `spawn` so that the processes which it starts are confined to `scratch`.
    pub(super) fn confine<T: Send>(
        &self,
        launch: &Launch<'_>,
        scratch: &Path,
        spawn: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        // A variable that is passed on is of no use without the file that it names.
        let named = launch
            .environment
            .values()
            .map(Path::new)
            .chain(launch.needs.iter().map(PathBuf::as_path));
        let needs = [&*launch.program]
            .into_iter()
            .chain(named)
            .filter(|path| path.is_absolute() && !path.starts_with(scratch));
        let widen = |needs: &Vec<PathBuf>| {
            let mut readable = self.readable.clone();
            readable.add_program(&launch.program);
            needs.iter().for_each(|path| readable.add(path));
            Arc::new(readable)
        };
        let mut widened = self.widened.lock().unwrap_or_else(PoisonError::into_inner);
        let readable = Arc::clone(
            widened.entry(needs.map(Path::to_owned).collect()).or_insert_with_key(widen),
        );
        drop(widened);
        let writable = self.writable.iter().map(PathBuf::as_path).chain([scratch]);
        platform::confine(readable.paths.iter().map(PathBuf::as_path), writable, spawn)
    }
}
