//! Runs a case whose checks are a Rust function.

use super::attempt::Attempt;
use super::snapshots::{Asserted, BodySnapshots};
use crate::engine::{BodyCall, BodyResult, Engine};
use crate::problem::Result;
use crate::run::Record;
use crate::suite::Test;

#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    pub name: &'a str,
    /// The row that the function is called for, in a table of cases.
    pub row: Option<&'a str>,
    pub body: &'a dyn Fn(&Attempt) -> Result<(), String>,
}

impl Function<'_> {
    pub fn run(self, engine: &Engine, test: &Test, rerun: &str) -> Result<Record> {
        let snapshots = BodySnapshots::new(test, self.row, engine.project());
        let body = |call: BodyCall<'_>| {
            let attempt = Attempt::new(call.attempt, test, engine.context_of(test));
            let Asserted { result, uses_insta, is_left_to_insta } =
                snapshots.watch(call, || (self.body)(&attempt));
            let asked = attempt.into_requests();
            BodyResult {
                verdict: asked.verdict(&format!("`{}`", self.name), result, test.origin.location()),
                checks: asked.checks,
                snapshot_files: asked.snapshot_files,
                has_examined_loads: asked.has_examined_loads,
                uses_insta,
                is_left_to_insta,
            }
        };
        engine.run(test, Some(&body), rerun)
    }
}
