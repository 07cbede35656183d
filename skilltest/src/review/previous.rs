//! The output that a test gave before this one: in an earlier run, or else in git.

use std::path::Path;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use similar::TextDiff;

use crate::attempt::{Change, FileEntry};
use crate::document::{ContentKind, Reading, find_labels};
use crate::engine::Engine;
use crate::files::InnerPath;
use crate::history::{RecordedPast, Timeline};
use crate::problem::shorten;
use crate::recording::Recording;
use crate::report::page::{data_url, diff, prose, render};
use crate::run::{AttemptRecord, BehaviourChange, Record, RunFolder, tally_of};
use crate::tally::Tally;
use crate::workspace::{Host, page_pictures};

/// How many runs are looked through. Most of them only replay the same attempt.
const MAX_RUNS: usize = 30;

/// The most files whose pictures are compared, and the most pages of each.
const MAX_PICTURES: usize = 6;
const MAX_DIFF_CHARS: usize = 200_000;

pub(super) struct Previous {
    pub place: String,
    tally: Tally,
    /// The earlier attempt, and the one under review.
    both: [Recording; 2],
}

#[derive(Template)]
#[template(path = "previous.html")]
struct PreviousView {
    lines: Vec<String>,
    /// Each changed picture or document, with the `data:` URLs of its old and its new pages.
    pictures: Vec<(String, [Vec<String>; 2])>,
    diff: String,
}

impl Previous {
    pub fn find(
        record: &Record,
        run: &Path,
        past: Option<(&RecordedPast, &Timeline)>,
        engine: &Engine,
    ) -> Option<Self> {
        let (settings, now) = (&engine.settings, RunFolder::first_attempt(run, record).ok()??);
        let identity = now.identity();
        let is_earlier =
            |old: &Recording| old.recorded_at <= now.recorded_at && old.identity() != identity;
        let in_run = |folder: &Path| {
            let same = RunFolder::records(folder)
                .ok()?
                .into_iter()
                .find(|other| other.name == record.name)?;
            let old = RunFolder::first_attempt(folder, &same).ok()?.filter(is_earlier)?;
            Some((
                format!("from the run {}", folder.file_name()?.display()),
                tally_of(&same.attempts, "old"),
                old,
            ))
        };
        let in_git = || {
            let (past, timeline) = past?;
            timeline.points.iter().rev().find_map(|point| {
                let mut old = past
                    .read(&[point.recording.as_ref()?], |bytes| Recording::parse(bytes, "").ok())
                    .ok()?
                    .pop()?
                    .filter(is_earlier)?;
                past.fetch_files(&mut old, &now, &point.commit.hash, &timeline.path);
                Some((
                    format!("from the commit {:.8}", point.commit.hash),
                    point.tally.clone(),
                    old,
                ))
            })
        };
        let runs = RunFolder::all(&settings.project);
        let (place, tally, old) =
            runs.iter().take(MAX_RUNS).find_map(|folder| in_run(folder)).or_else(in_git)?;
        Some(Self { place, tally, both: [old, now] })
    }

    pub fn html(&self, record: &Record, engine: &Engine) -> String {
        let (both, host) = (self.both.each_ref(), &engine.context().host);
        let limit = host.settings.max_unpacked_bytes;
        let checks =
            engine.compare(Some(&self.tally), &tally_of(&record.attempts, "new"), None).checks;
        let attempts = both.map(AttemptRecord::of_recording);
        let change = BehaviourChange::of(record.id.clone(), checks, Some(attempts.each_ref()))
            .with_documents(both, limit);
        let paths = change.files.keys().filter_map(|path| InnerPath::parse(path).ok());
        let files = Vec::from_iter(paths.map(|path| {
            (
                both.map(|recording| recording.files.get(&path).and_then(Change::entry)),
                path.to_string(),
            )
        }));
        let pictures = files
            .iter()
            .map(|(entries, path)| (path.clone(), entries.map(|entry| pictures(entry, host))));
        let pictures = pictures.filter(|(_, [old, new])| old != new).take(MAX_PICTURES).collect();
        let texts = files
            .iter()
            .map(|(entries, path)| unified(path, entries.map(|entry| text(entry, limit))));
        let diff = unified("the answer", both.map(|recording| recording.transcript.output.clone()))
            + &String::from_iter(texts);
        let lines =
            [BehaviourChange::check_lines(slice::from_ref(&change)), change.details()].concat();
        render(&PreviousView { lines, pictures, diff: shorten(&diff, MAX_DIFF_CHARS) })
    }
}

fn pictures(entry: Option<&FileEntry>, host: &Arc<Host>) -> Vec<String> {
    let content = entry.and_then(FileEntry::content).unwrap_or_default();
    match Reading::of(content, host.settings.max_unpacked_bytes).kind {
        ContentKind::Picture(media_type) => vec![data_url(media_type, content)],
        ContentKind::Document(format) => {
            let pages = page_pictures(content, format, host).unwrap_or_default();
            pages.iter().take(MAX_PICTURES).map(|page| data_url("image/png", page)).collect()
        }
        _ => Vec::new(),
    }
}

fn text(entry: Option<&FileEntry>, max_unpacked_bytes: u64) -> String {
    let reading =
        entry.and_then(FileEntry::content).map(|content| Reading::of(content, max_unpacked_bytes));
    match reading.filter(Reading::is_legible) {
        Some(reading) => find_labels(&reading.with_concealed()).0,
        None => entry.map(FileEntry::describe).unwrap_or_default(),
    }
}

fn unified(name: &str, [old, new]: [String; 2]) -> String {
    let lines = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    lines
        .unified_diff()
        .missing_newline_hint(false)
        .header(&format!("{name}, before"), &format!("{name}, now"))
        .to_string()
}
