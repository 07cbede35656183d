//! What the judge is asked, and how it can fail to answer.

use crate::attempt::Attempt;
use crate::files::digest;
use crate::problem::Problem;

pub(crate) struct Question<'a> {
    pub attempt: &'a Attempt,
    pub brief: Briefing<'a>,
    pub claims: Vec<&'a str>,
}

/// What the judge is shown.
#[derive(Clone, Copy)]
pub(crate) enum Briefing<'a> {
    /// The whole attempt. `background` says what a good result looks like, and is not graded.
    Attempt { background: Option<&'a str> },
    /// A generated document, and the reference that it is scored against.
    Documents { gold: &'a str, generated: &'a str },
}

impl Briefing<'_> {
    /// A hash of what a verdict depends on, besides its check and its attempt.
    pub fn digest(self) -> Option<String> {
        match self {
            Self::Attempt { background } => background.map(digest),
            Self::Documents { gold, generated } => Some(digest([gold, generated].join("\0"))),
        }
    }
}

/// Why a claim has no finding.
#[derive(Clone)]
pub(crate) enum Undecided {
    /// The judge could not be asked, or did not answer.
    NoAnswer(Problem),
    /// The judge's answer was malformed or unsupported. After one retry, this is final.
    Unusable(Problem),
}

impl From<Undecided> for Problem {
    fn from((Undecided::NoAnswer(problem) | Undecided::Unusable(problem)): Undecided) -> Self {
        problem
    }
}
