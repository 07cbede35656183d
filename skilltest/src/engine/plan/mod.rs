//! The first step: works out what a test needs, before anything is started. A run carries the plan
//! out, and a dry run prints it.

pub(super) mod baseline;
pub(super) mod cautions;
pub(super) mod checkout;
pub(super) mod cost;
pub(super) mod forecast;
pub(super) mod load;
pub(super) mod schedule;
pub(super) mod test_plan;
pub(super) mod thresholds;
