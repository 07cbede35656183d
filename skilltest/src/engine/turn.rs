//! Whoever is about to pay for an attempt or a verdict waits for their turn, and then looks again.
//! So tests that share a recording pay once, and so do two runs at the same time.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use json::json;

use super::plan::Plan;
use super::replay::{self, Action};
use super::scope::Scope;
use super::stored::Stored;
use crate::files::{digest, disk};
use crate::problem::{OrProblem, Result};
use crate::recording::Recording;
use crate::run::{ATTEMPT_FILE, RunFolder};
use crate::settings::{Project, RecordingMode};

/// Under `off`, only the tests of this run that share an attempt have anything to wait for.
pub(super) fn is_needed(plan: &Plan<'_>) -> bool {
    plan.scope.context.settings.run.recordings != RecordingMode::Off
        || plan.scope.test.shared_as().is_some()
}

/// The action for a live attempt, as it is once nobody else is making that attempt. The turn lasts
/// until the file is dropped.
pub(super) fn for_attempt(plan: &Plan<'_>, number: u32, run: &RunFolder) -> Result<(Action, File)> {
    let Scope { test, context, .. } = plan.scope;
    let home = context.store.path(test, number);
    let is_recorded = context.settings.run.recordings != RecordingMode::Off;
    let turn = match is_recorded {
        true => check_room(&home).and_then(|()| wait(&home, context.project())).map_err(|problem| {
            problem.note("no attempt is paid for that cannot be kept; with `recordings` at `off`, only the run keeps it")
        }),
        false => disk::lock_file(&note_of(&home, run).with_extension("lock")),
    }?;
    let made = fs::read_to_string(note_of(&home, run)).ok();
    let made = made.and_then(|folder| {
        RunFolder::recording(&run.path.join(folder).join(ATTEMPT_FILE), "").ok()?
    });
    let action = match (replay::action(plan, number), made) {
        (Action::Live { .. }, Some(made)) if made.fingerprint == plan.fingerprint => {
            Action::Replay(Box::new(Stored::new(made, is_recorded.then_some(home), false)))
        }
        (action, _) => action,
    };
    Ok((action, turn))
}

/// Tells the tests that share an attempt where this run has it. Under `refresh` and `off` they do not
/// look among the recordings.
pub(super) fn note_attempt(plan: &Plan<'_>, number: u32, run: &RunFolder) -> Result<()> {
    let Scope { test, context, .. } = plan.scope;
    let note =
        || disk::write(&note_of(&context.store.path(test, number), run), plan.folder_of(number));
    test.shared_as().map_or(Ok(()), |_| note())
}

/// Adds the verdicts that others have stored since `stored` was read. Where no turn can be had, no
/// verdict can be saved either, and that error is the clearer one.
pub(super) fn for_verdicts(scope: Scope<'_>, stored: &mut Stored) -> Option<File> {
    let (mode, own) = (scope.context.settings.run.recordings, &mut stored.recording);
    let home = stored.home.as_ref().filter(|_| mode != RecordingMode::Replay)?;
    let turn = wait(home, scope.context.project()).ok()?;
    let is_same = |other: &Recording| match own.agent {
        Some(_) => {
            other.judged_inputs == own.judged_inputs
                && json!(other.transcript) == json!(own.transcript)
        }
        None => mode == RecordingMode::Auto,
    };
    if let Some(Recording { mut verdicts, preferences, .. }) =
        Recording::load(home, "").ok().flatten().filter(is_same)
    {
        own.verdicts.retain(|verdict| !verdicts.contains(verdict));
        own.verdicts.append(&mut verdicts);
        own.preferences = preferences;
    }
    Some(turn)
}

/// Fails unless `recording` can be written. It leaves no folder behind.
fn check_room(recording: &Path) -> Result<()> {
    let folder = recording.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(recording);
    tempfile::tempfile_in(folder).map(drop).or_cannot("write in", folder)
}

pub(super) fn wait(recording: &Path, project: &Project) -> Result<File> {
    disk::lock_file(&project.private_dir()?.join("locks").join(digest(project.show(recording))))
}

fn note_of(recording: &Path, run: &RunFolder) -> PathBuf {
    run.working_file(&digest(recording.as_os_str().as_encoded_bytes()), "made")
}
