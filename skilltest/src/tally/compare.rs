//! Says what has changed between two tallies of a test, and whether that fails a run.

use serde::{Deserialize, Serialize};

use super::counts::{CheckTally, Tally};
use super::evidence;
use super::evidence::{FALSE_ALARMS, SUSPICION};
use super::score::Thresholds;
use crate::problem::count;
use crate::statistics::Rate;

/// A check that is still unconfirmed after this many attempts on each version counts as flaky.
const MAX_ATTEMPTS: u32 = 30;

pub(crate) struct TallyComparison {
    /// Each check that the test has now.
    pub checks: Vec<CheckChange>,
    /// Whether the test passes on the new version, by its own thresholds.
    pub passes: bool,
    pub outcome: GateOutcome,
    /// The fewest further attempts that could confirm one of the unconfirmed regressions.
    pub attempts_to_confirm: u32,
}

/// A test's outcome under `fail_on: new`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GateOutcome {
    Passes,
    /// A check has regressed, or a new one fails.
    Fails,
    /// The test fails, and only further attempts can tell whether that is a regression.
    Unconfirmed,
    /// The test fails, but only in checks that are flaky or that failed before.
    Excused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckChange {
    #[serde(rename = "check")]
    pub title: String,
    pub trend: Trend,
    pub old: Rate,
    pub new: Rate,
}

/// How a check's results changed between two versions. Declared in the order of reporting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trend {
    Regressed,
    /// The check fails, and the old version did not have it.
    New,
    /// The check passed and now fails, which may be luck.
    Unconfirmed,
    Fixed,
    /// The check failed and now passes, which may be luck.
    MaybeFixed,
    Flaky,
    Same,
}

/// Compares a test's tally on the `new` version with its tally on the `old` one, if it has one.
///
/// The allowed chance of a false alarm is divided among the project's tests, and then among the
/// test's checks. `count_tests` is called only when the number of tests matters.
pub(crate) fn compare(
    old: Option<&Tally>,
    new: &Tally,
    thresholds: Thresholds,
    count_tests: &dyn Fn() -> usize,
) -> TallyComparison {
    let comparer = Comparer { old, new, thresholds, count_tests };
    let checks = Vec::from_iter(new.checks.iter().map(|check| comparer.change_of(check)));
    let has = |trend| checks.iter().any(|check| check.trend == trend);
    let passes = new.passes(thresholds);
    let outcome = match passes {
        // A confirmed regression fails, even if the recorded attempt was redone until it passed.
        true if has(Trend::Regressed) && !new.passes_overall(thresholds) => GateOutcome::Fails,
        true => GateOutcome::Passes,
        false if has(Trend::Regressed) || has(Trend::New) => GateOutcome::Fails,
        false if has(Trend::Unconfirmed) => GateOutcome::Unconfirmed,
        false => GateOutcome::Excused,
    };
    let suspects = checks
        .iter()
        .filter(|check| check.trend == Trend::Unconfirmed && outcome == GateOutcome::Unconfirmed);
    let attempts_to_confirm =
        suspects.map(|check| comparer.attempts_to_confirm(check)).min().unwrap_or(0);
    TallyComparison { checks, passes, outcome, attempts_to_confirm }
}

struct Comparer<'a> {
    old: Option<&'a Tally>,
    new: &'a Tally,
    thresholds: Thresholds,
    count_tests: &'a dyn Fn() -> usize,
}

impl Comparer<'_> {
    fn change_of(&self, check: &CheckTally) -> CheckChange {
        let (old, new) =
            (self.old.and_then(|old| old.results_of(check)).map(CheckTally::rate), check.rate());
        let trend = match old.filter(|old| old.of > 0) {
            Some(old) => self.trend(old, new),
            None if new.is_full() => Trend::Same,
            None if !self.new.fails_in_a_recording(check) => Trend::Flaky,
            None if self.old.is_some_and(|old| old.is_partial) => {
                if self.is_same_version() {
                    Trend::Same
                } else {
                    Trend::Unconfirmed
                }
            }
            None => Trend::New,
        };
        CheckChange { title: check.title.clone(), trend, old: old.unwrap_or_default(), new }
    }

    fn is_same_version(&self) -> bool {
        self.old.is_some_and(|old| old.skill_version == self.new.skill_version)
    }

    fn trend(&self, old: Rate, new: Rate) -> Trend {
        let is_same_version = self.is_same_version();
        if is_same_version && old.is_full() && new.hits == 0 {
            // The skill is unchanged, so its attempts are graded differently, as after an
            // overruling.
            Trend::New
        } else if !is_same_version && self.is_confirmed(old, new) {
            Trend::Regressed
        } else if !is_same_version && self.is_suspect(old, new) {
            Trend::Unconfirmed
        } else if !is_same_version && self.is_confirmed(new, old) {
            Trend::Fixed
        } else if new.is_full() {
            if old.is_full() { Trend::Same } else { Trend::MaybeFixed }
        } else if old.hits + new.hits > 0 && !(is_same_version && old == new) {
            Trend::Flaky
        } else {
            Trend::Same
        }
    }

    fn is_confirmed(&self, before: Rate, after: Rate) -> bool {
        let evidence =
            evidence::of_break(before, after) * FALSE_ALARMS / self.new.checks.len() as f64;
        evidence >= 1.0 && evidence >= (self.count_tests)() as f64
    }

    fn is_suspect(&self, old: Rate, new: Rate) -> bool {
        // A trigger can pass with some failed attempts, which weaken the evidence. So a check is
        // also suspect if it mostly passed and now never does.
        let has_stopped_passing = new.hits == 0
            && 2 * old.hits > old.of
            && self.old.is_some_and(|old| old.passes(self.thresholds));
        (evidence::of_break(old, new) > SUSPICION || has_stopped_passing)
            && old.of.min(new.of) < MAX_ATTEMPTS
    }

    fn attempts_to_confirm(&self, suspect: &CheckChange) -> u32 {
        let (mut old, mut new, mut attempts) = (suspect.old, suspect.new, 0);
        while !self.is_confirmed(old, new) && old.of.min(new.of) < MAX_ATTEMPTS {
            match old.of < new.of {
                true => old = Rate { hits: old.hits + 1, of: old.of + 1 },
                false => new.of += 1,
            }
            attempts += 1;
        }
        attempts
    }
}

