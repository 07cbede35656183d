//! Takes what a run has recorded of one test into the project. The run may come from another machine,
//! so nothing of the test is written until all of it has been checked.

use std::mem;
use std::path::{Path, PathBuf};

use super::replay::in_short;
use super::stored::StoredAttempt;
use crate::engine::compare::tallies;
use crate::engine::plan::test_plan::{Plan, plan_for_forecast};
use crate::engine::scope::Scope;
use crate::files::{InnerPath, disk};
use crate::problem::{Problem, Result};
use crate::recording::{
    AnswerFile, PaidAnswer, Recording, read_tally, relative_tally_path, tallies_beside,
};
use crate::run::{AttemptRecord, Record, RunFolder};
use crate::tally::Tally;

/// An attempt of the run, with its place in the project.
struct Incoming {
    number: u32,
    home: PathBuf,
    recording: Recording,
    /// What the project has in that place.
    present: Option<Recording>,
}

/// Returns whether the project lacked any of it.
pub(crate) fn import(scope: Scope<'_>, record: &Record, run: &Path) -> Result<bool> {
    let plan = plan_for_forecast(scope).map_err(|error| error.problem)?;
    let read = |attempts: &[AttemptRecord]| -> Result<Vec<Incoming>> {
        attempts
            .iter()
            .filter_map(|attempt| Incoming::read(attempt, scope, run).transpose())
            .collect()
    };
    let (own, of_baseline, mut tallies) =
        (read(&record.attempts)?, read(record.baseline_attempts())?, tallies_in(run, scope)?);
    for Incoming { recording, .. } in
        own.iter().filter(|incoming| incoming.recording.agent.is_some())
    {
        let changes = changes_since(recording, &plan)?;
        if !changes.is_empty() {
            return Err(Problem::new(format!("its recording is stale: {}", in_short(changes))));
        }
    }

    // A recording that is fresh too is of the same version, so the attempts of both count together.
    let is_fresh =
        |present: &Recording| changes_since(present, &plan).is_ok_and(|changes| changes.is_empty());
    let same_version = own.iter().find_map(|new| {
        Some((&new.recording, new.present.as_ref().filter(|present| is_fresh(present))?))
    });
    let is_superseded =
        same_version.is_some_and(|(new, present)| present.recorded_at > new.recorded_at);
    let own_path = scope.context.store.tally_path(scope.test);
    let stored = read_tally(&own_path, "").ok().flatten();
    if let Some(stored) = stored.filter(|stored| {
        same_version.is_some_and(|(_, present)| stored.attempts.contains(&present.id))
    }) {
        for (_, tally) in tallies.iter_mut().filter(|(path, _)| *path == own_path) {
            tally.skill_version.clone_from(&stored.skill_version);
            if is_superseded {
                tally.recorded.clone_from(&stored.recorded);
            }
        }
    }

    let mut is_new = false;
    for incoming in own.into_iter().chain(of_baseline).filter(|_| !is_superseded) {
        is_new |= incoming.save(&plan)?;
    }
    for (path, tally) in tallies {
        let stored = read_tally(&path, "").ok().flatten();
        let is_known = |stored: Tally| {
            tally.attempts.iter().all(|id| stored.attempts.contains(id))
                && stored.recorded == tally.recorded
                && stored.checks.len() == tally.checks.len()
        };
        if !stored.is_some_and(is_known) {
            tallies::merge_into(&path, tally, scope, scope.context.secrets())?;
            is_new = true;
        }
    }
    Ok(is_new)
}

/// Of a case in Rust only the skill is known here. `cargo test` checks the rest.
fn changes_since(recording: &Recording, plan: &Plan<'_>) -> Result<Vec<String>> {
    match plan.scope.test.suite {
        Some(_) => Ok(plan.current_inputs().staleness(recording)?.all()),
        None => plan.current_inputs().edits_to_skill(recording),
    }
}

/// The tallies of the test and of its baselines that `run` has changed, each with its path in the project.
fn tallies_in(run: &Path, Scope { test, context, .. }: Scope<'_>) -> Result<Vec<(PathBuf, Tally)>> {
    let own = relative_tally_path(test);
    let (folder, stem) =
        (own.with_file_name(""), own.file_stem().unwrap_or_default().to_string_lossy());
    let mut tallies = Vec::new();
    for file in disk::paths_in(&RunFolder::tally_file(run, &folder))? {
        let name = file.file_name().unwrap_or_default();
        if name
            .to_string_lossy()
            .strip_prefix(&*stem)
            .is_some_and(|rest| rest == ".json" || rest.starts_with('@'))
        {
            let path = tallies_beside(&context.project().recordings).join(&folder).join(name);
            tallies
                .extend(read_tally(&file, &file.display().to_string())?.map(|tally| (path, tally)));
        }
    }
    Ok(tallies)
}

impl Incoming {
    /// `None` for an attempt that did not finish.
    fn read(
        attempt: &AttemptRecord,
        Scope { test, context, .. }: Scope<'_>,
        run: &Path,
    ) -> Result<Option<Self>> {
        let Some(recording) = RunFolder::attempt(run, attempt)? else {
            return attempt
                .id
                .as_ref()
                .map_or(Ok(None), |_| Err(Problem::new("the run lacks its `attempt.json`")));
        };
        let usual = context.store.path(test, attempt.number);
        let home = match &attempt.home {
            Some(home) => InnerPath::parse(home)?.under(&context.project().recordings),
            None => {
                return Err(Problem::new("the run does not say where its recording belongs")
                    .note("make the run with this skilltest"));
            }
        };
        if home.parent() != usual.parent() || home.extension() != usual.extension() {
            return Err(Problem::new("the run gives its recording the place of another test's"));
        }
        let present = Recording::load(&home, "").ok().flatten();
        Ok(Some(Self { number: attempt.number, home, recording, present }))
    }

    fn save(mut self, plan: &Plan<'_>) -> Result<bool> {
        let Scope { test, context, .. } = plan.scope;
        let (mut answers, has_recording) =
            (mem::take(&mut self.recording.answers), self.recording.agent.is_some());
        let file = context.store.answers_path(&test.name.skill, &self.recording.identity(), true);
        let is_new =
            has_recording && self.present.is_none_or(|present| present.id != self.recording.id);
        StoredAttempt::new(self.recording, Some(self.home), is_new).save_at_home(
            &plan.inputs,
            test,
            self.number,
            context,
        )?;

        let known = AnswerFile::read(&file, "").unwrap_or_default().answers;
        let has_new_answers = answers.iter().any(|answer| !known.contains(answer));
        if has_new_answers {
            PaidAnswer::merge(&mut answers, known);
            AnswerFile { test: test.name.to_string(), has_recording, answers }.write(&file)?;
        }
        Ok(is_new || has_new_answers)
    }
}
