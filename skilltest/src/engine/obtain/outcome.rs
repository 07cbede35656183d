//! What live, local and replayed attempts have in common.

use std::path::Path;

use super::stored::StoredAttempt;
use crate::agent::Aborted;
use crate::attempt::Attempt;
use crate::check::RuleChecker;
use crate::engine::plan::test_plan::Plan;
use crate::engine::scope::Scope;
use crate::files::disk;
use crate::mask::{Mask, Masked};
use crate::model::Cost;
use crate::problem::Result;
use crate::recording::{Confinement, Reads, Recording};
use crate::run::Source;
use crate::settings::AgentName;
use crate::workspace::Workspace;

/// What came of an attempt that was started.
pub(crate) struct AttemptOutcome {
    pub source: Source,
    pub agent: Option<AgentName>,
    pub spent: Cost,
    pub result: Result<(Attempt, StoredAttempt), Box<Aborted>>,
}

/// Starts an attempt's `folder` in the run.
pub(crate) fn begin(prompt: &str, folder: &Path, secrets: &Mask) -> Result<()> {
    disk::empty_folder(folder)?;
    secrets.apply(prompt.to_owned()).create(&folder.join("prompt.txt"))
}

/// The rules that need the real `workspace` are decided now, so that grading never does.
pub(crate) fn recording_of(
    attempt: &Masked<Attempt>,
    agent: Option<AgentName>,
    workspace: Option<Workspace>,
    plan: &Plan<'_>,
) -> Recording {
    let Plan { scope: Scope { test, context, .. }, job, fingerprint, .. } = plan;
    let mut recording = Recording::of(
        test.name.to_string(),
        attempt,
        agent,
        job.model,
        fingerprint.clone(),
        &context.settings,
    );
    let mut accesses = workspace.as_ref().and_then(|workspace| workspace.tracker.accesses());
    let mut before = workspace.as_ref().map(Workspace::setup_accesses).unwrap_or_default();
    // Without these results the checks end in an error, but the attempt that was paid for is kept.
    if let Some((case, Ok(workspace))) =
        test.case().and_then(|case| Some((case, workspace?.for_checks())))
    {
        let checker = RuleChecker::new(attempt, &test.skill, job.timeout, &context.host);
        recording.real_results = checker.real_results(&case.grading.checks, &workspace);
        if !recording.real_results.is_empty() {
            (accesses, before) = (workspace.tracker.accesses(), workspace.setup_accesses());
        }
    }
    // Every input has been read for staging, so neither can fail.
    recording.reads = Reads::of_attempt(
        attempt,
        accesses.as_ref(),
        &before,
        job.purpose,
        plan.current_inputs().staged,
    )
    .ok();
    let in_suite = |(command, accesses)| {
        Reads::of_command(command, accesses, &test.skill, &context.host).ok()?
    };
    recording.before_reads =
        plan.inputs.setup_commands().zip(&before).filter_map(in_suite).collect();
    recording.confinement = agent.map(|_| Confinement::of(&context.host));
    recording.judged_inputs = plan.current_inputs().judged_inputs().ok().flatten();
    recording
}
