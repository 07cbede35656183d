//! Reads past tallies and recordings from git. This needs no model and no server.

mod results;
mod timeline;
mod versions;

pub(crate) use self::results::{StoredFile, StoredResults};
pub(crate) use self::timeline::{Point, Timeline};
pub(crate) use self::versions::{Commit, FileRole, RecordedPast, TestFiles};
