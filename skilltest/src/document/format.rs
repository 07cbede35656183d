//! Office and PDF formats, and how to recognise them in a build without the `documents` feature.

use memchr::memmem;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OfficeFormat {
    Word,
    Excel,
    PowerPoint,
    Pdf,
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
pub(super) fn extract(bytes: &[u8], _: u64) -> Option<crate::problem::Result<Extracted>> {
    let is_package =
        bytes.starts_with(b"PK\x03\x04") && memmem::find(bytes, b"[Content_Types].xml").is_some();
    let missing = || crate::problem::Problem::missing_feature("reading a document", "documents");
    (is_package || is_pdf(bytes)).then(|| Err(missing()))
}
