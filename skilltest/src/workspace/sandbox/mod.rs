//! Confines a process: it writes only inside its attempt, and reads neither the project nor the
//! user's home.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod platform;
mod readable;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, iter};

use self::readable::ReadablePaths;
use crate::attempt::Transcript;
use crate::problem::{Problem, Result, shorten};
use crate::settings::{Environment, ProcessSettings, SandboxMode};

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
    /// Caches `readable` with the extra paths that a process needs added, keyed by those paths.
    widened: Mutex<HashMap<Vec<PathBuf>, Arc<ReadablePaths>>>,
    writable: Vec<PathBuf>,
}

impl Sandbox {
    pub fn describe(mode: SandboxMode) -> Result<String> {
        Ok(match (Self::is_on(mode)?, platform::probe()) {
            (true, _) => "Landlock".to_owned(),
            (false, Ok(())) => "off".to_owned(),
            (false, Err(why)) => format!("none, since {why}"),
        })
    }

    /// Why there is none, where the user expects one if it can be had.
    pub fn why_missing(mode: SandboxMode) -> Option<&'static str> {
        (mode == SandboxMode::Auto).then(platform::probe)?.err()
    }

    pub fn is_on(mode: SandboxMode) -> Result<bool> {
        match (mode, platform::probe()) {
            (SandboxMode::Required, Err(why)) => {
                Err(Problem::new(format!("`sandbox` is `required`, and {why}"))
                    .note("use Linux 6.2 or later with Landlock enabled, or set `sandbox: auto`"))
            }
            (setting, probe) => Ok(setting != SandboxMode::Off && probe.is_ok()),
        }
    }

    /// Hides `/tmp`, `/dev` and the user's home, as well as the folders in `hidden`.
    pub fn new(
        mut hidden: Vec<PathBuf>,
        settings: &ProcessSettings,
        environment: &Environment,
    ) -> Self {
        hidden.extend(["/tmp", "/dev"].map(PathBuf::from));
        hidden.extend(environment.home().map(Path::to_owned));
        let mut readable = ReadablePaths::all_but(&hidden);
        for folder in std::env::split_paths(environment.get("PATH").unwrap_or_default()) {
            readable.add_programs(&folder);
        }
        readable.paths.extend(settings.sandbox_read.iter().cloned());
        let devices = DEVICES.iter().map(PathBuf::from);
        let writable = devices.chain(settings.sandbox_write.iter().cloned()).collect();
        Self { readable, widened: Mutex::default(), writable }
    }

    /// Calls `spawn` so that the processes which it starts are confined to `scratch`. They
    /// may read `program` and the paths that are `named` too.
    pub fn confine<'a, T: Send>(
        &self,
        program: &'a Path,
        named: impl Iterator<Item = &'a Path>,
        scratch: &Path,
        spawn: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let is_outside = |path: &&Path| path.is_absolute() && !path.starts_with(scratch);
        let needs = iter::once(program).chain(named).filter(is_outside).map(Path::to_owned);
        let widen = |needs: &Vec<PathBuf>| {
            let mut readable = self.readable.clone();
            readable.add_program(program);
            needs.iter().for_each(|path| readable.add(path));
            Arc::new(readable)
        };
        let mut widened = self.widened.lock().unwrap_or_else(PoisonError::into_inner);
        let readable = Arc::clone(widened.entry(needs.collect()).or_insert_with_key(widen));
        drop(widened);
        let writable = self.writable.iter().map(PathBuf::as_path).chain([scratch]);
        platform::confine(readable.paths.iter().map(PathBuf::as_path), writable, spawn)
    }
}

/// Points to a line of output that the sandbox may have caused.
pub(crate) fn sandbox_hint(transcript: &Transcript) -> Option<String> {
    // A hidden folder looks empty to a search for modules.
    const SYMPTOMS: &[&str] =
        &["ermission denied", "EACCES", "No module named", "Cannot find module"];
    let is_suspect = |line: &&str| SYMPTOMS.iter().any(|symptom| line.contains(symptom));
    let outputs = transcript.calls().map(|call| &call.output).chain([&transcript.stderr]);
    let mut lines = outputs.filter(|_| transcript.was_sandboxed).flat_map(|output| output.lines());
    let refusal = lines.find(is_suspect)?;
    Some(format!(
        "the sandbox may be behind `{}`; `sandbox_read` and `sandbox_write` open more paths",
        shorten(refusal.trim(), 200)
    ))
}
