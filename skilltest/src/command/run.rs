//! `skilltest run`

use std::collections::HashSet;
use std::path::Path;

use clap::Args;

use super::progress::Progress;
use super::selection::Selection;
use super::{Exit, dry_run, forge, terminal};
use crate::engine::Engine;
use crate::problem::{Result, quoted};
use crate::report::Conclusion;
use crate::run::{Record, Status};
use crate::settings::Project;
use crate::suite::Test;

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    selection: Selection,
    /// Show what would run live and why, with an estimate of the cost
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    forge: forge::RunFlags,
}

impl Run {
    pub fn execute(&self, project: Project) -> Result<Exit> {
        if self.forge.are_used() {
            return self.forge.execute(project, &self.selection.filter, self.dry_run);
        }
        let (engine, tests) = self.selection.open(project)?;
        Ok(if self.dry_run {
            dry_run::show(&engine, &tests)
        } else {
            run_all(&engine, &tests, |_, _| Ok(()))
        })
    }
}

/// Runs `tests` on the workers, shows each as it ends, and sums up. `after` gets each record and
/// the run folder.
pub(super) fn run_all(
    engine: &Engine,
    tests: &[Test],
    mut after: impl FnMut(&Record, &Path) -> Result<()>,
) -> Exit {
    let command = this_command();
    let run = |test: &Test| match engine.runner_of(test).reason_to_skip(test) {
        Some(reason) => engine.skip(test, &reason),
        None => engine.run(
            test,
            None,
            &format!("{command} --exact --filter {}", quoted(&test.name.to_string())),
        ),
    };
    let mut progress = Progress::start(tests.len());
    // An error stops the run, since results that cannot be stored are not worth paying for.
    let outcome = engine.in_parallel(tests, run, |_, record| {
        let record = record?;
        progress.clear();
        terminal::record(&record);
        after(&record, &engine.folder()?.path).inspect(|()| progress.advance(&engine.totals()))
    });
    progress.clear();
    engine.take_warnings().iter().for_each(terminal::warning);
    let mut conclusion = engine.conclude();
    let exit = conclusion.iter_mut().flatten().next().map_or(Exit::Untested, |conclusion| {
        // Other processes may share the run, and answer for their own tests.
        let own: HashSet<String> = tests.iter().map(|test| test.name.to_string()).collect();
        conclusion.records.retain(|record| own.contains(&record.name));
        conclusion.run.totals = engine.totals();
        sum_up(conclusion)
    });
    let trouble = outcome.and(conclusion).inspect_err(terminal::error).is_err();
    engine.epilogue().iter().for_each(terminal::line);
    if trouble && exit == Exit::Passed { Exit::Untested } else { exit }
}

/// Shows how a run ended.
pub(super) fn sum_up(conclusion: &Conclusion) -> Exit {
    terminal::conclusion(conclusion);
    let Conclusion { records, summaries, problems, .. } = conclusion;
    let mut with_agent = records.iter().filter(|record| record.kind.needs_agent()).peekable();
    let is_all_skipped =
        with_agent.peek().is_some() && with_agent.all(|record| record.status == Status::Skipped);
    let lacks_baseline = summaries
        .iter()
        .flat_map(|summary| &summary.comparison)
        .any(|comparison| comparison.untested > 0);
    let untested = (is_all_skipped || lacks_baseline).then_some(Status::Error);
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
            "--filter" => drop(words.next()),
            word if word == "--exact" || word.starts_with("--filter=") => {}
            word => command += &format!(" {}", quoted(word)),
        }
    }
    command
}
