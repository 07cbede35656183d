//! A run under review: what is shown of it, and what a reviewer can do.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use askama::Template;
use serde::Deserialize;

use super::feedback;
use super::plot::Plot;
use super::previous::Previous;
use crate::check::{Snapshot, SnapshotState};
use crate::engine::Engine;
use crate::files::InnerPath;
use crate::history::{RecordedPast, Timeline};
use crate::problem::{OrProblem, Problem, Result};
use crate::recording::Overruling;
use crate::report::page;
use crate::report::page::{prose, render};
use crate::run::{Conclusion, Gates, Record, RunFolder, recount};
use crate::settings::Sources;

const SCRIPT: &str = include_str!("../../templates/review.js");
const OVERRULED: &str = "A verdict has been overruled since this run.";

pub(crate) struct Review {
    /// Its real path.
    folder: PathBuf,
    conclusion: Conclusion,
    engine: Engine,
    snapshot_folders: BTreeSet<PathBuf>,
    /// `None` outside git.
    past: OnceCell<Option<(RecordedPast, Vec<Timeline>)>>,
}

/// What the page asks for.
#[derive(Deserialize)]
pub(super) struct ReviewAction {
    test: String,
    /// The comments or the reason that the page has shown, which the action may overwrite.
    #[serde(default)]
    replaces: Vec<String>,
    #[serde(flatten)]
    deed: ActionKind,
}

pub(super) enum ActionResult {
    /// With what to tell the reviewer.
    Done(String),
    /// Nothing was saved, since it would overwrite this text, which the page has not shown.
    Conflict(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ActionKind {
    Comment(String),
    Accept(()),
    Overrule { key: String, passed: bool, reason: String },
}

#[derive(Template)]
#[template(path = "review.html")]
struct Controls<'a> {
    record: &'a Record,
    /// Where the previous output is from.
    previous: Option<String>,
    timeline: Option<&'a Timeline>,
    comment: String,
}

#[derive(Template)]
#[template(path = "review_overview.html")]
struct Overview {
    plots: Vec<Plot>,
}

impl Review {
    pub fn open(folder: &Path, sources: &Sources) -> Result<Self> {
        let engine = Engine::new(sources)?;
        let snapshot_folders = sources.snapshot_folders(engine.project())?;
        let (run, records) = recount(folder, Gates::default())?;
        let conclusion = Conclusion::of(run, records);
        let folder = dunce::canonicalize(folder).or_cannot("find", folder)?;
        feedback::carry_over(&conclusion.records, &folder, &RunFolder::all(engine.project()))?;
        Ok(Self { folder, conclusion, engine, snapshot_folders, past: OnceCell::new() })
    }

    pub(super) fn page(&self) -> String {
        page::outline(&self.conclusion, SCRIPT, |record| self.note_acceptance(record))
    }

    pub(super) fn overview(&self) -> String {
        render(&Overview {
            plots: self
                .past()
                .map(|(_, timelines)| Plot::of_project(timelines))
                .unwrap_or_default(),
        })
    }

    /// Its verdicts are shown as people have decided them by now. Its outcome stays that of the run.
    pub(super) fn test(&self, name: &str) -> Result<String> {
        let (mut record, is_outdated) = self.with_overrulings(name)?;
        if is_outdated {
            record.message =
                format!("{OVERRULED} The next run will count that.\n\n{}", record.message);
        }
        self.note_acceptance(&mut record);
        let past = self.past_of(name);
        let controls = Controls {
            record: &record,
            previous: Previous::find(self.record(name)?, &self.folder, past, &self.engine)
                .map(|previous| previous.place),
            timeline: past
                .map(|(_, timeline)| timeline)
                .filter(|timeline| timeline.points.len() > 1),
            comment: feedback::comment_on(&record, &self.folder)?,
        };
        Ok(page::whole_test(&record, &self.folder, &render(&controls)))
    }

    /// The comparison of a test's output with its previous one.
    pub(super) fn previous(&self, name: &str) -> Result<String> {
        let record = self.record(name)?;
        let previous = Previous::find(record, &self.folder, self.past_of(name), &self.engine);
        Ok(previous
            .ok_or_else(|| Problem::new("the previous output is gone"))?
            .html(record, &self.engine))
    }

    /// A part of one file of the attempt whose folder in the run is `attempt`.
    pub(super) fn view(&self, attempt: &str, path: &str, from: usize) -> Result<String> {
        let mut attempts = self.conclusion.records.iter().flat_map(Record::all_attempts);
        let (attempt, path) =
            (attempts.find(|own| own.folder.as_deref() == Some(attempt)), InnerPath::parse(path)?);
        attempt
            .and_then(|attempt| page::one_file(attempt, &self.folder, &path, from))
            .ok_or_else(|| Problem::new("the run has no such file"))
    }

    /// A file of the run. A link that an agent has made may lead anywhere, so its real path counts.
    pub(super) fn file(&self, path: &str) -> Option<Vec<u8>> {
        let real = dunce::canonicalize(InnerPath::parse(path).ok()?.under(&self.folder)).ok()?;
        fs::read(Some(real).filter(|real| real.starts_with(&self.folder) && real.is_file())?).ok()
    }

