//! The output that a test gave before this one: in an earlier run, or else in git.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use crate::attempt::{Change, FileEntry};
use crate::document::Reading;
use crate::engine::Engine;
use crate::history::{RecordedPast, Timeline};
use crate::recording::Recording;
use crate::run::{AttemptRecord, BehaviourChange, Record, RunFolder, tally_of};

/// How many runs are looked through. Most of them only replay the same attempt.
const MAX_RUNS: usize = 30;

pub(super) struct Previous {
    pub place: String,
    pub lines: Vec<String>,
    pub diff: String,
}

impl Previous {
    pub fn of(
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
                let old = past
                    .read(&[point.recording.as_ref()?], |bytes| Recording::parse(bytes, "").ok())
                    .ok()?
                    .pop()?
                    .filter(is_earlier)?;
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
        let checks = engine.compare(Some(&tally), &tally_of(&record.attempts, "new"), None).checks;
        let attempts = [&old, &now].map(AttemptRecord::of_recording);
        let change = [BehaviourChange::of(record.id.clone(), checks, Some(attempts.each_ref()))];
        let lines = [BehaviourChange::check_lines(&change), change[0].details()].concat();
        Some(Self { place, lines, diff: diff([&old, &now], settings.processes.max_unpacked_bytes) })
    }
}

/// Of the answers, and of the text of each file.
fn diff(both: [&Recording; 2], max_unpacked_bytes: u64) -> String {
    let text = |entry: &FileEntry| {
        let reading =
            entry.clone().into_content().map(|content| Reading::of(&content, max_unpacked_bytes));
        reading.filter(Reading::is_legible).map_or_else(|| entry.describe(), |reading| reading.text)
    };
    let paths = BTreeSet::from_iter(
        both.iter().flat_map(|recording| recording.files.outputs()).map(|(path, _)| path),
    );
    let entries = paths.into_iter().map(|path| {
        (path, both.map(|recording| recording.files.get(path).and_then(Change::entry)))
    });
    let files =
        entries.filter(|(_, [old, new])| old.map(FileEntry::digest) != new.map(FileEntry::digest));
    let files = files.map(|(path, entries)| {
        (path.as_str(), entries.map(|entry| entry.map(text).unwrap_or_default()))
    });
    let unified = |(name, [old, new]): (&str, [String; 2])| {
        let lines = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
        lines
            .unified_diff()
            .missing_newline_hint(false)
            .header(&format!("{name}, before"), &format!("{name}, now"))
            .to_string()
    };
    [("the answer", both.map(|recording| recording.transcript.output.clone()))]
        .into_iter()
        .chain(files)
        .map(unified)
        .collect()
}
