//! skilltest as its users meet it: the real binary, in projects made for each test.
//!
//! Ignored tests need tools that `.ci/run` installs, and it runs them all.
#![cfg(unix)]

mod support;

mod checks;
mod claude_events;
mod discovery;
mod faults;
mod isolation;
mod judge;
mod processes;
mod real_claude;
mod run_folder;
mod snapshots;
mod user_crate;
