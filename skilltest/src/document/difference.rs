//! How two versions of a document differ for a reader.

use std::collections::BTreeSet;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

#[cfg(not(feature = "documents"))]
use super::format::design;
use super::label::find_labels;
#[cfg(feature = "documents")]
use super::office::design;
use super::reading::{ContentKind, Reading};
use crate::problem::{count, short_list, shorten};

/// The most lines that are given of each kind: removed or added, text or formatting.
const MAX_LINES: usize = 5;

/// A line for each change of text or formatting, and none if only the time of saving differs.
/// `None` unless both files are documents.
pub(crate) fn document_changes(both: [&[u8]; 2], max_unpacked_bytes: u64) -> Option<Vec<String>> {
    let [old, new] = both.map(|bytes| {
        let reading = Reading::of(bytes, max_unpacked_bytes);
        let ContentKind::Document(format) = reading.kind else { return None };
        Some((
            find_labels(&reading.with_concealed()).0,
            design(bytes, format, max_unpacked_bytes).ok()?,
        ))
    });
    let ((old_text, old), (new_text, new)) = old.zip(new)?;
    let text =
        TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old_text, &new_text);
    let mut lines = Vec::new();
    for (sign, tag) in [("-", ChangeTag::Delete), ("+", ChangeTag::Insert)] {
        let changed = text.iter_all_changes().filter(|change| change.tag() == tag);
        lines.extend(first_few(sign, changed.map(|change| change.value())));
    }
    for (sign, own, other) in [("- style", &old, &new), ("+ style", &new, &old)] {
        lines.extend(first_few(sign, own.styles.difference(&other.styles).map(String::as_str)));
    }
    let mut parts = BTreeSet::from_iter(old.parts.keys().chain(new.parts.keys()));
    parts.retain(|part| old.parts.get(*part) != new.parts.get(*part));
    if lines.is_empty() && !parts.is_empty() {
        lines.push(format!(
            "the text is the same, and the layout or the pictures differ in {}",
            short_list(parts)
        ));
    }
    Some(lines)
}

fn first_few<'a>(sign: &str, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines = lines.map(str::trim).filter(|line| !line.is_empty());
    let mut shown = Vec::from_iter(
        lines.by_ref().take(MAX_LINES).map(|line| format!("{sign} {}", shorten(line, 160))),
    );
    shown.extend(
        Some(lines.count())
            .filter(|rest| *rest > 0)
            .map(|rest| format!("{sign} … and {}", count(rest, "more line"))),
    );
    shown
}
