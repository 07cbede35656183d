//! Everything that is derived from a run's records.

mod benchmark;
pub(crate) mod bmad;
pub(crate) mod forge;
mod junit;
mod markdown;
mod merge;
mod message;
mod mlflow;
mod page;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use serde_json::json;

use self::bmad::write_triggers;
pub(crate) use self::merge::{merge, runs_at};
pub(crate) use self::mlflow::Mlflow;
use self::page::Page;
use crate::files::disk;
use crate::problem::{Problem, Result};
use crate::run::{Gates, Record, RunFolder, RunInfo, Status, Summary};
use crate::settings::Project;

/// Summaries wait this many times as long as they took, so that they never dominate a quick run.
const PATIENCE: u32 = 100;

/// Keeps a run's folder current. Under nextest no process knows that it is the last, so nothing
/// that people need waits for an end.
pub(crate) struct Report {
    pub folder: RunFolder,
    backlog: Mutex<Backlog>,
}

struct Backlog {
    /// Those with records that their summaries do not show yet.
    skills: BTreeSet<String>,
    due: Instant,
}

/// A run that has ended.
pub(crate) struct Conclusion {
    pub run: RunInfo,
    /// Failures first, then errors.
    pub records: Vec<Record>,
    pub summaries: Vec<Summary>,
    /// What is wrong with the run as a whole: gates, and parts that are missing.
    pub problems: Vec<(Status, Problem)>,
}

impl Report {
    pub fn of(folder: RunFolder) -> Self {
        Self {
            folder,
            backlog: Mutex::new(Backlog { skills: BTreeSet::new(), due: Instant::now() }),
        }
    }

    /// The last lines of a run. An experiment has no page.
    pub fn whereabouts(&self, project: &Project) -> String {
        let page = self
            .page()
            .exists()
            .then(|| format!("\nreport: {}", project.show_from_here(&self.page())));
        format!("run:    {}{}", project.show_from_here(&self.folder.path), page.unwrap_or_default())
    }

    fn page(&self) -> PathBuf {
        self.folder.path.join("report.html")
    }

    /// Returns the run so far.
    pub fn add(&self, record: &Record) -> Result<RunInfo> {
        let part = page::test(record, &self.folder.path);
        let (run, lock) = self.folder.add(record)?;
        Page::open(&self.page(), &run, run.totals.tests() == 1)?.append(&part)?;
        drop(lock);

        let mut backlog = self.backlog();
        backlog.skills.extend(record.is_summarised().then(|| record.skill.clone()));
        if Instant::now() >= backlog.due {
            self.work_off(&mut backlog)?;
        }
        Ok(run)
    }

    /// Brings the summaries up to date. Every process must, before it ends.
    pub fn flush(&self) -> Result<()> {
        self.work_off(&mut self.backlog())
    }

    /// Also writes the files that need the whole run.
    pub fn conclude(&self) -> Result<Conclusion> {
        self.flush()?;
        self.folder.mark_end()?;
        let folder = &self.folder.path;
        let _lock = disk::lock(folder)?;
        self.write_conclusion(RunFolder::info(folder)?, RunFolder::records(folder)?)
    }

    /// Makes the page and the summaries anew from the records, which stay as they are.
    pub fn rebuild(&self, gates: Gates) -> Result<Conclusion> {
        let folder = &self.folder.path;
        let _lock = disk::lock(folder)?;
        let (mut run, mut records) = (RunFolder::info(folder)?.emptied(), merge::records(folder)?);
        run.missing = merge::missing(&[(folder.clone(), run.clone())]);
        run.gates = gates.or(run.gates);
        records.iter().for_each(|record| run.add(record));
        let mut page = Page::open(&self.page(), &run, true)?;
        records.sort_by(|a, b| a.skill.cmp(&b.skill));
        for records in records.chunk_by(|a, b| a.skill == b.skill) {
            records.iter().try_for_each(|record| page.append(&page::test(record, folder)))?;
            let _ = std::fs::remove_file(self.folder.working_file(&records[0].skill, "slot"));
            self.summarise(records, &run, &mut page)?;
        }
        self.write_conclusion(run, records)
    }

    fn backlog(&self) -> MutexGuard<'_, Backlog> {
        self.backlog.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work_off(&self, backlog: &mut Backlog) -> Result<()> {
        if backlog.skills.is_empty() {
            return Ok(());
        }
        let (_lock, started) = (disk::lock(&self.folder.path)?, Instant::now());
        let run = RunFolder::info(&self.folder.path)?;
        let mut page = Page::open(&self.page(), &run, false)?;
        while let Some(skill) = backlog.skills.pop_first() {
            let records = self.folder.records_of(&skill)?;
            write_triggers(&self.folder.path.join(&skill), &run.run_id, &records)?;
            self.summarise(&records, &run, &mut page)?;
        }
        backlog.due = started + started.elapsed() * PATIENCE;
        Ok(())
    }

    /// `records` are those of one skill.
    fn summarise(&self, records: &[Record], run: &RunInfo, page: &mut Page) -> Result<()> {
        let (Some(Record { skill, .. }), summaries) = (records.first(), Summary::all(records))
        else {
            return Ok(());
        };
        let folder = self.folder.path.join(skill);
        if !summaries.is_empty() {
            disk::write_json(
                &folder.join("summary.json"),
                &json!({"version": run.version, "summaries": summaries}),
            )?;
        }
        for summary in &summaries {
            let name = summary
                .entry
                .as_ref()
                .map_or("benchmark.json".to_owned(), |entry| format!("benchmark+{entry}.json"));
            benchmark::of(summary, records, run)
                .iter()
                .try_for_each(|benchmark| disk::write_json(&folder.join(&name), benchmark))?;
        }
        page.replace(
            &self.folder.working_file(skill, "slot"),
            &page::skill(skill, &summaries, records),
        )
    }

    fn write_conclusion(&self, run: RunInfo, mut records: Vec<Record>) -> Result<Conclusion> {
        records.sort_by(|a, b| (a.status, &a.name).cmp(&(b.status, &b.name)));
        let summaries = Summary::all(&records);
        let missing = run
            .missing
            .iter()
            .map(|part| (Status::Error, Problem::new(format!("{part} is missing"))));
        let empty =
            records.is_empty().then(|| (Status::Error, Problem::new("the run holds no test")));
        let problems =
            run.gates.apply(&summaries).into_iter().chain(missing).chain(empty).collect();
        let conclusion = Conclusion { run, records, summaries, problems };
        Page::open(&self.page(), &conclusion.run, conclusion.records.is_empty())?
            .warn(&conclusion.run, &conclusion.problems)?;
        disk::write(&self.folder.path.join("junit.xml"), junit::of(&conclusion))?;
        disk::write(&self.folder.path.join("summary.md"), markdown::of(&conclusion))?;
        Ok(conclusion)
    }
}
