//! Compares the tests as they replay today with their recordings at a git revision.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::engine::{Engine, result_by_todays_checks};
use crate::history::RecordedPast;
use crate::problem::Result;
use crate::recording::{Recording, TestResult};
use crate::run::{Behaviour, BehaviourChange};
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
    /// Those that do not replay, so that nothing is known of them.
    pub not_recorded: Vec<String>,
}

impl Differences {
    pub fn since(
        revision: &str,
        engine: &Engine,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let (project, mut found) =
            (engine.project(), Self { revision: revision.to_owned(), ..Self::default() });
        let past = RecordedPast::of(project)?;
        let (then, now) = (past.at(revision)?, past.now());
        let tests = engine
            .read()?
            .tests
            .into_iter()
            .filter(|test| test.needs_agent() || test.blocker().is_some());
        let tests = BTreeMap::from_iter(
            tests.map(|test| (test.name.to_string(), test)).filter(|(name, _)| is_wanted(name)),
        );
        let mut results = found.replay(tests.values(), engine)?;

        let contents =
            past.read(&Vec::from_iter(then.values().map(String::as_str)), <[u8]>::to_vec)?;
        let then = BTreeMap::from_iter(then.keys().zip(contents));
        for path in BTreeSet::from_iter(then.keys().copied().chain(now.keys())) {
            let mut old = then
                .get(path)
                .map(|old| Recording::parse(old, &format!("{revision}:{path}")))
                .transpose()?;
            let new = now
                .get(path)
                .map(|file| Recording::load(file, &project.show(file)))
                .transpose()?
                .flatten();
            let Some(name) = new
                .as_ref()
                .or(old.as_ref())
                .map(|recording| recording.test.clone())
                .filter(|name| is_wanted(name))
            else {
                continue;
            };
            match (new, tests.get(&name), results.remove(&name)) {
                (None, None, _) => found.removed.push(name),
                (Some(new), None, _) => {
                    found.in_no_suite.push(name);
                    found.compare(old.as_ref(), &new, None);
                }
                (Some(mut new), Some(test), result @ Some(_)) => {
                    if let Some(old) = old.as_mut().filter(|old| old.result.is_none()) {
                        old.result = result_by_todays_checks(old, test, engine.context_of(test));
                    }
                    new.result = result;
                    found.compare(old.as_ref(), &new, Some(test));
                }
                // It is skipped or does not replay, and is listed as such.
                (_, Some(_), _) => {}
            }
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
            } else {
                self.not_recorded.push(record.name);
            }
        }
        self.not_recorded.sort();
        Ok(results)
    }

    fn compare(&mut self, old: Option<&Recording>, new: &Recording, test: Option<&Test>) {
        let change = BehaviourChange::between(
            new.test.clone(),
            old.map(Behaviour::of_recording).as_ref(),
            &Behaviour::of_recording(new),
        );
        let is_expected =
            test.and_then(Test::marks).is_some_and(|marks| marks.expect_failure.is_some());
        self.expected_to_fail
            .extend((is_expected && !change.newly_failing.is_empty()).then(|| new.test.clone()));
        self.added.extend(old.is_none().then(|| new.test.clone()));
        self.unchanged += usize::from(change.is_empty() && old.is_some() && test.is_some());
        self.changes.extend((!change.is_empty()).then_some(change));
    }
}
