//! Compares the two arms of a test, and makes further attempts until each failure is known to be a
//! regression or not.

use super::arm::Arm;
use super::old_suite::OldSide;
use super::tallies;
use crate::engine::plan::cost::{CostEstimator, Need};
use crate::engine::plan::thresholds::thresholds_of;
use crate::engine::scope::Scope;
use crate::problem::{Problem, count, quoted};
use crate::run::{Record, RunFolder, Stage, Status};
use crate::settings::RecordingMode;
use crate::tally::{CheckChange, GateOutcome, TallyComparison, Trend, compare};

/// Returns the checks that changed, or `None` if an arm has no graded attempt. With `confirms`, it
/// makes further attempts, and sets the outcome in the record of the `new` arm.
pub(crate) fn compare_arms(
    old: &mut Arm<'_>,
    new: &mut Arm<'_>,
    confirms: bool,
    run: &RunFolder,
) -> Option<Vec<CheckChange>> {
    let (scope, thresholds, old_side) =
        (new.plan.scope, new.plan.thresholds(), OldSide::of(old.plan.scope));
    let confirms = confirms && new.record.status.is_decided();
    let mut obstacle = None;
    let comparison = loop {
        let new_tally = new.record.tally.as_ref()?;
        let old_tally = old_side.applied_to(old.record.tally.as_ref()?, new_tally);
        let is_new = old_side.committed.as_ref().is_none_or(|committed| {
            (&committed.attempts, &committed.checks) != (&old_tally.attempts, &old_tally.checks)
        });
        // Store the tallies after each further attempt, since the run may be stopped at any time.
        let stored = if is_new {
            tallies::store(old.plan.scope, &old_tally, &old.record.secrets, run)
        } else {
            Ok(())
        };
        let stored =
            stored.and_then(|()| tallies::store(scope, new_tally, &new.record.secrets, run));

        let comparison =
            compare(Some(&old_tally), new_tally, thresholds, &|| scope.context.count_tests());
        let made = (old.record.further.len() + new.record.further.len()) as u32;
        if !confirms
            || comparison.outcome != GateOutcome::Unconfirmed
            || made >= TallyComparison::MAX_FURTHER_ATTEMPTS
        {
            break comparison;
        }
        let arm_result = stored.and_then(|()| {
            if comparison.needs_old_attempt() { old.add_attempt() } else { new.add_attempt() }
        });
        if let Err(problem) = arm_result {
            obstacle = Some(problem);
            break comparison;
        }
    };
    if let Some(tally) = new.record.tally.clone() {
        new.record.note_flakiness(&tally, thresholds);
    }
    if confirms {
        apply(&comparison, obstacle, &mut new.record, scope);
    }
    Some(comparison.checks.into_iter().filter(|check| check.trend != Trend::Same).collect())
}

/// Sets the status of `record` from `comparison`. `obstacle` is what prevented a further attempt.
fn apply(
    comparison: &TallyComparison,
    obstacle: Option<Problem>,
    record: &mut Record,
    scope: Scope<'_>,
) {
    let has_flaky_check = comparison.checks.iter().any(|check| check.trend == Trend::Flaky);
    match comparison.outcome {
        GateOutcome::Fails => (record.status, record.flaky) = (Status::Failed, None),
        // A snapshot fails its test until it is reviewed, whatever the checks say.
        _ if record.awaits_review() => {}
        GateOutcome::Passes => {}
        GateOutcome::Unconfirmed => {
            record.flaky = None;
            record.error = Some(Stage::Comparison.error(unconfirmed(comparison, obstacle, scope)));
            (record.status, record.stage) = (Status::Error, Some(Stage::Comparison));
        }
        GateOutcome::Excused if has_flaky_check => {
            record.flaky = record.tally.as_ref().map(|tally| {
                tally.pass_rate(thresholds_of(Some(scope.test), &scope.context.settings.run))
            });
            record.known_failure = Some("no check has regressed, and some are flaky".to_owned());
        }
        GateOutcome::Excused => {
            record.known_failure = Some("it fails on the baseline too".to_owned())
        }
    }
}

fn unconfirmed(
    comparison: &TallyComparison,
    obstacle: Option<Problem>,
    scope: Scope<'_>,
) -> Problem {
    let Scope { test, context, .. } = scope;
    let need = Need::of_attempts(comparison.attempts_to_confirm, test, &context.settings);
    let cost = CostEstimator::of([(test, context)].into_iter()).estimate(test, &need);
    let attempts = count(need.attempts as usize, "further attempt");
    // Under Cargo these settings may come from variables, so add them to the rerun command.
    let variables =
        ["SKILLTEST_BASELINE", "SKILLTEST_FAIL_ON", "SKILLTEST_MODEL"].into_iter().filter_map(
            |name| Some(format!("{name}={} ", quoted(context.project().environment.get(name)?))),
        );
    let command = scope.hint("settle it", RecordingMode::Auto).replacen(
        ": ",
        &format!(": {}", String::from_iter(variables)),
        1,
    );
    Problem::new("this may be a regression or luck, and it could not be confirmed")
        .notes(
            obstacle
                .map(|problem| format!("no further attempt could be made: {}", problem.message)),
        )
        .note(format!(
            "a real regression takes {attempts} to confirm, for about {cost}; luck takes fewer"
        ))
        .note(command)
}
