//! The text of a document, kept for messages.

use super::syntax::Syntax;
use crate::problem::{Location, shorten};

#[derive(Debug)]
pub(crate) struct SourceText {
    /// The file's name in messages.
    pub name: String,
    pub text: String,
    pub syntax: Syntax,
}

impl SourceText {
    pub fn location(&self, line: Option<usize>) -> Location {
        let excerpt = line
            .and_then(|line| self.text.lines().nth(line.checked_sub(1)?))
            .map(|excerpt| shorten(excerpt.trim(), 120))
            .filter(|excerpt| !excerpt.is_empty());
        Location { file: self.name.clone(), line, excerpt }
    }
}
