//! The text in a file that an agent made or was given, whatever its format.

use super::office::{Extracted, OfficeFormat, extract};
use crate::problem::Problem;

const PICTURES: &[(&[u8], &str)] = &[
    (b"\x89PNG\r\n", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
];

pub(crate) struct Reading {
    pub kind: ContentKind,
    /// For a picture or another binary file, its bytes as if they were text.
    pub text: String,
    /// For a document, the same with our labels marked.
    labelled: Option<String>,
    /// Why the file may have text that is not in `text`.
    pub unread: Option<String>,
    /// How many pictures it is or holds.
    pub pictures: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ContentKind {
    Text,
    /// Text in an unknown encoding, of which only the ASCII characters are sure.
    Garbled,
    Document(OfficeFormat),
    /// With its media type.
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
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let is_control = |c: char| c == '\0' || (is_malformed && c < '\t');
        let (kind, unread) = match media_type(bytes) {
            Some(media_type) => (ContentKind::Picture(media_type), Some("it is a picture")),
            None if text.contains(is_control) => (ContentKind::Binary, Some("it is a binary file")),
            None if is_malformed => (ContentKind::Garbled, Some("it is neither UTF-8 nor UTF-16")),
            None => (ContentKind::Text, None),
        };
        let pictures = matches!(kind, ContentKind::Picture(_)).into();
        Self {
            kind,
            text: text.into_owned(),
            labelled: None,
            unread: unread.map(str::to_owned),
            pictures,
        }
    }

    /// The text for [`find_labels`].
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
