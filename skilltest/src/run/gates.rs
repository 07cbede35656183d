//! Fails a run for what its comparisons show.

use serde::{Deserialize, Serialize};

use super::record::Status;
use super::summary::Summary;
use crate::problem::{Problem, count};
use crate::settings::{Baseline, FailOn, RunSettings};
use crate::tally::Trend;

/// The gates are stored with a run, so that `skilltest report` can apply them later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Gates {
    fail_on_regression: bool,
    min_gain: Option<f64>,
    /// Whether a setting that needs a baseline is on, while none is set.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    wants_baseline: bool,
}

impl Gates {
    pub fn of(settings: &RunSettings) -> Self {
        let min_gain = settings.min_gain.map(|gain| gain.0);
        let wants_baseline = (settings.blind_comparison || settings.fail_on == FailOn::New)
            && settings.baseline == Baseline::None;
        Self { fail_on_regression: settings.fail_on_regression, min_gain, wants_baseline }
    }

    /// Takes each gate from `self` if it is set there, and otherwise from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            fail_on_regression: self.fail_on_regression || other.fail_on_regression,
            min_gain: self.min_gain.or(other.min_gain),
            wants_baseline: other.wants_baseline,
        }
    }

    /// Each gate that fails, and each comparison that could not be made.
    pub(super) fn apply(self, summaries: &[Summary]) -> Vec<(Status, Problem)> {
        let compared =
            || summaries.iter().filter_map(|s| Some((s.title(), s.comparison.as_ref()?)));
        // The more skills a run compares, the likelier one of them is to look worse by chance.
        let comparisons =
            compared().filter(|(_, comparison)| comparison.could_be_significant()).count().max(1);
        let mut problems = Vec::new();
        let is_set = self.fail_on_regression || self.min_gain.is_some();
        if (is_set || self.wants_baseline) && compared().next().is_none() {
            // This is no error, since one settings file may serve runs with and without a baseline.
            let what = if is_set { "no gate was applied" } else { "nothing was compared" };
            let problem = Problem::new(format!("{what}, since no case ran on a baseline"));
            problems.push((Status::Skipped, problem.note("set `baseline`")));
        }
        for (skill, comparison) in compared() {
            let against = &comparison.against;
            if comparison.untested > 0
                || (is_set && comparison.cases > 0 && comparison.pass_rate.is_none())
            {
                let cases = count(comparison.untested.max(1), "case");
                let message = format!("{cases} of {skill} could not be compared with {against}");
                problems.push((Status::Error, Problem::new(message)));
            }
            if let Some((case, why)) =
                comparison.blind.as_ref().and_then(|blind| blind.errors.first_key_value())
            {
                problems.push((
                    Status::Error,
                    Problem::new(format!("the blind comparison of {skill} lacks `{case}`: {why}")),
                ));
            }
            let mut fail = |message: String, setting: &str| {
                let problem = Problem::new(message).note(format!("the gate is `{setting}`"));
                problems.push((Status::Failed, problem));
            };
            let regressions = comparison
                .changes
                .iter()
                .flat_map(|change| &change.checks)
                .filter(|check| check.trend == Trend::Regressed)
                .count();
            if self.fail_on_regression && regressions > 0 {
                fail(
                    format!("{skill} has {} from {against}", Trend::Regressed.heading(regressions)),
                    "fail_on_regression",
                );
            }
            let Some(rate) = comparison.pass_rate else { continue };
            let points = 100.0 * rate.mean;
            if self.fail_on_regression && rate.mean < 0.0 && rate.is_significant(comparisons) {
                let message = format!("{skill} is significantly worse than {against}");
                fail(format!("{message}, by {:.0} points", -points), "fail_on_regression");
            }
            if let Some(gain) = self.min_gain.filter(|gain| rate.mean < gain - 1e-9) {
                let message = format!("{skill} gains {points:.0} points over {against}");
                fail(format!("{message}, and must gain {:.0}", 100.0 * gain), "min_gain");
            }
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::comparison::Comparison;
    use crate::statistics::Difference;

    /// How many of a thousand runs the gate fails, if the new version loses `loss` on each check.
    fn firings(skills: usize, cases: usize, runs: usize, checks: usize, loss: f64) -> usize {
        let mut random = fastrand::Rng::with_seed(8);
        let mut summary = || {
            let mut pair = || {
                // Cases differ in how hard they are, and are at their noisiest around a half.
                let ease = 0.3 + 0.5 * random.f64();
                let mut score = |ease: f64| {
                    (0..runs * checks).filter(|_| random.f64() < ease).count() as f64
                        / (runs * checks) as f64
                };
                (score(ease - loss), score(ease))
            };
            let pairs: Vec<_> = (0..cases).map(|_| pair()).collect();
            let comparison = Comparison {
                pass_rate: Difference::of(&pairs),
                differing: Difference::differing(&pairs),
                ..Comparison::default()
            };
            Summary {
                skill: String::new(),
                entry: None,
                comparison: Some(comparison),
                triggers: None,
                unused_files: Vec::new(),
                mixed_models: Default::default(),
            }
        };
        let gates = Gates { fail_on_regression: true, min_gain: None, wants_baseline: false };
        let run = |_| Vec::from_iter((0..skills).map(|_| summary()));
        (0..1000).map(run).filter(|summaries| !gates.apply(summaries).is_empty()).count()
    }

    #[test]
    fn the_regression_gate_seldom_fires_by_chance_and_does_on_a_real_loss() {
        for (skills, cases, runs, checks) in
            [(1, 2, 1, 1), (1, 5, 3, 4), (1, 10, 1, 1), (1, 10, 3, 4), (1, 60, 1, 4), (8, 8, 3, 4)]
        {
            let [by_chance, on_a_loss] =
                [0.0, 0.3].map(|loss| firings(skills, cases, runs, checks, loss));
            println!("| {skills} | {cases} | {runs} | {checks} | {by_chance} | {on_a_loss} |");
            assert!(by_chance <= 50 && (on_a_loss > 900 || cases * runs * checks < 100));
        }
    }
}
