//! Recordings: their content, their format, what makes one stale, and where they are kept.

mod choice;
mod file;
mod fingerprint;
mod format_1;
mod format_2;
mod large;
mod overruling;
mod reads;
mod repository;
mod result;
mod staleness;
mod store;
mod stored;

pub(crate) use self::fingerprint::Fingerprint;
pub(crate) use self::format_2::digest_of_named_files;
pub(crate) use self::large::{Storage, pool_of, write_shared};
pub(crate) use self::overruling::Overruling;
pub(crate) use self::reads::{Reads, StagedNow};
pub(crate) use self::repository::history_digest;
pub(crate) use self::result::{CheckRate, Glance, TestResult};
pub(crate) use self::staleness::{Present, Staleness};
pub(crate) use self::store::{Store, holds_result};
pub(crate) use self::stored::{
    RealResult, RecordedPreference, RecordedVerdict, Recording, judges_variables,
};
