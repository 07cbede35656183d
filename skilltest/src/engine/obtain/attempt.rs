//! Gets one attempt, live or replayed, and keeps its evidence in the run folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::outcome::{AttemptOutcome, begin};
use super::replay::Action;
use super::stored::StoredAttempt;
use super::{live, local, lock, replay};
use crate::attempt::{Attempt, stream};
use crate::check::unused_files;
use crate::engine::ask::{AnswerPlace, Answered, Asker};
use crate::engine::plan::cautions;
use crate::engine::plan::test_plan::Plan;
use crate::engine::scope::Scope;
use crate::files::{InnerPath, disk};
use crate::model::Cost;
use crate::problem::Result;
use crate::recording::{Storage, write_shared};
use crate::run::write_pages;
use crate::run::{
    ATTEMPT_FILE, AttemptRecord, RunFolder, Source, Stage, TRANSCRIPT_FILE, UNFINISHED_FILE,
};
use crate::settings::Project;

pub(crate) struct AttemptResult {
    /// All but the verdicts.
    pub record: AttemptRecord,
    /// `None` if there is nothing to grade. The record then has the error.
    pub obtained: Option<ObtainedAttempt>,
    pub spent: Cost,
    pub saved: Cost,
}

/// An attempt that can be graded.
#[derive(Clone)]
pub(crate) struct ObtainedAttempt {
    pub attempt: Arc<Attempt>,
    pub stored: StoredAttempt,
    pub answers: AnswerPlace,
    /// Its folder in the run.
    pub folder: PathBuf,
}

