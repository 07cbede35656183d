//! Recordings: their content, their format, what makes one stale, and where they are kept.

mod file;
mod fingerprint;
mod format_1;
mod history;
mod store;
mod stored;

pub(crate) use self::fingerprint::Fingerprint;
pub(crate) use self::history::history_digest;
pub(crate) use self::store::Store;
pub(crate) use self::stored::{RealResult, RecordedVerdict, Recording};
