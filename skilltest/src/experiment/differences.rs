//! Compares the tests as they replay today with their tallies and recordings at a git revision.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::{fs, slice};

use serde::Serialize;

use crate::attempt::Inputs;
use crate::engine::{CostRange, Engine, Need};
use crate::history::{FileRole, RecordedPast, StoredFile, StoredResults, TestFiles};
use crate::problem::{OrProblem, Problem, Result};
use crate::recording::Recording;
use crate::run::{AttemptRecord, BehaviourChange, Status};
use crate::settings::Project;
use crate::suite::{Task, Test};
use crate::tally::{GateOutcome, Tally};

/// Each list of strings holds the names of tests.
#[derive(Default, Serialize)]
pub(crate) struct Differences {
    pub revision: String,
    pub changes: Vec<BehaviourChange>,
    pub unchanged: usize,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub skipped: Vec<String>,
    /// The tests that `fail_on: new` fails: a check has regressed, or a new one fails.
    pub regressed: Vec<String>,
    /// The tests with a failure that may be a regression or luck.
    pub unconfirmed: Vec<String>,
    /// The tests that have a newly failing check and are marked `expect_failure`.
    pub expected_to_fail: Vec<String>,
    /// Cases in Rust, and removed tests that have left a recording. Their stored results are compared.
    pub in_no_suite: Vec<String>,
    /// The tests whose recordings were kept despite an edit, and so cannot show what the edit has changed.
    pub kept: Vec<String>,
    /// The tests that run no agent, such as script tests, and so have no recording to compare.
    pub not_compared: Vec<String>,
    /// The tests that do not replay in full, so that a change in them may be missed.
    pub not_recorded: Vec<String>,
    /// The further attempts that it takes to confirm the `unconfirmed` tests, if all have regressed.
    pub attempts_to_confirm: u32,
    #[serde(skip)]
    pub cost_to_confirm: CostRange,
    /// Why a recording could not be read, today or at the revision.
    pub unreadable: Vec<Problem>,
}

impl Differences {
    /// The differences since `revision`. `tests` are all those of the suites. It is an error if no test
    /// is wanted, since that would look as if nothing had changed.
    pub fn since(
        revision: &str,
        tests: Vec<Test>,
        is_wanted: impl Fn(&str) -> bool,
        engine: &Engine,
    ) -> Result<Self> {
        let (project, mut found) =
            (engine.project(), Self { revision: revision.to_owned(), ..Self::default() });
        let past = RecordedPast::of(project)?;
        let mut then =
            BTreeMap::from_iter(past.contents_at(revision)?.into_iter().map(|(path, files)| {
                let old = TestVersion::of(files, &format!("{revision}:{path}"));
                (path, old)
            }));
        let names = HashSet::<String>::from_iter(tests.iter().map(|test| test.name.to_string()));
        let tests = found.comparable(tests, &is_wanted);
        let mut tallies = found.replay(tests.values(), engine)?;
        let mut is_empty = tests.is_empty();

        let now = past.now();
        let gone = Vec::from_iter(then.keys().filter(|path| !now.contains_key(*path)).cloned());
        for (path, files) in &now {
            let new = TestVersion::read(files, project);
            let Some(mut new) = found.readable(new) else { continue };
            let Some(name) = new.name().filter(|name| is_wanted(name)) else { continue };
            is_empty = false;
            let test = tests.get(&name);
            match (test, tallies.remove(&name)) {
                (None, _) if new.results.tally.is_none() => continue,
                (None, _) => found.in_no_suite.push(name.clone()),
                (Some(_), tally @ Some(_)) => new.results.tally = tally,
                // The test is skipped or does not replay, and is listed as such.
                (Some(_), None) => continue,
            }
            // A renamed test is recognised by its recorded attempt. A copy of a test counts as new.
            let is_renamed = |old: &&TestVersion| {
                old.name().is_some_and(|name| !names.contains(&name))
                    && old.attempt_id().is_some()
                    && old.attempt_id() == new.attempt_id()
            };
            let renamed = || then.values().flatten().find(is_renamed).cloned().map(Ok);
            let Some(mut old) =
                found.readable(then.get(path).cloned().or_else(renamed).transpose())
            else {
                continue;
            };
            if let Some((old, new)) =
                old.as_mut().and_then(|old| old.recording.as_mut()).zip(new.recording.as_mut())
                && old.files != new.files
            {
                past.fetch_files(old, new, revision, path);
                // A file that cannot be read is compared by its hash.
                let _ = new.fetch(&Inputs::default());
            }
            found.compare(name, old.as_ref(), &new, test, engine);
        }
        found.not_recorded.sort();
        found.not_recorded.dedup();
        let gone = gone.iter().filter_map(|path| then.remove(path)?.ok()?.name());
        found.removed = gone.filter(|name| is_wanted(name) && !tests.contains_key(name)).collect();
        if is_empty && found.removed.is_empty() {
            return Err(Problem::new("the selection leaves no test to compare")
                .note("see them with `skilltest list`"));
        }
        Ok(found)
    }

    /// Whether a change may have been missed.
    pub fn is_incomplete(&self) -> bool {
        !self.not_recorded.is_empty() || !self.unconfirmed.is_empty() || !self.unreadable.is_empty()
    }