    pub(super) fn act(
        &self,
        ReviewAction { test, replaces, deed }: ReviewAction,
    ) -> Result<ActionResult> {
        let (record, project) = (self.record(&test)?, self.engine.project());
        let masked = |text: &str| project.secrets.text(text).replace("\r\n", "\n");
        let words = match deed {
            ActionKind::Comment(text) => {
                let stored = feedback::comment_on(record, &self.folder)?;
                if !stored.is_empty()
                    && !replaces.iter().chain([&text]).any(|seen| masked(seen) == masked(&stored))
                {
                    return Ok(ActionResult::Conflict(stored));
                }
                feedback::save(masked(&text), record, &self.folder)?;
                "saved in feedback.json".to_owned()
            }
            ActionKind::Accept(()) => self.accept(record)?,
            ActionKind::Overrule { key, passed, reason } => {
                let mut verdicts = record.all_attempts().flat_map(|attempt| &attempt.verdicts);
                let verdict = verdicts
                    .find(|verdict| verdict.key.as_ref() == Some(&key))
                    .ok_or_else(|| Problem::new("the judge gave no such verdict"))?;
                if let Some(stored) = Overruling::find(&record.skill, &key, project)?
                    && !replaces.iter().any(|seen| seen.trim().ends_with(stored.reason.trim()))
                {
                    return Ok(ActionResult::Conflict(stored.reason));
                }
                let file = Overruling { test, check: verdict.text.clone(), passed, reason, key }
                    .save(&record.skill, project)?;
                format!("saved in {}", project.show(&file))
            }
        };
        Ok(ActionResult::Done(words))
    }

    fn note_acceptance(&self, record: &mut Record) {
        if let Some(snapshot) =
            record.snapshot.as_mut().filter(|snapshot| snapshot.is_accepted(self.engine.project()))
        {
            snapshot.state = SnapshotState::Updated;
            let problems = if record.has_passed_checks() { "" } else { &record.message };
            record.message =
                format!("The snapshot has been accepted since this run.\n\n{problems}")
                    .trim_end()
                    .to_owned();
        }
    }

    /// Refuses a snapshot that is not the one on the page, or that the next run would change again.
    fn accept(&self, record: &Record) -> Result<String> {
        let project = self.engine.project();
        let written = |file: &Path| file.metadata().and_then(|file| file.modified()).ok();
        let pending = record
            .snapshot
            .as_ref()
            .and_then(|snapshot| written(&project.root.join(format!("{}.new", snapshot.file))));
        if pending > written(&self.folder.join("results.jsonl")) {
            let message = "a later run has written this snapshot again, so it may not be the one that you see";
            return Err(Problem::new(message).note("review that run"));
        }
        if let (_, true) = self.with_overrulings(&record.name)? {
            let message = format!("{OVERRULED} Run the test again, for a snapshot that says so.");
            return Err(Problem::new(message));
        }
        let file = Snapshot::accept(&self.snapshot_folders, |name| name == record.name)?.pop();
        let gone = || Problem::new("no snapshot of this test awaits review any more");
        Ok(format!("accepted {}", project.show(&file.ok_or_else(gone)?)))
    }

    /// The record with today's overrulings, and whether they change a verdict of its own attempts.
    fn with_overrulings(&self, name: &str) -> Result<(Record, bool)> {
        let (original, project) = (self.record(name)?, self.engine.project());
        let mut record = original.clone();
        let baseline = record.baseline.iter_mut().flat_map(|baseline| &mut baseline.attempts);
        let attempts = record.attempts.iter_mut().chain(baseline);
        for verdict in attempts.flat_map(|attempt| &mut attempt.verdicts) {
            let Some(key) = &verdict.key else { continue };
            if let Some(overruling) = Overruling::find(&original.skill, key, project)? {
                verdict.overrule(overruling);
            }
        }
        let [then, now] = [original, &record].map(|record| {
            let verdicts = record.attempts.iter().flat_map(|attempt| &attempt.verdicts);
            Vec::from_iter(verdicts.map(|verdict| verdict.passed))
        });
        Ok((record, then != now))
    }

    fn record(&self, name: &str) -> Result<&Record> {
        let record = self.conclusion.records.iter().find(|record| record.name == name);
        record.ok_or_else(|| Problem::new(format!("this run has no test `{name}`")))
    }

    fn past_of(&self, test: &str) -> Option<(&RecordedPast, &Timeline)> {
        let (past, timelines) = self.past()?;
        Some((past, timelines.iter().find(|timeline| timeline.test == test)?))
    }

    fn past(&self) -> Option<&(RecordedPast, Vec<Timeline>)> {
        let read = || {
            let past = RecordedPast::of(self.engine.project()).ok()?;
            let tests = self.engine.read().unwrap_or_default().tests;
            Timeline::all(&past, |_| true, &self.engine.comparer(&tests))
                .ok()
                .map(|timelines| (past, timelines))
        };
        self.past.get_or_init(read).as_ref()
    }
}
