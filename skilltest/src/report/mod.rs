//! The outputs of a run. Each can be made again from the run folder alone.

mod benchmark;
mod bmad;
mod dispatch;
pub(crate) mod forge;
mod junit;
mod markdown;
mod merge;
mod message;
#[cfg(feature = "http")]
mod mlflow;
pub(crate) mod page;
mod reporter;
mod summary;

pub(crate) use self::dispatch::Report;
pub(crate) use self::merge::{merge_runs, runs_at};
pub(crate) use self::message::{explain, with_mode};
#[cfg(feature = "http")]
pub(crate) use self::mlflow::Mlflow;
