//! Hands each record to every reporter.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::benchmark::Benchmark;
use super::bmad::Bmad;
use super::junit::Junit;
use super::markdown::Markdown;
use super::page::{self, HtmlReport};
use super::reporter::{Reporter, SkillResults};
use super::summary::SummaryJson;
use crate::files::disk;
use crate::mask::Masked;
use crate::problem::{Problem, Result};
use crate::run::{Conclusion, Gates, Record, RunFolder, RunInfo, Summary, recount};
use crate::settings::{Project, Settings};

/// The outputs that every run folder has. Only `attempts` is called without the folder's lock.
const REPORTERS: &[&dyn Reporter] =
    &[&Bmad, &SummaryJson, &Benchmark, &HtmlReport, &Junit, &Markdown];

/// After a rewrite of the summaries, the next waits this many times as long as it took, so that
/// rewrites never dominate a quick run.
const SUMMARY_BACKOFF: u32 = 100;

pub(crate) struct Report {
    pub folder: RunFolder,
    /// Reporters that call a server. They run without the lock, and their errors are only warnings.
    remote: Vec<Box<dyn Reporter>>,
    backlog: Mutex<Backlog>,
}

struct Backlog {
    /// The skills that have records which their summaries do not include yet.
    skills: BTreeSet<String>,
    due: Instant,
}

impl Report {
    pub fn of(folder: RunFolder) -> Self {
        let backlog = Backlog { skills: BTreeSet::new(), due: Instant::now() };
        Self { folder, remote: Vec::new(), backlog: Mutex::new(backlog) }
    }

    /// Also sends each test to the servers that the settings name.
    #[cfg(feature = "http")]
    pub fn with_servers(self, settings: &Settings) -> Result<Self> {
        settings.tracking.mlflow.iter().try_for_each(|_| settings.project.trust.check())?;
        let mlflow = super::mlflow::Mlflow::of(&settings.tracking, &settings.project);
        Ok(Self { remote: Vec::from_iter(mlflow.map(|mlflow| Box::new(mlflow) as _)), ..self })
    }

    #[cfg(not(feature = "http"))]
    pub fn with_servers(self, settings: &Settings) -> Result<Self> {
        let missing = || Problem::missing_feature("the setting `mlflow`", "http");
        settings.tracking.mlflow.is_none().then_some(self).ok_or_else(missing)
    }

    /// The lines that say where the run folder and its page are. An experiment has no page.
    pub fn whereabouts(&self, project: &Project) -> String {
        let page = Some(page::path(&self.folder)).filter(|page| page.exists());
        let page = page.map(|page| format!("\nreport: {}", project.show_from_here(&page)));
        format!("run:    {}{}", project.show_from_here(&self.folder.path), page.unwrap_or_default())
    }

    /// Writes only the attempts' files, for a record that is not a result of the run, such as an
    /// experiment's.
    pub fn add_attempts(&self, record: &Masked<Record>) -> Result<()> {
        self.to_all(|reporter, folder| reporter.attempts(folder, record))
    }

    /// Stores and reports a finished test. Returns the remote reporters' errors, as warnings.
    pub fn add(&self, record: &Masked<Record>) -> Result<Vec<Problem>> {
        self.add_attempts(record)?;
        let (run, lock) = self.folder.add(record)?;
        if record.earlier_tries.is_some() {
            self.write_anew(&run, &mut RunFolder::records(&self.folder.path)?)?;
        } else {
            if run.totals.tests() == 1 {
                self.to_all(|reporter, folder| reporter.begin(folder, &run))?;
            }
            self.to_all(|reporter, folder| reporter.test(folder, &run, record))?;
        }
        drop(lock);

        let mut backlog = self.backlog();
        backlog.skills.extend(record.is_summarised().then(|| record.skill.clone()));
        if Instant::now() >= backlog.due {
            self.write_summaries(&mut backlog)?;
        }
        drop(backlog);
        let sent = self.remote.iter().map(|remote| remote.test(&self.folder, &run, record));
        Ok(sent.filter_map(Result::err).collect())
    }

    /// Brings the summaries up to date. Every process must call this before it ends.
    pub fn flush(&self) -> Result<()> {
        self.write_summaries(&mut self.backlog())
    }

    /// Flushes, and then writes the files that need the whole run. Unless it `is_whole`, the folder
    /// keeps the mark of a run that was cut short.
    pub fn conclude(&self, is_whole: bool) -> Result<Conclusion> {
        self.flush()?;
        if is_whole {
            self.folder.mark_end()?;
        }
        let path = &self.folder.path;
        let _lock = disk::lock(path)?;
        let (mut run, records) = (RunFolder::info(path)?, RunFolder::records(path)?);
        run.missing.extend((!is_whole).then(|| "the end of the run".to_owned()));
        if records.is_empty() {
            self.to_all(|reporter, folder| reporter.begin(folder, &run))?;
        }
        self.end(Conclusion::of(run, records))
    }

    /// Regenerates the outputs from the records, which stay as they are.
    pub fn rebuild(&self, gates: Gates) -> Result<Conclusion> {
        let path = &self.folder.path;
        let _lock = disk::lock(path)?;
        let (run, mut records) = recount(path, gates)?;
        self.write_anew(&run, &mut records)?;
        self.end(Conclusion::of(run, records).with_gates())
    }

    fn write_anew(&self, run: &RunInfo, records: &mut [Record]) -> Result<()> {
        self.to_all(|reporter, folder| reporter.begin(folder, run))?;
        records.sort_by(|a, b| (&a.skill, &a.name).cmp(&(&b.skill, &b.name)));
        for records in records.chunk_by(|a, b| a.skill == b.skill) {
            for record in records {
                self.to_all(|reporter, folder| reporter.test(folder, run, record))?;
            }
            self.summarise(&records[0].skill, records, run)?;
        }
        Ok(())
    }

    fn to_all(&self, send: impl Fn(&dyn Reporter, &RunFolder) -> Result<()>) -> Result<()> {
        REPORTERS.iter().try_for_each(|reporter| send(*reporter, &self.folder))
    }

    fn backlog(&self) -> MutexGuard<'_, Backlog> {
        self.backlog.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_summaries(&self, backlog: &mut Backlog) -> Result<()> {
        if backlog.skills.is_empty() {
            return Ok(());
        }
        let (_lock, started) = (disk::lock(&self.folder.path)?, Instant::now());
        let run = RunFolder::info(&self.folder.path)?;
        while let Some(skill) = backlog.skills.pop_first() {
            self.summarise(&skill, &self.folder.records_of(&skill)?, &run)?;
        }
        backlog.due = started + started.elapsed() * SUMMARY_BACKOFF;
        Ok(())
    }

    fn summarise(&self, name: &str, records: &[Record], run: &RunInfo) -> Result<()> {
        let skill = SkillResults { name, records, summaries: Summary::all(records) };
        self.to_all(|reporter, folder| reporter.skill(folder, run, &skill))
    }

    fn end(&self, conclusion: Conclusion) -> Result<Conclusion> {
        self.to_all(|reporter, folder| reporter.end(folder, &conclusion)).map(|()| conclusion)
    }
}