    /// The wanted tests that should have a recording, by name.
    fn comparable(
        &mut self,
        tests: Vec<Test>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> BTreeMap<String, Test> {
        let named = tests.into_iter().map(|test| (test.name.to_string(), test));
        let (comparable, others): (BTreeMap<String, Test>, BTreeMap<String, Test>) = named
            .filter(|(name, test)| is_wanted(name) && !matches!(test.task, Task::Lint))
            .partition(|(_, test)| test.needs_agent() || test.blocker().is_some());
        self.not_compared = others.into_keys().collect();
        comparable
    }

    /// Notes an unreadable recording and goes on, so that a damaged file affects only its own test.
    fn readable<T>(&mut self, recording: Result<T>) -> Option<T> {
        recording.map_err(|problem| self.unreadable.push(problem)).ok()
    }

    /// Replays the tests for today's tallies, since a stored tally may be older than a check or an overruling.
    fn replay<'t>(
        &mut self,
        tests: impl Iterator<Item = &'t Test>,
        engine: &Engine,
    ) -> Result<BTreeMap<String, Tally>> {
        let (skipped, others): (Vec<Test>, Vec<Test>) =
            tests.cloned().partition(|test| engine.reason_to_skip(test).is_some());
        self.skipped = skipped.iter().map(|test| test.name.to_string()).collect();
        let mut results = BTreeMap::new();
        for record in engine.try_all(&others)? {
            if let Some(tally) = record.tally.clone().filter(|_| record.status.is_decided()) {
                results.insert(record.name.clone(), tally);
            }
            // A failed case with errors is incomplete too, since the checks that erred may be newly failing.
            let is_partial = record.status == Status::Failed && !record.errors().is_empty();
            if is_partial || !record.status.is_decided() {
                self.not_recorded.push(record.name);
            }
        }
        Ok(results)
    }

    fn compare(
        &mut self,
        name: String,
        old: Option<&TestVersion>,
        new: &TestVersion,
        test: Option<&Test>,
        engine: &Engine,
    ) {
        let Some(new_tally) = &new.results.tally else { return };
        let old_tally = new.results.old_side(old.and_then(|old| old.results.tally.as_ref()));
        let comparison = engine.compare(old_tally.as_ref(), new_tally, test);
        match comparison.outcome {
            GateOutcome::Passes | GateOutcome::Excused => {}
            _ if test.is_some_and(Test::is_expected_to_fail) => {
                self.expected_to_fail.push(name.clone())
            }
            GateOutcome::Fails => self.regressed.push(name.clone()),
            GateOutcome::Unconfirmed => {
                self.unconfirmed.push(name.clone());
                self.attempts_to_confirm += comparison.attempts_to_confirm;
                if let Some(test) = test {
                    let need =
                        Need::of_attempts(comparison.attempts_to_confirm, test, &engine.settings);
                    self.cost_to_confirm +=
                        engine.prices(slice::from_ref(test)).estimate(test, &need);
                }
            }
        }
        let attempts = [old, Some(new)]
            .map(|version| Some(AttemptRecord::of_recording(version?.recording.as_ref()?)));
        let both = attempts[0].as_ref().zip(attempts[1].as_ref()).map(<[_; 2]>::from);
        let mut change = BehaviourChange::of(name.clone(), comparison.checks, both);
        if let Some(recordings) =
            old.and_then(|old| old.recording.as_ref()).zip(new.recording.as_ref())
        {
            change = change
                .with_documents(recordings.into(), engine.settings.processes.max_unpacked_bytes);
        }

        let is_kept =
            new.recording.as_ref().is_some_and(|recording| !recording.kept_over.is_empty());
        self.added.extend(old.is_none().then(|| name.clone()));
        self.kept.extend(is_kept.then_some(name));
        self.unchanged +=
            usize::from(change.is_empty() && old.is_some() && test.is_some() && !is_kept);
        self.changes.extend((!change.is_empty()).then_some(change));
    }
}

/// A test's results on one side of the comparison, with the recording of its first attempt.
#[derive(Clone, Default)]
struct TestVersion {
    results: StoredResults,
    recording: Option<Recording>,
}

impl TestVersion {
    fn read(files: &TestFiles<PathBuf>, project: &Project) -> Result<Self> {
        let mut version = Self::default();
        for (role, file) in files {
            version.add(role, &fs::read(file).or_cannot("read", file)?, &project.show(file))?;
            if *role == FileRole::Recording {
                version.recording = version.recording.map(|recording| recording.stored_at(file));
            }
        }
        Ok(version)
    }

    fn of(files: TestFiles<Vec<u8>>, name: &str) -> Result<Self> {
        let mut version = Self::default();
        files
            .iter()
            .try_for_each(|(role, bytes)| version.add(role, bytes, &format!("{name}.json")))?;
        Ok(version)
    }

    fn add(&mut self, role: &FileRole, bytes: &[u8], name: &str) -> Result<()> {
        if *role == FileRole::Recording {
            self.recording = Some(Recording::parse(bytes, name)?);
        }
        StoredFile::parse(role, bytes, name).map(|file| self.results.update(role, file))
    }

    fn name(&self) -> Option<String> {
        let in_tally = self.results.tally.as_ref().map(|tally| &tally.test);
        in_tally.or(self.recording.as_ref().map(|recording| &recording.test)).cloned()
    }

    fn attempt_id(&self) -> Option<&str> {
        Some(&self.recording.as_ref()?.id)
    }
}
