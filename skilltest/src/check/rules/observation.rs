//! What a rule sees in the evidence, before its negation and the gaps are taken into account.

use std::fmt::Display;
use std::ops::RangeInclusive;

pub(super) struct Observation {
    /// `None` if neither the rule nor its negation holds, as for the text of a missing file.
    pub holds: Option<bool>,
    /// Whether `holds` would be the same if the evidence had no gaps.
    pub is_certain: bool,
    pub words: String,
    /// From 0 to 1, for a rule that can be met in part.
    pub credit: Option<f64>,
}

impl Observation {
    /// An observation that missing evidence could change either way.
    pub fn so_far(holds: bool, words: impl Into<String>) -> Self {
        Self { holds: Some(holds), is_certain: false, words: words.into(), credit: None }
    }

    /// The result of a search. A find is certain, since more evidence cannot undo it.
    pub fn found(is_found: bool, words: impl Into<String>) -> Self {
        Self { is_certain: is_found, ..Self::so_far(is_found, words) }
    }

    /// The result of a count, which more evidence can only raise.
    pub fn counted(count: usize, times: &RangeInclusive<usize>, words: impl Into<String>) -> Self {
        let is_certain =
            count > *times.end() || (count >= *times.start() && *times.end() == usize::MAX);
        Self { is_certain, ..Self::so_far(times.contains(&count), words) }
    }

    pub fn neither(words: impl Into<String>) -> Self {
        Self { holds: None, is_certain: false, words: words.into(), credit: None }
    }

    pub fn about(self, subject: impl Display) -> Self {
        Self { words: format!("{subject} {}", self.words), ..self }
    }
}
