//! `report.html`: one page that needs no network, and reads well without its script.
//!
//! Rebuilding it after each test would take quadratic time. So each test appends its part, and what
//! changes (the totals, each skill's summary) lives in regions that are padded and overwritten.

mod attempt;
mod file;
mod html;
mod overview;
mod size_budget;
mod test;
mod web_page;

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use self::file::{AttemptFiles, FileView};
pub(crate) use self::html::{STYLE, data_url, diff, grouped, percent, prose, render};
use self::size_budget::SizeBudget;
use super::reporter::{Reporter, SkillResults};
use crate::files::{InnerPath, disk};
use crate::problem::{OrProblem, Problem, Result};
use crate::run::{AttemptRecord, Conclusion, Record, RunFolder, RunInfo, Status, Summary};

const SCRIPT: &str = include_str!("../../../templates/report.js");

/// The byte ranges of the start of the page and of the totals, which follow it.
const START: Range<u64> = 0..(STYLE.len() + SCRIPT.len() + 1024) as u64;
const TOTALS: Range<u64> = START.end..START.end + (16 << 10);

#[derive(Template)]
#[template(path = "start.html")]
struct Start<'a> {
    script: &'a str,
    /// The Content Security Policy lets only the script with this hash run.
    script_hash: String,
    is_served: bool,
}

/// `more_script` is a server's, and may talk to that server.
fn start(more_script: Option<&str>) -> String {
    let script = &[SCRIPT, more_script.unwrap_or_default()].concat();
    render(&Start {
        script,
        script_hash: BASE64_STANDARD.encode(Sha256::digest(script)),
        is_served: more_script.is_some(),
    })
}

/// The page for a server, whose `script` asks for each test in full once it is opened. `update`
/// adds to a record what has happened since the run.
pub(crate) fn outline(
    conclusion: &Conclusion,
    script: &str,
    update: impl Fn(&mut Record),
) -> String {
    let mut page =
        start(Some(script)) + &overview::totals(&conclusion.run, &conclusion.problems, usize::MAX);
    let mut records = conclusion.records.clone();
    records.iter_mut().for_each(update);
    records.sort_by(|a, b| a.skill.cmp(&b.skill));
    for records in records.chunk_by(|a, b| a.skill == b.skill) {
        page += &overview::skill(&records[0].skill, &Summary::all(records), records);
        page.extend(records.iter().map(|record| test::html(record, None, SizeBudget::NONE, "")));
    }
    page
}

/// One test with nothing cut. `ending` is markup of our own.
pub(crate) fn whole_test(record: &Record, run: &Path, ending: &str) -> String {
    test::html(record, Some(run), SizeBudget::ENDLESS, ending)
}

/// One file of `attempt`, with its text from the offset `from` on.
pub(crate) fn one_file(
    attempt: &AttemptRecord,
    run: &Path,
    path: &InnerPath,
    from: usize,
) -> Option<String> {
    let changes = RunFolder::attempt(run, attempt).ok()??.files;
    let files = AttemptFiles::new(changes, &attempt.folder_in(run)?, attempt.folder.as_deref());
    Some(render(&FileView::new(path, files.changes.get(path)?, &files, from, &mut {
        SizeBudget::ENDLESS
    })))
}

pub(super) struct HtmlReport;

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
        Page::open(folder)?.fill(START, &start(None))
    }

    fn test(&self, folder: &RunFolder, run: &RunInfo, record: &Record) -> Result<()> {
        let mut page = Page::open(folder)?;
        // If the process dies, this is what stays on the page.
        let is_open =
            folder.is_open().then(|| (Status::Error, Problem::new("the run has not ended")));
        page.show_totals(run, is_open.as_slice())?;
        let room = SizeBudget::on_page(
            page.write(SeekFrom::End(0), b"")?,
            record.status == Status::Passed,
        );
        page.write(SeekFrom::End(0), test::html(record, Some(&folder.path), room, "").as_bytes())
            .map(drop)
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
        let mut versions = [12, 4, 0].into_iter().map(|rows| overview::totals(run, problems, rows));
        self.fill(TOTALS, &versions.find(|html| fits(html, &TOTALS)).unwrap_or_default())
    }

    /// Overwrites the region whose range is stored in `range_file`. If there is none yet, or `html`
    /// has outgrown it, a new one is added at the end of the page.
    fn replace(&mut self, range_file: &Path, html: &str) -> Result<()> {
        match disk::read_json::<Range<u64>>(range_file)? {
            Some(region) if fits(html, &region) => return self.fill(region, html),
            Some(outgrown) => self.fill(outgrown, "")?,
            None if html.is_empty() => return Ok(()),
            None => {}
        }
        let start = self.write(SeekFrom::End(0), b"")?;
        let region = start..start + 2 * html.len() as u64;
        disk::write_json(range_file, &region)?;
        self.fill(region, html)
    }

    fn fill(&mut self, region: Range<u64>, html: &str) -> Result<()> {
        let mut padded = vec![b' '; (region.end - region.start) as usize];
        padded[..html.len()].copy_from_slice(html.as_bytes());
        self.write(SeekFrom::Start(region.start), &padded).map(drop)
    }

    /// Returns the offset at which `bytes` were written.
    fn write(&mut self, at: SeekFrom, bytes: &[u8]) -> Result<u64> {
        let start = self.file.seek(at).or_cannot("write", &self.path)?;
        self.file.write_all(bytes).map(|()| start).or_cannot("write", &self.path)
    }
}

fn fits(html: &str, region: &Range<u64>) -> bool {
    html.len() as u64 <= region.end - region.start
}
