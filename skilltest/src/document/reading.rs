//! The text in a file that an agent made or was given, whatever its format.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

#[cfg(not(feature = "documents"))]
use super::format::extract;
use super::format::{Extracted, OfficeFormat, TextVersion};
use super::label::label;
#[cfg(feature = "documents")]
use super::office::extract;

const BINARY: &str = "it is a binary file";

const PICTURES: &[(&[u8], &str)] = &[
    (b"\x89PNG\r\n", "image/png"),
    (b"\xff\xd8\xff", "image/jpeg"),
    (b"GIF87a", "image/gif"),
    (b"GIF89a", "image/gif"),
];

#[derive(Default)]
pub(crate) struct Reading {
    pub kind: ContentKind,
    /// For a picture or another binary file, this is its bytes, lossily decoded as UTF-8.
    pub text: String,
    /// For a document, the text that a reader sees, with marks around the labels that we added.
    labelled: Option<String>,
    /// Each passage that a document holds and does not show.
    concealed: Vec<String>,
    /// The whole text with those passages in their places, as it is and as it was before tracked changes.
    pub revealed: Vec<String>,
    /// Why a reader may see values that the file does not store.
    pub unknown_values: Option<String>,
    /// Why the file may have text that is not in `text`.
    pub unread: Option<String>,
    /// How many pictures the file holds; 1 if it is a picture itself.
    pub pictures: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum ContentKind {
    Text,
    /// Text in an unknown encoding, of which only the ASCII characters are reliable.
    Garbled,
    Document(OfficeFormat),
    /// Holds the media type, such as `image/png`.
    Picture(&'static str),
    #[default]
    Binary,
}

impl Reading {
    pub fn of(bytes: &[u8], max_unpacked_bytes: u64) -> Self {
        let read = |version| extract(bytes, max_unpacked_bytes, version);
        match read(TextVersion::Current) {
            Some(Ok(current)) if current.has_versions => {
                match (read(TextVersion::Visible), read(TextVersion::Original)) {
                    (Some(Ok(visible)), Some(Ok(original))) => Self {
                        labelled: Some(visible.labelled),
                        revealed: vec![current.labelled.clone(), original.labelled],
                        ..Self::of_document(current)
                    },
                    _ => Self {
                        unread: Some("its hidden or deleted text cannot be read".to_owned()),
                        ..Self::of_document(current)
                    },
                }
            }
            Some(Ok(current)) => Self::of_document(current),
            Some(Err(problem)) => Self { unread: Some(problem.into_line()), ..Self::default() },
            None => Self::decoded(bytes),
        }
    }

    fn of_document(document: Extracted) -> Self {
        let Extracted {
            format, text, labelled, unread, pictures, unknown_values, concealed, ..
        } = document;
        let is_scan = pictures > 0 && text.trim().is_empty();
        Self {
            kind: ContentKind::Document(format),
            text,
            labelled: Some(labelled),
            concealed,
            revealed: Vec::new(),
            unknown_values,
            unread: unread.or_else(|| is_scan.then(|| "it holds only pictures".to_owned())),
            pictures,
        }
    }

    fn decoded(bytes: &[u8]) -> Self {
        let plain = |kind, text: Cow<'_, str>, unread: Option<&str>| Self {
            pictures: matches!(kind, ContentKind::Picture(_)).into(),
            kind,
            text: text.into_owned(),
            unread: unread.map(str::to_owned),
            ..Self::default()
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

    /// As `labelled`, followed by what the document hides, under a heading that says so.
    pub fn with_concealed(&self) -> Cow<'_, str> {
        if self.concealed.is_empty() {
            return self.labelled().into();
        }
        let heading = label("## Hidden or deleted text, which is still in the file");
        format!("{}\n{heading}\n{}\n", self.labelled(), self.concealed.join("\n")).into()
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
