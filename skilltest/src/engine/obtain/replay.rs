//! Decides how to get one attempt: from a recording where there is a fresh one, or else live.

use std::path::PathBuf;
use std::sync::Arc;

use super::stored::StoredAttempt;
use crate::attempt::Inputs;
use crate::check::RuleChecker;
use crate::engine::context::Context;
use crate::engine::plan::test_plan::Plan;
use crate::engine::plan::thresholds::thresholds_of;
use crate::engine::scope::Scope;
use crate::problem::{Location, Problem, Result};
use crate::recording::{Confinement, PaidAnswer, Recording, Staleness, has_conflict, read_tally};
use crate::run::{ATTEMPT_FILE, RunFolder};
use crate::settings::RecordingMode;
use crate::workspace::change_in_programs;

/// What it takes to get an attempt.
pub(crate) enum Action {
    Replay(Box<StoredAttempt>),
    /// The agent has to make it.
    Live {
        why: Problem,
        earlier_cost: Option<f64>,
        replaces: Replaced,
    },
    /// It needs no agent and costs nothing, so it is always made afresh.
    Local,
    /// It can neither be replayed nor made.
    Impossible(Problem),
}

/// The recording that a live attempt takes the place of, by its id.
pub(crate) enum Replaced {
    Nothing,
    /// The new attempt is on another version.
    Stale(String),
    /// The new attempt is another try on the same version.
    Fresh(String),
}

