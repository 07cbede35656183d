//! From an attempt to verdicts: by rule, by a judge, and against a snapshot.

mod evidence;
mod judge;
mod lint;
mod passage;
mod rules;
mod scorecard;
mod snapshot;
mod unused;
mod verdict;

pub(crate) use self::evidence::Evidence;
pub(crate) use self::judge::{
    Briefing, Calibration, Judge, JudgeRequest, LabelledCheck, Question, judge_claims, prefer,
};
pub(crate) use self::lint::{LintFindings, lint_skill};
pub(crate) use self::rules::{RuleChecker, suspect_pass};
pub(crate) use self::scorecard::Scorecard;
pub(crate) use self::snapshot::{Snapshot, SnapshotDiff, SnapshotState};
pub(crate) use self::unused::unused_files;
pub(crate) use self::verdict::{Finding, Verdict};
