//! The text in a file that an agent made or was given, whatever its format.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

#[cfg(not(feature = "documents"))]
use super::format::extract;
use super::format::{Extracted, OfficeFormat};
#[cfg(feature = "documents")]
use super::office::extract;
use crate::problem::Problem;

const BINARY: &str = "it is a binary file";

const PICTURES: &[(&[u8], &str)] = &[
    (b"\x89PNG\r\n", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
];

pub(crate) struct Reading {
    pub kind: ContentKind,
    /// For a picture or another binary file, this is its bytes, lossily decoded as UTF-8.
    pub text: String,
    /// For a document, `text` with marks around the labels that we added.
    labelled: Option<String>,
    /// Why the file may have text that is not in `text`.
    pub unread: Option<String>,
    /// How many pictures the file holds; 1 if it is a picture itself.
    pub pictures: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ContentKind {
    Text,
    /// Text in an unknown encoding, of which only the ASCII characters are reliable.
    Garbled,
    Document(OfficeFormat),
    /// Holds the media type, such as `image/png`.
    Picture(&'static str),
    Binary,
}

impl Reading {
    pub fn of(bytes: &[u8], max_unpacked_bytes: u64) -> Self {
        match extract(bytes, max_unpacked_bytes) {
            Some(Ok(Extracted { format, text, labelled, unread, pictures })) => {
                let is_scan = pictures > 0 && text.trim().is_empty();
                let unread =
                    unread.or_else(|| is_scan.then(|| "it holds only pictures".to_owned()));
                Self {
                    kind: ContentKind::Document(format),
                    text,
                    labelled: Some(labelled),
                    unread,
                    pictures,
                }
            }
            Some(Err(Problem { message, notes, .. })) => {
                let unread = Some([vec![message], notes].concat().join("; "));
                Self {
                    kind: ContentKind::Binary,
                    text: String::new(),
                    labelled: None,
                    unread,
                    pictures: 0,
                }
            }
            None => Self::decoded(bytes),
        }
    }

    fn decoded(bytes: &[u8]) -> Self {
        let plain = |kind, text: Cow<'_, str>, unread: Option<&str>| Self {
            pictures: matches!(kind, ContentKind::Picture(_)).into(),
            kind,
            text: text.into_owned(),
            labelled: None,
            unread: unread.map(str::to_owned),
        };
        // Detect binary files first: decoding them is slow in the debug build of `cargo test`.
        let is_binary = Encoding::for_bom(bytes).is_none() && bytes.contains(&0);
        if let Some(media_type) = media_type(bytes) {
            return plain(
                ContentKind::Picture(media_type),
                String::from_utf8_lossy(bytes),
                Some("it is a picture"),
            );
        } else if is_binary {
            return plain(ContentKind::Binary, String::from_utf8_lossy(bytes), Some(BINARY));
        }
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        match (text.contains('\0'), is_malformed) {
            (false, false) => plain(ContentKind::Text, text, None),
            (false, true) if !bytes.iter().any(|byte| *byte < b'\t') => {
                plain(ContentKind::Garbled, text, Some("it is neither UTF-8 nor UTF-16"))
            }
            _ => plain(ContentKind::Binary, text, Some(BINARY)),
        }
    }

    /// The text with its labels marked, to pass to [`find_labels`].
    pub fn labelled(&self) -> &str {
        self.labelled.as_deref().unwrap_or(&self.text)
    }

    /// Whether `text` is fit to be shown to a person or a model.
    pub fn is_legible(&self) -> bool {
        !matches!(self.kind, ContentKind::Picture(_) | ContentKind::Binary)
    }
}

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    let is_webp = bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP");
    let known = PICTURES.iter().find(|(start, _)| bytes.starts_with(start));
    known.map(|(_, media_type)| *media_type).or(is_webp.then_some("image/webp"))
}
