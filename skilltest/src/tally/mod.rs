//! Results as counts, with the functions that score and compare them.
//!
//! A [`Tally`] says how often each check of a test passed on one version of its skill. [`compare`]
//! says what changed between two tallies, for `run`, `diff`, `history` and the experiments alike.

mod compare;
mod counts;
mod evidence;
mod hits;
mod score;

pub(crate) use self::compare::{CheckChange, GateOutcome, TallyComparison, Trend, compare};
pub(crate) use self::counts::Tally;
pub(crate) use self::hits::HitCount;
pub(crate) use self::score::{Mark, Thresholds, has_fatal_failure, is_enough, score};
