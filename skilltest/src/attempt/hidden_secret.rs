//! Finds a secret where it cannot simply be replaced.

use crate::document::{ContentKind, Reading, unpack};
use crate::mask::Mask;

/// The placeholder of a secret that is in the file `content`, though not as plain bytes: in a
/// document's text, in UTF-16, or compressed.
pub(crate) fn hidden_secret<'m>(
    content: &[u8],
    reading: &Reading,
    mask: &'m Mask,
    max_unpacked_bytes: u64,
) -> Option<&'m str> {
    if mask.secrets().is_empty() {
        return None;
    }
    let packed = || unpack(content, max_unpacked_bytes).iter().find_map(|part| mask.first_in(part));
    // Secrets are nearly always ASCII, which UTF-16 spells with a zero beside each character.
    let without_zeros = |bytes: &[u8]| {
        mask.first_in(&Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != 0)))
    };
    match reading.kind {
        // Replacing bytes would break a document, so there even a plain secret counts.
        ContentKind::Document(_) => mask
            .first_in(reading.text.as_bytes())
            .or_else(|| reading.revealed.iter().find_map(|text| mask.first_in(text.as_bytes())))
            .or_else(|| without_zeros(content))
            .or_else(packed),
        ContentKind::Text | ContentKind::Garbled if reading.text.as_bytes() == content => None,
        ContentKind::Text | ContentKind::Garbled => {
            mask.first_in(Reading::of(&mask.bytes(content), max_unpacked_bytes).text.as_bytes())
        }
        ContentKind::Picture(_) | ContentKind::Binary => {
            without_zeros(&mask.bytes(content)).or_else(packed)
        }
    }
}
