//! What all tests of a run must agree on. It is a locked file, since nextest gives each test a
//! process of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::agent::Response;
use crate::files::disk;
use crate::model::Account;
use crate::problem::{Problem, Result};
use crate::suite::Name;

/// The agent counts as dead once this many tests in a row got no answer out of it.
const SILENT_TESTS: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Ledger<'a> {
    pub folder: &'a Path,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub account: Account,
    /// Of each entry of the matrix.
    #[serde(default)]
    health: BTreeMap<String, Health>,
}

#[derive(Default, Serialize, Deserialize)]
struct Health {
    /// The tests whose attempts got no answer, since the last that did.
    silent: BTreeSet<String>,
    cause_of_death: Option<Problem>,
}

impl<'a> Ledger<'a> {
    pub fn of(folder: &'a Path) -> Self {
        Self { folder }
    }

    pub fn check_agent_lives(&self, test: &Name) -> Result<()> {
        self.update(|state| state.health(test).cause_of_death.clone())?.map_or(Ok(()), |cause| {
            Err(Problem {
                message: format!("not tried, since the agent is not working: {}", cause.message),
                ..cause
            })
        })
    }

    pub fn note_health(
        &self,
        test: &Name,
        response: Response,
        problem: Option<&Problem>,
    ) -> Result<()> {
        self.update(|state| {
            let health = state.health(test);
            if response == Response::Answered {
                return health.silent.clear();
            }
            health.silent.insert(test.to_string());
            if response == Response::Rejected || health.silent.len() >= SILENT_TESTS {
                health.cause_of_death = health.cause_of_death.take().or(problem.cloned());
            }
        })
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> Result<T> {
        disk::update_json(&self.folder.join(".ledger.json"), change)
    }
}

impl State {
    fn health(&mut self, test: &Name) -> &mut Health {
        self.health.entry(test.entry.clone().unwrap_or_default()).or_default()
    }
}
