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

pub(crate) struct Conclusion {
    pub run: RunInfo,
    /// Failures first, then errors.
    pub records: Vec<Record>,
    pub summaries: Vec<Summary>,
    /// What is wrong with the run as a whole: gates, and parts that are missing.
    pub problems: Vec<(Status, Problem)>,
}

impl Conclusion {
    pub fn of(run: RunInfo, mut records: Vec<Record>) -> Self {
        records
            .sort_by(|a, b| (a.effective_status(), &a.name).cmp(&(b.effective_status(), &b.name)));
        let summaries = Summary::all(&records);
        let missing = run.missing.iter().map(|part| format!("{part} is missing"));
        let gaps = missing.chain(records.is_empty().then(|| "the run holds no test".to_owned()));
        let mut problems = run.gates.apply(&summaries);
        problems.extend(gaps.map(|gap| (Status::Error, Problem::new(gap))));
        Self { run, records, summaries, problems }
    }
}

/// Reads a run that may have been killed, so its totals are worked out anew. `gates` replace its own.
pub(crate) fn recount(folder: &Path, gates: Gates) -> Result<(RunInfo, Vec<Record>)> {
    let (mut run, records) = (RunFolder::info(folder)?.emptied(), RunFolder::all_records(folder)?);
    run.missing = missing_parts(&[(folder.to_owned(), run.clone())]);
    run.gates = gates.or(run.gates);
    records.iter().for_each(|record| run.add(record));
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
