//! A file that the judge cannot fully see as text: a picture, a PDF, or an unreadable file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::attempt::{FileEntry, is_about_file, is_about_pictures};
use crate::document::{ContentKind, OfficeFormat, Reading};
use crate::files::InnerPath;
use crate::model::Attachment;
use crate::problem::Problem;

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
}

impl NonTextFile {
    pub fn too_large(path: &InnerPath) -> Self {
        Self {
            path: path.clone(),
            unread: Some("it is too large".to_owned()),
            has_pictures: true,
            attachment: None,
        }
    }

    /// `None` if its text shows all of it.
    pub fn of(path: &InnerPath, content: &[u8], reading: &Reading) -> Option<Self> {
        let media_type = match reading.kind {
            ContentKind::Text | ContentKind::Garbled => return None,
            ContentKind::Picture(media_type) => {
                (content.len() <= MAX_PICTURE_BYTES).then_some(media_type)
            }
            ContentKind::Document(OfficeFormat::Pdf) => Some(Attachment::PDF),
            ContentKind::Document(_) if reading.unread.is_none() && reading.pictures == 0 => {
                return None;
            }
            ContentKind::Document(_) | ContentKind::Binary => None,
        };
        let attach = |media_type| Attachment {
            name: path.to_string(),
            media_type,
            base64: BASE64_STANDARD.encode(content),
        };
        // A PDF may draw a chart with lines, which we do not count as a picture.
        let has_pictures = reading.pictures > 0 || media_type.is_some();
        let attachment = media_type.filter(|_| content.len() <= MAX_ATTACHED_BYTES).map(attach);
        Some(Self { path: path.clone(), unread: reading.unread.clone(), has_pictures, attachment })
    }

    /// An exhibit for a path that the recording did not keep in full. `entry` is what it kept.
    pub fn unkept(path: &InnerPath, entry: &FileEntry) -> Self {
        let is_folder = *entry == FileEntry::Omitted;
        let unread = is_folder.then(|| "what it holds is not kept".to_owned());
        Self { path: path.clone(), unread, has_pictures: !is_folder, attachment: None }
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
        let next = match self.attachment {
            Some(_) => "use a judge whose model takes such files",
            None => "a `command` check can read it with a program of yours",
        };
        Some(Problem::new(format!("the judge could not see `{}`: {why}", self.path)).note(next))
    }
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
