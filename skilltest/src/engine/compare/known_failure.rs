//! Failures that do not fail the run, since their author expects them or the baseline excuses them.

use crate::run::{Record, Status};
use crate::suite::Test;

pub(crate) fn note(record: Record, test: &Test) -> Record {
    let expected = test.marks().and_then(|marks| marks.expect_failure.clone());
    if record.status == Status::Passed && expected.is_some() {
        return Record { status: Status::Failed, is_unexpected_pass: true, ..record };
    }
    if record.status != Status::Failed {
        return record;
    } else if record.awaits_review() {
        return Record { is_failure_expected: expected.is_some(), ..record };
    }
    let reason = match expected {
        Some(reason) if reason.is_empty() => Some("it is marked `expect_failure`".to_owned()),
        reason => reason.or(record.known_failure.clone()),
    };
    // An undecided check is never a known failure, since it may hide a new one.
    if reason.is_some() && !record.errors().is_empty() {
        return Record { known_failure: None, ..record }.undecided();
    }
    Record { known_failure: reason, ..record }
}
