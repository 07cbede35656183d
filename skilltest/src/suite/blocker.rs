//! Why a test that was read cannot be run.

use crate::document::Origin;
use crate::problem::Problem;

/// Finding a line means parsing the file again, so that waits until the problem is shown.
#[derive(Clone, Debug)]
pub(crate) struct Blocker {
    pub origin: Origin,
    pub problem: Problem,
}

impl Blocker {
    pub fn problem(&self) -> Problem {
        self.problem.clone().at(self.origin.location())
    }
}
