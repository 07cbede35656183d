//! Paces a run's requests to one model: failures slow all requests down, and answers speed them up.
//! The state is in a locked file, since nextest gives each test its own process.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::api_error::{ApiErrorKind, ApiFailure};
use super::parameter::Parameter;
use crate::files::disk;
use crate::problem::{Problem, escape_for_terminal, shorten};
use crate::settings::Seconds;

/// The least and the most seconds between the starts of two requests, once one has failed.
const GAPS: [f64; 2] = [0.05, 5.0];
/// The factor by which the gap between requests shrinks after each answer. An outage doubles it.
const RECOVERY: f64 = 0.8;
/// The first and the longest pause, in seconds, before a request is retried.
const PAUSES: [f64; 2] = [0.5, 8.0];
/// The least seconds between two messages that tell the user that the run is waiting.
const QUIET: f64 = 30.0;

/// One caller's handle on the shared `Pace` of a model.
pub(crate) struct RateLimiter {
    file: PathBuf,
    /// The key of this model's `Pace` in `file`.
    name: String,
    patience: Seconds,
    started: f64,
    /// When this caller's requests began to fail. `failures` counts them.
    failing_since: Option<f64>,
    failures: i32,
}

/// The state that all callers of a model share. Times are seconds since 1970, since processes share
/// no other clock.
#[derive(Default, Serialize, Deserialize)]
struct Pace {
    gap: f64,
    last_start: f64,
    paused_until: f64,
    slowed_at: f64,
    said_at: f64,
    /// The time of the first failed request since the last answer.
    failing_since: Option<f64>,
    has_answered: bool,
    rejection: Option<Problem>,
    refused: BTreeSet<Parameter>,
}

impl RateLimiter {
    pub(super) fn new(file: PathBuf, name: String, patience: Seconds) -> Self {
        Self { file, name, patience, started: now(), failing_since: None, failures: 0 }
    }

    /// Blocks until this caller may start a request.
    pub fn wait(&mut self) {
        let patience = self.patience;
        while let Some(left) = self.update(|pace| pace.start(patience)) {
            // Add jitter, so that the same waiting caller does not win every time.
            sleep(left.min(1.0) + 0.02 * fastrand::f64());
        }
        self.started = now();
    }

    pub fn note_answer(&mut self) {
        (self.failing_since, self.failures) = (None, 0);
        self.update(|pace| {
            (pace.has_answered, pace.failing_since) = (true, None);
            pace.gap = Some(pace.gap * RECOVERY).filter(|gap| *gap >= GAPS[0] / 2.0).unwrap_or(0.0);
        });
    }

    /// Slows the run down if `setback` is an outage. Returns whether to keep waiting for it to end.
    pub fn note_outage(&mut self, setback: &ApiFailure) -> bool {
        let (now, patience) = (now(), self.patience);
        let own_since = *self.failing_since.get_or_insert(now);
        let end = now + setback.pause.unwrap_or_default().as_secs_f64();
        let started = std::mem::replace(&mut self.started, now);
        self.update(|pace| {
            if !pace.is_outage(setback.trouble) {
                return false;
            }
            let since = pace.failing_since.get_or_insert(now).min(own_since);
            if end - since >= patience.0.as_secs_f64() {
                return false;
            }
            pace.paused_until = pace.paused_until.max(end);
            // Only a request that started after the last slowdown can cause another.
            if started >= pace.slowed_at {
                (pace.gap, pace.slowed_at) = ((pace.gap * 2.0).clamp(GAPS[0], GAPS[1]), now);
            }
            if now - pace.said_at >= QUIET {
                pace.said_at = now;
                let cause = shorten(&setback.cause, 200);
                eprintln!(
                    "waiting, for up to {patience}, and slowing down: {}",
                    escape_for_terminal(&cause)
                );
            }
            true
        })
    }

