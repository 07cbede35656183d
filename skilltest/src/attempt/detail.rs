//! How much of an attempt its transcript holds. The file in the run folder always has all that the
//! agent printed; memory and recordings have a limit.

use serde::{Deserialize, Serialize};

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
}
