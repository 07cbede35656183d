//! Confidence intervals, all at 95%, and significance tests.

use std::f64::consts::PI;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

const ALPHA: f64 = 0.05;

/// The fewest cases for a significant result. With fewer, even a change in all could be chance.
pub(crate) const MIN_CASES: usize = 5;

/// When at most this many cases differ, the p-value comes from an exact permutation test.
const MAX_EXACT: usize = 16;

/// The tolerance for rounding errors when sums of fractions are compared.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rate {
    pub hits: u32,
    pub of: u32,
}

/// A paired comparison of one measure, over the same cases on two versions of a skill.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Difference {
    pub cases: usize,
    pub new: f64,
    pub old: f64,
    /// New minus old.
    pub mean: f64,
    /// Student's t interval. `None` with too few cases, or if all differ by the same amount.
    pub interval: Option<[f64; 2]>,
    /// The p-value: the chance of so large a difference in this direction between equal versions.
    pub p: f64,
}

impl Rate {
    pub fn of(outcomes: impl IntoIterator<Item = bool>) -> Self {
        outcomes.into_iter().fold(Self::default(), |rate, hit| Self {
            hits: rate.hits + u32::from(hit),
            of: rate.of + 1,
        })
    }

    /// Whether every outcome is a hit.
    pub fn is_full(self) -> bool {
        self.hits == self.of
    }

    pub fn share(self) -> Option<f64> {
        (self.of > 0).then(|| f64::from(self.hits) / f64::from(self.of))
    }

    /// The Wilson score interval, which stays sensible for few attempts and near 0% and 100%.
    pub fn interval(self) -> Option<[f64; 2]> {
        const Z: f64 = 1.959_963_984_540_054;
        let (p, n) = (self.share()?, f64::from(self.of));
        let centre = p + Z * Z / (2.0 * n);
        let margin = Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt();
        Some(
            [centre - margin, centre + margin].map(|end| (end / (1.0 + Z * Z / n)).clamp(0.0, 1.0)),
        )
    }
}

impl Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.hits, self.of)?;
        let Some([low, high]) = self.interval() else { return Ok(()) };
        write!(f, " ({:.0}% to {:.0}%)", 100.0 * low, 100.0 * high)
    }
}

impl Difference {
    /// Compares each case's new and old value. The sampling unit is the case, since more attempts
    /// at one case say nothing about the others.
    pub fn of(pairs: &[(f64, f64)]) -> Option<Self> {
        let differences: Vec<f64> = pairs.iter().map(|(new, old)| new - old).collect();
        let (cases, centre) = (pairs.len(), mean(differences.iter().copied())?);
        let error = deviation(&differences) / (cases as f64).sqrt();
        let margin =
            (cases >= MIN_CASES && error > ROUNDING).then(|| error * t_critical(cases - 1));
        let changed: Vec<f64> =
            differences.into_iter().filter(|difference| difference.abs() > ROUNDING).collect();
        Some(Self {
            cases,
            new: mean(pairs.iter().map(|pair| pair.0))?,
            old: mean(pairs.iter().map(|pair| pair.1))?,
            mean: centre,
            interval: margin.map(|margin| [centre - margin, centre + margin]),
            // The t-test is only an approximation here, so it is two-sided, to be conservative.
            p: if changed.len() <= MAX_EXACT {
                sign_flip(&changed)
            } else {
                1.0 - t_within((centre / error).abs(), cases - 1)
            },
        })
    }

    /// Whether the difference is significant, Bonferroni-corrected for `comparisons` tests.
    pub fn is_significant(&self, comparisons: usize) -> bool {
        self.p <= ALPHA / comparisons as f64
            && self.interval.is_none_or(|[low, high]| low > 0.0 || high < 0.0)
    }

    /// How many of the cases differ at all.
    pub fn differing(pairs: &[(f64, f64)]) -> usize {
        pairs.iter().filter(|(new, old)| (new - old).abs() > ROUNDING).count()
    }
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (n, sum) = values.into_iter().fold((0.0, 0.0), |(n, sum), value| (n + 1.0, sum + value));
    (n > 0.0).then(|| sum / n)
}

/// The sample standard deviation, or zero for a single value.
pub(crate) fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied()).unwrap_or(0.0);
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (squares / (values.len().max(2) - 1) as f64).sqrt()
}

/// The exact permutation test. If the versions are equal, each difference is as likely to have the
/// other sign, so the p-value is the share of sign assignments whose sum is at least as large.
fn sign_flip(differences: &[f64]) -> f64 {
    let seen = differences.iter().sum::<f64>().abs();
    let sums = differences.iter().fold(vec![0.0], |sums, difference| {
        sums.iter().flat_map(|sum| [sum + difference, sum - difference]).collect()
    });
    sums.iter().filter(|sum| **sum >= seen - ROUNDING).count() as f64 / sums.len() as f64
}

/// The chance that Student's t lies between `-t` and `t`: a finite series, for whole `degrees`.
fn t_within(t: f64, degrees: usize) -> f64 {
    let angle = (t / (degrees as f64).sqrt()).atan();
    let (sin, cos) = angle.sin_cos();
    let is_odd = degrees % 2 == 1;
    let (mut term, mut sum) = (if is_odd { cos } else { 1.0 }, 0.0);
    for power in (degrees % 2..degrees.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { 2.0 / PI * (angle + sin * sum) } else { sin * sum }
}

/// The two-sided critical value of Student's t, found by bisection.
fn t_critical(degrees: usize) -> f64 {
    let halve = |[low, high]: [f64; 2], _| {
        let middle = low.midpoint(high);
        if t_within(middle, degrees) < 1.0 - ALPHA { [middle, high] } else { [low, middle] }
    };
    (0..48).fold([0.0, 16.0], halve)[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are SciPy's `t.ppf(0.975, df)` and
    /// `binomtest(k, n).proportion_ci(method="wilson")`.
    #[test]
    fn quantiles_and_intervals_are_scipys() {
        for (degrees, expected) in [
            (1, 12.706204736),
            (4, 2.776445105),
            (5, 2.570581836),
            (30, 2.042272456),
            (999, 1.962341461),
        ] {
            assert!((t_critical(degrees) - expected).abs() < 1e-8, "{degrees}");
        }
        for (hits, of, expected) in [
            (0, 3, [0.000000000, 0.561497032]),
            (2, 3, [0.207659601, 0.938508055]),
            (81, 263, [0.255288520, 0.366209577]),
        ] {
            let interval = Rate { hits, of }.interval().unwrap();
            let errors = [interval[0] - expected[0], interval[1] - expected[1]];
            assert!(errors.iter().all(|error| error.abs() < 1e-8), "{interval:?}");
        }
    }

    #[test]
    fn four_cases_cannot_tell_and_five_can() {
        let all_gain = |cases| Difference::of(&vec![(1.0, 0.0); cases]).unwrap();
        assert!(!all_gain(4).is_significant(1));
        assert!(all_gain(5).is_significant(1) && !all_gain(5).is_significant(2));
        assert!(all_gain(40).is_significant(100) && all_gain(40).interval.is_none());
        assert!(!Difference::of(&[(0.5, 0.5); 40]).unwrap().is_significant(1));
    }
}
