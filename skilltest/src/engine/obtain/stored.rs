//! An attempt's recording, and whether it has yet to be written into the project.

use std::mem;
use std::path::PathBuf;

use crate::attempt::Inputs;
use crate::engine::ask::AnswerPlace;
use crate::engine::context::Context;
use crate::engine::scope::Scope;
use crate::problem::Result;
use crate::recording::{Recording, Storage, has_conflict, lock_path};
use crate::settings::RecordingMode;
use crate::suite::Test;

#[derive(Clone)]
pub(crate) struct StoredAttempt {
    pub recording: Recording,
    /// Where it belongs among the project's recordings, if it does.
    pub home: Option<PathBuf>,
    /// Whether that file has yet to be written.
    pub is_unsaved: bool,
    pub warnings: Vec<String>,
}

impl StoredAttempt {
    pub fn new(recording: Recording, home: Option<PathBuf>, is_unsaved: bool) -> Self {
        Self { recording, home, is_unsaved, warnings: Vec::new() }
    }

    /// Writes it into the project if it is new there, in place of the recording of attempt `number`.
    pub fn save_at_home(
        &mut self,
        inputs: &Inputs,
        test: &Test,
        number: u32,
        context: &Context,
    ) -> Result<()> {
        const LARGE: usize = 1 << 20;
        let Some(home) = self.home.as_ref().filter(|_| mem::take(&mut self.is_unsaved)) else {
            return Ok(());
        };
        let (project, store) = (context.project(), &context.store);
        // Another test of the skill may be about to use a file that this one is about to remove.
        let _lock = lock_path(&project.recordings.join(&test.name.skill), project)?;
        if has_conflict(home) {
            store.remove_conflicting_answers(&test.name.skill)?;
        }
        let replaced = Recording::load(home, "").ok().flatten();
        let is_kept = |replaced: &&Recording| {
            context.settings.run.recordings == RecordingMode::Auto
                && replaced.id != self.recording.id
        };
        if let Some(Err(problem)) =
            replaced.as_ref().filter(is_kept).map(|stale| store.set_aside(stale, test, number))
        {
            self.warnings.push(format!(
                "no copy is kept of the recording that this replaces: {}",
                problem.message
            ));
        }
        if self.recording.save(home, Storage::Project(inputs))? > LARGE {
            let home = project.show(home);
            self.warnings
                .push(format!("the recording `{home}` is over 1 MiB, which is a lot to commit"));
        }
        replaced.map_or(Ok(()), |replaced| store.release(replaced, home, &test.name.skill))
    }

    /// Where the answers about the attempt are kept: with the project's files, if its recording is there.
    pub fn answer_place(&self, Scope { test, context, .. }: Scope<'_>) -> AnswerPlace {
        let has_recording = self.recording.agent.is_some();
        let home =
            if has_recording { self.home.clone() } else { Some(context.store.path(test, 1)) };
        let is_committed = home.is_some_and(|home| context.store.is_committed(&home));
        AnswerPlace { subject: self.recording.identity(), is_committed, has_recording }
    }
}
