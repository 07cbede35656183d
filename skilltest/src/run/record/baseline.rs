//! The attempts of a case on its skill's baseline.

use serde::{Deserialize, Serialize};

use super::attempt::{AttemptRecord, check_rates};
use crate::attempt::Preference;
use crate::problem::Problem;
use crate::statistics::Rate;
use crate::suite::Variant;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BaselineRecord {
    /// What the baseline is, in words.
    pub against: String,
    /// The name of the folder that holds its attempts, inside the case's folder.
    pub arm: String,
    pub attempts: Vec<AttemptRecord>,
    /// The checks that fail today, and that the baseline did not have or passed in its own time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub new_checks: Vec<String>,
    /// From a blind comparison, one for each pair of attempts. `None` if the pair was not compared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<Option<Preference>>,
    /// Why that comparison was asked for and not made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncompared: Option<Problem>,
}

impl BaselineRecord {
    pub fn is_without(&self) -> bool {
        self.arm == Variant::Without.name()
    }

    /// The checks that passed in every attempt, except those about loading the skill.
    pub fn passing(&self) -> impl Iterator<Item = String> {
        let rates = check_rates(&self.attempts).into_iter();
        rates
            .filter(|(rate, verdict)| rate.holds() && !verdict.is_about_loading)
            .map(|(rate, _)| rate.check)
    }

    /// The share of checks that an attempt of either arm passed, or `None` if it erred. If the
    /// baseline has no skill, checks about loading are left out, since it could never pass them.
    pub fn score(&self, attempt: &AttemptRecord) -> Option<Rate> {
        let counted =
            attempt.verdicts.iter().filter(|v| !(v.is_about_loading && self.is_without()));
        let rate = Rate::of(counted.map(|verdict| verdict.passed));
        (attempt.errors.is_empty() && rate.of > 0).then_some(rate)
    }
}
