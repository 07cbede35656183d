//! Decides how to get one attempt: from a recording where there is a fresh one, or else live.

use std::path::PathBuf;
use std::sync::Arc;

use super::plan::Plan;
use super::scope::Scope;
use super::stored::Stored;
use crate::attempt::Inputs;
use crate::check::RuleChecker;
use crate::problem::{Location, Problem, Result};
use crate::recording::{Recording, Staleness};
use crate::run::{ATTEMPT_FILE, RunFolder};
use crate::settings::RecordingMode;
use crate::workspace::change_in_programs;

/// What it takes to get an attempt.
pub(super) enum Action {
    Replay(Box<Stored>),
    /// The agent has to make it.
    Live {
        why: Problem,
        earlier_cost: Option<f64>,
    },
    /// It needs no agent and costs nothing, so it is always made afresh.
    Local,
    /// It can neither be replayed nor made.
    Impossible(Problem),
}

pub(super) fn action(plan: &Plan<'_>, number: u32) -> Action {
    let (scope, inputs) = (plan.scope, &plan.inputs);
    let action = in_project(plan, number);
    match &scope.context.regrade {
        Some(run) => in_run(plan, run.attempt(scope.test, number), action),
        None => unless_lacking(action, scope, inputs),
    }
}

/// A check that was added after the attempt may need its real workspace. If the agent is here to
/// make a new one, that is better than an error.
fn unless_lacking(action: Action, scope: Scope<'_>, inputs: &Arc<Inputs>) -> Action {
    let Scope { test, context, .. } = scope;
    let (Action::Replay(stored), Some(case)) = (&action, test.case()) else { return action };
    if context.settings.run.recordings != RecordingMode::Auto || context.agent().is_err() {
        return action;
    }
    let Recording { real_results, transcript, .. } = &stored.recording;
    let attempt = stored.recording.attempt(inputs);
    let checker =
        RuleChecker::new(&attempt, &test.skill, context.settings.run.timeout, &context.host);
    let mut rules = checker.needing_real(&case.grading.checks).into_iter();
    let lacking = rules.find(|(rule, negated, _)| {
        !real_results.iter().any(|result| result.is_of(rule, *negated, &test.skill, &context.host))
    });
    let Some((rule, negated, gap)) = lacking else { return action };
    let why =
        format!("the recording cannot tell whether {}: {}", rule.describe(negated), gap.cause());
    Action::Live { why: Problem::new(why), earlier_cost: transcript.cost_usd }
}

fn in_project(plan: &Plan<'_>, number: u32) -> Action {
    let (scope @ Scope { test, context, .. }, present) = (plan.scope, plan.present());
    let (project, mode) = (context.project(), context.settings.run.recordings);
    let path = context.store.path(test, number);
    let name = project.show(&path);
    let found = Recording::load(&path, &name);
    let earlier_cost = found.as_ref().ok().and_then(|found| found.as_ref()?.transcript.cost_usd);
    let replay = |recording, is_unsaved| {
        Action::Replay(Box::new(Stored::new(recording, Some(path.clone()), is_unsaved)))
    };
    let damaged = |problem: Problem| {
        Action::Impossible(
            problem.note(scope.hint("restore it, or record it anew", RecordingMode::Refresh)),
        )
    };

    let (why, stale) = match (mode, found) {
        (RecordingMode::Off | RecordingMode::Refresh, _) => {
            return Action::Live {
                why: Problem::new(format!("`recordings` is `{mode}`")),
                earlier_cost,
            };
        }
        (_, Err(problem)) => return damaged(problem),
        (_, Ok(None)) => ("there is no recording".to_owned(), None),
        (_, Ok(Some(mut recording))) => match changes_since(&mut recording, plan) {
            Err(problem) => return damaged(problem.at(Location::file(name))),
            Ok(changes) if changes.is_empty() => return replay(recording, false),
            Ok(changes) => {
                (format!("the recording is stale: {}", in_short(changes)), Some(recording))
            }
        },
    };
    let why = Problem::new(why).at(Location::file(name));

    // Under `replay` a test must have its own recording, or it would pass here and fail in CI.
    // A baseline may use the skill's, or those committed at its revision.
    let only_replays = mode == RecordingMode::Replay;
    if (!only_replays || test.variant.is_some())
        && let Some(mut recording) = fresh_elsewhere(plan, number).next()
    {
        recording.test = test.name.to_string();
        return replay(recording, !only_replays);
    }
    if let Some(mut recording) = stale.filter(|_| context.settings.run.keep_stale)
        && let Ok(Staleness { edits, others }) = present.staleness(&recording)
        && others.is_empty()
        && present.keep(&mut recording, edits).is_ok()
        && changes_since(&mut recording, plan).is_ok_and(|changes| changes.is_empty())
    {
        return replay(recording, true);
    }
    match only_replays {
        true => Action::Impossible(why.note(scope.hint("record it", RecordingMode::Auto))),
        false => Action::Live { why, earlier_cost },
    }
}

