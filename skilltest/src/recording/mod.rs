//! Recordings: their content, their format, what makes one stale, and where they are kept.

mod answers;
mod confinement;
mod content;
mod file;
mod fingerprint;
mod large;
mod old_formats;
mod overruling;
mod reads;
mod repository;
mod staleness;
mod store;
mod summary;
mod tally_file;
mod unused;
mod used_inputs;

pub(crate) use self::answers::{
    AnswerFile, PaidAnswer, judges_variables, preference_key, verdict_key,
};
pub(crate) use self::confinement::Confinement;
pub(crate) use self::content::{RealResult, Recording};
pub(crate) use self::file::has_conflict;
pub(crate) use self::fingerprint::Fingerprint;
pub(crate) use self::large::{Storage, write_shared};
pub(crate) use self::old_formats::verdicts_by_content;
pub(crate) use self::overruling::Overruling;
pub(crate) use self::reads::{Reads, StagedNow};
pub(crate) use self::repository::history_digest;
pub(crate) use self::staleness::{CurrentInputs, Staleness};
pub(crate) use self::store::{Store, lock_path, relative_tally_path, tallies_beside};
pub(crate) use self::summary::RecordingSummary;
pub(crate) use self::tally_file::{parse_tally, read_tally, write_tally};
pub(crate) use self::unused::{ListedTests, set_aside_folders, unused_files};
