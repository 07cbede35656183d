//! Notices an agent that has stopped working, so that the run's other tests do not wait for it.
//! This is kept in a locked file, since nextest gives each test a process of its own.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::agent::{Aborted, Response};
use crate::check::Judge;
use crate::files::disk;
use crate::model::Budget;
use crate::problem::{Problem, Result};
use crate::run::RunFolder;
use crate::suite::Name;

/// The agent counts as dead once this many tests in a row got no answer out of it.
const SILENT_TESTS: usize = 3;

#[derive(Default, Serialize, Deserialize)]
struct Health {
    /// The tests whose attempts got no answer, since the last that did.
    silent: BTreeSet<String>,
    fatal_error: Option<Problem>,
}

pub(crate) fn check(test: &Name, run: &RunFolder) -> Result<()> {
    let Some(cause) = update(test, run, |health| health.fatal_error.clone())? else {
        return Ok(());
    };
    let message = format!("not tried, since the agent is not working: {}", cause.message);
    Err(Problem { message, ..cause })
}

/// An attempt that its judge cannot grade is not worth its price.
pub(crate) fn check_judge(judge: &Judge, budget: &Budget<'_>) -> Result<()> {
    let Some(cause) = judge.rejection(budget) else { return Ok(()) };
    let message = format!("not tried, since the judge is not working: {}", cause.message);
    Err(Problem { message, ..cause })
}

/// `aborted` is `None` for an attempt that ran to its end.
pub(crate) fn note(test: &Name, run: &RunFolder, aborted: Option<&Aborted>) -> Result<()> {
    update(test, run, |health| match aborted {
        None | Some(Aborted { response: Response::Answered, .. }) => health.silent.clear(),
        Some(Aborted { response: Response::Pending, .. }) => {}
        Some(Aborted { response: Response::Outage(_), transcript, .. }) if transcript.turns > 0 => {
            health.silent.clear()
        }
        Some(Aborted { response, problem, .. }) => {
            health.silent.insert(test.to_string());
            if *response == Response::Rejected || health.silent.len() >= SILENT_TESTS {
                health.fatal_error.get_or_insert_with(|| problem.clone());
            }
        }
    })
}

/// Each entry of the matrix has its own health.
fn update<T>(test: &Name, run: &RunFolder, change: impl FnOnce(&mut Health) -> T) -> Result<T> {
    disk::update_json(&run.path.join(".health.json"), |entries: &mut BTreeMap<String, Health>| {
        change(entries.entry(test.entry.clone().unwrap_or_default()).or_default())
    })
}
