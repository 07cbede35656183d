//! Runs tests to answer a question, and not for their own sake. Where that takes an edited skill, the
//! edit exists only in workspaces, and its recordings in our private folder.

mod differences;
mod draft;
mod mutate;
mod tune;

pub(crate) use self::differences::Differences;
pub(crate) use self::draft::{
    DraftBound, DraftFile, DraftSource, Drafting, read_conversation, starter_suite,
};
pub(crate) use self::mutate::{Bound, Mutant, MutantOutcome, Mutation};
pub(crate) use self::tune::{Candidate, Tuning};
