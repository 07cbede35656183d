//! Decides how to get one attempt: from a recording where there is a fresh one, or else live.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plan::Plan;
use super::scope::Scope;
use crate::attempt::Inputs;
use crate::check::RuleChecker;
use crate::problem::{Location, Problem, Result};
use crate::recording::{Fingerprint, Recording};
use crate::run::ATTEMPT_FILE;
use crate::settings::{Project, RecordingMode};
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

#[derive(Clone)]
pub(super) struct Stored {
    pub recording: Recording,
    /// Where it belongs among the project's recordings, if it does.
    pub home: Option<PathBuf>,
    /// Whether that file has yet to be written.
    pub is_unsaved: bool,
    pub warning: Option<String>,
}

impl Stored {
    pub fn new(recording: Recording, home: Option<PathBuf>, is_unsaved: bool) -> Self {
        Self { recording, home, is_unsaved, warning: None }
    }

    /// Writes it into the attempt's `folder` in the run, and into the project if it is new there.
    pub fn save(&mut self, folder: &Path, project: &Project) -> Result<()> {
        const LARGE: usize = 1 << 20;
        if let Some(home) = &self.home
            && mem::take(&mut self.is_unsaved)
            && self.recording.save(home)? > LARGE
        {
            let home = project.show(home);
            self.warning =
                Some(format!("the recording `{home}` is over 1 MiB, which is a lot to commit"));
        }
        self.recording.save(&folder.join(ATTEMPT_FILE)).map(drop)
    }
}

pub(super) fn action(plan: &Plan<'_>, number: u32) -> Action {
    let (scope, Plan { fingerprint, inputs, .. }) = (plan.scope, plan);
    let action = in_project(plan, number);
    match &scope.context.regrade {
        Some(run) => in_run(scope, fingerprint, run.attempt(scope.test, number), action),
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
    let lacking = rules
        .find(|(rule, negated, _)| !real_results.iter().any(|result| result.is_of(rule, *negated)));
    let Some((rule, negated, gap)) = lacking else { return action };
    let why =
        format!("the recording cannot tell whether {}: {}", rule.describe(negated), gap.cause());
    Action::Live { why: Problem::new(why), earlier_cost: transcript.cost_usd }
}

fn in_project(plan: &Plan<'_>, number: u32) -> Action {
    let (scope, fingerprint) = (plan.scope, &plan.fingerprint);
    let Scope { test, context, .. } = scope;
    let (project, mode) = (context.project(), context.settings.run.recordings);
    let path = context.store.path(test, number);
    let name = project.show(&path);
    let found = Recording::load(&path, &name);
    let earlier_cost = found.as_ref().ok().and_then(|found| found.as_ref()?.transcript.cost_usd);
    let replay = |recording, is_unsaved| {
        Action::Replay(Box::new(Stored::new(recording, Some(path), is_unsaved)))
    };
    let why = match (mode, found) {
        (RecordingMode::Off | RecordingMode::Refresh, _) => {
            return Action::Live {
                why: Problem::new(format!("`recordings` is `{mode}`")),
                earlier_cost,
            };
        }
        (_, Err(problem)) => {
            let hint = scope.hint("restore it, or record it anew", RecordingMode::Refresh);
            return Action::Impossible(problem.note(hint));
        }
        (_, Ok(None)) => "there is no recording".to_owned(),
        (_, Ok(Some(recording))) => match changes_since(&recording, plan) {
            changes if changes.is_empty() => return replay(recording, false),
            changes => format!("the recording is stale: {}", in_short(changes)),
        },
    };
    let why = Problem::new(why).at(Location::file(name));

    // Under `replay` a test must have its own recording, or it would pass here and fail in CI.
    // A baseline may use the skill's, or those committed at its revision.
    let only_replays = mode == RecordingMode::Replay;
    let others = match only_replays && test.variant.is_none() {
        true => Vec::new(),
        false => context.store.alike(test, number, fingerprint),
    };
    // An entry of a matrix that names no model must not adopt that of another entry.
    let fits = |recording: &Recording| {
        (test.name.entry.is_none() || recording.was_asked_for_by(&context.settings))
            && changes_since(recording, plan).is_empty()
    };
    match others.into_iter().find(fits) {
        Some(mut recording) => {
            recording.test = test.name.to_string();
            replay(recording, !only_replays)
        }
        None if only_replays => {
            Action::Impossible(why.note(scope.hint("record it", RecordingMode::Auto)))
        }
        None => Action::Live { why, earlier_cost },
    }
}

/// The attempt in a finished run's `folder`, whatever has changed since.
fn in_run(
    scope: Scope<'_>,
    fingerprint: &Fingerprint,
    folder: Option<PathBuf>,
    in_project: Action,
) -> Action {
    let path = folder.map(|folder| folder.join(ATTEMPT_FILE));
    let load = |path: PathBuf| Recording::load(&path, &scope.context.project().show(&path));
    let mut recording = match path.map_or(Ok(None), load) {
        Ok(Some(recording)) => recording,
        Ok(None) => {
            return Action::Impossible(Problem::new("that run has no finished attempt to grade"));
        }
        Err(problem) => return Action::Impossible(problem),
    };
    if scope.context.settings.run.recordings == RecordingMode::Refresh {
        recording.verdicts.clear();
    }
    // If the project has the same attempt, they share their verdicts and none is paid for twice.
    if let Action::Replay(mut same) = in_project
        && same.recording.transcript == recording.transcript
        && same.recording.files == recording.files
    {
        same.recording.verdicts.extend(recording.verdicts);
        return Action::Replay(same);
    }
    let changes = staleness(scope, fingerprint, &recording);
    let warning = (!changes.is_empty())
        .then(|| format!("since this attempt was made, {}", in_short(changes)));
    Action::Replay(Box::new(Stored { warning, ..Stored::new(recording, None, false) }))
}

/// The user's programs are called only if nothing else has changed, since that takes longest.
fn changes_since(recording: &Recording, plan: &Plan<'_>) -> Vec<String> {
    let changes = staleness(plan.scope, &plan.fingerprint, recording);
    if !changes.is_empty() {
        return changes;
    }
    let change = change_in_programs(&recording.programs, &plan.repeater());
    Vec::from_iter(change.unwrap_or_else(|problem| Some(problem.message)))
}

fn staleness(scope: Scope<'_>, fingerprint: &Fingerprint, recording: &Recording) -> Vec<String> {
    recording.staleness(fingerprint, &scope.test.skill.staged_name(), &scope.context.settings)
}

fn in_short(mut changes: Vec<String>) -> String {
    const SHOWN: usize = 5;
    let more = changes.len().saturating_sub(SHOWN);
    changes.truncate(SHOWN);
    changes.extend((more > 0).then(|| format!("and {more} more")));
    changes.join(", ")
}
