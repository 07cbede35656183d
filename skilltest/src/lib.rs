//! `cargo test` for [Agent Skills](https://agentskills.io).
//!
//! Every eval case and trigger query that your skills already have becomes a native test. A real
//! agent runs each in a clean temporary folder; checks, a judge and insta snapshots decide.
//!
//! Add a test target with `harness = false`, and have it call [`main`]:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     skilltest::main()
//! }
//! ```
//!
//! Then name an agent in `skilltest.yaml`, such as `agent: claude`, and run `cargo test`. Without
//! one, nothing is spent. To write a case in Rust, use [`Eval`] or [`skill_eval`].
//!
//! The README and the `docs` folder of the repository are the manual.

// Much of the lower layers serves only one feature. Unused, it costs little, so it is not gated.
#![cfg_attr(
    not(all(feature = "cli", feature = "documents", feature = "http", feature = "schema")),
    allow(dead_code, unused_imports)
)]

// `docs/architecture.md` gives the order of these layers, and follows one test through them.
mod agent;
mod api;
mod attempt;
mod check;
#[cfg(feature = "cli")]
mod command;
mod document;
mod engine;
#[cfg(feature = "cli")]
mod experiment;
mod files;
mod harness;
#[cfg(feature = "cli")]
mod history;
mod mask;
mod model;
mod panics;
mod problem;
mod recording;
mod report;
mod retrieval;
#[cfg(feature = "cli")]
mod review;
mod run;
mod settings;
mod statistics;
mod suite;
mod tally;
mod workspace;

/// Makes a function into an eval case of a skill.
///
/// ```no_run
/// #[skilltest::skill_eval(skill = "release-notes", prompt = "Write notes for log.txt", files("log.txt"))]
/// fn groups_by_kind(attempt: &skilltest::Attempt) {
///     assert!(attempt.file("NOTES.md").contains("## Fixed"));
///     attempt.judge("Every entry comes from log.txt");
///     attempt.snapshot_file("NOTES.md");
/// }
/// ```
///
/// | Argument | Meaning |
/// |---|---|
/// | `skill = "…"` | The skill's name, or a constant that holds it. Required |
/// | `prompt = "…"` | What the agent is asked; any constant text, such as `include_str!`. Required |
/// | `files("…", …)` | Inputs, looked for in the skill's `evals` folder, the skill and the project root |
/// | `skills("…", …)` | Further skills for the agent |
/// | `programs("…", …)` | Your own programs, as for [`Eval::program`] |
/// | `setup = function` | Fills the workspace, as for [`Eval::setup`]. It returns `()` or `Result<(), E>` |
/// | `replies("…", …)` | What the user says in later turns |
/// | `user = "…"` | A user for a model to play, once the replies are used up |
/// | `user_turns = 6` | Most user turns in a conversation with such a user |
/// | `fake("gh", when = "pr *", stdout = "…", stderr = "…", exit_code = 1)` | A stand-in for a program. It may be repeated, and all but the name is optional |
/// | `timeout = 120` | Seconds per attempt |
/// | `runs = 3` | Attempts, all of which must pass unless the setting `min_pass_rate` is lower |
/// | `skip = "…"` | Why it is not to be run, like `#[ignore]` for one row |
/// | `expect_failure = "…"` | Why it is known to fail, as for [`Eval::expect_failure`] |
/// | `tags("…", …)` | Tags, as for [`Eval::tag`] |
/// | `case(name, …)` | A row of a table, which is a test of its own. It takes any of the above, and `with(…)`: values for the function's further parameters |
///
/// The function takes the [`Attempt`], may be `async`, and returns `()` or `Result<(), E>`.
/// `#[ignore]` and `#[cfg]` work as on any test.
///
/// In a target that calls [`main`], the test is named `<skill>::eval::<function>`, and is skipped
/// when it cannot run. In an ordinary target it is a `#[test]`, which cannot skip and so fails.
pub use skilltest_macros::skill_eval;

pub use self::api::{Attempt, Call, Eval, Fake, FakeTool, Outcome, Usage};
pub use self::harness::main;

/// For our macro and our binary. No part of the API.
#[doc(hidden)]
pub mod __private {
    pub use linkme;

    pub use crate::api::{DECLARATIONS, Declaration, Returned, block_on, setup};
    #[cfg(feature = "cli")]
    pub use crate::command::main as command;
}
