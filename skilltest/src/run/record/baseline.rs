//! The attempts of a case on its skill's baseline.

use serde::{Deserialize, Serialize};

use super::attempt::{AttemptRecord, check_rates};
use crate::statistics::Rate;
use crate::suite::Variant;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BaselineRecord {
    /// In words.
    pub against: String,
    /// The folder of its attempts in the case's.
    pub arm: String,
    pub attempts: Vec<AttemptRecord>,
}

impl BaselineRecord {
    pub fn is_without(&self) -> bool {
        self.arm == Variant::Without.name()
    }

    pub fn passing(&self) -> impl Iterator<Item = &str> {
        let verdicts = || self.attempts.iter().flat_map(|attempt| &attempt.verdicts);
        let is_about_loading = move |check: &str| {
            verdicts().any(|verdict| verdict.text == check && verdict.is_about_loading)
        };
        let rates = check_rates(&self.attempts).into_iter();
        rates
            .filter(move |(check, rate)| rate.hits == rate.of && !is_about_loading(check))
            .map(|(check, _)| check)
    }

    /// The checks that an attempt of either side passed. One that erred is no sample. That a
    /// missing skill does not load is no gain, so without it such checks do not count.
    pub fn score(&self, attempt: &AttemptRecord) -> Option<Rate> {
        let verdicts = attempt
            .verdicts
            .iter()
            .filter(|verdict| !(verdict.is_about_loading && self.is_without()));
        Some(Rate::of(verdicts.map(|verdict| verdict.passed)))
            .filter(|rate| attempt.errors.is_empty() && rate.of > 0)
    }
}
