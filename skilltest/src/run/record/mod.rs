//! Records: all that is known of a test that has run. Every output is derived from them.

mod attempt;
mod baseline;
mod status;
mod test;
mod tries;

pub(crate) use self::attempt::{Activity, AttemptRecord, Source, tally_of};
pub(crate) use self::baseline::BaselineRecord;
pub(crate) use self::status::{Stage, Status, TestError};
pub(super) use self::test::VERSION;
pub(crate) use self::test::{Record, TriggerRecord};
pub(crate) use self::tries::EarlierTries;
