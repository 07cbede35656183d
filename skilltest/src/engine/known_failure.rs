//! Failures that do not fail the run: those that their author expects, and those that are not new.

use crate::run::{BehaviourChange, Record, Status};
use crate::settings::{FailOn, RunSettings};
use crate::suite::Test;

pub(super) fn note(record: Record, test: &Test, settings: &RunSettings) -> Record {
    let expected = test.marks().and_then(|marks| marks.expect_failure.clone());
    if record.status == Status::Passed && expected.is_some() {
        return Record { status: Status::Failed, is_unexpected_pass: true, ..record };
    }
    if record.status != Status::Failed || record.awaits_review() {
        return record;
    }
    let is_old = || {
        BehaviourChange::of_record(&record).is_some_and(|change| change.newly_failing.is_empty())
    };
    let reason = match expected {
        Some(reason) if reason.is_empty() => Some("it is marked `expect_failure`".to_owned()),
        None => (settings.fail_on == FailOn::New && is_old())
            .then(|| "it fails on the baseline too".to_owned()),
        reason => reason,
    };
    // What could not be decided is never expected, and may hide a new failure.
    if reason.is_some() && !record.errors().is_empty() {
        return record.undecided();
    }
    Record { known_failure: reason, ..record }
}
