//! The recordings as git has them. This needs no model and no server.

mod timeline;
mod versions;

pub(crate) use self::timeline::{Point, Timeline};
pub(crate) use self::versions::{Commit, RecordedPast};
