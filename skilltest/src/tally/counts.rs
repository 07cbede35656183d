//! How often each check of a test passed, on one version of its skill.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::score::{Mark, Thresholds, is_enough};
use crate::mask::{Mask, Maskable};
use crate::statistics::Rate;
use crate::suite::Weight;

const PASSED: char = '+';
const FAILED: char = 'x';
/// Marks an attempt that was made before the check was added, and can no longer be graded.
const UNDECIDED: char = '?';

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub test: String,
    /// The id of the first attempt on this version. Tallies that share it are of the same version.
    pub skill_version: String,
    /// In a baseline's tally, the `skill_version` of the test's tally in the baseline's commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_for: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The id of each attempt, so that none is counted twice. An id is empty if it is unknown.
    pub attempts: Vec<String>,
    /// The ids of the recorded attempts, by number. These decide whether the test passes.
    pub recorded: BTreeMap<u32, String>,
    pub checks: Vec<CheckTally>,
    /// Whether the test may have had checks that are not listed.
    #[serde(skip)]
    pub is_partial: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckTally {
    #[serde(rename = "check")]
    pub title: String,
    /// See [`Mark::key`]. If the key is empty, the check is identified by its title.
    pub key: String,
    /// `PASSED`, `FAILED` or `UNDECIDED` for each attempt.
    results: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    weight: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    required: bool,
    /// The partial credit of the attempts that earned any, by their positions.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    credits: BTreeMap<usize, f64>,
}

impl Tally {
    /// Counts the attempt `id`. If it is counted already, `marks` replace its earlier results.
    pub fn add(&mut self, id: &str, marks: &[Mark]) {
        let position = self.position_for(id);
        // Bonus checks are not counted, since they cannot fail a test.
        for mark in marks.iter().filter(|mark| !mark.weight.is_bonus()) {
            let check = self.results_for(mark);
            check.describe(mark);
            check.set(position, mark);
        }
    }

    /// Adds the results that only `other` has. Both tallies must be of the same version.
    pub fn merge(&mut self, other: &Self) {
        for (theirs, id) in other.attempts.iter().enumerate().filter(|(_, id)| !id.is_empty()) {
            let position = self.position_for(id);
            for mark in other.marks_at(theirs) {
                let check = self.results_for(&mark);
                if check.passed_at(position).is_none() {
                    check.set(position, &mark);
                }
            }
        }
    }

    /// Drops the checks that the test no longer has. `marks` has a mark for each current check.
    pub fn keep_checks(&mut self, marks: &[Mark]) {
        let place = |check: &CheckTally| {
            marks
                .iter()
                .position(|mark| check.is(&mark.key, &mark.title) && !mark.weight.is_bonus())
        };
        self.checks.retain(|check| place(check).is_some());
        self.checks.sort_by_key(place);
    }

    /// Whether this tally has everything in `other`. It may list more recorded attempts, since a
    /// run's thresholds decide how many of them the run looks at.
    pub fn covers(&self, other: &Self) -> bool {
        other.recorded.iter().all(|(number, id)| self.recorded.get(number) == Some(id))
            && *self == Self { recorded: self.recorded.clone(), ..other.clone() }
    }

    /// Whether this tally is of the same version as the `recorded` attempts (ids by number).
    pub fn is_of_attempts(&self, recorded: &BTreeMap<u32, String>) -> bool {
        let is_counted = |id: &String| self.position_of(id).is_some();
        recorded.values().any(is_counted)
            && recorded
                .iter()
                .all(|(number, id)| is_counted(id) || !self.recorded.contains_key(number))
    }

    /// The tally to compare with for a commit whose tally is `committed`. If one of `baselines` is
    /// for that commit it is used, since it has the further attempts that a run made there.
    pub fn of_commit(committed: Option<&Self>, baselines: &[Self]) -> Option<Self> {
        let version = committed.map(|tally| &tally.skill_version);
        let is_of_commit = |tally: &&Self| {
            tally.stands_for.as_ref() == version || Some(&tally.skill_version) == version
        };
        let Some(baseline) = baselines.iter().find(is_of_commit) else {
            return committed.cloned();
        };
        let mut tally = baseline.clone();
        if let Some(committed) =
            committed.filter(|committed| committed.skill_version == tally.skill_version)
        {
            tally.merge(committed);
        }
        Some(tally)
    }

    /// This tally's results for the same check as `other`, which is from another tally.
    pub fn results_of(&self, other: &CheckTally) -> Option<&CheckTally> {
        self.checks.iter().find(|check| check.is(&other.key, &other.title))
    }

