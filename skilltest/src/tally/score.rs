//! Scores an attempt. All weights, thresholds, bonus checks and Forge criteria are applied here.

use crate::statistics::Rate;
use crate::suite::Weight;

/// The result of one check in one attempt.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    /// Identifies the check by its rule or its sentence, so that a new title changes nothing.
    pub key: String,
    pub title: String,
    pub weight: Weight,
    pub passed: bool,
    /// The share of its weight that the check earned, if its rule can be met in part.
    pub credit: Option<f64>,
}

/// What a test needs in order to pass. Thresholds are applied when a tally is read, and not stored.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    /// The score that an attempt needs. `None` if every check must pass.
    pub min_score: Option<f64>,
    /// The share of the attempts that must pass.
    pub min_pass_rate: f64,
    /// Whether the rate must exceed `min_pass_rate`, as for a query that must not trigger.
    pub is_exclusive: bool,
}

impl Thresholds {
    pub const ALL: Self = Self { min_score: None, min_pass_rate: 1.0, is_exclusive: false };

    /// Whether enough of the attempts with these outcomes passed.
    pub fn are_met_by(self, passes: impl IntoIterator<Item = bool>) -> bool {
        let margin = if self.is_exclusive { ROUNDING } else { -ROUNDING };
        Rate::of(passes).share().is_none_or(|share| share >= self.min_pass_rate + margin)
    }
}

/// The tolerance for rounding errors, since weights such as 0.1 and 0.7 do not add up exactly.
const ROUNDING: f64 = 1e-9;

/// The share of the total weight that `marks` earned. `None` if the total weight is zero.
pub(crate) fn score(marks: &[Mark]) -> Option<f64> {
    let (mut earned, mut total) = (0.0, 0.0);
    for Mark { weight, credit, passed, .. } in marks {
        earned += weight.share * credit.unwrap_or(f64::from(*passed));
        total += weight.share;
    }
    (total > 0.0).then(|| earned / total)
}

/// Whether a check failed that must pass whatever the score.
pub(crate) fn has_fatal_failure(marks: &[Mark], min_score: Option<f64>) -> bool {
    let is_needed =
        |weight: Weight| weight.is_required || (min_score.is_none() && !weight.is_bonus());
    marks.iter().any(|mark| !mark.passed && is_needed(mark.weight))
}

/// Whether an attempt with these `marks` passes.
pub(crate) fn is_enough(marks: &[Mark], min_score: Option<f64>) -> bool {
    let reaches = |(score, least): (f64, f64)| score >= least - ROUNDING;
    !has_fatal_failure(marks, min_score) && score(marks).zip(min_score).is_none_or(reaches)
}
