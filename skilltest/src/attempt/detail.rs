//! How much of an attempt its transcript holds. The file in the run folder always has all that the
//! agent printed; memory and recordings have a limit.

use serde::{Deserialize, Serialize};

use crate::problem::{Problem, Result};

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Detail {
    /// The agent prints only text.
    Text,
    /// Only which skills were loaded.
    Loads,
    /// Every tool call, but not its result.
    Calls,
    #[default]
    Everything,
}

impl Detail {
    pub fn is_everything(&self) -> bool {
        *self == Self::Everything
    }

    /// Fails if less than `needed` was kept, since a check would take a missing step for one that
    /// never happened.
    pub fn require(self, needed: Self) -> Result<()> {
        match self {
            _ if self >= needed => Ok(()),
            Self::Text => {
                Err(Problem::new("the agent printed only text, so what it did is unknown")
                    .note("have it print events, or check its output and its files"))
            }
            _ => Err(Problem::new("the transcript was too long to be kept whole")
                .note("raise `max_kept_bytes`, and record the attempt anew")),
        }
    }
}
