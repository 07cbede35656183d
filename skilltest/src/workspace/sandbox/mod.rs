//! Confines a process: it writes only inside its attempt, and reads neither the project nor the
//! user's home.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "other.rs")]
mod platform;
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux uses all of it"))]
mod readable;
mod rules;
#[cfg(not(target_os = "linux"))]
mod shared_network;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, iter};

pub(crate) use self::platform::{Mechanism, Namespace};
use self::readable::ReadablePaths;
pub(super) use self::rules::Process;
use self::rules::Rules;
use crate::settings::{Environment, ProcessSettings};

pub(crate) struct Sandbox {
    pub mechanism: Mechanism,
    readable: ReadablePaths,
    /// Caches `readable` with the extra paths that a process needs added, keyed by those paths.
    widened: Mutex<HashMap<Vec<PathBuf>, Arc<ReadablePaths>>>,
    writable: Vec<PathBuf>,
}

/// The attempt that a process is confined to.
pub(super) struct Bounds<'a> {
    pub scratch: &'a Path,
    pub namespace: Option<&'a Namespace>,
    /// The only ports to which the process may connect, if it has no namespace and public hosts are forbidden.
    pub ports: Option<Vec<u16>>,
    /// Whether the process has to reach other hosts through our proxy.
    pub is_proxied: bool,
}

impl Sandbox {
    /// Hides `/tmp`, `/dev` and the user's home, as well as the folders in `hidden`. The `toolchains`
    /// stay readable.
    pub fn new(
        mechanism: Mechanism,
        mut hidden: Vec<PathBuf>,
        toolchains: &[PathBuf],
        settings: &ProcessSettings,
        environment: &Environment,
    ) -> Self {
        hidden.extend(mechanism.hidden_folders().iter().map(PathBuf::from));
        hidden.extend(environment.home().map(Path::to_owned));
        let mut readable = ReadablePaths::all_but(&hidden);
        for folder in std::env::split_paths(environment.get("PATH").unwrap_or_default()) {
            readable.add_programs(&folder);
        }
        // This file is often a link into `/run`.
        readable.add(Path::new("/etc/resolv.conf"));
        toolchains.iter().for_each(|path| readable.add(path));
        settings.sandbox_read.iter().for_each(|path| readable.add_whole(path));
        let writable =
            settings.sandbox_write.iter().filter_map(|path| dunce::canonicalize(path).ok());
        Self { mechanism, readable, widened: Mutex::default(), writable: writable.collect() }
    }

    /// Hands `spawn` a command that runs `process` within `bounds`. It may read `program` and the paths
    /// that are `named` too.
    pub(super) fn confine<'a, T: Send>(
        &self,
        process: &Process<'_>,
        program: &'a Path,
        named: impl Iterator<Item = &'a Path>,
        bounds: Bounds<'_>,
        spawn: impl FnOnce(Command) -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let Bounds { scratch, namespace, ports, is_proxied } = bounds;
        let is_outside = |path: &&Path| path.is_absolute() && !path.starts_with(scratch);
        let needs =
            Vec::from_iter(iter::once(program).chain(named).filter(is_outside).map(Path::to_owned));
        let widen = |needs: &Vec<PathBuf>| {
            let mut readable = self.readable.clone();
            readable.add_program(program);
            needs.iter().for_each(|path| readable.add(path));
            Arc::new(readable)
        };
        let mut widened = self.widened.lock().unwrap_or_else(PoisonError::into_inner);
        let readable = Arc::clone(widened.entry(needs).or_insert_with_key(widen));
        drop(widened);
        let rules =
            Rules { readable: &readable, writable: &self.writable, scratch, ports, is_proxied };
        self.mechanism.confine(process, &rules, namespace, spawn)
    }
}
