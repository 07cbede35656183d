//! The command's exit codes.

use crate::run::Status;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exit {
    Passed = 0,
    Failed = 1,
    Usage = 2,
    Untested = 3,
}

impl Exit {
    pub fn of(statuses: impl IntoIterator<Item = Status>) -> Self {
        match statuses.into_iter().min() {
            Some(Status::Failed) => Self::Failed,
            Some(Status::Error) => Self::Untested,
            _ => Self::Passed,
        }
    }
}
