//! Selects skills for a query by embedding similarity, as hosts with many skills do.

mod embedder;
mod index;
#[cfg(feature = "embed")]
mod local;
mod ranking;
mod retriever;
mod survey;

pub(crate) use self::retriever::Retriever;
pub(crate) use self::survey::{Survey, survey_of};
