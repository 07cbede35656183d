//! Confines a process: it writes only inside its attempt, and reads neither the project nor the
//! user's home.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod platform;
mod reach;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use self::reach::Reach;
use super::workspace::temporary_folder;
use super::{Launch, Shelf};
use crate::problem::{Problem, Result};
use crate::settings::{self, Project};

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
    writable: Vec<PathBuf>,
}

impl Sandbox {
    /// `None` if it is off, or if this machine has none and the user can do without.
    pub fn of(project: &Project) -> Result<Option<Arc<Self>>> {
        // A process has one project, and the entries of its matrix share these settings.
        static SANDBOX: OnceLock<Result<Arc<Sandbox>, &str>> = OnceLock::new();
        let build = || platform::probe().map(|()| Arc::new(Self::new(project)));
        match project.settings.sandbox {
            settings::Sandbox::Off => Ok(None),
            settings::Sandbox::Auto => Ok(SANDBOX.get_or_init(build).clone().ok()),
            settings::Sandbox::Required => {
                SANDBOX.get_or_init(build).clone().map(Some).map_err(|why| {
                    Problem::new(format!("`sandbox` is `required`, and {why}")).note(
                        "use Linux 6.2 or later with Landlock enabled, or set `sandbox: auto`",
                    )
                })
            }
        }
    }

    pub fn describe(project: &Project) -> Result<String> {
        Ok(match (Self::of(project)?, platform::probe()) {
            (Some(_), _) => "Landlock".to_owned(),
            (None, Ok(())) => "off".to_owned(),
            (None, Err(why)) => format!("none, since {why}"),
        })
    }

    fn new(project: &Project) -> Self {
        let settings = &project.settings;
        // The temporary folder holds the other attempts.
        let mut hidden = vec![
            project.root.clone(),
            project.snapshot_dir(),
            Shelf::of(project).folder,
            temporary_folder(project),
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
        let mut reach = self.reach.clone();
        reach.add_program(&launch.program);
        // A variable that is passed on is of no use without the file that it names.
        launch
            .environment
            .values()
            .map(Path::new)
            .chain(launch.needs.iter().map(PathBuf::as_path))
            .for_each(|path| reach.add(path));
        let writable = self.writable.iter().map(PathBuf::as_path).chain([scratch]);
        platform::confine(reach.paths.iter().map(PathBuf::as_path), writable, spawn)
    }
}
