//! Which of two attempts a judge finds better.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Preference {
    pub winner: Winner,
    /// The judge's words, for each order in which it saw the two.
    pub reasons: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Winner {
    Skill,
    Neither,
    Baseline,
}

/// As the skill sees it.
impl Display for Winner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Skill => "win",
            Self::Neither => "tie",
            Self::Baseline => "loss",
        })
    }
}
