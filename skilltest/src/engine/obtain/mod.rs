//! The second step: gets each attempt, from a recording where there is a fresh one, or else live.

pub(super) mod agent_version;
pub(super) mod attempt;
pub(super) mod health;
pub(super) mod import;
pub(super) mod keep;
pub(super) mod live;
pub(super) mod local;
pub(super) mod lock;
pub(super) mod outcome;
pub(super) mod regrade;
pub(super) mod replay;
pub(super) mod stored;
pub(super) mod user;
