//! Confines a process: it writes only inside its attempt, and reads neither the project nor the
//! user's home.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod platform;
mod reach;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use self::reach::Reach;
use super::folder::temporary_folder;
use super::process::Launch;
use crate::problem::{Problem, Result};
use crate::recording::Shelf;
use crate::settings::{Project, Sandbox as Mode};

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
    reach: Reach,
    /// `reach` with each list of paths that a process has needed. Few of them differ.
    widened: Mutex<HashMap<Vec<PathBuf>, Arc<Reach>>>,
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
            (Mode::Required, Err(why)) => {
                Err(Problem::new(format!("`sandbox` is `required`, and {why}"))
                    .note("use Linux 6.2 or later with Landlock enabled, or set `sandbox: auto`"))
            }
            (setting, probe) => Ok(setting != Mode::Off && probe.is_ok()),
        }
    }

    fn new(project: &Project) -> Self {
        let settings = &project.settings;
        // Temporary folders hold the other attempts, of this run and of others.
        let mut hidden = vec![
            project.root.clone(),
            project.snapshot_dir(),
            Shelf::of(project).folder,
            temporary_folder(project),
            "/tmp".into(),
            "/dev".into(),
        ];
        hidden.extend(project.environment.home().map(Path::to_owned));
        hidden.extend(project.elsewhere());
        let mut reach = Reach::all_but(&hidden);
        std::env::split_paths(project.environment.get("PATH").unwrap_or_default())
            .for_each(|folder| reach.add_programs(&folder));
        reach.paths.extend(settings.sandbox_read.iter().cloned());
        Self {
            reach,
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
            let mut reach = self.reach.clone();
            reach.add_program(&launch.program);
            needs.iter().for_each(|path| reach.add(path));
            Arc::new(reach)
        };
        let mut widened = self.widened.lock().unwrap_or_else(PoisonError::into_inner);
        let reach = Arc::clone(
            widened.entry(needs.map(Path::to_owned).collect()).or_insert_with_key(widen),
        );
        drop(widened);
        let writable = self.writable.iter().map(PathBuf::as_path).chain([scratch]);
        platform::confine(reach.paths.iter().map(PathBuf::as_path), writable, spawn)
    }
}
