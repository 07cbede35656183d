//! Sets the pace of a run's requests to one model. Trouble slows all of them, and answers speed them
//! up again. The pace is in a locked file, since nextest gives each test a process of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::parameter::Parameter;
use super::trouble::{Setback, Trouble};
use crate::files::disk;
use crate::problem::{Problem, defused, shorten};
use crate::settings::Seconds;

/// The least and the most seconds between two starts, once there has been trouble.
const GAPS: [f64; 2] = [0.05, 5.0];
/// What is left of that gap after each answer. Trouble doubles it.
const RECOVERY: f64 = 0.8;
/// The first and the longest pause, in seconds, before one request is made again.
const PAUSES: [f64; 2] = [0.5, 8.0];
/// How many seconds go by before the terminal is told again that the run waits.
const QUIET: f64 = 30.0;

/// One caller's view of the pace.
pub(crate) struct Traffic {
    file: PathBuf,
    /// Tells this model from the run's others.
    name: String,
    patience: Seconds,
    started: f64,
    /// When this caller's trouble began, and how often it has failed since.
    failing_since: Option<f64>,
    failures: i32,
}

/// Times are in seconds since 1970, since no other clock is shared between processes.
#[derive(Default, Serialize, Deserialize)]
struct Pace {
    gap: f64,
    last_start: f64,
    paused_until: f64,
    slowed_at: f64,
    said_at: f64,
    /// When the first request failed that no answer has followed.
    failing_since: Option<f64>,
    has_answered: bool,
    rejection: Option<Problem>,
    refused: BTreeSet<Parameter>,
}

impl Traffic {
    pub(super) fn new(file: PathBuf, name: String, patience: Seconds) -> Self {
        Self { file, name, patience, started: now(), failing_since: None, failures: 0 }
    }

    /// Returns when it is this caller's turn to start.
    pub fn wait(&mut self) {
        let patience = self.patience;
        while let Some(left) = self.update(|pace| pace.start(patience)) {
            // By chance, so that the same waiter does not win every time.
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

    /// Slows the run down if `setback` is an outage. Returns whether to go on waiting for its end.
    pub fn note_outage(&mut self, setback: &Setback) -> bool {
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
            // Requests that were under way at the old pace say nothing about the new one.
            if started >= pace.slowed_at {
                (pace.gap, pace.slowed_at) = ((pace.gap * 2.0).clamp(GAPS[0], GAPS[1]), now);
            }
            if now - pace.said_at >= QUIET {
                pace.said_at = now;
                let cause = shorten(&setback.cause, 200);
                eprintln!("waiting, for up to {patience}, and slowing down: {}", defused(&cause));
            }
            true
        })
    }

    /// Pauses and returns true if a further try is worth it. A server that has never answered gets
    /// only `spare_tries`, since its address may be wrong.
    pub fn should_retry(&mut self, setback: &Setback, spare_tries: i32) -> bool {
        let is_outage = self.update(|pace| pace.is_outage(setback.trouble));
        let is_worth_it = match setback.trouble {
            Trouble::Rejected => false,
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

    /// Returns whether this is news.
    pub(super) fn note_refusal(&self, parameter: Parameter) -> bool {
        self.update(|pace| pace.refused.insert(parameter))
    }

    pub(super) fn refused(&self) -> BTreeSet<Parameter> {
        self.update(|pace| pace.refused.clone())
    }

    /// A folder that cannot be written is reported by the budget, which keeps its account there.
    fn update<T: Default>(&self, change: impl FnOnce(&mut Pace) -> T) -> T {
        let change_own = |paces: &mut BTreeMap<String, Pace>| {
            change(paces.entry(self.name.clone()).or_default())
        };
        disk::update_json(&self.file, change_own).unwrap_or_default()
    }
}

impl Pace {
    /// Takes the next start, or else returns the seconds until it.
    fn start(&mut self, patience: Seconds) -> Option<f64> {
        let now = now();
        let left = self.paused_until.max(self.last_start + self.gap) - now;
        let is_given_up =
            self.failing_since.is_some_and(|since| now - since >= patience.0.as_secs_f64());
        if left > 0.0 && !is_given_up {
            return Some(left);
        }
        // At full speed nothing changes, so the file need not be written.
        if self.gap > 0.0 {
            self.last_start = now;
        }
        None
    }

    fn is_outage(&self, trouble: Trouble) -> bool {
        trouble == Trouble::Busy || (trouble == Trouble::Broken && self.has_answered)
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
            Traffic::new(folder.path().join("pace"), name.into(), Seconds::new(300.0).unwrap())
        };
        let gap = |name| caller(name).update(|pace| pace.gap);
        let (busy, mut together) =
            (Setback::new(Trouble::Busy, "429"), [(); 9].map(|()| caller("a")));
        assert!(together.iter_mut().all(|caller| caller.note_outage(&busy)));
        assert_eq!((gap("a"), gap("b")), (GAPS[0], 0.0));
        (0..20).for_each(|_| assert!(caller("a").note_outage(&busy)));
        assert_eq!(gap("a"), GAPS[1]);
        (0..30).for_each(|_| caller("a").note_answer());
        assert_eq!(gap("a"), 0.0);

        let broken = Setback::new(Trouble::Broken, "500");
        assert!(caller("a").note_outage(&broken) && !caller("b").note_outage(&broken));
        assert!(
            !caller("a").note_outage(&Setback { pause: Some(Duration::from_secs(301)), ..busy })
        );
    }
}
