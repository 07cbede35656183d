//! Makes one run of several, such as the shards of a nextest run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::dispatch::Report;
use crate::problem::{OrProblem, Problem, Result};
use crate::run::{Gates, Record, RunFolder, RunInfo, Totals, missing_parts};
use crate::settings::Settings;

/// `places` are runs, or folders that hold some. If several runs have a test, the latest counts.
pub(crate) fn merge_runs(places: &[PathBuf], settings: &Settings) -> Result<Report> {
    let (mut runs, mut missing) = (Vec::new(), Vec::new());
    for place in places {
        let found = runs_at(place)?;
        missing.extend(found.is_empty().then(|| format!("the run in `{}`", place.display())));
        runs.extend(found);
    }
    let mut seen = BTreeSet::new();
    runs.retain(|(folder, _)| seen.insert(dunce::canonicalize(folder).ok()));
    runs.sort_by(|a, b| a.1.started_at.cmp(&b.1.started_at));
    let Some((_, first)) = runs.first() else {
        return Err(Problem::new("there is no run to report on")
            .notes(missing.iter().map(|run| format!("{run} is missing"))));
    };
    missing.extend(missing_parts(&runs));
    let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let gates = runs.iter().rev().map(|(_, run)| run.gates);
    let merged = RunInfo {
        run_id: format!("merged-{now}-{}", std::process::id()),
        gates: gates.fold(Gates::of(&settings.run), Gates::or),
        shard: None,
        missing,
        ..first.clone().emptied()
    };

    let mut tests: BTreeMap<String, (Record, &PathBuf)> = BTreeMap::new();
    for (folder, _) in &runs {
        for mut record in RunFolder::all_records(folder)? {
            if let Some((earlier, _)) = tests.get(&record.name) {
                *record.earlier_tries.get_or_insert_default() += Totals::paid_for(earlier);
            }
            tests.insert(record.name.clone(), (record, folder));
        }
    }
    let report = Report::of(RunFolder::open_as(&merged, settings)?);
    for (record, folder) in tests.into_values() {
        let record = settings.project.secrets.apply(record);
        for attempt in record.all_attempts() {
            let (from, to) = (attempt.folder_in(folder), attempt.folder_in(&report.folder.path));
            if let (Some(from), Some(to)) = (from, to) {
                copy(&from, &to)?;
            }
        }
        report.add_attempts(&record)?;
        report.folder.add(&record).map(drop)?;
    }
    Ok(report)
}

/// The runs at or below `place`. A run's folder may hold later runs that had the same `output`.
pub(crate) fn runs_at(place: &Path) -> Result<Vec<(PathBuf, RunInfo)>> {
    let is_run = RunFolder::is_run(place);
    let mut runs = Vec::new();
    if is_run {
        runs.push((place.to_owned(), RunFolder::info(place)?));
    }
    let children = WalkDir::new(place).min_depth(1).max_depth(1).sort_by_file_name();
    for child in children.into_iter().flatten() {
        if child.file_type().is_dir() && (!is_run || RunFolder::is_run(child.path())) {
            runs.extend(runs_at(child.path())?);
        }
    }
    Ok(runs)
}

/// Copies folders and regular files only, since a symlink could lead anywhere on this machine.
fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).follow_root_links(false).into_iter().flatten() {
        let target = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            fs::create_dir_all(&target).or_cannot("create", &target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), &target).or_cannot("copy", entry.path())?;
        }
    }
    Ok(())
}
