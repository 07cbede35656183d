//! `report.html`: one page that needs no network, and reads well without its script.
//!
//! Rebuilding it after each test would take quadratic time. So each test appends its part, and what
//! changes (the totals, each skill's summary) lives in slots that are padded and overwritten.

mod overview;
mod test;

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use askama::Template;
use askama::filters::HtmlSafe;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

pub(super) use self::overview::skill;
pub(super) use self::test::test;
use crate::files::disk;
use crate::problem::{OrProblem, Problem, Result};
use crate::run::{RunInfo, Status};

pub(super) const STYLE: &str = include_str!("../../../templates/report.css");
const SCRIPT: &str = include_str!("../../../templates/report.js");

/// All that comes before the totals, and the totals' slot.
const START: Range<u64> = 0..(STYLE.len() + SCRIPT.len() + 1024) as u64;
const TOTALS: Range<u64> = START.end..START.end + (16 << 10);

#[derive(Template)]
#[template(path = "start.html")]
struct Start {
    /// The page's policy lets the script with this hash run, and no other.
    script_hash: String,
}

/// Whoever has one must hold the run folder's lock.
pub(super) struct Page {
    file: File,
    path: PathBuf,
}

impl Page {
    /// Brings the totals up to date too.
    pub fn open(path: &Path, run: &RunInfo, is_new: bool) -> Result<Self> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(is_new)
            .open(path)
            .or_cannot("write", path)?;
        let mut page = Self { file, path: path.to_owned() };
        if is_new {
            page.fill(
                START,
                &render(&Start { script_hash: BASE64_STANDARD.encode(Sha256::digest(SCRIPT)) }),
            )?;
        }
        page.warn(run, &[]).map(|()| page)
    }

    /// Shows the totals with what is wrong with the run as a whole.
    pub fn warn(&mut self, run: &RunInfo, problems: &[(Status, Problem)]) -> Result<()> {
        let versions = [12, 4, 0].into_iter().map(|rows| overview::totals(run, problems, rows));
        self.fill(
            TOTALS,
            &versions.into_iter().find(|html| fits(html, &TOTALS)).unwrap_or_default(),
        )
    }

    pub fn append(&mut self, html: &str) -> Result<()> {
        self.write(SeekFrom::End(0), html.as_bytes()).map(drop)
    }

    /// Shows `html` in place of what was last shown for `note`, the file that remembers where.
    pub fn replace(&mut self, note: &Path, html: &str) -> Result<()> {
        match disk::read_json::<Range<u64>>(note)? {
            Some(slot) if fits(html, &slot) => self.fill(slot, html),
            None if html.is_empty() => Ok(()),
            outgrown => {
                outgrown.into_iter().try_for_each(|slot| self.fill(slot, ""))?;
                let start = self.write(SeekFrom::End(0), b"")?;
                let slot = start..start + 2 * html.len() as u64;
                disk::write_json(note, &slot)?;
                self.fill(slot, html)
            }
        }
    }

    fn fill(&mut self, slot: Range<u64>, html: &str) -> Result<()> {
        let mut padded = vec![b' '; (slot.end - slot.start) as usize];
        padded[..html.len()].copy_from_slice(html.as_bytes());
        self.write(SeekFrom::Start(slot.start), &padded).map(drop)
    }

    fn write(&mut self, at: SeekFrom, bytes: &[u8]) -> Result<u64> {
        let mut write = || -> io::Result<u64> {
            let start = self.file.seek(at)?;
            self.file.write_all(bytes).map(|()| start)
        };
        write().or_cannot("write", &self.path)
    }
}

fn fits(html: &str, slot: &Range<u64>) -> bool {
    html.len() as u64 <= slot.end - slot.start
}

pub(super) fn render(template: &impl Template) -> String {
    template.render().expect("our values can be displayed")
}

/// One of our messages, in which backticks mark values.
#[derive(Template)]
#[template(
    source = "{% for part in parts %}{% if loop.index % 2 == 0 %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}{% endfor %}",
    ext = "html"
)]
struct Prose {
    parts: Vec<String>,
}

impl HtmlSafe for Prose {}

fn prose(text: &str) -> Prose {
    let parts: Vec<String> = text.split('`').map(str::to_owned).collect();
    // Backticks that do not pair up are an agent's or a user's own.
    let is_paired = parts.len() % 2 == 1 && !text.contains("``");
    Prose { parts: if is_paired { parts } else { vec![text.to_owned()] } }
}

/// A share as a length in a picture.
fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share.clamp(0.0, 1.0))
}
