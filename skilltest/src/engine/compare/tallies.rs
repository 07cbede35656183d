//! Finds the tally of the version that a test just ran on, adds the run's attempts, and stores it.
//!
//! A tally is of the current version if it counts a recording that is still fresh.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::engine::obtain::replay::{Action, Replaced};
use crate::engine::plan::thresholds::thresholds_of;
use crate::engine::scope::Scope;
use crate::mask::Mask;
use crate::problem::Result;
use crate::recording::{lock_path, read_tally, relative_tally_path, write_tally};
use crate::run::{AttemptRecord, Record, RunFolder, Source, Status};
use crate::settings::RecordingMode;
use crate::suite::Test;
use crate::tally::Tally;

/// What the recordings say about the version that a test runs on.
#[derive(Clone, Default)]
pub(crate) struct KnownAttempts {
    /// The ids of the recordings that were fresh when the test began, by attempt number.
    pub fresh: BTreeMap<u32, String>,
    /// The ids of the recordings that were stale.
    pub stale: Vec<String>,
}

impl KnownAttempts {
    /// Notes the fresh or stale recording that the `action` for attempt `number` refers to.
    pub fn add(&mut self, number: u32, action: &Action) {
        match action {
            Action::Replay(stored) => drop(self.fresh.insert(number, stored.recording.id.clone())),
            Action::Live { replaces: Replaced::Fresh(id), .. } => {
                drop(self.fresh.insert(number, id.clone()))
            }
            Action::Live { replaces: Replaced::Stale(id), .. } => self.stale.push(id.clone()),
            Action::Live { .. } | Action::Local | Action::Impossible(_) => {}
        }
    }

    fn fit(&self, tally: &Tally) -> bool {
        tally.is_of_attempts(&self.fresh)
            && !self.stale.iter().any(|id| tally.attempts.contains(id))
    }
}

/// The stored tally of the version on which the `known` attempts were made, merged from all copies.
pub(crate) fn find(
    scope: Scope<'_>,
    known: &KnownAttempts,
    warnings: &mut Vec<String>,
) -> Option<Tally> {
    let Scope { test, context, .. } = scope;
    let path = context.store.tally_path(test);
    let own = read_tally(&path, &context.project().show(&path));
    let own = own
        .map_err(|problem| warnings.push(format!("{}; its counts are left out", problem.message)))
        .ok()
        .flatten();
    if known.fresh.is_empty()
        || (test.variant.is_none() && own.as_ref().is_some_and(|own| known.fit(own)))
    {
        return own.filter(|own| known.fit(own));
    }
    let others = context
        .store
        .other_tallies(test)
        .into_iter()
        .filter_map(|path| read_tally(&path, "").ok()?);
    let all =
        Vec::from_iter(own.into_iter().chain(context.store.committed_tally(test)).chain(others));
    let first = all.iter().find(|tally| known.fit(tally))?;
    let mut tally = Tally {
        skill_version: first.skill_version.clone(),
        recorded: first.recorded.clone(),
        ..Tally::default()
    };
    all.iter()
        .filter(|other| other.skill_version == first.skill_version)
        .for_each(|other| tally.merge(other));
    Some(tally)
}

/// Counts the attempts of `record` into its tally, and stores that. The tally of an earlier version
/// is stored later, by the comparison.
pub(crate) fn count(scope: Scope<'_>, known: &KnownAttempts, record: &mut Record, run: &RunFolder) {
    let is_decided =
        |attempt: &&AttemptRecord| attempt.id.is_some() && attempt.status().is_decided();
    let attempts = Vec::from_iter(record.attempts.iter().filter(is_decided));
    let id_of = |attempt: &AttemptRecord| attempt.id.clone().unwrap_or_default();
    let live = attempts.iter().find(|attempt| attempt.source == Source::Live);
    let Some(first) = live.or(attempts.first()) else { return };

    let mut warnings = Vec::new();
    let found = match scope.context.settings.run.recordings {
        RecordingMode::Off => read_tally(&run_file(scope.test, run), "").ok().flatten(),
        _ => find(scope, known, &mut warnings),
    };
    let mut tally =
        found.unwrap_or_else(|| Tally { skill_version: id_of(first), ..Tally::default() });
    (tally.test, tally.model) = (record.name.clone(), first.model.clone());
    attempts.iter().for_each(|attempt| tally.add(&id_of(attempt), &attempt.counted_marks()));
    // Drop old checks only by a complete attempt: an error or a Rust panic leaves checks out.
    let is_in_rust = scope.test.case().is_some_and(|case| case.grading.body.is_some());
    if let Some(whole) = attempts.iter().find(|attempt| {
        attempt.errors.is_empty() && (!is_in_rust || attempt.status() == Status::Passed)
    }) {
        tally.keep_checks(&whole.counted_marks());
    }
    tally.recorded = attempts.iter().map(|attempt| (attempt.number, id_of(attempt))).collect();

    record.note_flakiness(&tally, thresholds_of(Some(scope.test), &scope.context.settings.run));
    record.tally = Some(record.secrets.apply(tally).into_inner());
    if let Some(tally) = record.tally.as_ref().filter(|_| !scope.test.is_on_earlier_version()) {
        warnings
            .extend(store(scope, tally, &record.secrets, run).err().map(|problem| problem.message));
    }
    record.attempts[0].warnings.append(&mut warnings);
}

/// Writes `tally`, unless its file already has everything in it. The run folder gets a copy, for `import`.
/// With `recordings: off` that is the only one, and nextest's retries add to it.
pub(crate) fn store(
    scope: Scope<'_>,
    tally: &Tally,
    secrets: &Mask,
    run: &RunFolder,
) -> Result<()> {
    let Scope { test, context, .. } = scope;
    let (tally, path) = (secrets.apply(tally.clone()), context.store.tally_path(test));
    if context.settings.run.recordings != RecordingMode::Off {
        if !context.may_record()
            || read_tally(&path, "").ok().flatten().is_some_and(|stored| stored.covers(&tally))
        {
            return Ok(());
        }
        merge_into(&path, Tally::clone(&tally), scope, secrets)?;
    }
    write_tally(&tally, &run_file(test, run))
}

/// Writes `tally` at `path`, with the attempts on the same version that the file has already.
pub(crate) fn merge_into(
    path: &Path,
    mut tally: Tally,
    Scope { test, context, .. }: Scope<'_>,
    secrets: &Mask,
) -> Result<()> {
    let _lock = lock_path(path, context.project())?;
    match read_tally(path, "").ok().flatten() {
        Some(stored) if stored.skill_version == tally.skill_version => {
            let keys = Vec::from_iter(tally.checks.iter().map(|check| check.key.clone()));
            tally.merge(&stored);
            tally.checks.retain(|check| keys.contains(&check.key));
        }
        Some(replaced) => context.store.set_tally_aside(&secrets.apply(replaced), test)?,
        None => {}
    }
    write_tally(&secrets.apply(tally), path)
}

fn run_file(test: &Test, run: &RunFolder) -> PathBuf {
    RunFolder::tally_file(&run.path, &relative_tally_path(test))
}