    /// Whether the test passes, which its recorded attempts decide.
    pub fn passes(&self, thresholds: Thresholds) -> bool {
        thresholds.are_met_by(self.recorded_positions().map(|at| self.passes_at(at, thresholds)))
    }

    /// Whether the test would pass if all attempts counted, and not only the recorded ones.
    pub fn passes_overall(&self, thresholds: Thresholds) -> bool {
        thresholds.are_met_by((0..self.attempts.len()).map(|at| self.passes_at(at, thresholds)))
    }

    /// How many attempts passed, recorded or not.
    pub fn pass_rate(&self, thresholds: Thresholds) -> Rate {
        Rate::of((0..self.attempts.len()).map(|at| self.passes_at(at, thresholds)))
    }

    /// Whether the attempt `id` passed. `None` if it is not counted here.
    pub fn outcome_of(&self, id: &str, thresholds: Thresholds) -> Option<bool> {
        Some(self.passes_at(self.position_of(id)?, thresholds))
    }

    pub(super) fn fails_in_a_recording(&self, check: &CheckTally) -> bool {
        self.recorded_positions().any(|at| check.passed_at(at) == Some(false))
    }

    /// Whether each check has one result for each attempt. Only an edited file breaks that.
    pub fn is_whole(&self) -> bool {
        self.checks
            .iter()
            .all(|check| check.results.is_ascii() && check.results.len() == self.attempts.len())
    }

    /// The position of the attempt `id`, which is added if it is new.
    fn position_for(&mut self, id: &str) -> usize {
        self.position_of(id).unwrap_or_else(|| {
            self.attempts.push(id.to_owned());
            self.checks.iter_mut().for_each(|check| check.results.push(UNDECIDED));
            self.attempts.len() - 1
        })
    }

    /// The results of the check that `mark` belongs to. The check is added if it is new.
    fn results_for(&mut self, mark: &Mark) -> &mut CheckTally {
        let known = self.checks.iter().position(|check| check.is(&mark.key, &mark.title));
        let at = known.unwrap_or_else(|| {
            let results = UNDECIDED.to_string().repeat(self.attempts.len());
            let mut check = CheckTally { results, ..CheckTally::default() };
            check.describe(mark);
            self.checks.push(check);
            self.checks.len() - 1
        });
        &mut self.checks[at]
    }

    fn position_of(&self, id: &str) -> Option<usize> {
        self.attempts.iter().position(|own| own == id && !id.is_empty())
    }

    /// The positions of the recorded attempts, or of all attempts if none is known to be recorded.
    fn recorded_positions(&self) -> impl Iterator<Item = usize> {
        let is_recorded =
            |id: &String| self.recorded.is_empty() || self.recorded.values().any(|own| own == id);
        (0..self.attempts.len()).filter(move |at| is_recorded(&self.attempts[*at]))
    }

    fn passes_at(&self, position: usize, thresholds: Thresholds) -> bool {
        is_enough(&self.marks_at(position), thresholds.min_score)
    }

    fn marks_at(&self, position: usize) -> Vec<Mark> {
        self.checks.iter().filter_map(|check| check.mark_at(position)).collect()
    }
}

impl CheckTally {
    pub fn rate(&self) -> Rate {
        Rate::of((0..self.results.len()).filter_map(|at| self.passed_at(at)))
    }

    fn describe(&mut self, mark: &Mark) {
        (self.title, self.key) = (mark.title.clone(), mark.key.clone());
        self.weight = Some(mark.weight.share).filter(|share| *share != 1.0);
        self.required = mark.weight.is_required;
    }

    fn is(&self, key: &str, title: &str) -> bool {
        if self.key.is_empty() || key.is_empty() { self.title == title } else { self.key == key }
    }

    fn set(&mut self, position: usize, mark: &Mark) {
        let result = if mark.passed { PASSED } else { FAILED };
        self.results.replace_range(position..=position, &result.to_string());
        self.credits.remove(&position);
        self.credits.extend(mark.credit.map(|credit| (position, credit)));
    }

    fn passed_at(&self, position: usize) -> Option<bool> {
        let result = char::from(*self.results.as_bytes().get(position)?);
        (result != UNDECIDED).then_some(result == PASSED)
    }

    fn mark_at(&self, position: usize) -> Option<Mark> {
        Some(Mark {
            key: self.key.clone(),
            title: self.title.clone(),
            weight: Weight { share: self.weight.unwrap_or(1.0), is_required: self.required },
            passed: self.passed_at(position)?,
            credit: self.credits.get(&position).copied(),
        })
    }
}

impl Maskable for Tally {
    fn mask(&mut self, mask: &Mask) {
        self.checks.iter_mut().for_each(|check| check.title.mask(mask));
    }
}
