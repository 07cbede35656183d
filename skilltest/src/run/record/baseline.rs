//! The attempts of a case on its skill's baseline.

use serde::{Deserialize, Serialize};

use super::attempt::{AttemptRecord, tally_of};
use crate::attempt::Preference;
use crate::check::Verdict;
use crate::problem::Problem;
use crate::suite::Variant;
use crate::tally::{CheckChange, Mark, score};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BaselineRecord {
    /// What the baseline is, in words.
    pub against: String,
    /// The name of the folder of the baseline's attempts, inside the case's folder.
    pub arm: String,
    pub attempts: Vec<AttemptRecord>,
    /// The attempts that were made only to confirm a regression.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<AttemptRecord>,
    /// The checks whose results differ on the current skill. `None` if the run did not store them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<CheckChange>>,
    /// The blind comparison's result for each pair of attempts. `None` for a pair not compared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<Option<Preference>>,
    /// Why a requested blind comparison was not made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncompared: Option<Problem>,
}

impl BaselineRecord {
    pub fn is_without(&self) -> bool {
        self.arm == Variant::Without.name()
    }

    /// The checks that passed in every attempt, except those about loading the skill.
    pub fn passing(&self) -> impl Iterator<Item = String> {
        let verdicts = self.attempts.iter().flat_map(|attempt| &attempt.verdicts);
        let of_loading = Vec::from_iter(
            verdicts.filter(|verdict| verdict.is_about_loading).map(|verdict| verdict.text.clone()),
        );
        let checks = tally_of(&self.attempts, "").checks.into_iter();
        checks
            .filter(|check| check.rate().is_full())
            .map(|check| check.title)
            .filter(move |title| !of_loading.contains(title))
    }

    /// The marks by which an attempt of either arm is compared. If the baseline has no skill,
    /// checks about loading are left out, since the baseline could never pass them.
    pub fn compared_marks(&self, attempt: &AttemptRecord) -> Vec<Mark> {
        let compared = attempt
            .verdicts
            .iter()
            .filter(|verdict| !(verdict.is_about_loading && self.is_without()));
        compared.map(Verdict::mark).filter(|mark| !mark.weight.is_bonus()).collect()
    }

    /// The score of `compared_marks`, or `None` if the attempt had an error.
    pub fn score(&self, attempt: &AttemptRecord) -> Option<f64> {
        score(&self.compared_marks(attempt)).filter(|_| attempt.errors.is_empty())
    }
}