    /// Whether to retry; if so, this pauses first. A server that has never answered gets only
    /// `spare_tries`, since its address may be wrong.
    pub fn should_retry(&mut self, setback: &ApiFailure, spare_tries: i32) -> bool {
        let is_outage = self.update(|pace| pace.is_outage(setback.trouble));
        let is_worth_it = match setback.trouble {
            ApiErrorKind::Rejected => false,
            _ if is_outage => self.note_outage(setback),
            _ => {
                self.failures < spare_tries
                    && setback.pause.is_none_or(|pause| pause < self.patience.0)
            }
        };
        if is_worth_it {
            let usual = (PAUSES[0] * 2f64.powi(self.failures)).min(PAUSES[1])
                * (1.0 - fastrand::f64() / 2.0);
            sleep(setback.pause.map_or(usual, |pause| pause.as_secs_f64()));
        }
        self.failures += 1;
        is_worth_it
    }

    pub(super) fn has_answered(&self) -> bool {
        self.update(|pace| pace.has_answered)
    }

    pub fn note_rejection(&self, problem: &Problem) {
        self.update(|pace| pace.rejection = pace.rejection.take().or(Some(problem.clone())));
    }

    /// Why no request to this model can succeed, if that is known.
    pub fn rejection(&self) -> Option<Problem> {
        self.update(|pace| pace.rejection.clone())
    }

    /// Records that the model refuses `parameter`. Returns whether that was not yet known.
    pub(super) fn note_refusal(&self, parameter: Parameter) -> bool {
        self.update(|pace| pace.refused.insert(parameter))
    }

    pub(super) fn refused(&self) -> BTreeSet<Parameter> {
        self.update(|pace| pace.refused.clone())
    }

    /// Updates this model's `Pace`. Write errors are ignored: the budget uses the same folder, and
    /// reports them.
    fn update<T: Default>(&self, change: impl FnOnce(&mut Pace) -> T) -> T {
        let change_own = |paces: &mut BTreeMap<String, Pace>| {
            change(paces.entry(self.name.clone()).or_default())
        };
        disk::update_json(&self.file, change_own).unwrap_or_default()
    }
}

impl Pace {
    /// Lets a request start and returns `None`, or else returns the seconds left to wait.
    fn start(&mut self, patience: Seconds) -> Option<f64> {
        let now = now();
        let left = self.paused_until.max(self.last_start + self.gap) - now;
        let is_given_up =
            self.failing_since.is_some_and(|since| now - since >= patience.0.as_secs_f64());
        if left > 0.0 && !is_given_up {
            return Some(left);
        }
        // With no gap, leave `last_start` alone, so that the file need not be written.
        if self.gap > 0.0 {
            self.last_start = now;
        }
        None
    }

    fn is_outage(&self, trouble: ApiErrorKind) -> bool {
        trouble == ApiErrorKind::Busy || (trouble == ApiErrorKind::Broken && self.has_answered)
    }
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

fn sleep(seconds: f64) {
    thread::sleep(Duration::from_secs_f64(seconds));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trouble_slows_every_caller_once_and_answers_restore_the_speed() {
        let folder = tempfile::tempdir().unwrap();
        let caller = |name: &str| {
            RateLimiter::new(folder.path().join("pace"), name.into(), Seconds::new(300.0).unwrap())
        };
        let gap = |name| caller(name).update(|pace| pace.gap);
        let (busy, mut together) =
            (ApiFailure::new(ApiErrorKind::Busy, "429"), [(); 9].map(|()| caller("a")));
        assert!(together.iter_mut().all(|caller| caller.note_outage(&busy)));
        assert_eq!((gap("a"), gap("b")), (GAPS[0], 0.0));
        (0..20).for_each(|_| assert!(caller("a").note_outage(&busy)));
        assert_eq!(gap("a"), GAPS[1]);
        (0..30).for_each(|_| caller("a").note_answer());
        assert_eq!(gap("a"), 0.0);

        let broken = ApiFailure::new(ApiErrorKind::Broken, "500");
        assert!(caller("a").note_outage(&broken) && !caller("b").note_outage(&broken));
        assert!(
            !caller("a").note_outage(&ApiFailure { pause: Some(Duration::from_secs(301)), ..busy })
        );
    }
}
