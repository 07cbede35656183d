//! Makes the calls to the user's programs again, and compares what they give.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use super::log;
use crate::attempt::{Attempt, Changes, FileEntry, Inputs, ProgramCall, ProgramUse};
use crate::files::{digest, disk};
use crate::problem::{Problem, Result};
use crate::settings::{Redactions, Seconds};
use crate::suite::Mock;
use crate::workspace::folder::Workspace;
use crate::workspace::host::Host;
use crate::workspace::process::Launch;

/// The calls that `attempt` has just made in `workspace`. If they do not give the same results a second
/// time, it also returns a warning.
pub(crate) fn record_programs(
    attempt: &Attempt,
    workspace: &Workspace,
    repeater: &Repeater<'_>,
) -> (ProgramUse, Option<String>) {
    if attempt.inputs.programs.is_empty() {
        return Default::default();
    }
    let typed: String = attempt.transcript.calls().map(|call| call.input_text() + "\n").collect();
    let is_set = |name: &str| {
        typed
            .match_indices(&format!("{name}="))
            .any(|(at, _)| !typed[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_'))
    };
    let mut calls = Vec::new();
    let mut repeat = || {
        calls = log::read(workspace, &attempt.inputs, is_set)?;
        let again = repeater.repeat(&calls)?;
        calls.iter_mut().zip(&again).for_each(|(call, again)| call.tell_effects_apart(again));
        Ok(repeater.first_difference(&calls, &again))
    };
    let difference = repeat().unwrap_or_else(|problem: Problem| Some(problem.message));
    let Some(difference) = difference else {
        return (ProgramUse { calls, ..ProgramUse::default() }, None);
    };
    let warning = format!(
        "this attempt replays only with the same build of its programs: made again, {difference}; \
         `redactions` can hide what varies"
    );
    (ProgramUse { calls, builds: builds(&attempt.inputs) }, Some(warning))
}

/// How the programs' results differ from the recorded calls in `used`, if they do.
pub(crate) fn change_in_programs(
    used: &ProgramUse,
    repeater: &Repeater<'_>,
) -> Result<Option<String>> {
    if used.builds.is_empty() {
        return Ok(repeater.first_difference(&used.calls, &repeater.repeat(&used.calls)?));
    }
    let is_rebuilt = used.builds != builds(repeater.inputs);
    Ok(is_rebuilt.then(|| "a program whose calls cannot be repeated has another build".to_owned()))
}

fn builds(inputs: &Inputs) -> BTreeMap<String, String> {
    let hash = |path| fs::read(path).map(digest).unwrap_or_default();
    inputs.programs.iter().map(|(name, path)| (name.clone(), hash(path))).collect()
}

/// All that it takes to set an attempt's workspace up again.
pub(crate) struct Repeater<'a> {
    pub inputs: &'a Inputs,
    pub mocks: &'a [Mock],
    pub host: &'a Arc<Host>,
    pub timeout: Seconds,
    pub redactions: &'a Redactions,
}

impl Repeater<'_> {
    fn first_difference(&self, calls: &[ProgramCall], again: &[ProgramCall]) -> Option<String> {
        calls.iter().zip(again).find_map(|(call, again)| call.difference(again, self.redactions))
    }

    fn repeat(&self, calls: &[ProgramCall]) -> Result<Vec<ProgramCall>> {
        if calls.is_empty() {
            return Ok(Vec::new());
        }
        let workspace = Workspace::new(self.host)?.staged(self.inputs, self.mocks)?;
        // A call that never ended, such as a server's, would only run into the timeout.
        for call in calls.iter().take_while(|call| call.status.is_some()) {
            apply(&call.edits, &workspace)?;
            self.make(call, &workspace)?;
            // The next call starts from the recorded files, whatever this call has written now.
            apply(&call.effects, &workspace)?;
            apply(&call.meanwhile, &workspace)?;
        }
        let mut now = log::read(&workspace, self.inputs, |_| false)?;
        now.resize(calls.len(), ProgramCall::default());
        Ok(now)
    }

    fn make(&self, call: &ProgramCall, workspace: &Workspace) -> Result<()> {
        let (root, real) = (&workspace.root, |text: &String| workspace.unmasked(text));
        let mut environment = workspace.environment(&[]);
        environment.extend(call.variables.iter().map(|(name, value)| (name.clone(), real(value))));
        let folder = PathBuf::from(real(&call.folder));
        // The shell looks the program up on the workspace's `PATH`, and so finds the wrapper.
        let (program, mut arguments) = Launch::shell(r#"exec "$0" "$@""#);
        arguments.extend(call.command.iter().map(real));
        let launch = Launch {
            environment,
            folder: if folder.is_dir() { &folder } else { root },
            stdin: &real(&call.stdin),
            ..Launch::new(program, arguments, workspace, self.timeout.0)
        };
        launch.run(workspace, |_| ControlFlow::Continue(())).map(drop)
    }
}

fn apply(changes: &Changes, workspace: &Workspace) -> Result<()> {
    let root = &workspace.root;
    for (path, _) in changes.iter() {
        let old = path.under(root);
        disk::reject_symlinks(old.parent().unwrap_or(root), root)?;
        let _ = fs::remove_file(&old).or_else(|_| fs::remove_dir(&old));
    }
    for (path, entry) in changes.iter().filter_map(|(path, change)| Some((path, change.entry()?))) {
        match (entry, entry.text()) {
            (&FileEntry::File { executable, .. }, Some(text)) => {
                FileEntry::File { content: workspace.unmasked(text).into(), executable }
                    .write(root, path)?
            }
            _ => entry.write(root, path)?,
        }
    }
    Ok(())
}