impl TallyComparison {
    /// The most further attempts that one run makes for one test.
    pub const MAX_FURTHER_ATTEMPTS: u32 = 2 * MAX_ATTEMPTS;

    /// Whether the next attempt should be on the old version, because that has fewer attempts.
    pub fn needs_old_attempt(&self) -> bool {
        self.checks
            .iter()
            .any(|check| check.trend == Trend::Unconfirmed && check.old.of < check.new.of)
    }
}

impl CheckChange {
    /// Both counts, as in "passed 6 of 6 before, 0 of 6 now".
    pub fn counts(&self) -> String {
        let Self { old, new, .. } = self;
        match old.of {
            0 => format!("passed {} of {}", new.hits, new.of),
            _ => {
                format!("passed {} of {} before, {} of {} now", old.hits, old.of, new.hits, new.of)
            }
        }
    }
}

impl Trend {
    /// A heading such as "2 regressions", for a number of `checks` with this trend.
    pub fn heading(self, checks: usize) -> String {
        let (noun, rest) = match self {
            Self::Regressed => ("regression", ""),
            Self::New => ("new failure", ""),
            Self::Unconfirmed => ("possible regression", ", not confirmed"),
            Self::Fixed => ("check", " fixed"),
            Self::MaybeFixed => ("check", " perhaps fixed, not confirmed"),
            Self::Flaky => ("flaky check", ""),
            Self::Same => ("check", " unchanged"),
        };
        count(checks, noun) + rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::Weight;
    use crate::tally::Mark;

    /// Simulates a run's attempts at a test whose checks pass at `rates` before and after an edit.
    fn confirm(
        rates: &[[f64; 2]],
        tests: usize,
        random: &mut fastrand::Rng,
    ) -> (GateOutcome, usize) {
        let mut sides = ["old", "new"]
            .map(|version| Tally { skill_version: version.into(), ..Tally::default() });
        let mut attempt = |sides: &mut [Tally; 2], side: usize| {
            let marks = Vec::from_iter(rates.iter().enumerate().map(|(n, rates)| Mark {
                key: n.to_string(),
                title: n.to_string(),
                weight: Weight { share: 1.0, is_required: false },
                passed: random.f64() < rates[side],
                credit: None,
            }));
            let id = sides[side].attempts.len().to_string();
            sides[side].recorded.entry(1).or_insert(id.clone());
            sides[side].add(&id, &marks);
        };
        attempt(&mut sides, 0);
        attempt(&mut sides, 1);
        loop {
            let comparison = compare(Some(&sides[0]), &sides[1], Thresholds::ALL, &|| tests);
            if comparison.outcome != GateOutcome::Unconfirmed {
                return (comparison.outcome, sides[0].attempts.len() + sides[1].attempts.len() - 1);
            }
            attempt(&mut sides, usize::from(!comparison.needs_old_attempt()));
        }
    }

    #[test]
    fn false_alarms_are_rare_in_a_run_of_any_size_even_if_every_check_is_a_coin() {
        let mut random = fastrand::Rng::with_seed(1);
        for (tests, runs) in [(1, 400), (5, 200), (100, 20)] {
            let mut fails = || confirm(&[[0.5; 2]; 4], tests, &mut random).0 == GateOutcome::Fails;
            let alarms = (0..runs).filter(|_| (0..tests).any(|_| fails())).count();
            assert!(alarms * 20 <= runs, "{alarms} of {runs} runs of {tests} tests");
        }
    }

    #[test]
    fn a_break_is_found_among_flaky_checks_and_a_pass_takes_one_attempt() {
        let mut random = fastrand::Rng::with_seed(2);
        let broken = [[0.98, 0.0], [0.5, 0.5], [0.8, 0.8]];
        let found = (0..200).filter(|_| confirm(&broken, 200, &mut random).0 == GateOutcome::Fails);
        assert!(found.count() >= 180);
        assert_eq!(confirm(&[[0.5, 1.0]], 200, &mut random), (GateOutcome::Passes, 1));
        assert_eq!(confirm(&[[0.0, 0.0]], 200, &mut random), (GateOutcome::Excused, 1));
    }
}
