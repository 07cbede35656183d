//! An agent's web page as one text that shows its own style sheets and pictures, and fetches nothing.

use std::collections::BTreeSet;

use once_cell::sync::Lazy;
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};

use super::html::data_url;
use crate::attempt::Changes;
use crate::document::{ContentKind, Reading};
use crate::files::InnerPath;

/// The most that is added to one page, which could name a large picture any number of times.
const MAX_INLINED_BYTES: usize = 8 << 20;

/// Style sheets can import each other in a circle.
const MAX_IMPORT_DEPTH: usize = 4;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("it is valid")
}

pub(super) struct WebPage {
    pub html: String,
    /// The addresses that it uses, and that are not among the agent's files.
    pub missing: BTreeSet<String>,
}

impl WebPage {
    pub fn of(path: &InnerPath, source: &str, files: &Changes) -> Self {
        static REFERENCE: Lazy<Regex> = Lazy::new(|| {
            regex(
                r#"(?is)(<link\b[^>]*\bstylesheet\b[^>]*>)|(<(?:img|input)\b[^>]*?\ssrc\s*=\s*)("[^"]*"|'[^']*'|[^\s>]+)"#,
            )
        });
        static HREF: Lazy<Regex> =
            Lazy::new(|| regex(r#"(?i)\shref\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)"#));
        static MEDIA: Lazy<Regex> =
            Lazy::new(|| regex(r#"(?i)\smedia\s*=\s*("[^"<]*"|'[^'<]*'|\w+)"#));
        let mut inliner = Inliner { files, room: MAX_INLINED_BYTES, missing: BTreeSet::new() };
        let source = inliner.styles(source, path, 0);
        let html = REFERENCE.replace_all(&source, |found: &Captures<'_>| match found.get(1) {
            Some(link) => {
                let sheet =
                    HREF.captures(link.as_str()).and_then(|href| inliner.sheet(&href[1], path, 0));
                let media = MEDIA.find(link.as_str()).map_or("", |media| media.as_str());
                format!("<style{media}>{}</style>", sheet.unwrap_or_default())
            }
            None => inliner
                .data(&found[3], path)
                .map_or_else(|| found[0].to_owned(), |data| format!("{}\"{data}\"", &found[2])),
        });
        Self { html: without_connections(&html), missing: inliner.missing }
    }
}

struct Inliner<'a> {
    files: &'a Changes,
    room: usize,
    missing: BTreeSet<String>,
}

impl<'a> Inliner<'a> {
    /// `text` with what its CSS imports, and with the data of each `url()`.
    fn styles(&mut self, text: &str, from: &InnerPath, depth: usize) -> String {
        static REFERENCE: Lazy<Regex> = Lazy::new(|| {
            regex(
                r#"@import\s+(?:url\(([^()\n]*)\)|("[^"\n]*"|'[^'\n]*'))\s*;|\burl\(([^()\n]*)\)"#,
            )
        });
        let replaced = REFERENCE.replace_all(text, |found: &Captures<'_>| {
            let inlined = match found.get(1).or(found.get(2)) {
                Some(import) => self.sheet(import.as_str(), from, depth + 1),
                None => self.data(&found[3], from).map(|data| format!("url({data})")),
            };
            inlined.unwrap_or_else(|| found[0].to_owned())
        });
        replaced.into_owned()
    }

    fn sheet(&mut self, address: &str, from: &InnerPath, depth: usize) -> Option<String> {
        let (path, content) = self.file(address, from).filter(|_| depth < MAX_IMPORT_DEPTH)?;
        Some(self.styles(&String::from_utf8_lossy(content), &path, depth).replace("</", "<\\/"))
    }

    fn data(&mut self, address: &str, from: &InnerPath) -> Option<String> {
        let (path, content) = self.file(address, from)?;
        let media_type = match Reading::of(content, 0).kind {
            ContentKind::Picture(media_type) => media_type,
            _ if path.as_str().ends_with(".svg") => "image/svg+xml",
            // Browsers recognise a font by its content.
            _ => "application/octet-stream",
        };
        Some(data_url(media_type, content))
    }

    /// The agent's file that `address` means in the file `from`.
    fn file(&mut self, address: &str, from: &InnerPath) -> Option<(InnerPath, &'a [u8])> {
        let address = address.trim().trim_matches(['"', '\'']);
        if address.is_empty() || address.starts_with("data:") || address.starts_with('#') {
            return None;
        }
        let written = percent_decode_str(address.split(['?', '#']).next()?).decode_utf8_lossy();
        let own = from.as_str().rsplit_once('/').unwrap_or_default().0;
        // A site's root may be the page's folder or any above it.
        let roots = from.folders().chain([""]).filter(|_| written.starts_with('/'));
        let find = |folder: &str| {
            let path = resolve(folder, &written)?;
            let content = self.files.get(&path)?.entry()?.content()?;
            Some((path, content))
        };
        let found = [own]
            .into_iter()
            .chain(roots)
            .find_map(find)
            .filter(|(_, content)| content.len() <= self.room);
        match &found {
            Some((_, content)) => self.room -= content.len(),
            None => drop(self.missing.insert(address.to_owned())),
        }
        found
    }
}

fn resolve(folder: &str, address: &str) -> Option<InnerPath> {
    let mut steps = Vec::new();
    for step in folder.split('/').chain(address.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()?),
            step => steps.push(step),
        }
    }
    InnerPath::parse(&steps.join("/")).ok()
}

/// The frame runs no script, and the page's policy stops every request. Neither keeps a browser from
/// connecting early to what a page links to, so those tags and addresses are taken out of use.
fn without_connections(page: &str) -> String {
    static TAGS: Lazy<Regex> =
        Lazy::new(|| regex(r"(?i)<(link|meta|base|iframe|frame|object|embed)\b"));
    static LINKS: Lazy<Regex> = Lazy::new(|| regex(r#"(?i)href(\s*=\s*(?:"[^#]|'[^#]|[^#"'\s]))"#));
    LINKS.replace_all(&TAGS.replace_all(page, "<wbr data-$1"), "data-href$1").into_owned()
}
