//! Compares the tests as they replay today with their recordings at a git revision.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::engine::{Engine, with_result};
use crate::history::RecordedPast;
use crate::problem::{Problem, Result};
use crate::recording::{Recording, TestResult};
use crate::run::{Behaviour, BehaviourChange, Status};
use crate::suite::Test;

/// Each list holds the names of tests.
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
    /// Those that do not replay in full, so that a change in them may be missed.
    pub not_recorded: Vec<String>,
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
        let mut then = past.recordings_at(revision)?;
        let tests = tests.into_iter().filter(|test| test.needs_agent() || test.blocker().is_some());
        let tests = BTreeMap::from_iter(
            tests.map(|test| (test.name.to_string(), test)).filter(|(name, _)| is_wanted(name)),
        );
        let mut results = found.replay(tests.values(), engine)?;

        let (now, mut is_empty) = (past.now(), tests.is_empty());
        let by_identity = LazyCell::new(|| {
            HashMap::<_, _>::from_iter(then.values().map(|old| (old.identity(), old)))
        });
        for (path, file) in &now {
            let Some(mut new) = Recording::load(file, &project.show(file))? else { continue };
            if !is_wanted(&new.test) {
                continue;
            }
            is_empty = false;
            // A test that has been renamed takes its attempt along.
            let old = then.get(path).or_else(|| by_identity.get(&new.identity()).copied());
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
        then.retain(|path, old| !now.contains_key(path) && !tests.contains_key(&old.test));
        found.removed =
            then.into_values().map(|old| old.test).filter(|name| is_wanted(name)).collect();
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
        self.unchanged += usize::from(change.is_empty() && old.is_some() && test.is_some());
        self.changes.extend((!change.is_empty()).then_some(change));
    }
}
