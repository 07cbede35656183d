//! Runs tests, for the harness, the macro and the command alike.
//!
//! A test is planned, its attempts are obtained and graded, and the results are compared with a
//! baseline. Each step has a module: `plan`, `obtain`, `grade` and `compare`.
//! `kinds` has what takes each kind of test through them.

mod advice;
mod ask;
mod compare;
mod context;
mod grade;
mod kinds;
mod obtain;
mod package;
mod plan;
mod probe;
mod runner;
mod scope;
mod workers;

pub(crate) use self::advice::Advice;
pub(crate) use self::context::{Context, Overrides};
pub(crate) use self::grade::body::{BodyCall, BodyResult};
pub(crate) use self::grade::overruling::labelled_checks;
pub(crate) use self::kinds::open::OpenCase;
pub(crate) use self::obtain::regrade::Regrade;
pub(crate) use self::plan::cost::{CostRange, Need};
pub(crate) use self::plan::forecast::Forecast;
pub(crate) use self::probe::{probe_agent, probe_judge};
pub(crate) use self::runner::Engine;
pub(crate) use self::workers::in_parallel;
