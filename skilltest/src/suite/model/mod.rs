//! Skills, tests, cases and checks as data, whatever format they came from.

pub(super) mod blocker;
pub(super) mod call;
pub(super) mod case;
pub(super) mod check;
pub(super) mod criteria;
pub(super) mod generated;
pub(super) mod marks;
pub(super) mod mcp;
pub(super) mod mock;
pub(super) mod name;
pub(super) mod named_files;
pub(super) mod outline;
pub(super) mod pattern;
pub(super) mod plugin;
pub(super) mod shell;
pub(super) mod skill;
pub(super) mod test;
pub(super) mod trigger;
pub(super) mod variant;
