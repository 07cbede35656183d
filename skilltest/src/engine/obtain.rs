//! The second step: gets one attempt, live or replayed, and keeps its evidence in the run folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::made::{Made, begin};
use super::plan::Plan;
use super::replay::{self, Action};
use super::scope::Scope;
use super::stored::Stored;
use super::{cautions, live, local, turn};
use crate::attempt::{Attempt, stream};
use crate::check::unused_files;
use crate::files::disk;
use crate::model::Cost;
use crate::problem::Result;
use crate::recording::{pool_of, write_shared};
use crate::run::{AttemptRecord, RunFolder, Source, Stage, TRANSCRIPT_FILE, UNFINISHED_FILE};
use crate::settings::RecordingMode;

pub(super) struct Obtained {
    /// All but the verdicts.
    pub record: AttemptRecord,
    /// `None` if there is nothing to grade. The record then has the error.
    pub ready: Option<Ready>,
    pub spent: Cost,
    pub saved: Cost,
}

/// An attempt that can be graded.
#[derive(Clone)]
pub(super) struct Ready {
    pub attempt: Arc<Attempt>,
    pub stored: Stored,
    pub source: Source,
    /// Its folder in the run.
    pub folder: PathBuf,
}

/// `earlier` are the test's attempts so far.
pub(super) fn obtain(
    plan: &Plan<'_>,
    number: u32,
    action: Action,
    earlier: &[AttemptRecord],
    run: &RunFolder,
) -> Obtained {
    let (context, name) = (plan.scope.context, plan.folder_of(number));
    let folder = run.path.join(&name);
    let (action, _turn) = match action {
        Action::Live { .. } if turn::is_needed(plan) => {
            match turn::for_attempt(plan, number, run) {
                Ok((action, turn)) => (action, Some(turn)),
                Err(problem) => (Action::Impossible(problem), None),
            }
        }
        action => (action, None),
    };
    let mut spent = Cost::default();
    let made = match action {
        Action::Replay(stored) => {
            replay(plan, *stored, &folder).map_err(|problem| Stage::Agent.error(problem))
        }
        Action::Live { why, earlier_cost } => {
            let make = || {
                let prepared = live::prepare(plan, &why, earlier, run)?;
                live::make(plan, number, prepared, earlier_cost, &folder, run)
                    .map_err(|problem| Stage::Agent.error(problem))
            };
            live::persevere(plan, run, &mut spent, make)
        }
        Action::Local => {
            local::make(plan, &folder).map_err(|problem| Stage::Staging.error(problem))
        }
        Action::Impossible(problem) => Err(Stage::Agent.error(problem)),
    };
    let Made { source, agent, result, .. } = match made {
        Ok(made) => made,
        Err(error) => {
            let record = AttemptRecord { number, errors: vec![error], ..AttemptRecord::default() };
            return Obtained { record, ready: None, spent, saved: Cost::default() };
        }
    };
    let (record, ready) = match result {
        Ok((attempt, stored)) => {
            let ready = Ready { attempt: Arc::new(attempt), stored, source, folder };
            let record = record_of(&ready, plan);
            context.versions.note(
                source,
                &ready.stored.recording,
                context.agent(),
                &context.settings,
            );
            (record, keep(plan, number, ready, run))
        }
        Err(aborted) => {
            // Only the report wants this, and the error that it has already says more than another would.
            let transcript = plan.inputs.secrets.apply(aborted.transcript);
            let _ = transcript.write_json(&folder.join(UNFINISHED_FILE));
            (AttemptRecord::of(&transcript, None), Err(aborted.problem))
        }
    };
    let saved = if source == Source::Replayed { record.cost_usd.into() } else { Cost::default() };
    let errors =
        Vec::from_iter(ready.as_ref().err().cloned().map(|problem| Stage::Agent.error(problem)));
    let agent = agent.map(|agent| agent.to_string());
    let record = AttemptRecord { number, folder: Some(name), source, agent, errors, ..record };
    Obtained { record, ready: ready.ok(), spent, saved }
}

fn record_of(Ready { attempt, stored, .. }: &Ready, plan: &Plan<'_>) -> AttemptRecord {
    let recording = &stored.recording;
    let mut record = AttemptRecord::of(&attempt.transcript, Some(&attempt.changes));
    record.caveats.extend(cautions::of(plan));
    if let Some(plugin) = plan.inputs.plugin.as_ref().filter(|_| recording.is_from_format_1()) {
        let name = &plugin.name;
        record.warnings.push(format!(
            "its recording is of format 1, and was made without the plugin `{name}`"
        ));
    }
    record.warnings.extend(
        plan.git_failure.as_ref().map(|problem| format!("{}, so all are masked", problem.message)),
    );
    record.recorded_result.clone_from(&recording.result);
    record.is_from_format_1 = recording.is_from_format_1();
    record.note_kept(&recording.kept_over);
    record.unused_files = unused_files(attempt, recording.reads.as_ref(), plan.scope.test);
    record
}

fn replay(plan: &Plan<'_>, stored: Stored, folder: &Path) -> Result<Made> {
    let (attempt, agent) = (stored.recording.attempt(&plan.inputs), stored.recording.agent);
    begin(&attempt.prompt, folder, attempt.secrets())?;
    attempt
        .secrets()
        .apply(stream::of(&attempt.transcript))
        .create(&folder.join(TRANSCRIPT_FILE))?;
    Ok(Made {
        source: Source::Replayed,
        agent,
        spent: Cost::default(),
        result: Ok((attempt, stored)),
    })
}

/// Nothing may fail before the recording is saved, since that is what was paid for.
fn keep(plan: &Plan<'_>, number: u32, mut ready: Ready, run: &RunFolder) -> Result<Ready> {
    let (Scope { test, context, .. }, project) = (plan.scope, plan.scope.context.project());
    let is_new = ready.stored.is_unsaved && ready.stored.home.is_some();
    if is_new
        && context.settings.run.recordings == RecordingMode::Auto
        && let Err(problem) = context.store.set_aside(test, number, project)
    {
        let warning =
            format!("no copy is kept of the recording that this replaces: {}", problem.message);
        ready.stored.warnings.push(warning);
    }
    ready.stored.save(&ready.folder, &plan.inputs, project)?;
    // What this recording supersedes must not come back once it is gone.
    if is_new && test.variant.is_none() {
        replay::forget_superseded(plan, number);
    }
    turn::note_attempt(plan, number, run)?;
    if test.case().is_some() {
        let artifacts = ready.folder.join("artifacts");
        disk::empty_folder(&artifacts)?;
        for (path, change) in ready.attempt.changes.iter() {
            change
                .entry()
                .map_or(Ok(()), |entry| write_shared(entry, &artifacts, path, &pool_of(project)))?;
        }
        let diff = ready.attempt.diff()?;
        if !diff.is_empty() {
            ready.attempt.secrets().apply(diff).create(&ready.folder.join("changes.diff"))?;
        }
    }
    Ok(ready)
}
