//! Decides, for each attempt of a test, whether it is known already.

use std::collections::HashMap;
use std::path::PathBuf;

use super::plan::Plan;
use super::runner::Runner;
use crate::attempt::Attempt;
use crate::problem::{Location, Problem, Result};
use crate::recording::{Fingerprint, Recording};
use crate::run::Record;
use crate::settings::{Frontend, RecordingMode};
use crate::suite::{Test, Variant};

/// The recording of an attempt in a run folder.
pub(crate) const ATTEMPT_FILE: &str = "attempt.json";

/// One of a test's attempts, and what we know of it.
pub(super) struct Slot {
    pub number: u32,
    pub of: u32,
    pub known: Known,
}

pub(super) enum Known {
    Fresh(Box<Stored>),
    /// It has to be made, for this reason.
    Needed {
        why: Problem,
        earlier_cost: Option<f64>,
    },
    /// It can neither be replayed nor made.
    Lost(Problem),
    /// It needs no agent, so it is made afresh: a script, or a document that exists already.
    Free,
}

pub(super) struct Stored {
    pub recording: Recording,
    /// Where it belongs among the project's recordings, if it does.
    pub home: Option<PathBuf>,
    /// Whether that file has yet to be written.
    pub is_unsaved: bool,
    pub warning: Option<String>,
}

/// A finished run that is being graded again.
#[derive(Clone)]
pub(crate) struct Regrade {
    pub folder: PathBuf,
    /// By name.
    pub records: HashMap<String, Record>,
}

impl Slot {
    pub fn is_fresh(&self) -> bool {
        matches!(self.known, Known::Fresh(_))
    }
}

impl Regrade {
    /// The folder in which the run has that attempt.
    fn attempt(&self, test: &Test, number: u32) -> Option<PathBuf> {
        let record = self.records.get(&test.name.to_string())?;
        let attempts = if test.variant.is_some() {
            &record.baseline.as_ref()?.attempts
        } else {
            &record.attempts
        };
        attempts.iter().find(|attempt| attempt.number == number)?.folder_in(&self.folder)
    }
}

impl Runner {
    /// The folder of an attempt in a run.
    pub fn folder_of(&self, test: &Test, slot: &Slot) -> String {
        let arm = test
            .variant
            .as_ref()
            .map(Variant::name)
            .or_else(|| self.has_baseline(test).then(|| Variant::CURRENT.to_owned()));
        let run = (slot.of > 1).then(|| format!("run-{}", slot.number));
        let case = [test.name.skill.clone(), test.name.file_stem()];
        Vec::from_iter(case.into_iter().chain(test.name.entry.clone()).chain(arm).chain(run))
            .join("/")
    }

    pub fn slots(&self, test: &Test, runs: u32, fingerprint: &Fingerprint) -> Vec<Slot> {
        let of = self
            .regrade
            .as_ref()
            .and_then(|run| Some(run.records.get(&test.name.to_string())?.runs))
            .unwrap_or(runs);
        let slot = |number| {
            let mut slot = Slot { number, of, known: self.in_store(test, number, fingerprint) };
            if let Some(run) = &self.regrade {
                slot.known = self.in_run(run.attempt(test, number), slot.known, test, fingerprint);
            }
            slot
        };
        (1..=of).map(slot).collect()
    }

    /// Makes an attempt that needs no agent, and finds the verdicts that the same result was given.
    pub fn make_free(&self, test: &Test, plan: &Plan<'_>) -> Result<(Attempt, Stored)> {
        let (project, case) = (&*self.project, test.case().expect("only a case is free"));
        let attempt = match (&case.script, &case.document) {
            (Some(script), _) => {
                Attempt::of_script(script, &plan.job, &test.skill, &plan.inputs, project)?
            }
            (None, document) => Attempt::of_document(
                &document.clone().expect("a free case has one of the two")?,
                project,
            )?,
        };
        let mut recording =
            Recording::of(test.name.to_string(), &attempt, None, plan.fingerprint.clone(), project);
        recording.fingerprint.forget_undeclared(&plan.inputs);
        let (mode, path) =
            (project.settings.recordings, self.store.path_by_content(test, &recording));
        if let RecordingMode::Auto | RecordingMode::Replay = mode {
            recording.verdicts = Recording::load(&path, &project.show(&path))?
                .map_or(Vec::new(), |earlier| earlier.verdicts);
        }
        Ok((
            attempt,
            Stored {
                recording,
                home: (mode != RecordingMode::Off).then_some(path),
                is_unsaved: false,
                warning: None,
            },
        ))
    }

