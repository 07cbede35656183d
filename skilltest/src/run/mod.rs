//! What a run leaves behind: records, their folder and their summaries.

mod comparison;
mod conclusion;
mod folder;
mod gates;
pub(crate) mod id;
mod info;
mod record;
mod summary;
mod totals;

pub(crate) use self::conclusion::{Conclusion, missing_parts};
pub(crate) use self::folder::{ATTEMPT_FILE, RunFolder, TRANSCRIPT_FILE};
pub(crate) use self::gates::Gates;
pub(crate) use self::info::{RecallCurve, RunInfo};
pub(crate) use self::record::{
    Activity, AttemptRecord, BaselineRecord, Record, Source, Stage, Status, TestError,
    TriggerRecord,
};
pub(crate) use self::summary::Summary;
pub(crate) use self::totals::Totals;
