//! Each test's results over the commits that changed its recording.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::versions::{Commit, RecordedPast};
use crate::problem::Result;
use crate::recording::{CheckRate, Glance};

#[derive(Serialize)]
pub(crate) struct Timeline {
    pub test: String,
    /// Oldest first.
    pub points: Vec<Point>,
    /// The checks that fail at the last point, each with the commit since which it has.
    pub failing: Vec<Breakage>,
    /// How often it went from passing to failing, or back.
    pub flips: usize,
}

#[derive(Serialize)]
pub(crate) struct Point {
    #[serde(flatten)]
    pub commit: Arc<Commit>,
    /// `None` if the recording is too old to say.
    pub passed: Option<bool>,
    /// Whether the recording was kept over an edit, so that this version was not measured.
    #[serde(rename = "kept")]
    pub is_kept: bool,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    pub checks: Vec<CheckRate>,
    /// By which git finds this version of the recording.
    #[serde(skip)]
    pub hash: String,
}

#[derive(Serialize)]
pub(crate) struct Breakage {
    pub check: String,
    pub since: Arc<Commit>,
    /// Whether it passed just before. If not, it has failed ever since this recording has had it.
    pub passed_before: bool,
    /// Whether it still passes in some attempts.
    pub is_flaky: bool,
}

impl Timeline {
    /// One for each recording that still exists, of the skills that are `wanted`.
    pub fn all(past: &RecordedPast, wanted: impl Fn(&str) -> bool) -> Result<Vec<Self>> {
        let (mut versions, now) = (Vec::new(), past.now());
        for (commit, hashes) in past.log()? {
            let commit = Arc::new(commit);
            let hashes = hashes.into_iter().filter(|(path, _)| {
                now.contains_key(path) && path.split('/').next().is_some_and(&wanted)
            });
            versions.extend(hashes.map(|(path, hash)| (path, hash, Arc::clone(&commit))));
        }
        // Reading the newest first is faster, since git stores an older version as a difference from a newer one.
        let hashes = Vec::from_iter(versions.iter().rev().map(|(_, hash, _)| &**hash));
        let glances = past.read(&hashes, Glance::of)?;
        let mut tests: BTreeMap<String, (String, Vec<Point>)> = BTreeMap::new();
        for ((path, hash, commit), glance) in versions.into_iter().zip(glances.into_iter().rev()) {
            let Some(Glance { test, passed, checks, is_kept, tokens, cost_usd }) = glance else {
                continue;
            };
            let (name, points) = tests.entry(path).or_default();
            *name = test;
            let passed = passed.or((!checks.iter().all(CheckRate::holds)).then_some(false));
            points.push(Point { commit, passed, is_kept, tokens, cost_usd, checks, hash });
        }
        Ok(tests.into_values().map(|(test, points)| Self::of(test, points)).collect())
    }

    fn of(test: String, points: Vec<Point>) -> Self {
        let results = Vec::from_iter(points.iter().filter_map(|point| point.passed));
        let breakage = |check: &CheckRate| {
            let known = Vec::from_iter(points.iter().filter_map(|point| {
                Some((point, point.checks.iter().find(|own| own.check == check.check)?.holds()))
            }));
            let last_pass = known.iter().rposition(|(_, holds)| *holds);
            let (since, _) = known.get(last_pass.map_or(0, |at| at + 1))?;
            Some(Breakage {
                check: check.check.clone(),
                since: Arc::clone(&since.commit),
                passed_before: last_pass.is_some(),
                is_flaky: check.passed > 0,
            })
        };
        let failing =
            points.last().into_iter().flat_map(|last| &last.checks).filter_map(breakage).collect();
        Self {
            test,
            failing,
            flips: results.windows(2).filter(|pair| pair[0] != pair[1]).count(),
            points,
        }
    }

    /// Two changes may be a regression and its fix. More than that is a case that cannot decide.
    pub fn is_flipping(&self) -> bool {
        self.flips > 2
    }
}

impl Point {
    /// Whether the test passed on this version of its skill, if that was measured.
    pub fn measured(&self) -> Option<bool> {
        self.passed.filter(|_| !self.is_kept)
    }
}

impl Breakage {
    pub fn words(&self) -> String {
        let Commit { hash, date, subject, .. } = &*self.since;
        let how =
            if self.passed_before { "began to fail at" } else { "failed when first recorded, at" };
        let some = if self.is_flaky { ", and passes in some attempts" } else { "" };
        format!("{how} {hash:.8} ({date}, {subject}){some}: {}", self.check)
    }
}
