//! Runs a list of tests for a command, and prints the results.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::exit::Exit;
use super::{progress, terminal};
use crate::engine::{Engine, in_parallel};
use crate::problem::{Result, count, quoted};
use crate::run::{Conclusion, Record, Status, Totals};
use crate::suite::Test;

/// Runs `tests` in parallel, prints each result as it arrives, and then the summary. `after` is
/// called with each record and the run folder.
pub(super) fn run_all(
    engine: &Engine,
    tests: &[Test],
    mut after: impl FnMut(&Record, &Path) -> Result<()>,
) -> Exit {
    let command = this_command();
    let rerun =
        |test: &Test| format!("{command} --exact --filter {}", quoted(&test.name.to_string()));
    let run_one = |test: &Test| match engine.reason_to_skip(test) {
        Some(reason) => engine.skip(test, &reason),
        None => engine.run(test, None, &rerun(test)),
    };
    let run = |test: &Test| engine.run_among(test, tests, &rerun(test), run_one);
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
    })
    .inspect_err(|_| engine.cut_short());
    bar.finish_and_clear();
    engine.take_warnings().iter().for_each(terminal::warning);
    let mut conclusion = engine.conclude();
    let mut exit = Exit::Untested;
    if let Ok(Some(conclusion)) = &mut conclusion {
        // Other processes may share the run folder, and each reports only its own tests.
        let own: HashSet<String> = tests.iter().map(|test| test.name.to_string()).collect();
        conclusion.records.retain(|record| own.contains(&record.name));
        conclusion.run.totals = engine.totals();
        exit = sum_up(conclusion);
    }
    let has_erred = outcome.and(conclusion).inspect_err(terminal::error).is_err();
    terminal::closing_lines(engine);
    if has_erred && exit == Exit::Passed { Exit::Untested } else { exit }
}

/// Prints the summary of a run, and chooses the exit code.
pub(super) fn sum_up(conclusion: &Conclusion) -> Exit {
    terminal::conclusion(conclusion);
    let Conclusion { records, problems, .. } = conclusion;
    // A matrix entry whose tests were all skipped is untested, which must not look like a pass.
    let mut has_run: HashMap<&Option<String>, bool> = HashMap::new();
    for record in records.iter().filter(|record| record.kind.needs_agent()) {
        *has_run.entry(&record.entry).or_default() |= record.status != Status::Skipped;
    }
    let untested = has_run.values().any(|has_run| !has_run).then_some(Status::Error);
    let of_tests = records.iter().map(Record::effective_status);
    Exit::of(of_tests.chain(problems.iter().map(|(status, _)| *status)).chain(untested))
}

/// The command line as the user typed it, without its filter.
fn this_command() -> String {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut command = "skilltest".to_owned();
    while let Some(word) = words.next() {
        match word.as_str() {
            "--filter" | "--shard" => drop(words.next()),
            "--exact" => {}
            word if word.starts_with("--filter=") || word.starts_with("--shard=") => {}
            word => command += &format!(" {}", quoted(word)),
        }
    }
    command
}
