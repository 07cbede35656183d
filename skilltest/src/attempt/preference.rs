//! Which of two attempts a judge finds better.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Preference {
    pub winner: Winner,
    /// The judge's words, for each order in which it saw the two.
    pub reasons: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Winner {
    Skill,
    #[default]
    Neither,
    Baseline,
}

impl Preference {
    /// Judges tend to like a place, so the two are shown in both orders.
    pub const ORDERS: usize = 2;

    pub const QUESTION: &str = "Which output is better, this or the baseline's?";

    pub fn of_equals() -> Self {
        Self { winner: Winner::Neither, reasons: vec!["The two outputs are the same.".to_owned()] }
    }

    /// Takes in the answer for the next order. If the answers differ, it is a tie.
    pub fn add(&mut self, winner: Winner, reason: String) {
        let agrees = self.reasons.is_empty() || self.winner == winner;
        self.winner = if agrees { winner } else { Winner::Neither };
        self.reasons.push(reason);
    }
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
