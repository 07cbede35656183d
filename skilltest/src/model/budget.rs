//! Keeps a run within `budget_usd`. Model use reserves its estimate first, and then pays its cost.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::usage::{Cost, price};
use crate::check::Judge;
use crate::engine::Ledger;
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::Settings;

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
pub(crate) struct Account {
    spent: f64,
    unpriced_attempts: u32,
    /// The most that one piece of each kind of work has cost.
    dearest: BTreeMap<Work, f64>,
    /// Dollars, by the name of the file that their holder keeps locked.
    reserved: BTreeMap<String, f64>,
}

#[must_use]
pub(crate) struct Reservation<'a> {
    ledger: Ledger<'a>,
    work: Work,
    name: String,
    /// Its lock tells others that we are alive, and ends with us however we end.
    _held: NamedTempFile,
}

enum Answer {
    Granted(f64),
    /// It may fit once work that is under way has paid.
    Wait,
    Refused(Problem),
}

impl Estimate {
    pub fn for_judge(judge: &Judge, settings: &Settings) -> Self {
        judge.priced_model().map_or(Self::Unknown, |model| Self::for_model(model, None, settings))
    }

    pub fn for_model(model: &str, earlier_cost: Option<f64>, settings: &Settings) -> Self {
        match price(model, settings) {
            None => Self::Unpriced,
            Some(price) if price.input.0 + price.output.0 == 0.0 => Self::Dollars(0.0),
            Some(_) => earlier_cost.map_or(Self::Unknown, Self::Dollars),
        }
    }
}

impl<'a> Ledger<'a> {
    pub fn reserve(
        self,
        work: Work,
        estimate: Estimate,
        settings: &Settings,
    ) -> Result<Reservation<'a>> {
        let held = tempfile::Builder::new()
            .prefix(".reserved-")
            .tempfile_in(self.folder)
            .or_cannot("write in", self.folder)?;
        held.as_file().lock().or_cannot("lock", held.path())?;
        let name = held.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        loop {
            let answer = self.update(|state| {
                let answer = state.account.ask(work, estimate, settings);
                match answer {
                    Answer::Granted(usd) => drop(state.account.reserved.insert(name.clone(), usd)),
                    Answer::Wait => state.account.charge_the_dead(self.folder),
                    Answer::Refused(_) => {}
                }
                answer
            })?;
            match answer {
                Answer::Granted(_) => {
                    return Ok(Reservation { ledger: self, work, name, _held: held });
                }
                Answer::Wait => std::thread::sleep(Duration::from_millis(50)),
                Answer::Refused(problem) => return Err(problem),
            }
        }
    }
}

impl Reservation<'_> {
    pub fn pay(self, cost: Cost) -> Result<()> {
        self.ledger.update(|state| {
            let account = &mut state.account;
            let reserved = account.reserved.remove(&self.name).unwrap_or(0.0);
            account.spent += cost.usd;
            if cost.unpriced > 0 {
                account.unpriced_attempts += u32::from(self.work != Work::Judge);
                // Some agents count no tokens when they are stopped early, though their price is known.
                if account.dearest.contains_key(&self.work) {
                    account.spent += reserved;
                }
            } else if cost.usd > 0.0 {
                let dearest = account.dearest.entry(self.work).or_default();
                *dearest = dearest.max(cost.usd);
            }
        })
    }
}

impl Account {
    fn ask(&self, work: Work, estimate: Estimate, settings: &Settings) -> Answer {
        let (budget, cap) = (settings.budget_usd.0, settings.max_unpriced_attempts);
        let is_priced = !self.dearest.keys().all(|work| *work == Work::Judge);
        let is_unpriced =
            matches!(estimate, Estimate::Unpriced) || (self.unpriced_attempts > 0 && !is_priced);
        if work != Work::Judge {
            if is_unpriced && self.unpriced_attempts >= cap {
                return Answer::Refused(
                    Problem::new(format!(
                        "not started: the run has made {cap} attempts whose price is unknown"
                    ))
                    .note("give the model a price in `prices`, or raise `max_unpriced_attempts`"),
                );
            }
            if !is_priced
                && !self.reserved.is_empty()
                && self.unpriced_attempts as usize + self.reserved.len() >= cap as usize
            {
                return Answer::Wait;
            }
        }
        let usd = match (estimate, self.dearest.get(&work)) {
            (Estimate::Dollars(usd), _) | (Estimate::Unknown, Some(&usd)) => usd,
            _ if is_unpriced => 0.0,
            _ => self.guess(work, budget),
        };
        // Sums of decimal fractions come out a hair over.
        let fits = |usd: f64| usd <= budget + 1e-9;
        if !fits(self.spent + usd) || budget == 0.0 && !matches!(estimate, Estimate::Dollars(0.0)) {
            let [spent, usd, budget] = [self.spent, usd, budget].map(|usd| Cost::from(Some(usd)));
            return Answer::Refused(
                Problem::new(format!("not started: it would not fit the run's budget of {budget}"))
                    .note(format!("{spent} is spent, and this is estimated at {usd}"))
                    .note(
                        "raise `budget_usd`, or run again: what was recorded is not paid for twice",
                    ),
            );
        }
        if fits(self.spent + self.reserved.values().sum::<f64>() + usd) {
            Answer::Granted(usd)
        } else {
            Answer::Wait
        }
    }

    /// For work that nobody has seen the cost of. Under a small budget, one piece goes first alone.
    fn guess(&self, work: Work, budget: f64) -> f64 {
        let usual: f64 = match work {
            Work::Eval => 1.0,
            Work::Trigger | Work::Judge => 0.1,
        };
        usual.min(self.dearest.values().copied().reduce(f64::max).unwrap_or(budget))
    }

    /// A killed test may have spent what it reserved, and will never say.
    fn charge_the_dead(&mut self, folder: &Path) {
        self.reserved.retain(|name, usd| {
            let is_held = File::open(folder.join(name)).is_ok_and(|file| file.try_lock().is_err());
            if !is_held {
                self.spent += *usd;
                let _ = fs::remove_file(folder.join(name));
            }
            is_held
        });
    }
}
