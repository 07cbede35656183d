//! Each test's results over the commits that changed them.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::results::{StoredFile, StoredResults};
use super::versions::{Commit, FileRole, RecordedPast, TestFiles};
use crate::problem::Result;
use crate::tally::{CheckChange, GateOutcome, Tally, TallyComparison, Trend};

#[derive(Serialize)]
pub(crate) struct Timeline {
    pub test: String,
    /// The path of its files below `recordings` and `tallies`, without the extension.
    #[serde(skip)]
    pub path: String,
    /// Oldest first.
    pub points: Vec<Point>,
    /// The checks that fail at the last point, regressions first.
    pub failing: Vec<FailingCheck>,
    /// How often the test went from passing to failing, or back.
    pub flips: usize,
}

#[derive(Serialize)]
pub(crate) struct Point {
    #[serde(flatten)]
    pub commit: Arc<Commit>,
    /// `None` if the recording is too old to say.
    pub passed: Option<bool>,
    /// The outcome under `fail_on: new`, compared with the previous point.
    pub gate: GateOutcome,
    /// Whether the recording was kept despite an edit, so that this version was not measured.
    #[serde(rename = "kept")]
    pub is_kept: bool,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    pub tally: Tally,
    /// How each check changed since the previous point.
    #[serde(skip)]
    pub checks: Vec<CheckChange>,
    /// The git object hash of the recording at this point.
    #[serde(skip)]
    pub recording: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct FailingCheck {
    /// How the check changed in the commit `since`, where it began to fail.
    #[serde(flatten)]
    pub change: CheckChange,
    pub since: Arc<Commit>,
    /// Whether the check passed before `since`. If not, it has failed since it was added.
    pub passed_before: bool,
    /// Whether the check still passes in some attempts.
    pub is_flaky: bool,
}

/// A commit, with the hashes of the files that it wrote for one test.
type CommittedFiles = (Arc<Commit>, TestFiles<String>);

/// Compares two tallies of one test, with that test's thresholds.
pub(crate) type CompareTallies<'a> = &'a dyn Fn(Option<&Tally>, &Tally) -> TallyComparison;

impl Timeline {
    /// A timeline for each test of the `wanted` skills that still has results.
    pub fn all(
        past: &RecordedPast,
        wanted: impl Fn(&str) -> bool,
        compare: CompareTallies<'_>,
    ) -> Result<Vec<Self>> {
        let (log, now) = (past.log()?, past.now());
        let mut steps: BTreeMap<String, Vec<CommittedFiles>> = BTreeMap::new();
        for (commit, tests) in log {
            let commit = Arc::new(commit);
            for (test, files) in tests.into_iter().filter(|(test, _)| {
                now.contains_key(test) && test.split('/').next().is_some_and(&wanted)
            }) {
                steps.entry(test).or_default().push((Arc::clone(&commit), files));
            }
        }
        let read = read_files(past, steps.values().flatten().map(|(_, files)| files))?;
        Ok(steps
            .into_iter()
            .filter_map(|(path, steps)| Self::of(path, steps, &read, compare))
            .collect())
    }

    fn of(
        path: String,
        steps: Vec<CommittedFiles>,
        read: &HashMap<String, StoredFile>,
        compare: CompareTallies<'_>,
    ) -> Option<Self> {
        let (mut results, mut points, mut recording) = (StoredResults::default(), Vec::new(), None);
        for (commit, files) in steps {
            let before = results.tally.clone();
            for (role, file) in
                files.iter().filter_map(|(role, hash)| Some((role, read.get(hash)?)))
            {
                results.update(role, file.clone());
            }
            recording = files.get(&FileRole::Recording).cloned().or(recording);
            let is_own =
                files.contains_key(&FileRole::Recording) || files.contains_key(&FileRole::Tally);
            let Some(tally) = results.tally.as_ref().filter(|_| is_own) else { continue };
            let comparison = compare(results.old_side(before.as_ref()).as_ref(), tally);
            let summary = results.recording.as_ref();
            points.push(Point {
                commit,
                passed: Some(comparison.passes).filter(|passes| !(*passes && tally.is_partial)),
                gate: comparison.outcome,
                is_kept: summary.is_some_and(|summary| summary.is_kept),
                tokens: summary.and_then(|summary| summary.tokens),
                cost_usd: summary.and_then(|summary| summary.cost_usd),
                tally: tally.clone(),
                checks: comparison.checks,
                recording: recording.clone(),
            });
        }
        let outcomes = Vec::from_iter(points.iter().filter_map(|point| point.passed));
        let mut failing = Vec::from_iter(
            points.last()?.checks.iter().filter_map(|check| FailingCheck::of(check, &points)),
        );
        failing.sort_by_key(|check| check.change.trend);
        let flips = outcomes.windows(2).filter(|pair| pair[0] != pair[1]).count();
        Some(Self { path, test: results.tally?.test, points, failing, flips })
    }

    /// Whether the test is unstable. Two flips may be just a regression and its fix.
    pub fn is_flipping(&self) -> bool {
        self.flips > 2
    }
}

/// Reads `files` from git, keyed by their hashes. Damaged files are left out.
fn read_files<'a>(
    past: &RecordedPast,
    files: impl DoubleEndedIterator<Item = &'a TestFiles<String>>,
) -> Result<HashMap<String, StoredFile>> {
    // Read the newest first, which is faster since git stores older versions as deltas.
    let (roles, hashes): (Vec<_>, Vec<_>) =
        files.rev().flatten().map(|(role, hash)| (role, &**hash)).unzip();
    let roles = RefCell::new(roles.into_iter());
    let read =
        past.read(&hashes, |bytes| StoredFile::parse(roles.borrow_mut().next()?, bytes, "").ok())?;
    Ok(hashes
        .into_iter()
        .zip(read)
        .filter_map(|(hash, file)| Some((hash.to_owned(), file?)))
        .collect())
}

impl Point {
    /// Whether the test passed on this version of its skill, if that was measured.
    pub fn measured(&self) -> Option<bool> {
        self.passed.filter(|_| !self.is_kept)
    }
}

impl FailingCheck {
    /// Finds since when `check`, from the last of the `points`, has failed. `None` if it passes.
    fn of(check: &CheckChange, points: &[Point]) -> Option<Self> {
        let steps = points.iter().rev().filter_map(|point| {
            Some((point, point.checks.iter().find(|own| own.title == check.title)?))
        });
        let failing = Vec::from_iter(steps.take_while(|(_, change)| !change.new.is_full()));
        // If a flaky check later regressed, report the regression and not the first failure.
        let regression = failing
            .iter()
            .take_while(|(_, change)| change.trend != Trend::Fixed)
            .find(|(_, change)| change.trend == Trend::Regressed);
        let (point, change) = regression.or(failing.last())?;
        Some(Self {
            change: CheckChange::clone(change),
            since: Arc::clone(&point.commit),
            passed_before: change.old.hits > 0,
            is_flaky: check.new.hits > 0,
        })
    }

    pub fn words(&self) -> String {
        let Commit { hash, date, subject, .. } = &*self.since;
        let how = match self.change.trend {
            Trend::Regressed => "regressed at",
            Trend::Unconfirmed => "began to fail, not confirmed, at",
            _ if self.is_flaky || self.change.trend == Trend::Flaky => "is flaky since",
            _ if self.passed_before => "began to fail at",
            _ => "failed when first recorded, at",
        };
        format!(
            "{how} {hash:.8} ({date}, {subject}): {} ({})",
            self.change.title,
            self.change.counts()
        )
    }
}
