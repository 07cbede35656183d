//! What a run leaves behind: records, their folder and their summaries.

mod folder;
pub(crate) mod id;
mod info;
mod record;
mod summary;
mod totals;

pub(crate) use self::folder::RunFolder;
pub(crate) use self::info::{RecallCurve, RunInfo};
pub(crate) use self::record::{
    AttemptRecord, BaselineRecord, Record, Source, Stage, Status, TestError, TriggerRecord,
};
pub(crate) use self::summary::{Gates, Summary};
pub(crate) use self::totals::Totals;
