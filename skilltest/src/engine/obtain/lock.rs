//! Locks a recording before a live attempt, so that two tests or processes never pay for the same one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::replay;
use super::replay::Action;
use super::stored::StoredAttempt;
use crate::engine::plan::test_plan::Plan;
use crate::files::{digest, disk};
use crate::problem::{OrProblem, Result};
use crate::recording::lock_path;
use crate::run::{ATTEMPT_FILE, RunFolder};
use crate::settings::RecordingMode;

/// Under `off`, only the tests of this run that share an attempt have anything to wait for.
pub(crate) fn is_needed(plan: &Plan<'_>) -> bool {
    plan.scope.context.settings.run.recordings != RecordingMode::Off
        || plan.scope.test.shared_as().is_some()
}

/// Waits until no other process is making this attempt, and decides again how to get it. The lock is
/// held until the file is dropped.
pub(crate) fn for_attempt(plan: &Plan<'_>, number: u32, run: &RunFolder) -> Result<(Action, File)> {
    let context = plan.scope.context;
    let home = plan.path_of(number);
    let is_recorded = context.settings.run.recordings != RecordingMode::Off;
    let lock = match is_recorded {
        true => check_room(&home).and_then(|()| lock_path(&home, context.project())).map_err(|problem| {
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
            Action::Replay(Box::new(StoredAttempt::new(made, is_recorded.then_some(home), false)))
        }
        (action, _) => action,
    };
    Ok((action, lock))
}

/// Tells the tests that share an attempt where this run has it. Under `refresh` and `off` they do not
/// look among the recordings.
pub(crate) fn note_attempt(plan: &Plan<'_>, number: u32, run: &RunFolder) -> Result<()> {
    let test = plan.scope.test;
    let note = || disk::write(&note_of(&plan.path_of(number), run), plan.folder_of(number));
    test.shared_as().map_or(Ok(()), |_| note())
}

/// Fails unless `recording` can be written. It leaves no folder behind.
fn check_room(recording: &Path) -> Result<()> {
    let folder = recording.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(recording);
    tempfile::tempfile_in(folder).map(drop).or_cannot("write in", folder)
}

fn note_of(recording: &Path, run: &RunFolder) -> PathBuf {
    run.working_file(&digest(recording.as_os_str().as_encoded_bytes()), "made")
}
