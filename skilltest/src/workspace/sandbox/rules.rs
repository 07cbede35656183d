//! What each platform's sandbox is given: a process, and what it may do.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::readable::ReadablePaths;

pub(in crate::workspace) struct Process<'a> {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    pub environment: &'a BTreeMap<String, String>,
    pub folder: &'a Path,
}

#[cfg_attr(not(target_os = "macos"), expect(dead_code, reason = "only macOS uses every field"))]
pub(super) struct Rules<'a> {
    pub readable: &'a ReadablePaths,
    /// The paths that the process may write, besides `scratch`.
    pub writable: &'a [PathBuf],
    pub scratch: &'a Path,
    /// If set, the only ports to which the process may connect.
    pub ports: Option<Vec<u16>>,
    pub is_proxied: bool,
}

impl Process<'_> {
    /// The command that runs the process, with no confinement added.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).env_clear().envs(self.environment).current_dir(self.folder);
        command
    }
}
