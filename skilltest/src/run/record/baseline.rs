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
    /// The name of the folder that holds its attempts, inside the case's folder.
    pub arm: String,
    pub attempts: Vec<AttemptRecord>,
    /// The attempts that were made only to confirm a regression.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub further: Vec<AttemptRecord>,
    /// The checks that do otherwise on the skill as it is. `None` if the run did not store them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<CheckChange>>,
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

    /// The verdicts by which an attempt of either arm is compared. If the baseline has no skill, checks
    /// about loading are left out, since it could never pass them.
    pub fn compared_marks(&self, attempt: &AttemptRecord) -> Vec<Mark> {
        let compared = attempt
            .verdicts
            .iter()
            .filter(|verdict| !(verdict.is_about_loading && self.is_without()));
        compared.map(Verdict::mark).filter(|mark| !mark.weight.is_bonus()).collect()
    }

    /// The score of those verdicts, or `None` if the attempt erred.
    pub fn score(&self, attempt: &AttemptRecord) -> Option<f64> {
        score(&self.compared_marks(attempt)).filter(|_| attempt.errors.is_empty())
    }
}
