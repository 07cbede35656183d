//! What an author says about how a test is to be taken.

use std::collections::BTreeSet;

/// A reason may be empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    /// Why it is not to be run.
    pub skip: Option<String>,
    /// Why it is known to fail.
    pub expect_failure: Option<String>,
    pub tags: BTreeSet<String>,
    /// Whether reading the case failed before it came to these.
    pub is_unread: bool,
}