pub(crate) fn action(plan: &Plan<'_>, number: u32) -> Action {
    let (scope, inputs) = (plan.scope, &plan.inputs);
    let action = in_project(plan, number);
    match &scope.context.overrides.regrade {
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
    let replaces = Replaced::Fresh(stored.recording.id.clone());
    Action::Live { why: Problem::new(why), earlier_cost: transcript.cost_usd, replaces }
}

fn in_project(plan: &Plan<'_>, number: u32) -> Action {
    let (scope @ Scope { test, context, .. }, present) = (plan.scope, plan.current_inputs());
    let (project, mode) = (context.project(), context.settings.run.recordings);
    let path = plan.path_of(number);
    let name = project.show(&path);
    let found = Recording::load(&path, &name);
    let earlier_cost = found.as_ref().ok().and_then(|found| found.as_ref()?.transcript.cost_usd);
    let found_id = found.as_ref().ok().and_then(|found| Some(found.as_ref()?.id.clone()));
    let judged_before = found.as_ref().ok().and_then(|found| found.as_ref()?.judged_inputs.clone());
    let stale_or_nothing = || found_id.clone().map_or(Replaced::Nothing, Replaced::Stale);
    let replay = |recording, is_unsaved| {
        Action::Replay(Box::new(StoredAttempt::new(recording, Some(path.clone()), is_unsaved)))
    };
    let damaged = |problem: Problem| {
        Action::Impossible(
            problem.note(scope.hint("restore it, or record it anew", RecordingMode::Refresh)),
        )
    };

    let (why, stale) = match (mode, found) {
        (RecordingMode::Off | RecordingMode::Refresh, found) => {
            let why = Problem::new(format!("`recordings` is `{mode}`"));
            let is_fresh = |recording: &Recording| {
                present.staleness(recording).is_ok_and(|changes| changes.all().is_empty())
            };
            let others = || {
                context
                    .store
                    .alike(test, number, &plan.fingerprint)
                    .into_iter()
                    .map(|(_, other)| other)
                    .find(is_fresh)
            };
            let fresh = (mode == RecordingMode::Refresh)
                .then(|| found.ok().flatten().filter(is_fresh).or_else(others));
            let replaces =
                fresh.flatten().map_or_else(stale_or_nothing, |fresh| Replaced::Fresh(fresh.id));
            return Action::Live { why, earlier_cost, replaces };
        }
        (RecordingMode::Auto, Err(_)) if has_conflict(&path) => {
            ("the recording is stale: it has a merge conflict".to_owned(), None)
        }
        (_, Err(problem)) => return damaged(problem),
        (_, Ok(None)) => ("there is no recording".to_owned(), None),
        (_, Ok(Some(mut recording))) => match changes_since(&mut recording, plan) {
            // A problem with a note has a cure that costs nothing.
            Err(problem) if !problem.notes.is_empty() => {
                return Action::Impossible(problem.at(Location::file(name)));
            }
            Err(problem) => return damaged(problem.at(Location::file(name))),
            Ok(changes) if changes.is_empty() => {
                let is_unsaved =
                    recording.judged_inputs != judged_before && mode == RecordingMode::Auto;
                return replay(recording, is_unsaved);
            }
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
        false => Action::Live { why, earlier_cost, replaces: stale_or_nothing() },
    }
}

/// The recordings in other places that could stand in for this attempt, newest first.
fn fresh_elsewhere(plan: &Plan<'_>, number: u32) -> impl Iterator<Item = Recording> {
    let Scope { test, context, .. } = plan.scope;
    context.store.alike(test, number, &plan.fingerprint).into_iter().filter_map(
        move |(_, mut recording)| {
            (is_of_entry(&recording, plan) && changes_since(&mut recording, plan).ok()?.is_empty())
                .then_some(recording)
        },
    )
}

/// Removes the private recordings that could stand in for this attempt.
pub(crate) fn forget_superseded(plan: &Plan<'_>, number: u32) {
    let Scope { test, context, .. } = plan.scope;
    for (path, recording) in context.store.alike(test, number, &plan.fingerprint) {
        if is_of_entry(&recording, plan)
            && plan
                .current_inputs()
                .staleness(&recording)
                .is_ok_and(|changes| changes.all().is_empty())
        {
            context.store.forget(&path);
        }
    }
}

/// An entry of a matrix that names no model must not adopt that of another entry.
fn is_of_entry(recording: &Recording, plan: &Plan<'_>) -> bool {
    plan.scope.test.name.entry.is_none()
        || recording.was_asked_for(plan.job.model, &plan.scope.context.settings)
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
        recording.answers.clear();
    }
    // If the project has the same attempt, they share their verdicts and none is paid for twice.
    if let Action::Replay(mut same) = in_project
        && same.recording.transcript == recording.transcript
        && same.recording.files == recording.files
    {
        same.is_unsaved = false;
        PaidAnswer::merge(&mut same.recording.answers, recording.answers);
        return Action::Replay(same);
    }
    let changes =
        plan.current_inputs().staleness(&recording).map(Staleness::all).unwrap_or_default();
    let warning = (!changes.is_empty())
        .then(|| format!("since this attempt was made, {}", in_short(changes)));
    Action::Replay(Box::new(StoredAttempt {
        warnings: Vec::from_iter(warning),
        ..StoredAttempt::new(recording, None, false)
    }))
}

/// If nothing has changed, `recording` is made ready to replay. The user's programs are called last,
/// since that takes longest.
fn changes_since(recording: &mut Recording, plan: &Plan<'_>) -> Result<Vec<String>> {
    let mut changes = plan.current_inputs().staleness(recording)?.all();
    changes.extend(change_since_failure(recording, plan.scope));
    if !changes.is_empty() {
        return Ok(changes);
    }
    recording.fetch(&plan.inputs)?;
    let judged_inputs = plan.current_inputs().judged_inputs()?;
    if recording.reads.is_some() && recording.judged_inputs != judged_inputs {
        (recording.answers, recording.judged_inputs) = (Vec::new(), judged_inputs);
    }
    let change = change_in_programs(
        &recording.programs,
        &plan.repeater(&plan.inputs.after(&recording.setup)),
    );
    Ok(Vec::from_iter(change.unwrap_or_else(|problem| Some(problem.message))))
}

pub(super) fn in_short(mut changes: Vec<String>) -> String {
    const SHOWN: usize = 5;
    let more = changes.len().saturating_sub(SHOWN);
    changes.truncate(SHOWN);
    changes.extend((more > 0).then(|| format!("and {more} more")));
    changes.join(", ")
}

/// How the sandbox or the network differs from that of `recording`, unless its attempt passed.
fn change_since_failure(
    recording: &Recording,
    Scope { test, context, .. }: Scope<'_>,
) -> Option<String> {
    let Context { settings, store, host, .. } = context;
    let can_retry = settings.run.recordings == RecordingMode::Auto && context.agent().is_ok();
    let change = Confinement::change(
        recording.confinement.as_ref(),
        recording.transcript.was_sandboxed,
        host,
        can_retry,
    )?;
    let files = [store.tally_path(test)].into_iter().chain(store.other_tallies(test));
    let mut tallies =
        files.filter_map(|file| read_tally(&file, "").ok()?).chain(store.committed_tally(test));
    let passed = tallies.find_map(|tally| {
        tally.outcome_of(&recording.id, thresholds_of(Some(test), &settings.run))
    });
    // An attempt that erred is in no tally. Nor is one that has only ever been replayed, as in an old project.
    let has_failed =
        passed.map_or(!recording.transcript.refused_hosts.is_empty(), |passed| !passed);
    (has_failed && test.case().is_some()).then_some(change)
}
