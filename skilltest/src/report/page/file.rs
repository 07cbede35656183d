//! A file that an agent wrote, in a form that people can read and that can neither run nor fetch anything.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use askama::Template;
use askama::filters::HtmlSafe;

use super::html::{data_url, diff, escaped_for_url, markdown, prose};
use super::size_budget::SizeBudget;
use super::web_page::WebPage;
use crate::attempt::{Change, Changes, FileEntry};
use crate::document::{Block, ContentKind, Reading, blocks, read_text};
use crate::files::InnerPath;
use crate::problem::{count, short_list, shorten};
use crate::run::read_pages;
use crate::workspace::MAX_PAGES;

/// A document that unpacks to more is shown only by its size. This is not the setting of that name,
/// since a page is made from a run folder alone, which may be someone else's.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

/// A server sends a long text in parts of this length, since a browser takes seconds to lay out megabytes.
const PART_CHARS: usize = 200_000;

const NO_ROOM: &str = "There is no room for it on this page; `skilltest review` shows it.";

/// What the run folder has of an attempt's files.
pub(super) struct AttemptFiles {
    pub changes: Changes,
    folder: PathBuf,
    /// The unified diff of all of them.
    diffs: String,
    /// The attempt's folder as a server names it, if the page is served.
    served_as: Option<String>,
}

#[derive(Template)]
#[template(path = "file.html")]
pub(super) struct FileView {
    path: String,
    verb: &'static str,
    bytes: Option<usize>,
    content: Shown,
    /// A `data:` URL for each of a document's pages.
    pages: Vec<String>,
    /// What the agent has changed in it.
    diff: String,
    /// Why some of it is not here.
    remarks: Vec<String>,
    pub is_open: bool,
    /// Where a server offers it for download.
    download: Option<String>,
    /// Where a server has this view. It ends in the offset of a part, which is left out here.
    source: Option<String>,
    /// The offset of the part to fetch next, if this view is not whole.
    next: Option<usize>,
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

impl AttemptFiles {
    pub fn new(changes: Changes, folder: &Path, served_as: Option<&str>) -> Self {
        let diffs = read_text(&folder.join("changes.diff"), "", 64 << 20).unwrap_or_default();
        Self { changes, folder: folder.to_owned(), diffs, served_as: served_as.map(str::to_owned) }
    }

    fn diff_of(&self, path: &InnerPath) -> &str {
        let own = self.diffs.split_once(&format!("--- a/{path}\n+++ b/{path}\n"));
        own.map_or("", |(_, rest)| rest.split("\n--- a/").next().unwrap_or(rest))
    }
}

impl FileView {
    /// Only its name and size. A served page fetches the rest when it is opened.
    pub fn summary(path: &InnerPath, change: &Change, files: &AttemptFiles) -> Self {
        let served_as = files.served_as.as_ref().filter(|_| change.entry().is_some());
        Self {
            path: path.to_string(),
            verb: change.verb(),
            bytes: change.entry().and_then(FileEntry::size),
            content: Shown::Nothing,
            pages: Vec::new(),
            diff: String::new(),
            remarks: Vec::new(),
            is_open: false,
            download: served_as.map(|folder| {
                format!("./{}", escaped_for_url(&format!("{folder}/artifacts/{path}")))
            }),
            source: served_as.map(|folder| {
                format!(
                    "view?attempt={}&path={}&from=",
                    escaped_for_url(folder),
                    escaped_for_url(path.as_str())
                )
            }),
            next: Some(0),
        }
    }

    /// With its text from the offset `from` on, as far as there is room.
    pub fn new(
        path: &InnerPath,
        change: &Change,
        files: &AttemptFiles,
        from: usize,
        room: &mut SizeBudget,
    ) -> Self {
        let mut view = Self { next: None, ..Self::summary(path, change, files) };
        if from == 0 {
            view.diff =
                room.lend(2, |room| room.take(&shorten(files.diff_of(path), PART_CHARS), 0));
        }
        let entry = change.entry().map(|entry| {
            entry.loaded().ok().filter(|_| view.source.is_some()).unwrap_or(Cow::Borrowed(entry))
        });
        match entry.as_deref() {
            Some(FileEntry::File { content, .. }) if room.fits(content.len().min(200)) => {
                view.show(path, content, files, from, room)
            }
            Some(FileEntry::File { .. }) => view.remarks.push(NO_ROOM.to_owned()),
            other => view.remarks.extend(other.map(FileEntry::describe)),
        }
        view
    }

