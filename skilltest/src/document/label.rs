//! Labels: words that we add to a document's text to show its structure, such as `## Page 1`.
//!
//! Each label is enclosed in two marks, so that checks can tell it from the document's own text.

use std::ops::Range;

/// Unicode reserves these for a program's internal use.
const START: char = '\u{fdd0}';
const END: char = '\u{fdd1}';

pub(super) fn label(words: &str) -> String {
    format!("{START}{words}{END}")
}

/// `text` without the marks, and the byte range of each label in the result.
pub(crate) fn find_labels(text: &str) -> (String, Vec<Range<usize>>) {
    let (mut plain, mut labels) = (String::with_capacity(text.len()), Vec::new());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(START)
        && let Some((words, after)) = after.split_once(END)
    {
        plain += before;
        labels.push(plain.len()..plain.len() + words.len());
        plain += words;
        rest = after;
    }
    (plain + rest, labels)
}

/// `text` in a label that says what kind of text it is, as in `[header: Draft]`.
pub(super) fn bracketed(kind: &str, text: &str) -> String {
    format!("{}{text}{}", label(&format!("[{kind}: ")), label("]"))
}
