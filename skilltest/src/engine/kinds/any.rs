//! Runs one test of any kind, and returns its record.

use std::time::Instant;

use super::{lint, measured, retrieval};
use crate::engine::context::Context;
use crate::engine::grade::body::Body;
use crate::engine::grade::trigger;
use crate::engine::scope::Scope;
use crate::problem::Problem;
use crate::run::{Record, RunFolder, Stage};
use crate::settings::RecordingMode;
use crate::suite::{Case, Task, Test, Trigger};

pub(crate) fn run(scope: Scope<'_>, body: Option<Body<'_>>, run: &RunFolder) -> Record {
    let (Scope { test, context, .. }, started) = (scope, Instant::now());
    let blank = || scope.blank_record();
    let record = match &test.task {
        Task::Load(problem) => blank().with_error(Stage::Load.error(problem.clone())),
        Task::Lint => blank().with_only(lint::run(&test.skill, &context.catalogue)),
        Task::Eval(case) if case.grading.is_empty() && case.blocker.is_none() => {
            blank().with_error(Stage::Load.error(nothing_to_check().at(test.origin.location())))
        }
        Task::Trigger(query) if trigger::inapplicable(query, &test.skill).is_some() => {
            let problem = trigger::inapplicable(query, &test.skill).expect("it was just found");
            blank().with_error(Stage::Load.error(problem.at(test.origin.location())))
        }
        Task::Gate => unreachable!("a gate is run with its cases"),
        Task::Eval(_) | Task::Trigger(_) => measured::run(scope, body, run),
        Task::Retrieval(retrieval) => match retrieval::run(test, retrieval, context) {
            Ok(attempt) => blank().with_only(attempt),
            Err(error) => blank().with_error(error),
        },
    };
    record.concluded(started.elapsed())
}

/// Cheap, since it is decided while listing.
pub(crate) fn reason_to_skip(test: &Test, context: &Context) -> Option<Problem> {
    let only_replays = context.overrides.regrade.is_some()
        || context.settings.run.recordings == RecordingMode::Replay;
    if let Some(reason) = test.marks().and_then(|marks| marks.skip.as_deref()) {
        return Some(Problem::new(if reason.is_empty() { "it is marked `skip`" } else { reason }));
    }
    match &test.task {
        Task::Eval(Case { blocker: Some(_), .. })
        | Task::Trigger(Trigger { blocker: Some(_), .. }) => None,
        Task::Eval(case) if case.grading.is_empty() => Some(nothing_to_check()),
        Task::Trigger(query) if trigger::inapplicable(query, &test.skill).is_some() => {
            trigger::inapplicable(query, &test.skill)
        }
        // In CI nobody reads why a test was skipped, so the lack of an agent is an error there.
        _ if !test.needs_agent() || only_replays || context.project().environment.is_on("CI") => {
            None
        }
        _ => context.agent().err().filter(|_| !context.has_recording(test)),
    }
}

fn nothing_to_check() -> Problem {
    Problem::new("the case has nothing to check")
        .note("give it `expectations`, or an `expected_output`")
}
