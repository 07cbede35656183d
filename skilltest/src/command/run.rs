//! `skilltest run`

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use clap::Args;

use super::Exit;
use super::selection::Selection;
use super::terminal::{self, Progress};
use crate::engine::Engine;
use crate::problem::{Result, quoted};

use crate::settings::Project;
use crate::suite::Test;

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    selection: Selection,
    /// Show what would run live and why, with an estimate of the cost
    #[arg(long)]
    dry_run: bool,
}

impl Run {
    /// `flags` are those that a rerun of one test has to repeat.
    pub fn execute(&self, project: Project, flags: &[String]) -> Result<Exit> {
        let (engine, tests) = self.selection.open(project)?;
        if self.dry_run {
            return Ok(super::dry_run::show(&engine, &tests));
        }
        let path = self.selection.path.iter().map(|path| path.display().to_string());
        Ok(run_all(&engine, &tests, "run", path.chain(flags.iter().cloned())))
    }
}

/// Runs `tests` on the workers, shows each as it ends, and sums up. A failure offers `subcommand`
/// and `arguments` as the way to repeat it.
pub(super) fn run_all(
    engine: &Engine,
    tests: &[Test],
    subcommand: &str,
    arguments: impl Iterator<Item = String>,
) -> Exit {
    let arguments: String = arguments.map(|word| quoted(&word) + " ").collect();
    let run = |test: &Test| match engine.runner.reason_to_skip(test) {
        Some(reason) => engine.skip(test, &reason),
        None => {
            let name = quoted(&test.name.to_string());
            engine.run(
                test,
                None,
                &format!("skilltest {subcommand} {arguments}--exact --filter {name}"),
            )
        }
    };
    let next = AtomicUsize::new(0);
    let (sender, results) = mpsc::channel();
    let mut progress = Progress::start(tests.len());
    let mut trouble = None;
    thread::scope(|scope| {
        for sender in vec![sender; engine.project.settings.workers.get().min(tests.len())] {
            let (next, run) = (&next, &run);
            scope.spawn(move || {
                while let Some(test) = tests.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let result = run(test);
                    if result.is_err() {
                        // Results that cannot be stored are not worth paying for.
                        next.store(tests.len(), Ordering::Relaxed);
                    }
                    let _ = sender.send(result);
                }
            });
        }
        for result in results {
            match result {
                Ok(record) => progress.show(record),
                Err(problem) => trouble = Some(problem),
            }
        }
    });

    let totals = engine.totals();
    progress.finish(&totals, engine.epilogue());
    trouble.iter().for_each(terminal::error);
    if totals.failed > 0 {
        Exit::Failed
    } else if totals.errors > 0 || totals.passed == 0 || trouble.is_some() {
        Exit::Untested
    } else {
        Exit::Passed
    }
}