    fn show(
        &mut self,
        path: &InnerPath,
        content: &[u8],
        files: &AttemptFiles,
        from: usize,
        room: &mut SizeBudget,
    ) {
        let reading = Reading::of(content, MAX_UNPACKED_BYTES);
        let extension = path.file_name().rsplit('.').next().unwrap_or_default().to_lowercase();
        self.content = match (reading.kind, &*extension) {
            (ContentKind::Picture(media_type), _) => {
                return self.show_picture(media_type, content, room);
            }
            (ContentKind::Text, "svg") => return self.show_picture("image/svg+xml", content, room),
            (ContentKind::Binary, _) => Shown::Nothing,
            (ContentKind::Document(_), _) => {
                let text = room.lend(3, |room| self.take(&reading.with_concealed(), from, room));
                if from == 0 {
                    self.show_pages(content, files, room);
                }
                Shown::Document(blocks(&text))
            }
            (_, "md" | "markdown") => Shown::Markdown(self.take(&reading.text, from, room)),
            (_, "html" | "htm") if from == 0 && room.fits(2 * content.len()) => {
                let WebPage { mut html, missing } =
                    WebPage::of(path, &reading.text, &files.changes);
                if !room.fits(html.len() + content.len()) {
                    html = WebPage::of(path, &reading.text, &Changes::default()).html;
                    self.remarks.push("There is no room for its style sheets and pictures; `skilltest review` shows them.".to_owned());
                }
                self.remarks.extend((!missing.is_empty()).then(|| {
                    format!(
                        "It is shown without {}, which the agent did not write.",
                        short_list(&missing)
                    )
                }));
                room.spend(html.len());
                Shown::Page(html, self.take(&reading.text, from, room))
            }
            _ => Shown::Text(self.take(&reading.text, from, room)),
        };
        let unread = reading.unread.or(reading.unknown_values).filter(|_| from == 0);
        self.remarks
            .extend(unread.map(|why| format!("Not all of it can be given as text: {why}.")));
    }

    /// The address of the part that the page has yet to fetch, if that `is_first` or a later one.
    fn next_part(&self, is_first: bool) -> Option<String> {
        let from = self.next.filter(|from| (*from == 0) == is_first)?;
        Some(format!("{}{from}", self.source.as_ref()?))
    }

    fn take(&mut self, text: &str, from: usize, room: &mut SizeBudget) -> String {
        if self.source.is_none() {
            return room.take(text, 0);
        }
        let (part, next) = part_of(text, from);
        self.next = next;
        part.to_owned()
    }

    fn show_picture(&mut self, media_type: &str, content: &[u8], room: &mut SizeBudget) {
        match picture(media_type, content, room) {
            Some(address) => self.content = Shown::Picture(address),
            None => self.remarks.push(NO_ROOM.to_owned()),
        }
    }

    fn show_pages(&mut self, content: &[u8], files: &AttemptFiles, room: &mut SizeBudget) {
        let pages = match read_pages(content, &files.folder) {
            Ok(pages) => pages,
            Err(why) => return self.remarks.push(format!("Its pages are not shown: {why}.")),
        };
        self.pages = pages.iter().map_while(|page| picture("image/png", page, room)).collect();
        self.remarks.extend(match pages.len() - self.pages.len() {
            0 => (pages.len() == MAX_PAGES)
                .then(|| format!("Only the first {MAX_PAGES} pages are rendered.")),
            more => Some(format!("`skilltest review` shows {}.", count(more, "more page"))),
        });
    }
}

fn picture(media_type: &str, content: &[u8], room: &mut SizeBudget) -> Option<String> {
    let address = room.fits(content.len() * 4 / 3).then(|| data_url(media_type, content))?;
    room.spend(address.len());
    Some(address)
}

/// The part of `text` that starts at `from`, in whole lines if it has any, and where the next one starts.
fn part_of(text: &str, from: usize) -> (&str, Option<usize>) {
    let rest = text.get(from..).unwrap_or_default();
    let Some((limit, _)) = rest.char_indices().nth(PART_CHARS) else { return (rest, None) };
    let end = rest[..limit].rfind('\n').map_or(limit, |at| at + 1);
    (&rest[..end], Some(from + end))
}

fn size(bytes: &usize) -> String {
    match *bytes {
        bytes @ ..1000 => format!("{bytes} B"),
        bytes @ ..1_000_000 => format!("{:.0} KB", bytes as f64 / 1e3),
        bytes => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
