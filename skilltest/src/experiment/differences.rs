//! Compares the tests as they replay today with their recordings at a git revision.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::engine::{Engine, with_result};
use crate::history::RecordedPast;
use crate::problem::{Problem, Result};
use crate::recording::{Recording, TestResult};
use crate::run::{Behaviour, BehaviourChange, Status};
use crate::suite::{Task, Test};

/// Each list of strings holds the names of tests.
#[derive(Default, Serialize)]
pub(crate) struct Differences {
    pub revision: String,
    pub changes: Vec<BehaviourChange>,
    pub unchanged: usize,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub skipped: Vec<String>,
    /// Those with a check that is newly failing, and that are marked `expect_failure`.
    pub expected_to_fail: Vec<String>,
    /// Cases in Rust, and those that were removed and have left a recording. Their stored results are compared.
    pub in_no_suite: Vec<String>,
    /// Those whose recordings were kept over an edit, and so cannot show what it has changed.
    pub kept: Vec<String>,
    /// Those that run no agent, such as script tests, and so have no recording to compare.
    pub not_compared: Vec<String>,
    /// Those that do not replay in full, so that a change in them may be missed.
    pub not_recorded: Vec<String>,
    /// Why a recording could not be read, today or at the revision.
    pub unreadable: Vec<Problem>,
}

impl Differences {
    /// `tests` are all those of the suites. It is an error if nothing is wanted, since that would
    /// look as if nothing had changed.
    pub fn since(
        revision: &str,
        tests: Vec<Test>,
        is_wanted: impl Fn(&str) -> bool,
        engine: &Engine,
    ) -> Result<Self> {
        let (project, mut found) =
            (engine.project(), Self { revision: revision.to_owned(), ..Self::default() });
        let past = RecordedPast::of(project)?;
        let (then, now) = (past.recordings_at(revision)?, past.now());
        let names = HashSet::<String>::from_iter(tests.iter().map(|test| test.name.to_string()));
        let tests = found.comparable(tests, &is_wanted);
        let mut results = found.replay(tests.values(), engine)?;

        let mut is_empty = tests.is_empty();
        // A test that has been renamed takes its attempt along. A copy of a test is new.
        let renamed = LazyCell::new(|| {
            let gone = then.values().flatten().filter(|old| !names.contains(&old.test));
            HashMap::<_, _>::from_iter(gone.map(|old| (old.identity(), old)))
        });
        for (path, file) in &now {
            let new = Recording::load(file, &project.show(file));
            let Some(mut new) = found.readable(new).flatten().filter(|new| is_wanted(&new.test))
            else {
                continue;
            };
            is_empty = false;
            let old = then.get(path).map(|old| old.as_ref().map_err(Problem::clone));
            let Some(old) = found.readable(old.transpose()) else { continue };
            let old = old.or_else(|| renamed.get(&new.identity()).copied());
            match (tests.get(&new.test), results.remove(&new.test)) {
                (None, _) => {
                    found.in_no_suite.push(new.test.clone());
                    found.compare(old, &new, None);
                }
                (Some(test), result @ Some(_)) => {
                    new.result = result;
                    let old = old.map(|old| with_result(old, test, engine.context_of(test)));
                    found.compare(old.as_deref(), &new, Some(test));
                }
                // It is skipped or does not replay, and is listed as such.
                (Some(_), None) => {}
            }
        }
        // A trigger can be settled without its first attempt, which alone can be compared.
        found
            .not_recorded
            .extend(results.into_iter().filter(|(_, r)| !r.passed).map(|(name, _)| name));
        found.not_recorded.sort();
        found.not_recorded.dedup();
        let gone = then.into_iter().filter(|(path, _)| !now.contains_key(path));
        let gone = gone.filter_map(|(_, old)| Some(old.ok()?.test));
        found.removed = gone.filter(|name| is_wanted(name) && !tests.contains_key(name)).collect();
        if is_empty && found.removed.is_empty() {
            return Err(Problem::new("the selection leaves no test to compare")
                .note("see them with `skilltest list`"));
        }
        Ok(found)
    }

    pub fn has_new_failures(&self) -> bool {
        self.changes.iter().any(|change| {
            !change.newly_failing.is_empty() && !self.expected_to_fail.contains(&change.test)
        })
    }

    /// Whether a change may have been missed.
    pub fn is_incomplete(&self) -> bool {
        !self.not_recorded.is_empty() || !self.unreadable.is_empty()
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

    /// A damaged file costs only its own test.
    fn readable<T>(&mut self, recording: Result<T>) -> Option<T> {
        recording.map_err(|problem| self.unreadable.push(problem)).ok()
    }

    /// A stored result may be older than a check or an overruling, so only a replay gives today's.
    fn replay<'t>(
        &mut self,
        tests: impl Iterator<Item = &'t Test>,
        engine: &Engine,
    ) -> Result<BTreeMap<String, TestResult>> {
        let (skipped, others): (Vec<Test>, Vec<Test>) =
            tests.cloned().partition(|test| engine.reason_to_skip(test).is_some());
        self.skipped = skipped.iter().map(|test| test.name.to_string()).collect();
        let mut results = BTreeMap::new();
        for record in engine.try_all(&others)? {
            if record.status.is_decided() {
                results.insert(record.name.clone(), record.result());
            }
            // One check is enough to fail a case, and those that erred beside it may be newly failing.
            let is_partial = record.status == Status::Failed && !record.errors().is_empty();
            if is_partial || !record.status.is_decided() {
                self.not_recorded.push(record.name);
            }
        }
        Ok(results)
    }

    fn compare(&mut self, old: Option<&Recording>, new: &Recording, test: Option<&Test>) {
        let change = BehaviourChange::between(
            new.test.clone(),
            old.map(Behaviour::of_recording).as_ref(),
            &Behaviour::of_recording(new),
        );
        let is_expected = test.is_some_and(Test::is_expected_to_fail);
        self.expected_to_fail
            .extend((is_expected && !change.newly_failing.is_empty()).then(|| new.test.clone()));
        self.added.extend(old.is_none().then(|| new.test.clone()));
        let is_kept = !new.kept_over.is_empty();
        self.kept.extend(is_kept.then(|| new.test.clone()));
        self.unchanged +=
            usize::from(change.is_empty() && old.is_some() && test.is_some() && !is_kept);
        self.changes.extend((!change.is_empty()).then_some(change));
    }
}
