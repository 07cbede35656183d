//! The settings that fail a skill for how it compares with its baseline.

use serde::{Deserialize, Serialize};

use super::record::Status;
use super::summary::Summary;
use crate::problem::Problem;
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

    pub fn are_set(self) -> bool {
        self.fail_on_regression || self.min_gain.is_some()
    }

    /// The note for a run in which no case ran on a baseline. It is no error, since one settings file
    /// may serve runs with and without a baseline.
    pub(super) fn without_baseline(self) -> Option<Problem> {
        let what = if self.are_set() { "no gate was applied" } else { "nothing was compared" };
        let problem = Problem::new(format!("{what}, since no case ran on a baseline"));
        (self.are_set() || self.wants_baseline).then(|| problem.note("set `baseline`"))
    }

    pub fn uncompared(skill: &str) -> (Status, Problem) {
        let problem = Problem::new(format!(
            "the gate is undecided, since a case of {skill} could not be compared with its baseline"
        ));
        (Status::Error, problem)
    }

    /// Each gate that the skill of `summary` fails. The more `comparisons` a project makes, the likelier
    /// one of them is to look worse by chance.
    pub fn apply(
        self,
        summary: &Summary,
        comparisons: &dyn Fn() -> usize,
    ) -> Vec<(Status, Problem)> {
        let (skill, mut problems) = (summary.title(), Vec::new());
        let Some(comparison) = &summary.comparison else { return vec![Self::uncompared(&skill)] };
        if comparison.untested > 0 || (comparison.cases > 0 && comparison.pass_rate.is_none()) {
            problems.push(Self::uncompared(&skill));
        }
        let against = &comparison.against;
        let mut fail = |message: String, setting: &str| {
            problems.push((
                Status::Failed,
                Problem::new(message).note(format!("the gate is `{setting}`")),
            ));
        };
        let checks = comparison.changes.iter().flat_map(|change| &change.checks);
        let regressions = checks.filter(|check| check.trend == Trend::Regressed).count();
        if self.fail_on_regression && regressions > 0 {
            fail(
                format!("{skill} has {} from {against}", Trend::Regressed.heading(regressions)),
                "fail_on_regression",
            );
        }
        let Some(rate) = comparison.pass_rate else { return problems };
        let points = 100.0 * rate.mean;
        if self.fail_on_regression && rate.mean < 0.0 && rate.is_significant(comparisons().max(1)) {
            let message = format!("{skill} is significantly worse than {against}");
            fail(format!("{message}, by {:.0} points", -points), "fail_on_regression");
        }
        if let Some(gain) = self.min_gain.filter(|gain| rate.mean < gain - 1e-9) {
            let message = format!("{skill} gains {points:.0} points over {against}");
            fail(format!("{message}, and must gain {:.0}", 100.0 * gain), "min_gain");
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
        let fails = |all: &Vec<Summary>| {
            all.iter().any(|summary| !gates.apply(summary, &|| all.len()).is_empty())
        };
        (0..1000).map(run).filter(fails).count()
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
