//! The user's own programs. A build differs from machine to machine, so no hash of it can say whether
//! a recording still holds. Instead the calls to it are recorded, and made again before a replay.

mod find;
mod log;
mod repeat;

pub(super) use self::find::find;

pub(crate) use self::repeat::{Repeater, change_in_programs, record_programs};
