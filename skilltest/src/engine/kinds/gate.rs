//! A skill's gate: the test that holds its cases, taken together, against `fail_on_regression` and
//! `min_gain`.
//!
//! A test runner may start the gate before those cases, and in another process. So the gate runs each
//! case that has no result yet, and leaves that result for the case's own test.

use std::fs;

use crate::check::Verdict;
use crate::engine::scope::Scope;
use crate::files::{digest, disk};
use crate::problem::{OrProblem, Result};
use crate::run::{AttemptRecord, Gates, Record, RunFolder, Stage, Status, Summary};
use crate::suite::Test;

/// Who wants the result of a case.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WantedBy {
    ItsOwnTest,
    Gate,
}

/// The result that the other side has left for `case`, or else that of `run`. A test that asks again
/// runs again, as nextest's retries do.
pub(crate) fn run_once(
    case: &Test,
    wanted_by: WantedBy,
    folder: &RunFolder,
    run: impl FnOnce() -> Result<Record>,
) -> Result<Record> {
    let [lock, result, unclaimed] = ["running", "result", "unclaimed"]
        .map(|extension| folder.working_file(&digest(case.name.to_string()), extension));
    let _lock = disk::lock_file(&lock)?;
    let may_reuse = wanted_by == WantedBy::Gate || unclaimed.exists();
    if may_reuse && let Some(record) = disk::read_json(&result)? {
        if wanted_by == WantedBy::ItsOwnTest {
            fs::remove_file(&unclaimed).or_cannot("remove", &unclaimed)?;
        }
        return Ok(record);
    }
    let record = run()?;
    disk::write_json(&result, &record)?;
    if wanted_by == WantedBy::Gate {
        disk::create(&unclaimed, "")?;
    }
    Ok(record)
}

/// The record of the gate, from the records of its `cases`.
pub(crate) fn decide(scope: Scope<'_>, cases: &[Record]) -> Record {
    let gates = Gates::of(&scope.context.settings.run);
    let mut attempt = AttemptRecord { number: 1, ..AttemptRecord::default() };
    let problems = match Summary::all(cases).first() {
        Some(summary) => gates.apply(summary, &|| scope.context.count_comparisons()),
        None => vec![Gates::uncompared(&scope.test.name.skill)],
    };
    for (status, problem) in problems {
        match status {
            Status::Failed => attempt.verdicts.push(Verdict {
                text: problem.message,
                evidence: problem.notes.join("\n"),
                ..Verdict::default()
            }),
            _ => attempt.errors.push(Stage::Comparison.error(problem)),
        }
    }
    scope.blank_record().with_only(attempt)
}
