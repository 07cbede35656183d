//! Runs a skill's tests on edited versions of it. The user's files are never touched: edits exist
//! only in workspaces, and their recordings in our private folder.

mod differences;
mod draft;
mod mutate;
mod tune;

pub(crate) use self::differences::Differences;
pub(crate) use self::draft::{DraftBound, DraftFile, Drafting, starter_suite};
pub(crate) use self::mutate::{Bound, Mutant, Mutation, Notice};
pub(crate) use self::tune::{Candidate, Tuning};
