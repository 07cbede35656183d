//! Runs an eval case or a trigger: on the skill as it is, and on the baseline if there is one.

use crate::engine::compare::arm::Arm;
use crate::engine::compare::blind;
use crate::engine::compare::confirm::compare_arms;
use crate::engine::grade::body::Body;
use crate::engine::plan::baseline::{BaselineTest, baseline_of, confirms_failures};
use crate::engine::scope::Scope;
use crate::problem::Problem;
use crate::run::{BaselineRecord, Record, RunFolder, Stage, Status, TestError};
use crate::suite::Variant;
use crate::tally::Tally;

pub(crate) fn run(scope: Scope<'_>, body: Option<Body<'_>>, run: &RunFolder) -> Record {
    match baseline_of(scope.test, scope.context) {
        Ok(baseline) => run_against(
            scope,
            baseline,
            confirms_failures(scope.test, &scope.context.settings.run),
            body,
            run,
        ),
        Err(problem) => scope.blank_record().with_error(Stage::Staging.error(problem)),
    }
}

/// If the test `confirms` its failures, only a regression from the `baseline` is the skill's fault.
pub(crate) fn run_against(
    scope: Scope<'_>,
    baseline: Option<BaselineTest>,
    confirms: bool,
    body: Option<Body<'_>>,
    run: &RunFolder,
) -> Record {
    let record = match &baseline {
        None => Arm::measure(scope, body, false, run).map(|arm| arm.record),
        Some(baseline) => compared(scope, baseline, confirms, body, run),
    };
    record.unwrap_or_else(|error| scope.blank_record().with_error(error))
}

fn compared<'a>(
    scope: Scope<'a>,
    baseline: &'a BaselineTest,
    confirms: bool,
    body: Option<Body<'a>>,
    run: &'a RunFolder,
) -> Result<Record, TestError> {
    let measure_old = || Arm::measure(Scope { test: &baseline.test, ..scope }, body, true, run);
    // A case's baseline comes first, since the recording that is about to be replaced may be the one that it needs.
    let old = scope.test.case().map(|_| measure_old()).transpose()?;
    let mut new = Arm::measure(scope, body, true, run)?;
    let has_failed = |tally: &Tally| {
        !tally.passes(new.plan.thresholds()) || !tally.passes_overall(new.plan.thresholds())
    };
    let mut old = match old {
        Some(old) => old,
        None if new.record.tally.as_ref().is_some_and(has_failed) => measure_old()?,
        None => return Ok(new.record),
    };
    let confirms = confirms && !matches!(baseline.test.variant, Some(Variant::Without));
    let changes = compare_arms(&mut old, &mut new, confirms, run);
    let (mut record, old_record) = (new.record, old.record);
    // Without the baseline's side, a failure is neither confirmed nor excused.
    if let Some(error) = old_record
        .errors()
        .first()
        .filter(|_| confirms && changes.is_none() && record.status == Status::Failed)
    {
        let problem =
            Problem::new(format!("the baseline could not be tested: {}", error.problem.message));
        record =
            record.with_error(Stage::Comparison.error(problem.notes(error.problem.notes.clone())));
    }
    record.secrets = record.secrets.with(old_record.secrets.secrets().iter().cloned());
    (record.spent, record.saved) =
        (record.spent + old_record.spent, record.saved + old_record.saved);
    record.baseline = Some(BaselineRecord {
        against: baseline.against.clone(),
        arm: baseline.test.variant.as_ref().map(Variant::name).unwrap_or_default(),
        attempts: old_record.attempts,
        further: old_record.further,
        changes: Some(changes.unwrap_or_default()),
        ..BaselineRecord::default()
    });
    blind::add_preferences(scope, new.outputs, &old.outputs, &mut record, run);
    Ok(match lack_in_comparison(&record).filter(|_| record.status == Status::Passed) {
        Some(problem) => record.with_error(Stage::Comparison.error(problem)),
        None => record,
    })
}

/// Why a case could not be compared with its baseline, though the settings ask for that.
fn lack_in_comparison(record: &Record) -> Option<Problem> {
    let baseline = record.baseline.as_ref().filter(|_| record.trigger.is_none())?;
    let errors: Option<Vec<_>> =
        baseline.attempts.iter().map(|attempt| attempt.errors.first()).collect();
    let (what, cause) = match errors.as_deref() {
        Some([first, ..]) => ("could not be compared with", &first.problem),
        _ => ("lacks its blind comparison with", baseline.uncompared.as_ref()?),
    };
    let message = format!("the case passed, but {what} {}: {}", baseline.against, cause.message);
    Some(Problem { message, ..cause.clone() })
}
