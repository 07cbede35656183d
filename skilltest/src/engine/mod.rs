//! Runs tests, for the harness, the macro and the command alike. A case or a trigger takes three
//! steps, each a function that returns a value: `plan`, `obtain` and `grade`.

mod advice;
mod baseline;
mod body;
mod case;
mod cautions;
mod claims;
mod context;
mod forecast;
mod git;
mod grade;
mod health;
mod keep;
mod lint;
mod obtain;
mod open;
mod plan;
mod probe;
mod regrade;
mod replay;
mod retrieval;
mod rubric;
mod runner;
mod schedule;
mod scope;
mod stored;
mod test;
mod trigger;
mod turn;
mod user;
mod verdicts;
mod version;
mod workers;

pub(crate) use self::advice::Advice;
pub(crate) use self::body::{BodyCall, BodyResult};
pub(crate) use self::context::Context;
pub(crate) use self::forecast::{CostRange, Forecast, Need};
pub(crate) use self::open::OpenCase;
pub(crate) use self::probe::{probe_agent, probe_judge};
pub(crate) use self::regrade::Regrade;
pub(crate) use self::runner::Engine;
pub(crate) use self::workers::in_parallel;
