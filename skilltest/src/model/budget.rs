//! Keeps a run within `budget_usd`. The spending is kept in a locked file, since nextest gives each
//! test its own process.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::rate_limiter::RateLimiter;
use super::usage::Cost;
use crate::files::{digest, disk};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{BudgetSettings, Price, Shard};

/// Allows for rounding errors in sums of floats.
const ROUNDING: f64 = 1e-9;
const RAISE: &str = "raise `budget_usd`, or run again: what was recorded is not paid for twice";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Work {
    Eval,
    Trigger,
    Judge,
}

#[derive(Clone, Copy)]
pub(crate) enum Estimate {
    /// From an earlier recording of the same test.
    Dollars(f64),
    /// The model has no known price.
    Unpriced,
    Unknown,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Account {
    spent: f64,
    unpriced_attempts: u32,
    /// The highest cost so far of one attempt or judge call, for each kind of work.
    dearest: BTreeMap<Work, f64>,
    /// Dollars reserved for running work, by the name of the file that its process keeps locked.
    reserved: BTreeMap<String, f64>,
}

enum Decision {
    Granted(f64),
    /// The work may fit once running work has replaced its reservation with its real cost.
    Wait,
    Refused(Problem),
}

#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    /// The folder of the account file, which all processes of the run share.
    pub folder: &'a Path,
    pub settings: &'a BudgetSettings,
    /// The part of the tests that this machine runs. It gets that part of the budget.
    pub shard: Option<Shard>,
}

/// Adds the costs of one piece of work to the account as they arise, so that other processes see
/// them at once.
pub(crate) struct Meter<'a> {
    pub budget: Budget<'a>,
    reservation: &'a str,
    /// The work's cost so far, and how many of those dollars are already in the account.
    cost: Mutex<(Cost, f64)>,
}

impl Estimate {
    pub fn at_price(price: Option<Price>, earlier_cost: Option<f64>) -> Self {
        match price {
            None => Self::Unpriced,
            Some(price) if price.input.0 + price.output.0 == 0.0 => Self::Dollars(0.0),
            Some(_) => earlier_cost.map_or(Self::Unknown, Self::Dollars),
        }
    }
}

impl Budget<'_> {
    /// Reserves the estimate, calls `send`, and books what `send` charged to its meter. If the work
    /// does not fit the budget, `send` is not called. All use of a model goes through this.
    pub fn spend<T>(
        &self,
        work: Work,
        estimate: Estimate,
        send: impl FnOnce(&Meter<'_>) -> T,
    ) -> Result<(T, Cost)> {
        // We hold this lock until we finish or die, so other processes can spot a stale
        // reservation.
        let alive = tempfile::Builder::new()
            .prefix(".reserved-")
            .tempfile_in(self.folder)
            .or_cannot("write in", self.folder)?;
        alive.as_file().lock().or_cannot("lock", alive.path())?;
        let name = alive.path().file_name().unwrap_or_default().to_string_lossy();
        self.reserve(&name, work, estimate)?;
        let meter = Meter { budget: *self, reservation: &name, cost: Mutex::default() };
        let result = send(&meter);
        let (cost, booked) = meter.cost.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.update(|account| account.pay(&name, work, cost, booked))?;
        Ok((result, cost))
    }

    /// The shared rate limiter for requests to the model `name`.
    pub fn traffic(&self, name: &str) -> RateLimiter {
        RateLimiter::new(self.folder.join(".traffic.json"), digest(name), self.settings.patience)
    }

    fn parts(&self) -> u16 {
        self.shard.map_or(1, |shard| shard.of)
    }

    pub fn usd(&self) -> f64 {
        self.settings.budget_usd.0 / f64::from(self.parts())
    }

    fn in_words(&self) -> String {
        let amount = Cost::from(Some(self.usd()));
        self.shard.map_or_else(
            || format!("budget of {amount}"),
            |_| format!("budget of {amount} for each shard"),
        )
    }

    fn reserve(&self, name: &str, work: Work, estimate: Estimate) -> Result<()> {
        loop {
            let decision = self.update(|account| {
                let decision = account.ask(work, estimate, self);
                match decision {
                    Decision::Granted(usd) => drop(account.reserved.insert(name.to_owned(), usd)),
                    Decision::Wait => account.charge_killed_tests(self.folder),
                    Decision::Refused(_) => {}
                }
                decision
            })?;
            match decision {
                Decision::Granted(_) => return Ok(()),
                Decision::Wait => std::thread::sleep(Duration::from_millis(50)),
                Decision::Refused(problem) => return Err(problem),
            }
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut Account) -> T) -> Result<T> {
        disk::update_json(&self.folder.join(".budget.json"), change)
    }
}

