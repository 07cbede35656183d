//! What a case's function asked of its attempt.

use crate::attempt::Gap;
use crate::check::Verdict;
use crate::files::InnerPath;
use crate::problem::{Location, Problem, Result};
use crate::suite::Check;

#[derive(Default)]
pub(super) struct Requests {
    pub has_looked: bool,
    /// Whether the function asked which skills were loaded.
    pub has_examined_loads: bool,
    /// What was missing from the evidence that the function read.
    pub gaps: Vec<Gap>,
    /// What was missing from the copy of the workspace, which may be why the function failed.
    pub excuses: Vec<Gap>,
    pub checks: Vec<Check>,
    pub snapshot_files: Vec<InnerPath>,
}

impl Requests {
    /// The verdict on the assertions of a `function` that ended with `result`. There is none if it
    /// never looked at the attempt, since it has then asserted nothing about it.
    pub fn verdict(
        &self,
        function: &str,
        result: Result<()>,
        place: Location,
    ) -> Option<Result<Verdict>> {
        if let Some(gap) = self.gaps.first().or(self.excuses.first().filter(|_| result.is_err())) {
            return Some(Err(gap.problem().at(place)));
        }
        let text = format!("the assertions of {function} hold");
        let verdict = |passed, evidence, location| {
            Ok(Verdict { text, passed, evidence, location, ..Verdict::default() })
        };
        match result {
            Ok(()) => self.has_looked.then(|| verdict(true, "it ran to its end".to_owned(), None)),
            Err(Problem { message, location, .. }) => {
                Some(verdict(false, message, Some(location.map_or(place, |at| *at))))
            }
        }
    }
}
