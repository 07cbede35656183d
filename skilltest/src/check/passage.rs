//! A text from an attempt, with holes: the places where a placeholder hides a secret.

use std::ops::Range;

use crate::document::find_labels;
use crate::problem::Result;
use crate::suite::Pattern;

pub(crate) struct Passage {
    pub text: String,
    holes: Vec<Range<usize>>,
    /// The ranges of the labels that we added to a document's text, in order.
    labels: Vec<Range<usize>>,
}

impl Passage {
    pub(super) fn new(text: &str, placeholders: &[&str]) -> Self {
        let (text, labels) = find_labels(text);
        let found = placeholders.iter().flat_map(|placeholder| text.match_indices(placeholder));
        let holes = found.map(|(at, placeholder)| at..at + placeholder.len()).collect();
        Self { text, holes, labels }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.holes.is_empty()
    }

    /// Whether a match at `found` would also match in the unmasked text. It must not even touch a
    /// hole, since a pattern can look at the characters beside a match.
    pub(super) fn is_sure(&self, found: &Range<usize>) -> bool {
        self.holes.iter().all(|hole| hole.end < found.start || found.end < hole.start)
    }

    /// Whether `found` covers only labels that we added to a document, and none of its own text.
    pub(super) fn is_label(&self, found: &Range<usize>) -> bool {
        let first = self.labels.partition_point(|label| label.end <= found.start);
        let mut at = found.start;
        for label in self.labels[first..].iter().take_while(|label| label.start < found.end) {
            if !self.text[at..label.start.max(at)].trim().is_empty() {
                return false;
            }
            at = label.end.min(found.end);
        }
        at > found.start && self.text[at..found.end].trim().is_empty()
    }

    /// Whether `pattern` can be trusted here. Look-around may see into a hole from any distance.
    pub(super) fn shows_enough_for(&self, pattern: &Pattern) -> bool {
        self.is_whole() || !pattern.looks_around()
    }

    pub(super) fn surely_matches(&self, pattern: &Pattern) -> Result<bool> {
        Ok(self.shows_enough_for(pattern)
            && pattern.find_all(&self.text)?.any(|found| self.is_sure(&found)))
    }
}
