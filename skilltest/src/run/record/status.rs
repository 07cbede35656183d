//! A test's status, and the stage at which an error kept it from being decided.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// The skill is wrong.
    Failed,
    /// The test could not be decided, which says nothing about the skill.
    Error,
    Skipped,
    Passed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    Load,
    Staging,
    Agent,
    /// A rule, a snapshot or a case's own assertions.
    Check,
    Judge,
    /// Confirming whether a failure is a regression.
    Comparison,
}

/// A problem that kept a test from being decided, and says nothing about the skill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TestError {
    pub stage: Stage,
    pub problem: Problem,
}

impl Status {
    /// Whether the test says something about the skill: it passed or it failed.
    pub fn is_decided(self) -> bool {
        matches!(self, Self::Passed | Self::Failed)
    }

    /// Whether the test passed. `None` if it was not decided.
    pub fn passed(self) -> Option<bool> {
        self.is_decided().then_some(self == Self::Passed)
    }
}

impl Stage {
    pub fn error(self, problem: Problem) -> TestError {
        TestError { stage: self, problem }
    }
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Skipped => "skipped",
        })
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Load => "load",
            Self::Staging => "staging",
            Self::Agent => "agent",
            Self::Check => "check",
            Self::Judge => "judge",
            Self::Comparison => "comparison",
        })
    }
}