impl Meter<'_> {
    /// Adds `more` to the cost and the account. A negative amount corrects an earlier estimate.
    pub fn charge(&self, more: Cost) {
        let (cost, booked) = &mut *self.cost.lock().unwrap_or_else(PoisonError::into_inner);
        *cost += more;
        let book = |account: &mut Account| {
            account.spent += more.usd;
            if let Some(reserved) = account.reserved.get_mut(self.reservation) {
                *reserved = (*reserved - more.usd).max(0.0);
            }
        };
        // If the update fails, `spend` books the amount at the end, where it can return an error.
        if more.usd != 0.0 && self.budget.update(book).is_ok() {
            *booked += more.usd;
        }
    }

    pub fn cost(&self) -> Cost {
        self.cost.lock().unwrap_or_else(PoisonError::into_inner).0
    }

    /// Fails once the run has spent its budget, so that no further answer is asked for.
    pub fn check(&self) -> Result<()> {
        let budget = self.budget.usd();
        if self.budget.update(|account| account.spent)? <= budget + ROUNDING {
            return Ok(());
        }
        Err(Problem::new(format!("stopped: the run has spent its {}", self.budget.in_words()))
            .note(RAISE))
    }
}

impl Account {
    fn ask(&self, work: Work, estimate: Estimate, limits: &Budget<'_>) -> Decision {
        let (budget, cap) =
            (limits.usd(), limits.settings.max_unpriced_attempts.div_ceil(limits.parts().into()));
        let is_priced = self.dearest.keys().any(|work| *work != Work::Judge);
        let is_unpriced =
            matches!(estimate, Estimate::Unpriced) || (self.unpriced_attempts > 0 && !is_priced);
        if work != Work::Judge {
            if is_unpriced && self.unpriced_attempts >= cap {
                let message =
                    format!("not started: the run has made {cap} attempts whose price is unknown");
                let advice = "give the model a price in `prices`, or raise `max_unpriced_attempts`";
                return Decision::Refused(Problem::new(message).note(advice));
            }
            let started = self.unpriced_attempts as usize + self.reserved.len();
            if !is_priced && !self.reserved.is_empty() && started >= cap as usize {
                return Decision::Wait;
            }
        }
        let usd = match (estimate, self.dearest.get(&work)) {
            (Estimate::Dollars(usd), _) | (Estimate::Unknown, Some(&usd)) => usd,
            _ if is_unpriced => 0.0,
            _ => self.guess(work, budget),
        };
        let fits = |usd: f64| usd <= budget + ROUNDING;
        if !fits(self.spent + usd) || budget == 0.0 && !matches!(estimate, Estimate::Dollars(0.0)) {
            let [spent, usd] = [self.spent, usd].map(|usd| Cost::from(Some(usd)));
            let message = format!("not started: it would not fit the run's {}", limits.in_words());
            let problem = Problem::new(message)
                .note(format!("{spent} is spent, and this is estimated at {usd}"))
                .note(RAISE);
            return Decision::Refused(problem);
        }
        let committed = self.spent + self.reserved.values().sum::<f64>();
        if fits(committed + usd) { Decision::Granted(usd) } else { Decision::Wait }
    }

    /// An estimate for a kind of work whose cost has not been seen yet. It can take up all of a
    /// small budget, so that the first piece of work runs alone.
    fn guess(&self, work: Work, budget: f64) -> f64 {
        let usual: f64 = match work {
            Work::Eval => 1.0,
            Work::Trigger | Work::Judge => 0.1,
        };
        usual.min(self.dearest.values().copied().reduce(f64::max).unwrap_or(budget))
    }

    /// Counts the reservations of killed tests as spent, since they will never report their cost.
    fn charge_killed_tests(&mut self, folder: &Path) {
        self.reserved.retain(|name, usd| {
            let is_held = File::open(folder.join(name)).is_ok_and(|file| file.try_lock().is_err());
            if !is_held {
                self.spent += *usd;
                let _ = fs::remove_file(folder.join(name));
            }
            is_held
        });
    }

    fn pay(&mut self, name: &str, work: Work, cost: Cost, booked: f64) {
        let reserved = self.reserved.remove(name).unwrap_or(0.0);
        self.spent += cost.usd - booked;
        if cost.unpriced > 0 {
            self.unpriced_attempts += u32::from(work != Work::Judge);
            // An agent that is stopped early may report no tokens, so charge the budget the estimated cost.
            if self.dearest.contains_key(&work) {
                self.spent += reserved;
            }
        } else if cost.usd > 0.0 {
            let dearest = self.dearest.entry(work).or_default();
            *dearest = dearest.max(cost.usd);
        }
    }
}
