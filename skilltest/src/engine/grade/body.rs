//! The part of a case that is written in Rust.

use std::sync::Arc;

use crate::attempt::Attempt;
use crate::check::Verdict;
use crate::files::InnerPath;
use crate::problem::Result;
use crate::suite::Check;

pub(crate) type Body<'a> = &'a dyn Fn(BodyCall<'_>) -> BodyResult;

/// One attempt, for a body to look at.
#[derive(Clone, Copy)]
pub(crate) struct BodyCall<'a> {
    pub attempt: &'a Arc<Attempt>,

    pub is_baseline: bool,
    /// Whether the body is called for other attempts of this test too.
    pub is_repeated: bool,
}

#[derive(Default)]
pub(crate) struct BodyResult {
    /// On its own assertions, if it made any. An error if they read evidence that has a gap.
    pub verdict: Option<Result<Verdict>>,
    /// What it asked us to check.
    pub checks: Vec<Check>,
    pub snapshot_files: Vec<InnerPath>,
    /// Whether it asked which skills were loaded. Its own assertions then decide what is right.
    pub has_examined_loads: bool,
    /// Whether it compared something with a snapshot of its own.
    pub uses_insta: bool,
    /// Whether it failed only by a mismatch that cargo-insta will report.
    pub is_left_to_insta: bool,
}
