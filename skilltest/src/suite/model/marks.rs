//! The marks that an author puts on a test: skip, expected failure and tags.

use std::collections::BTreeSet;

/// The reason in `skip` or `expect_failure` is empty if the author gave none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks {
    /// Why the test is skipped.
    pub skip: Option<String>,
    /// Why the test is known to fail.
    pub expect_failure: Option<String>,
    pub tags: BTreeSet<String>,
    /// Whether reading the case failed before its marks were read.
    pub is_unread: bool,
}
