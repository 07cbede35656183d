//! `report.html`: one page that needs no network, and reads well without its script.
//!
//! Rebuilding it after each test would take quadratic time. So each test appends its part, and what
//! changes (the totals, each skill's summary) lives in slots that are padded and overwritten.

mod html;
mod overview;
mod test;

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

pub(super) use self::html::{STYLE, render};
use super::reporter::{Reporter, SkillResults};
use crate::files::disk;
use crate::problem::{OrProblem, Problem, Result};
use crate::run::{Conclusion, Record, RunFolder, RunInfo, Status};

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

pub(crate) struct HtmlReport;

struct Page {
    file: File,
    path: PathBuf,
}

pub(super) fn path(folder: &RunFolder) -> PathBuf {
    folder.path.join("report.html")
}

impl Reporter for HtmlReport {
    fn begin(&self, folder: &RunFolder, _: &RunInfo) -> Result<()> {
        folder.remove_working_files("slot");
        disk::create(&path(folder), "")?;
        let start = Start { script_hash: BASE64_STANDARD.encode(Sha256::digest(SCRIPT)) };
        Page::open(folder)?.fill(START, &render(&start))
    }

    fn test(&self, folder: &RunFolder, run: &RunInfo, record: &Record) -> Result<()> {
        let mut page = Page::open(folder)?;
        page.show_totals(run, &[])?;
        page.write(SeekFrom::End(0), test::html(record, &folder.path).as_bytes()).map(drop)
    }

    fn skill(&self, folder: &RunFolder, _: &RunInfo, skill: &SkillResults<'_>) -> Result<()> {
        let html = overview::skill(skill.name, &skill.summaries, skill.records);
        Page::open(folder)?.replace(&folder.working_file(skill.name, "slot"), &html)
    }

    fn end(&self, folder: &RunFolder, conclusion: &Conclusion) -> Result<()> {
        Page::open(folder)?.show_totals(&conclusion.run, &conclusion.problems)
    }
}

impl Page {
    fn open(folder: &RunFolder) -> Result<Self> {
        let path = path(folder);
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        Ok(Self { file: file.or_cannot("write", &path)?, path })
    }

    /// `problems` are those of the run as a whole.
    fn show_totals(&mut self, run: &RunInfo, problems: &[(Status, Problem)]) -> Result<()> {
        let versions = [12, 4, 0].into_iter().map(|rows| overview::totals(run, problems, rows));
        self.fill(
            TOTALS,
            &versions.into_iter().find(|html| fits(html, &TOTALS)).unwrap_or_default(),
        )
    }

    /// Shows `html` in place of what was last shown for `note`, the file that remembers where.
    fn replace(&mut self, note: &Path, html: &str) -> Result<()> {
        match disk::read_json::<Range<u64>>(note)? {
            Some(slot) if fits(html, &slot) => self.fill(slot, html),
            None if html.is_empty() => Ok(()),
            outgrown => {
                if let Some(slot) = outgrown {
                    self.fill(slot, "")?;
                }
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
