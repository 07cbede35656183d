//! Runs a list of tests for a command, and shows how it ends.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::exit::Exit;
use super::{progress, terminal};
use crate::engine::{Engine, in_parallel};
use crate::problem::{Result, count, quoted};
use crate::run::{Conclusion, Record, Status, Totals};
use crate::suite::Test;

/// Runs `tests` on the workers, shows each as it ends, and sums up. `after` gets each record and
/// the run folder.
pub(super) fn run_all(
    engine: &Engine,
    tests: &[Test],
    mut after: impl FnMut(&Record, &Path) -> Result<()>,
) -> Exit {
    let command = this_command();
    let run = |test: &Test| match engine.reason_to_skip(test) {
        Some(reason) => engine.skip(test, &reason),
        None => engine.run(
            test,
            None,
            &format!("{command} --exact --filter {}", quoted(&test.name.to_string())),
        ),
    };
    engine.begin();
    terminal::line(format_args!("running {}", count(tests.len(), "test")));
    let bar = progress::bar(tests.len());
    progress::advance(&bar, &Totals::default());
    // An error stops the run, since results that cannot be stored are not worth paying for.
    let outcome = in_parallel(engine.settings.run.workers, tests, run, |_, record| {
        let record = record?;
        bar.suspend(|| {
            terminal::record(&record);
            after(&record, &engine.folder()?.path)
        })?;
        progress::advance(&bar, &engine.totals());
        Ok(())
    });
    bar.finish_and_clear();
    engine.take_warnings().iter().for_each(terminal::warning);
    let mut conclusion = engine.conclude();
    let exit =
        conclusion.as_mut().ok().and_then(Option::as_mut).map_or(Exit::Untested, |conclusion| {
            // Other processes may share the run, and answer for their own tests.
            let own: HashSet<String> = tests.iter().map(|test| test.name.to_string()).collect();
            conclusion.records.retain(|record| own.contains(&record.name));
            conclusion.run.totals = engine.totals();
            sum_up(conclusion)
        });
    let trouble = outcome.and(conclusion).inspect_err(terminal::error).is_err();
    if let Some(epilogue) = engine.epilogue() {
        terminal::line(epilogue);
    }
    if trouble && exit == Exit::Passed { Exit::Untested } else { exit }
}

/// Shows how a run ended.
pub(super) fn sum_up(conclusion: &Conclusion) -> Exit {
    terminal::conclusion(conclusion);
    let Conclusion { records, problems, .. } = conclusion;
    // By entry of the matrix, whether any of its tests ran.
    let mut has_run: HashMap<&Option<String>, bool> = HashMap::new();
    for record in records.iter().filter(|record| record.kind.needs_agent()) {
        *has_run.entry(&record.entry).or_default() |= record.status != Status::Skipped;
    }
    let untested = has_run.values().any(|has_run| !has_run).then_some(Status::Error);
    Exit::of(
        records
            .iter()
            .map(|record| record.status)
            .chain(problems.iter().map(|(status, _)| *status))
            .chain(untested),
    )
}

/// The command line as the user typed it, without its filter.
fn this_command() -> String {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut command = "skilltest".to_owned();
    while let Some(word) = words.next() {
        match word.as_str() {
            "--filter" | "--shard" => drop(words.next()),
            word if word == "--exact"
                || word.starts_with("--filter=")
                || word.starts_with("--shard=") => {}
            word => command += &format!(" {}", quoted(word)),
        }
    }
    command
}
