//! Finds a secret where it cannot simply be replaced.

use crate::document::{ContentKind, Reading, unpack};
use crate::settings::Mask;

/// The placeholder of a text of `mask` that is in the file `content`, though not as plain bytes:
/// in a document's text, in UTF-16, or compressed.
pub(super) fn hidden_in<'m>(
    content: &[u8],
    reading: &Reading,
    mask: &'m Mask,
    max_unpacked_bytes: u64,
) -> Option<&'m str> {
    // Secrets are nearly always ASCII, which UTF-16 spells with a zero beside each character.
    let without_zeros = || Vec::from_iter(content.iter().copied().filter(|byte| *byte != 0));
    let is_plain = |placeholder: &&str| mask.first_in(content) == Some(placeholder);
    let spellings =
        || mask.first_in(reading.text.as_bytes()).or_else(|| mask.first_in(&without_zeros()));
    match reading.kind {
        _ if mask.placeholders().next().is_none() => None,
        ContentKind::Text | ContentKind::Garbled => {
            mask.first_in(reading.text.as_bytes()).filter(|found| !is_plain(found))
        }
        // Replacing bytes would break a document.
        ContentKind::Document(_) => {
            spellings().or_else(|| packed(content, mask, max_unpacked_bytes))
        }
        _ => spellings()
            .filter(|found| !is_plain(found))
            .or_else(|| packed(content, mask, max_unpacked_bytes)),
    }
}

fn packed<'m>(content: &[u8], mask: &'m Mask, max_bytes: u64) -> Option<&'m str> {
    unpack(content, max_bytes).iter().find_map(|part| mask.first_in(part))
}
