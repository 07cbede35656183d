//! A run that has ended, and what is wrong with it as a whole.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::folder::RunFolder;
use super::gates::Gates;
use super::info::RunInfo;
use super::record::{Record, Status};
use super::summary::Summary;
use crate::problem::{Problem, Result};
use crate::settings::Shard;
use crate::statistics::MIN_CASES;
use crate::suite::Kind;

pub(crate) struct Conclusion {
    pub run: RunInfo,
    /// Failures first, then errors.
    pub records: Vec<Record>,
    pub summaries: Vec<Summary>,
    /// What is wrong with the run as a whole, such as a part that is missing.
    pub problems: Vec<(Status, Problem)>,
}

impl Conclusion {
    pub fn of(run: RunInfo, mut records: Vec<Record>) -> Self {
        records
            .sort_by(|a, b| (a.effective_status(), &a.name).cmp(&(b.effective_status(), &b.name)));
        let summaries = Summary::all(&records);
        let missing = run.missing.iter().map(|part| format!("{part} is missing"));
        let gaps = missing.chain(records.is_empty().then(|| "the run holds no test".to_owned()));
        let is_compared = summaries.iter().any(|summary| summary.comparison.is_some());
        let notes = run
            .gates
            .without_baseline()
            .filter(|_| !is_compared)
            .into_iter()
            .chain(run.left_out.clone());
        let mut problems = Vec::from_iter(notes.map(|note| (Status::Skipped, note)));
        problems.extend(gaps.map(|gap| (Status::Error, Problem::new(gap))));
        Self { run, records, summaries, problems }
    }

    /// Applies the gates to a finished run, since it may have had others, or have been made in shards.
    /// A skill whose own gate has not passed is left out.
    pub fn with_gates(mut self) -> Self {
        let comparisons =
            || self.summaries.iter().filter_map(|summary| summary.comparison.as_ref());
        let count = || comparisons().filter(|comparison| comparison.cases >= MIN_CASES).count();
        let is_red_already = |summary: &Summary| {
            self.records.iter().any(|record| {
                let is_gate = record.kind == Kind::Gate
                    && (&record.skill, &record.entry) == (&summary.skill, &summary.entry);
                is_gate && record.status != Status::Passed
            })
        };
        let open = self
            .summaries
            .iter()
            .filter(|summary| summary.comparison.is_some() && !is_red_already(summary));
        let gates = Some(self.run.gates).filter(|gates| gates.are_set());
        let problems = Vec::from_iter(
            open.filter_map(|summary| Some(gates?.apply(summary, &count))).flatten(),
        );
        self.problems.extend(problems);
        self
    }
}

/// Reads a run that may have been killed, so its totals are worked out anew. `gates` replace its own.
pub(crate) fn recount(folder: &Path, gates: Gates) -> Result<(RunInfo, Vec<Record>)> {
    let records = RunFolder::all_records(folder)?;
    let mut run = RunFolder::info(folder)?.with_only(&records);
    run.missing = missing_parts(&[(folder.to_owned(), run.clone())]);
    run.gates = gates.or(run.gates);

    Ok((run, records))
}

/// What is missing from `runs` taken together: the other shards, the end of any run that was cut
/// short, and whatever an earlier merge lacked.
pub(crate) fn missing_parts(runs: &[(PathBuf, RunInfo)]) -> Vec<String> {
    let name = |shard: Shard| format!("shard {}", String::from(shard));
    let shards = || runs.iter().filter_map(|(_, run)| run.shard);
    let siblings = shards()
        .flat_map(|Shard { of, .. }| (1..=of).map(move |number| name(Shard { number, of })));
    let killed = runs.iter().filter(|(folder, _)| RunFolder::was_cut_short(folder));
    let ends = killed.map(|(folder, _)| format!("the end of the run in `{}`", folder.display()));
    let earlier = runs.iter().flat_map(|(_, run)| run.missing.clone());
    let wanted = BTreeSet::from_iter(siblings.chain(ends).chain(earlier));
    wanted.difference(&shards().map(name).collect()).cloned().collect()
}
