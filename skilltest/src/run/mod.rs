//! What a run leaves behind: records, their folder and their summaries.

mod behaviour;
mod collisions;
mod comparison;
mod conclusion;
mod folder;
mod gates;
pub(crate) mod id;
mod info;
mod pages;
mod record;
mod summary;
mod totals;

pub(crate) use self::behaviour::{BehaviourChange, bill};
pub(crate) use self::collisions::Collisions;
pub(crate) use self::comparison::Comparison;
pub(crate) use self::conclusion::{Conclusion, missing_parts, recount};
pub(crate) use self::folder::{
    ATTEMPT_FILE, FEEDBACK_FILE, RunFolder, TRANSCRIPT_FILE, UNFINISHED_FILE,
};
pub(crate) use self::gates::Gates;
pub(crate) use self::info::{RecallCurve, RunInfo};
pub(crate) use self::pages::{read_pages, write_pages};
pub(crate) use self::record::{
    Activity, AttemptRecord, BaselineRecord, Record, Source, Stage, Status, TestError,
    TriggerRecord, tally_of,
};
pub(crate) use self::summary::Summary;
pub(crate) use self::totals::Totals;
