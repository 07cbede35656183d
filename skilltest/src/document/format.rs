//! Office and PDF formats, and how to recognise them in a build without the `documents` feature.

use memchr::memmem;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OfficeFormat {
    Word,
    Excel,
    PowerPoint,
    Pdf,
}

impl OfficeFormat {
    /// The format that a file's name promises.
    pub fn of_name(name: &str) -> Option<Self> {
        Some(match &*name.rsplit_once('.')?.1.to_lowercase() {
            "docx" | "docm" | "dotx" => Self::Word,
            "xlsx" | "xlsm" | "xltx" => Self::Excel,
            "pptx" | "pptm" | "potx" => Self::PowerPoint,
            "pdf" => Self::Pdf,
            _ => return None,
        })
    }
}

#[derive(Debug)]
pub(crate) struct Extracted {
    pub format: OfficeFormat,
    pub text: String,
    /// `text` with marks around the labels that we added (see `label.rs`).
    pub labelled: String,
    /// Why the file may have text that is missing from `text`, such as "it embeds an object".
    pub unread: Option<String>,
    /// How many pictures and charts the file holds, which `text` cannot show.
    pub pictures: usize,
    /// Why a reader may see values that are not in `text`, such as "a formula has no result".
    pub unknown_values: Option<String>,
    /// Whether the file has something that makes its [versions](TextVersion) differ.
    pub has_versions: bool,
    /// Each passage that is hidden, or deleted as a tracked change.
    pub concealed: Vec<String>,
}

/// Which text is taken from a Word file that has hidden text, tracked changes or links in fields.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum TextVersion {
    /// With hidden text, and with tracked changes accepted. Snapshots have this one.
    #[default]
    Current,
    /// Without hidden text, and with the addresses of links in fields.
    Visible,
    /// With hidden text and those addresses, and with tracked changes rejected.
    Original,
}

/// What a document has besides its text, without what changes each time that it is saved.
#[derive(Default)]
pub(super) struct Design {
    /// Each distinct piece of formatting, such as `font: name Arial`.
    pub styles: BTreeSet<String>,
    /// A hash of each part of the file.
    pub parts: BTreeMap<String, String>,
}

/// PDF viewers allow other bytes before `%PDF-`. Such a file must also end with `%%EOF`, so that a
/// text which only mentions the header is not taken for a PDF.
pub(super) fn is_pdf(bytes: &[u8]) -> bool {
    let has_header = memmem::find(&bytes[..bytes.len().min(1024)], b"%PDF-").is_some();
    let is_whole = || bytes.trim_ascii_end().ends_with(b"%%EOF");
    has_header && (bytes.trim_ascii_start().starts_with(b"%PDF-") || is_whole())
}

/// Without the `documents` feature a document is an error, so that a PDF is not read as plain text.
#[cfg(not(feature = "documents"))]
pub(super) fn extract(
    bytes: &[u8],
    _: u64,
    _: TextVersion,
) -> Option<crate::problem::Result<Extracted>> {
    let is_package =
        bytes.starts_with(b"PK\x03\x04") && memmem::find(bytes, b"[Content_Types].xml").is_some();
    let missing = || crate::problem::Problem::missing_feature("reading a document", "documents");
    (is_package || is_pdf(bytes)).then(|| Err(missing()))
}

#[cfg(not(feature = "documents"))]
pub(super) fn design(_: &[u8], _: OfficeFormat, _: u64) -> crate::problem::Result<Design> {
    Ok(Design::default())
}