/// The recordings in other places that could stand in for this attempt, newest first.
fn fresh_elsewhere(plan: &Plan<'_>, number: u32) -> impl Iterator<Item = Recording> {
    let Scope { test, context, .. } = plan.scope;
    context.store.alike(test, number, &plan.fingerprint).into_iter().filter_map(
        move |(_, mut recording)| {
            (is_of_entry(&recording, plan.scope)
                && changes_since(&mut recording, plan).ok()?.is_empty())
            .then_some(recording)
        },
    )
}

/// Removes the private recordings that could stand in for this attempt.
pub(super) fn forget_superseded(plan: &Plan<'_>, number: u32) {
    let Scope { test, context, .. } = plan.scope;
    for (path, recording) in context.store.alike(test, number, &plan.fingerprint) {
        if is_of_entry(&recording, plan.scope)
            && plan.present().staleness(&recording).is_ok_and(|changes| changes.all().is_empty())
        {
            context.store.forget(&path);
        }
    }
}

/// An entry of a matrix that names no model must not adopt that of another entry.
fn is_of_entry(recording: &Recording, Scope { test, context, .. }: Scope<'_>) -> bool {
    test.name.entry.is_none() || recording.was_asked_for_by(&context.settings)
}

/// The attempt in a finished run's `folder`, whatever has changed since.
fn in_run(plan: &Plan<'_>, folder: Option<PathBuf>, in_project: Action) -> Action {
    let context = plan.scope.context;
    let load = |path: PathBuf| RunFolder::recording(&path, &context.project().show(&path));
    let mut recording = match folder.map(|folder| folder.join(ATTEMPT_FILE)).map_or(Ok(None), load)
    {
        Ok(Some(recording)) => recording,
        Ok(None) => {
            return Action::Impossible(Problem::new("that run has no finished attempt to grade"));
        }
        Err(problem) => return Action::Impossible(problem),
    };
    if context.settings.run.recordings == RecordingMode::Refresh {
        recording.verdicts.clear();
    }
    // If the project has the same attempt, they share their verdicts and none is paid for twice.
    if let Action::Replay(mut same) = in_project
        && same.recording.transcript == recording.transcript
        && same.recording.files == recording.files
    {
        if same.recording.judged_inputs == recording.judged_inputs {
            same.recording.verdicts.extend(recording.verdicts);
        }
        return Action::Replay(same);
    }
    let changes = plan.present().staleness(&recording).map(Staleness::all).unwrap_or_default();
    let warning = (!changes.is_empty())
        .then(|| format!("since this attempt was made, {}", in_short(changes)));
    let home = (context.settings.run.recordings == RecordingMode::Auto)
        .then(|| context.store.path_of_regraded(plan.scope.test, &recording));
    Action::Replay(Box::new(Stored {
        warnings: Vec::from_iter(warning),
        ..Stored::new(recording, home, false)
    }))
}

/// If nothing has changed, `recording` is made ready to replay. The user's programs are called last,
/// since that takes longest.
fn changes_since(recording: &mut Recording, plan: &Plan<'_>) -> Result<Vec<String>> {
    let changes = plan.present().staleness(recording)?.all();
    if !changes.is_empty() {
        return Ok(changes);
    }
    recording.fetch(&plan.inputs)?;
    let judged_inputs = plan.present().judged_inputs()?;
    if recording.reads.is_some() && recording.judged_inputs != judged_inputs {
        (recording.verdicts, recording.judged_inputs) = (Vec::new(), judged_inputs);
    }
    let change = change_in_programs(
        &recording.programs,
        &plan.repeater(&plan.inputs.after(&recording.groundwork)),
    );
    Ok(Vec::from_iter(change.unwrap_or_else(|problem| Some(problem.message))))
}

fn in_short(mut changes: Vec<String>) -> String {
    const SHOWN: usize = 5;
    let more = changes.len().saturating_sub(SHOWN);
    changes.truncate(SHOWN);
    changes.extend((more > 0).then(|| format!("and {more} more")));
    changes.join(", ")
}