impl ObtainedAttempt {
    /// Asks about the attempt, and keeps new answers with its copy in the run, which must be whole by itself.
    pub fn ask<T>(
        &mut self,
        scope: Scope<'_>,
        run: &RunFolder,
        ask: impl FnOnce(&mut Asker<'_>) -> Answered<T>,
    ) -> Answered<T> {
        let before = self.stored.recording.answers.clone();
        let mut answered = ask(&mut Asker {
            scope,
            run,
            place: &self.answers,
            known: &mut self.stored.recording.answers,
        });
        if self.stored.recording.answers != before
            && let Err(problem) = self.save_in_run(scope.context.project())
        {
            answered.values.fill_with(|| Err(problem.clone()));
        }
        answered
    }

    fn save_in_run(&self, project: &Project) -> Result<()> {
        self.stored
            .recording
            .save(&self.folder.join(ATTEMPT_FILE), Storage::Run(&project.file_pool()))
            .map(drop)
    }
}

/// `earlier` are the test's attempts so far.
pub(crate) fn obtain(
    plan: &Plan<'_>,
    number: u32,
    action: Action,
    earlier: &[AttemptRecord],
    run: &RunFolder,
) -> AttemptResult {
    let (context, name) = (plan.scope.context, plan.folder_of(number));
    let folder = run.path.join(&name);
    let (action, _lock) = match action {
        Action::Live { .. } if lock::is_needed(plan) => {
            match lock::for_attempt(plan, number, run) {
                Ok((action, lock)) => (action, Some(lock)),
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
        Action::Live { why, earlier_cost, .. } => {
            let make = || {
                let prepared = live::prepare(plan, &why, earlier, run)?;
                live::make(plan, number, prepared, earlier_cost, &folder, run)
                    .map_err(|problem| Stage::Agent.error(problem))
            };
            live::retry_outages(plan, run, &mut spent, make)
        }
        Action::Local => {
            local::make(plan, &folder).map_err(|problem| Stage::Staging.error(problem))
        }
        Action::Impossible(problem) => Err(Stage::Agent.error(problem)),
    };
    let AttemptOutcome { source, agent, result, .. } = match made {
        Ok(made) => made,
        Err(error) => {
            let record = AttemptRecord { number, errors: vec![error], ..AttemptRecord::default() };
            return AttemptResult { record, obtained: None, spent, saved: Cost::default() };
        }
    };
    let (record, obtained) = match result {
        Ok((attempt, stored)) => {
            let answers = stored.answer_place(plan.scope);
            let obtained = ObtainedAttempt { attempt: Arc::new(attempt), stored, answers, folder };
            let record = record_of(&obtained, plan);
            context.versions.note(
                source,
                &obtained.stored.recording,
                context.agent(),
                &context.settings,
            );
            (record, keep(plan, number, obtained, run))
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
        Vec::from_iter(obtained.as_ref().err().cloned().map(|problem| Stage::Agent.error(problem)));
    let agent = agent.map(|agent| agent.to_string());
    let home = InnerPath::between(&context.project().recordings, &plan.path_of(number))
        .map(|path| path.to_string());
    let record =
        AttemptRecord { number, folder: Some(name), home, source, agent, errors, ..record };
    AttemptResult { record, obtained: obtained.ok(), spent, saved }
}

fn record_of(
    ObtainedAttempt { attempt, stored, .. }: &ObtainedAttempt,
    plan: &Plan<'_>,
) -> AttemptRecord {
    let recording = &stored.recording;
    let mut record = AttemptRecord::of(&attempt.transcript, Some(&attempt.changes));
    record.caveats.extend(cautions::of(plan));
    record.id = recording.agent.map(|_| recording.id.clone());
    record.warnings.extend(recording.converted.as_ref().and_then(|old| old.warning(&plan.inputs)));
    record.warnings.extend(
        plan.git_failure.as_ref().map(|problem| format!("{}, so all are masked", problem.message)),
    );
    record.note_kept(&recording.kept_over);
    record.unused_files = unused_files(attempt, recording.reads.as_ref(), plan.scope.test);
    record
}

fn replay(plan: &Plan<'_>, stored: StoredAttempt, folder: &Path) -> Result<AttemptOutcome> {
    let (attempt, agent) = (stored.recording.attempt(&plan.inputs), stored.recording.agent);
    begin(&attempt.prompt, folder, attempt.secrets())?;
    attempt
        .secrets()
        .apply(stream::of(&attempt.transcript))
        .create(&folder.join(TRANSCRIPT_FILE))?;
    Ok(AttemptOutcome {
        source: Source::Replayed,
        agent,
        spent: Cost::default(),
        result: Ok((attempt, stored)),
    })
}

/// Nothing may fail before the recording is saved, since that is what was paid for.
fn keep(
    plan: &Plan<'_>,
    number: u32,
    mut obtained: ObtainedAttempt,
    run: &RunFolder,
) -> Result<ObtainedAttempt> {
    let (Scope { test, context, .. }, project) = (plan.scope, plan.scope.context.project());
    let is_new = obtained.stored.is_unsaved && obtained.stored.home.is_some();
    obtained.stored.save_at_home(&plan.inputs, test, number, context)?;
    let loaded = obtained.answers.load(plan.scope, &mut obtained.stored.recording.answers);
    obtained.save_in_run(project)?;
    loaded.map_err(|damaged| {
        damaged.note("restore it, or delete it to have the judge asked again")
    })?;
    // What this recording supersedes must not come back once it is gone.
    if is_new && test.variant.is_none() {
        replay::forget_superseded(plan, number);
    }
    lock::note_attempt(plan, number, run)?;
    if test.case().is_some() {
        let artifacts = obtained.folder.join("artifacts");
        disk::empty_folder(&artifacts)?;
        for (path, change) in obtained.attempt.changes.iter() {
            change.entry().map_or(Ok(()), |entry| {
                write_shared(entry, &artifacts, path, &project.file_pool())
            })?;
        }
        write_pages(&obtained.attempt.changes, &obtained.folder, &context.host)?;
        let diff = obtained.attempt.diff()?;
        if !diff.is_empty() {
            obtained.attempt.secrets().apply(diff).create(&obtained.folder.join("changes.diff"))?;
        }
    }
    Ok(obtained)
}
