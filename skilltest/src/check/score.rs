//! Weighs verdicts. Weights, thresholds, bonus items and Forge's criteria all end here.

use super::verdict::Verdict;

/// The share of their weight that `verdicts` have earned. `None` if nothing in them is weighed.
pub(crate) fn score(verdicts: &[Verdict]) -> Option<f64> {
    let (mut earned, mut total) = (0.0, 0.0);
    for Verdict { weight, credit, passed, .. } in verdicts {
        earned += weight.unwrap_or(0.0) * credit.unwrap_or(f64::from(*passed));
        total += weight.unwrap_or(0.0);
    }
    (total > 0.0).then(|| earned / total)
}

/// Whether a check has failed that no other can make up for.
pub(crate) fn has_fatal_failure(verdicts: &[Verdict]) -> bool {
    verdicts.iter().any(|verdict| !verdict.passed && !verdict.is_optional)
}

pub(crate) fn is_enough(verdicts: &[Verdict], min_score: Option<f64>) -> bool {
    // Weights such as 0.1 and 0.7 do not add up exactly.
    let reaches = |(score, least): (f64, f64)| score >= least - 1e-9;
    !has_fatal_failure(verdicts) && score(verdicts).zip(min_score).is_none_or(reaches)
}
