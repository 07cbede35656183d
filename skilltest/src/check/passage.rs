//! A text with holes, where a placeholder stands for what we do not know.

use std::ops::Range;

use regex::Regex;

pub(crate) struct Passage {
    pub text: String,
    holes: Vec<Range<usize>>,
}

impl Passage {
    pub(super) fn new(text: String, placeholders: &[&str]) -> Self {
        let found = placeholders.iter().flat_map(|placeholder| text.match_indices(placeholder));
        let holes = found.map(|(at, placeholder)| at..at + placeholder.len()).collect();
        Self { text, holes }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.holes.is_empty()
    }

    /// Whether a match at `found` is one in the true text too. It must not even touch a hole,
    /// since a pattern can look at the characters beside it.
    pub(super) fn is_sure(&self, found: &Range<usize>) -> bool {
        self.holes.iter().all(|hole| hole.end < found.start || found.end < hole.start)
    }

    pub(super) fn surely_matches(&self, pattern: &Regex) -> bool {
        pattern.find_iter(&self.text).any(|found| self.is_sure(&found.range()))
    }
}
