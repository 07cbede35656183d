//! Runs an eval case: every check must pass, on enough of its attempts.

use super::baseline::baseline_of;
use super::body::Body;
use super::grade::Grader;
use super::obtain::{Obtained, Ready, obtain};
use super::plan::plan;
use super::schedule::Schedule;
use super::scope::Scope;
use super::{blind, new_checks};
use crate::run::{BaselineRecord, Record, RunFolder, Stage, Status};
use crate::suite::{Case, Variant};

pub(super) fn run(
    scope: Scope<'_>,
    case: &Case,
    body: Option<Body<'_>>,
    run: &RunFolder,
) -> Record {
    let record = scope.blank_record();
    let (baseline, against) = match baseline_of(scope.test, scope.context) {
        Ok(Some(baseline)) => baseline,
        Ok(None) => return attempts(scope, record, case, body, run).0,
        Err(problem) => return record.with_error(Stage::Staging.error(problem)),
    };
    // The baseline comes first: the recording that is about to go stale may be the one that it needs.
    // What goes wrong in its attempts stays out of the test's own outcome.
    let (old, old_attempts) =
        attempts(Scope { test: &baseline, ..scope }, record.clone(), case, body, run);
    if let Some(error) = old.error {
        return record.with_error(error);
    }
    let arm = baseline.variant.as_ref().map(Variant::name).unwrap_or_default();
    let compared = BaselineRecord { against, arm, attempts: old.attempts, ..Default::default() };
    let record = Record { baseline: Some(compared), spent: old.spent, saved: old.saved, ..record };
    let (mut record, new_attempts) = attempts(scope, record, case, body, run);
    record.secrets = record.secrets.with(old.secrets.secrets().iter().cloned());
    new_checks::note(scope, &mut record, &baseline);
    blind::compare(scope, new_attempts, &old_attempts, &mut record, run);
    record
}

/// Plans, obtains and grades the attempts on one version of the skill, and adds them to `record`.
/// They are also returned, if they are to be compared, with `None` for each that erred.
fn attempts(
    scope: Scope<'_>,
    mut record: Record,
    case: &Case,
    body: Option<Body<'_>>,
    run: &RunFolder,
) -> (Record, Vec<Option<Ready>>) {
    let plan = match plan(scope) {
        Ok(plan) => plan,
        Err(error) => return (record.with_error(error), Vec::new()),
    };
    record.secrets = plan.inputs.secrets.clone();
    let mut kept = Vec::new();
    let is_repeated = plan.runs > 1 || scope.test.variant.is_some() || record.baseline.is_some();
    let grader = Grader { case, body, scope, timeout: plan.job.timeout, is_repeated, run };

    let tally = Schedule::of(&plan).follow(|number, action| {
        let Obtained { record: obtained, mut ready, spent, saved } =
            obtain(&plan, number, action, &record.attempts, run);

        let is_first = record.attempts.iter().all(|earlier| !earlier.errors.is_empty());
        let grade = ready.as_mut().map(|ready| grader.grade(ready, is_first)).unwrap_or_default();
        kept.extend(scope.context.settings.run.blind_comparison.then_some(ready));

        (record.spent, record.saved) = (record.spent + spent, record.saved + saved);
        grade.add_to(&mut record, obtained).passed()
    });
    let status = match tally.reaches_threshold() {
        Some(true) if !record.awaits_review() => Status::Passed,
        Some(_) => Status::Failed,
        None => Status::Error,
    };
    (Record { status, runs: plan.runs, min_pass_rate: Some(plan.threshold), ..record }, kept)
}
