//! Why a test that was read cannot be run.

use crate::document::Origin;
use crate::problem::Problem;

/// The origin is kept apart until the problem is shown, since finding its line reparses the file.
#[derive(Clone, Debug)]
pub(crate) struct Blocker {
    pub origin: Origin,
    pub problem: Problem,
}

impl Blocker {
    pub fn problem(&self) -> Problem {
        match self.problem.location {
            Some(_) => self.problem.clone(),
            None => self.problem.clone().at(self.origin.location()),
        }
    }
}
