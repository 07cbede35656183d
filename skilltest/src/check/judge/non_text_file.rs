//! A file that the judge cannot fully see as text: a picture, a document, or an unreadable file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::attempt::{FileEntry, is_about_file, is_about_pictures};
use crate::document::{ContentKind, OfficeFormat, Reading};
use crate::files::InnerPath;
use crate::model::Attachment;
use crate::problem::Problem;
use crate::workspace::{Host, as_pdf};
use std::sync::Arc;

/// Anthropic's API takes pictures of up to 5 MB in base64, and requests of up to 32 MB.
const MAX_PICTURE_BYTES: usize = 3_750_000;
const MAX_ATTACHED_BYTES: usize = 20_000_000;
const MAX_ATTACHED: usize = 20;

pub(super) struct NonTextFile {
    pub path: InnerPath,
    /// Why the file's text is not enough for any claim. `None` if the text only lacks pictures.
    unread: Option<String>,
    has_pictures: bool,
    /// `None` if the file cannot be attached to a request.
    pub attachment: Option<Attachment>,
    pub is_document: bool,
    /// Why a document has no pages to attach.
    unrendered: Option<Problem>,
}

impl NonTextFile {
    pub fn too_large(path: &InnerPath) -> Self {
        Self {
            path: path.clone(),
            unread: Some("it is too large".to_owned()),
            has_pictures: true,
            attachment: None,
            is_document: false,
            unrendered: None,
        }
    }

    /// `None` if its text shows all of it.
    pub fn of(
        path: &InnerPath,
        content: &[u8],
        reading: &Reading,
        host: &Arc<Host>,
    ) -> Option<Self> {
        let attach = |name: String, media_type, content: &[u8], limit| {
            (content.len() <= limit).then(|| Attachment {
                name,
                media_type,
                base64: BASE64_STANDARD.encode(content),
            })
        };
        let attachment = match reading.kind {
            ContentKind::Text | ContentKind::Garbled => return None,
            ContentKind::Binary => Ok(None),
            ContentKind::Picture(media_type) => {
                Ok(attach(path.to_string(), media_type, content, MAX_PICTURE_BYTES))
            }
            ContentKind::Document(format) => {
                let name = if format == OfficeFormat::Pdf {
                    path.to_string()
                } else {
                    format!("{path}.pdf")
                };
                as_pdf(content, format, host)
                    .map(|pdf| attach(name, Attachment::PDF, &pdf, MAX_ATTACHED_BYTES))
            }
        };
        Some(Self {
            path: path.clone(),
            unread: reading.unread.clone(),
            // A PDF may draw a chart with lines, which we do not count as a picture.
            has_pictures: reading.pictures > 0
                || reading.kind == ContentKind::Document(OfficeFormat::Pdf),
            is_document: matches!(reading.kind, ContentKind::Document(_)),
            unrendered: attachment.as_ref().err().cloned(),
            attachment: attachment.ok().flatten(),
        })
    }

    /// Whether its text lacks nothing but its looks.
    pub fn is_all_text(&self) -> bool {
        self.is_document && self.unread.is_none() && !self.has_pictures
    }

    fn unseen(&self, why: &str) -> Problem {
        let problem = Problem::new(format!("the judge could not see `{}`: {why}", self.path));
        match (&self.attachment, &self.unrendered) {
            (Some(_), _) => problem.note("use a judge whose model takes such files"),
            (None, Some(cause)) => problem.note(&cause.message).notes(cause.notes.clone()),
            (None, None) => problem.note("a `command` check can read it with a program of yours"),
        }
    }

    /// An exhibit for a path that the recording did not keep in full. `entry` is what it kept.
    pub fn unkept(path: &InnerPath, entry: &FileEntry) -> Self {
        let is_folder = *entry == FileEntry::Omitted;
        let unread = is_folder.then(|| "what it holds is not kept".to_owned());
        Self { unread, has_pictures: !is_folder, ..Self::too_large(path) }
    }

    /// Why `claim` cannot be judged without seeing this file, if so. `exhibits` are all the
    /// exhibits.
    pub fn needed_for(&self, claim: &str, exhibits: &[Self]) -> Option<Problem> {
        let is_meant = is_about_file(claim, &self.path);
        // If the claim names no exhibit, a picture that it mentions could be in any of them.
        let may_be_meant =
            is_meant || !exhibits.iter().any(|other| claim.contains(other.path.as_str()));
        let why = match &self.unread {
            Some(why) if is_meant => why,
            _ if self.has_pictures && may_be_meant && is_about_pictures(claim) => {
                "it may hold pictures"
            }
            _ => return None,
        };
        Some(self.unseen(why))
    }
}

/// Why a `claim` about looks cannot be judged, if the pages of a document that it may mean were not seen.
pub(super) fn unseen_pages(
    claim: &str,
    exhibits: &[NonTextFile],
    is_seen: &dyn Fn(&NonTextFile) -> bool,
) -> Option<Problem> {
    let documents = || exhibits.iter().filter(|exhibit| exhibit.is_document);
    let is_named = |document: &NonTextFile| claim.contains(document.path.file_name());
    let names_none = !documents().any(is_named);
    // An agent that judges opens only the documents that it takes the claim to be about.
    if names_none
        && documents().any(is_seen)
        && documents().all(|document| document.attachment.is_some())
    {
        return None;
    }
    let unseen =
        documents().find(|document| (names_none || is_named(document)) && !is_seen(document))?;
    Some(unseen.unseen("the check is about its looks, and the judge had only its text"))
}

/// As many attachments as fit in one request, starting with those that `claims` name.
pub(super) fn attachments(exhibits: &[NonTextFile], claims: &[&str]) -> Vec<Attachment> {
    let mut exhibits = Vec::from_iter(exhibits);
    exhibits
        .sort_by_key(|exhibit| !claims.iter().any(|claim| claim.contains(exhibit.path.as_str())));
    let mut room = MAX_ATTACHED_BYTES * 4 / 3;
    let fits = |file: &&Attachment| {
        room.checked_sub(file.base64.len()).inspect(|left| room = *left).is_some()
    };
    exhibits
        .iter()
        .filter_map(|exhibit| exhibit.attachment.as_ref())
        .filter(fits)
        .take(MAX_ATTACHED)
        .cloned()
        .collect()
}
