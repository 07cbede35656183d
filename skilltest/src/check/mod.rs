//! From an attempt to verdicts: by rule, by a judge, and against a snapshot.

mod command;
mod judge;
mod lint;
mod mechanical;
pub(crate) mod panics;
mod scorecard;
mod snapshot;
mod suspect;
mod tally;
mod unused;
mod verdict;

pub(crate) use self::judge::{
    Briefing, Calibration, Judge, JudgeRequest, Question, Undecided, judge_claims,
};
pub(crate) use self::lint::{Lint, lint_skill};
pub(crate) use self::mechanical::RuleChecker;
pub(crate) use self::scorecard::Scorecard;
pub(crate) use self::snapshot::{Snapshot, SnapshotDiff, SnapshotState};
pub(crate) use self::suspect::suspect_pass;
pub(crate) use self::tally::Tally;
pub(crate) use self::unused::unused_files;
pub(crate) use self::verdict::{Finding, Verdict};
