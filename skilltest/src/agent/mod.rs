//! The agents, behind one way of running them.

mod adapter;
mod answer;
mod bill;
mod builtin;
mod claude;
mod cli;
mod codex;
mod command;
mod conversation;
mod copilot;
mod deepagents;
mod driver;
mod events;
mod gemini;
mod installed;
mod job;
mod listing;
mod namesake;
mod opencode;
mod preload;
mod quirks;
mod session;
mod skill_text;
mod startup;
mod stream_json;
mod table;
mod usage_limit;
mod user;

pub(crate) use self::conversation::LiveAttempt;
pub(crate) use self::driver::ModelNames;
pub(crate) use self::installed::{Aborted, Agent, Response};
pub(crate) use self::job::{Job, Purpose};
pub(crate) use self::table::profile;
