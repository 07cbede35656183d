//! Recordings: their content, their format, what makes one stale, and where they are kept.

mod choice;
mod file;
mod fingerprint;
mod format_1;
mod history;
mod large;
mod reads;
mod staleness;
mod store;
mod stored;

pub(crate) use self::fingerprint::Fingerprint;
pub(crate) use self::history::history_digest;
pub(crate) use self::large::{Storage, pool_of, write_shared};
pub(crate) use self::reads::{Reads, StagedNow};
pub(crate) use self::staleness::{Present, Staleness};
pub(crate) use self::store::Store;
pub(crate) use self::stored::{RealResult, RecordedVerdict, Recording, judges_variables};
