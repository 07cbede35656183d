//! Finds the thresholds of a test, in its suite or else in the settings.

use crate::settings::RunSettings;
use crate::suite::{Task, Test};
use crate::tally::Thresholds;

/// What `test` needs in order to pass. `test` is `None` for a Rust case known only by its tally.
pub(crate) fn thresholds_of(test: Option<&Test>, run: &RunSettings) -> Thresholds {
    if let Some(Task::Trigger(trigger)) = test.map(|test| &test.task) {
        let loads = trigger.threshold.unwrap_or(run.trigger_threshold).0;
        let min_pass_rate = if trigger.should_trigger { loads } else { 1.0 - loads };
        return Thresholds {
            min_score: None,
            min_pass_rate,
            is_exclusive: !trigger.should_trigger,
        };
    }
    let grading = test.and_then(Test::case).map(|case| &case.grading);
    // The `min_score` setting skips Rust bodies, where a failed assertion ends the case.
    let min_score = grading
        .and_then(|grading| grading.min_score.or(grading.body.is_none().then_some(run.min_score)));
    Thresholds {
        min_score: min_score.map(|share| share.0).filter(|share| *share < 1.0),
        min_pass_rate: grading
            .and_then(|grading| grading.min_pass_rate)
            .unwrap_or(run.min_pass_rate)
            .0,
        is_exclusive: false,
    }
}
