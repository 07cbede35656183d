//! The formats of documents, as far as they can be told apart without their readers.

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
    /// The same, with our labels marked.
    pub labelled: String,
    /// Text that the file has or may have, and that is not in `text`, as in "it embeds an object".
    pub unread: Option<String>,
    /// How many pictures and charts it holds, which `text` cannot show.
    pub pictures: usize,
}

/// Viewers allow other bytes before the header, but a text that only mentions it is no PDF.
pub(super) fn is_pdf(bytes: &[u8]) -> bool {
    let has_header = memmem::find(&bytes[..bytes.len().min(1024)], b"%PDF-").is_some();
    let is_whole = || bytes.trim_ascii_end().ends_with(b"%%EOF");
    has_header && (bytes.trim_ascii_start().starts_with(b"%PDF-") || is_whole())
}

/// Without the readers a document must still be known as one, or a PDF could pass for plain text.
#[cfg(not(feature = "documents"))]
pub(super) fn extract(bytes: &[u8], _: u64) -> Option<crate::problem::Result<Extracted>> {
    let is_package =
        bytes.starts_with(b"PK\x03\x04") && memmem::find(bytes, b"[Content_Types].xml").is_some();
    let missing = || crate::problem::Problem::missing_feature("reading a document", "documents");
    (is_package || is_pdf(bytes)).then(|| Err(missing()))
}
