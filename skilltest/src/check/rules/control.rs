//! Tells a command that found a fault in the agent's work from a command that is itself broken.
//!
//! An interpreter that lacks a module exits with the same status as a failed assertion. So we run
//! the command again without the agent's work. If the status and stderr are the same there, the
//! command is broken.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::attempt::{FileEntry, Inputs};
use crate::files::InnerPath;
use crate::problem::{Problem, Result};
use crate::settings::Seconds;
use crate::suite::SuiteCommand;
use crate::workspace::{CommandExit, CommandUse, Host, Workspace, run_command};

/// Interpreters' messages for code that they could not load. They only prompt the control run.
const LOAD_ERRORS: &[&str] =
    &["No module named", "ImportError", "Cannot find module", "SyntaxError", "yntax error"];

pub(super) struct ControlRun<'a> {
    pub command: &'a SuiteCommand,
    pub inputs: &'a Inputs,
    pub host: &'a Arc<Host>,
    pub timeout: Seconds,
}

impl ControlRun<'_> {
    /// Fails if the command gives the same `exit` without the agent's work.
    ///
    /// A sound script may print the same error whenever work is missing. So the control run is made
    /// only if the check passes by failing, or if the error is one of `LOAD_ERRORS`.
    pub fn confirm(&self, exit: &CommandExit, passes_by_failing: bool) -> Result<()> {
        let is_load_error = LOAD_ERRORS.iter().any(|words| exit.stderr.contains(words));
        if exit.stderr.is_empty() || !(passes_by_failing || is_load_error) {
            return Ok(());
        }
        let workspace = Workspace::without_files(self.inputs, self.host)?;
        // Create the named files empty, so that a missing file gives a different error here.
        for path in self.named_paths().iter().rev() {
            let file = FileEntry::File { content: Vec::new(), executable: true };
            let _ = file.write(&workspace.root, path);
        }
        let access = exit.suite_access;
        let control =
            run_command(self.command, "", &workspace, CommandUse::Check(access), self.timeout)?;
        if (control.status, &control.stderr) != (exit.status, &exit.stderr) {
            return Ok(());
        }
        Err(Problem::new("the check's command fails in the same way without the agent's work")
            .note(format!("it exited with status {}\n{}", exit.status, exit.ending))
            .note("mend the command, or install what it needs"))
    }

    /// Each word of the command that could be a path in the workspace.
    fn named_paths(&self) -> BTreeSet<InnerPath> {
        let words =
            self.command.text.split(|c: char| c.is_whitespace() || "\"'`;|&()<>=,".contains(c));
        let paths = words.filter(|word| !word.starts_with(['-', '$']));
        paths.filter_map(|word| InnerPath::parse(&word.replace(['*', '?'], "x")).ok()).collect()
    }
}
