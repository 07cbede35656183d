//! The fourth step: counts the verdicts, and compares them with those on the baseline.

pub(super) mod arm;
pub(super) mod blind;
pub(super) mod confirm;
pub(super) mod known_failure;
pub(super) mod old_suite;
pub(super) mod tallies;
