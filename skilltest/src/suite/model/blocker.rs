//! Why a test that was read cannot be run.

use crate::document::Origin;
use crate::problem::Problem;

/// A problem that keeps a test from running. Its line is looked up from `origin` only when the
/// problem is shown, since that reparses the file.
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
