//! The part of a case that is written in Rust.

use std::sync::Arc;

use crate::attempt::Attempt;
use crate::check::Verdict;
use crate::files::InnerPath;
use crate::problem::Result;
use crate::suite::Check;

pub(crate) type Body<'a> = &'a dyn Fn(BodyCall<'_>) -> BodyResult;

/// The arguments for one call of a case's Rust body.
#[derive(Clone, Copy)]
pub(crate) struct BodyCall<'a> {
    pub attempt: &'a Arc<Attempt>,

    pub is_baseline: bool,
    /// Whether the body is called for other attempts of this test too.
    pub is_repeated: bool,
}

#[derive(Default)]
pub(crate) struct BodyResult {
    /// The verdict on the body's own assertions, if any. An error if their evidence has a gap.
    pub verdict: Option<Result<Verdict>>,
    /// The checks that the body asked us to grade.
    pub checks: Vec<Check>,
    pub snapshot_files: Vec<InnerPath>,
    /// Whether the body asked which skills were loaded. If so, `require_load` does not apply.
    pub has_examined_loads: bool,
    /// Whether the body asserted an insta snapshot of its own.
    pub uses_insta: bool,
    /// Whether the body failed only by a snapshot mismatch that cargo-insta will report.
    pub is_left_to_insta: bool,
}
