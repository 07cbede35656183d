//! Weighs the evidence that a check has broken, as a ratio of two likelihoods.
//!
//! One explanation of the counts is a break: the check used to pass nearly always, and now mostly
//! fails. The other is luck: it passes at one rate on both versions, whichever rate fits best. If
//! nothing has changed, the chance that the ratio ever reaches `n` is at most `1 / n` (Ville's
//! inequality). So we may test after each attempt, and stop early.

use crate::statistics::{Rate, mean};

/// The assumed pass rates of a working and of a broken check. Both rates of a pair weigh the same.
const WORKING: [f64; 2] = [1.0, 0.9];
const BROKEN: [f64; 2] = [0.0, 0.3];

/// The ratio above which a check gets further attempts. One pass and then one failure give 3.2.
pub(super) const SUSPICION: f64 = 3.0;

/// The highest allowed chance of a false alarm in a whole run.
pub(super) const FALSE_ALARMS: f64 = 0.05;

/// How many times likelier the counts are if the check has broken than if nothing has changed.
pub(super) fn of_break(old: Rate, new: Rate) -> f64 {
    if new.share() >= old.share() || new.of == 0 {
        return 0.0;
    }
    let both = Rate { hits: old.hits + new.hits, of: old.of + new.of };
    let by_luck = log_likelihood(both, both.share().unwrap_or_default());
    let ratios = WORKING.iter().flat_map(|working| {
        BROKEN.map(|broken| {
            (log_likelihood(old, *working) + log_likelihood(new, broken) - by_luck).exp()
        })
    });
    mean(ratios).unwrap_or_default()
}

fn log_likelihood(counts: Rate, rate: f64) -> f64 {
    let part =
        |times: u32, chance: f64| if times == 0 { 0.0 } else { f64::from(times) * chance.ln() };
    part(counts.hits, rate) + part(counts.of - counts.hits, 1.0 - rate)
}
