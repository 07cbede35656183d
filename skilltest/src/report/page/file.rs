//! A file that an agent wrote, in a form that people can read and that can neither run nor fetch anything.

use askama::Template;
use askama::filters::HtmlSafe;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use once_cell::sync::Lazy;
use regex::Regex;

use super::html::{diff, markdown, prose};
use super::size_budget::SizeBudget;
use crate::attempt::{Change, FileEntry};
use crate::document::{Block, ContentKind, Reading, blocks};
use crate::files::InnerPath;

/// A document that unpacks to more is shown only by its size. This is not the setting of that name,
/// since a page is made from a run folder alone, which may be someone else's.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

#[derive(Template)]
#[template(path = "file.html")]
pub(super) struct FileView {
    path: String,
    verb: &'static str,
    bytes: Option<usize>,
    content: Shown,
    /// What the agent has changed in it.
    diff: String,
    /// Why some of it is not here.
    remark: Option<String>,
    pub is_open: bool,
    /// Where a server offers it.
    pub address: Option<String>,
}

impl HtmlSafe for FileView {}

enum Shown {
    Nothing,
    Text(String),
    Markdown(String),
    /// A `data:` URL. In an `img`, not even an SVG can run a script or fetch anything.
    Picture(String),
    /// For a frame with every restriction, and the source as it was written.
    Page(String, String),
    Document(Vec<Block>),
}

impl FileView {
    /// `diffs` is the unified diff of all the attempt's files.
    pub fn new(path: &InnerPath, change: &Change, diffs: &str, room: &mut SizeBudget) -> Self {
        let own = diffs
            .split_once(&format!("--- a/{path}\n+++ b/{path}\n"))
            .map_or("", |(_, rest)| rest.split("\n--- a/").next().unwrap_or(rest));
        let diff = room.lend(2, |room| room.take(own, 0));
        let (bytes, (content, remark)) = match change.entry() {
            Some(FileEntry::File { content, .. }) => {
                (Some(content.len()), shown(path, content, room))
            }
            other => (None, (Shown::Nothing, other.map(FileEntry::describe))),
        };
        Self {
            path: path.to_string(),
            verb: change.verb(),
            bytes,
            content,
            diff,
            remark,
            is_open: false,
            address: None,
        }
    }
}

fn shown(path: &InnerPath, content: &[u8], room: &mut SizeBudget) -> (Shown, Option<String>) {
    let no_room = || {
        (
            Shown::Nothing,
            Some("There is no room for it on this page; `skilltest review` shows it.".to_owned()),
        )
    };
    if !room.fits(content.len().min(200)) {
        return no_room();
    }
    let reading = Reading::of(content, MAX_UNPACKED_BYTES);
    let extension = path.file_name().rsplit('.').next().unwrap_or_default().to_lowercase();
    let mut picture = |media_type: &str| {
        let address = room
            .fits(content.len() * 4 / 3)
            .then(|| format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(content)))?;
        room.spend(address.len());
        Some((Shown::Picture(address), None))
    };
    let shown = match (reading.kind, &*extension) {
        (ContentKind::Picture(media_type), _) => {
            return picture(media_type).unwrap_or_else(no_room);
        }
        (ContentKind::Text, "svg") => return picture("image/svg+xml").unwrap_or_else(no_room),
        (ContentKind::Binary, _) => Shown::Nothing,
        (ContentKind::Document(_), _) => Shown::Document(blocks(&room.take(reading.labelled(), 0))),
        (_, "md" | "markdown") => Shown::Markdown(room.take(&reading.text, 0)),
        (_, "html" | "htm") if room.fits(2 * content.len()) => {
            Shown::Page(room.take(&disarmed(&reading.text), 0), room.take(&reading.text, 0))
        }
        _ => Shown::Text(room.take(&reading.text, 0)),
    };
    let pictures = (reading.pictures > 0).then(|| "Its pictures are not shown.".to_owned());
    (shown, reading.unread.map(|why| format!("Not all of it can be shown: {why}.")).or(pictures))
}

/// The frame runs no script, and the page's policy stops every request. Neither keeps a browser from
/// connecting early to what a page links to, so those tags and addresses are taken out of use.
fn disarmed(page: &str) -> String {
    static TAGS: Lazy<Regex> = Lazy::new(|| {
        Regex::new(r"(?i)<(link|meta|base|iframe|frame|object|embed)\b").expect("it is valid")
    });
    static LINKS: Lazy<Regex> = Lazy::new(|| {
        Regex::new(r#"(?i)href(\s*=\s*(?:"[^#]|'[^#]|[^#"'\s]))"#).expect("it is valid")
    });
    LINKS.replace_all(&TAGS.replace_all(page, "<wbr data-$1"), "data-href$1").into_owned()
}

fn size(bytes: &usize) -> String {
    match *bytes {
        bytes @ ..1000 => format!("{bytes} B"),
        bytes @ ..1_000_000 => format!("{:.0} KB", bytes as f64 / 1e3),
        bytes => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