    fn in_store(&self, test: &Test, number: u32, fingerprint: &Fingerprint) -> Known {
        let (settings, path) = (&self.project.settings, self.store.path(test, number));
        let name = self.project.show(&path);
        let staleness = |recording: &Recording| {
            recording.staleness(fingerprint, &test.skill.staged_name(), settings)
        };
        let found = match (settings.recordings, Recording::load(&path, &name)) {
            (RecordingMode::Off | RecordingMode::Refresh, found) => {
                let why = Problem::new(format!("`recordings` is `{}`", settings.recordings));
                return Known::Needed {
                    why,
                    earlier_cost: found.ok().flatten().and_then(|r| r.transcript.cost_usd),
                };
            }
            (_, Err(problem)) => {
                return Known::Lost(
                    problem.note(self.hint("restore it, or record it anew", "refresh")),
                );
            }
            (_, Ok(found)) => found,
        };
        let fresh = |recording, is_unsaved| {
            Known::Fresh(Box::new(Stored {
                recording,
                home: Some(path.clone()),
                is_unsaved,
                warning: None,
            }))
        };
        let (why, earlier_cost) = match found.map(|recording| (staleness(&recording), recording)) {
            Some((changes, recording)) if changes.is_empty() => return fresh(recording, false),
            Some((changes, recording)) => (
                format!("the recording is stale: {}", in_short(changes)),
                recording.transcript.cost_usd,
            ),
            None => ("there is no recording".to_owned(), None),
        };
        let why = Problem::new(why).at(Location::file(name));
        let is_replay = settings.recordings == RecordingMode::Replay;
        // An entry of a matrix that names no model must not adopt that of another entry.
        let is_meant = |recording: &Recording| {
            test.name.entry.is_none() || recording.was_asked_for_by(settings)
        };
        let fits = |recording: &Recording| is_meant(recording) && staleness(recording).is_empty();
        // Under `replay` a test must have its own, or it would pass here and fail in CI. A baseline
        // may go by the skill's, or by those committed at its revision.
        let others = if is_replay && test.variant.is_none() {
            Vec::new()
        } else {
            self.store.alike(test, number, fingerprint)
        };
        match others.into_iter().find(fits) {
            Some(mut recording) => {
                recording.test = test.name.to_string();
                fresh(recording, !is_replay)
            }
            None if is_replay => Known::Lost(why.note(self.hint("record it", "auto"))),
            None => Known::Needed { why, earlier_cost },
        }
    }

    /// The attempt in a finished run's `folder`, whatever has changed since.
    fn in_run(
        &self,
        folder: Option<PathBuf>,
        in_store: Known,
        test: &Test,
        fingerprint: &Fingerprint,
    ) -> Known {
        let path = folder.map(|folder| folder.join(ATTEMPT_FILE));
        let mut recording =
            match path.map_or(Ok(None), |path| Recording::load(&path, &self.project.show(&path))) {
                Ok(Some(recording)) => recording,
                Ok(None) => {
                    return Known::Lost(Problem::new("that run has no finished attempt to grade"));
                }
                Err(problem) => return Known::Lost(problem),
            };
        if self.project.settings.recordings == RecordingMode::Refresh {
            recording.verdicts.clear();
        }
        match in_store {
            // Then verdicts are shared with the project's recording, and neither pays for one twice.
            Known::Fresh(mut same)
                if (&same.recording.transcript, &same.recording.files)
                    == (&recording.transcript, &recording.files) =>
            {
                same.recording.verdicts.extend(recording.verdicts);
                Known::Fresh(same)
            }
            _ => {
                let changes = recording.staleness(
                    fingerprint,
                    &test.skill.staged_name(),
                    &self.project.settings,
                );
                let warning = (!changes.is_empty())
                    .then(|| format!("since this attempt was made, {}", in_short(changes)));
                Known::Fresh(Box::new(Stored { recording, home: None, is_unsaved: false, warning }))
            }
        }
    }

    /// A note that ends in the command which runs this test with `recordings` set to `mode`.
    pub fn hint(&self, what: &str, mode: &str) -> String {
        match self.project.frontend {
            Frontend::Cargo => format!("{what}: SKILLTEST_RECORDINGS={mode} {RERUN}"),
            Frontend::Command => format!("{what}: {RERUN} --recordings {mode}"),
        }
    }
}

/// Stands in a note for the command that reruns the test, which only the door knows.
pub(crate) const RERUN: &str = "{rerun}";

fn in_short(mut changes: Vec<String>) -> String {
    const SHOWN: usize = 5;
    let more = changes.len().saturating_sub(SHOWN);
    changes.truncate(SHOWN);
    changes.extend((more > 0).then(|| format!("and {more} more")));
    changes.join(", ")
}
