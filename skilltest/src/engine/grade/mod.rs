//! The third step: gives each check of an attempt a verdict.

pub(super) mod body;
pub(super) mod claims;
pub(super) mod grader;
pub(super) mod overruling;
pub(super) mod rubric;
pub(super) mod trigger;
pub(super) mod verdicts;
