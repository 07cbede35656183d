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
use crate::run::Record;
use crate::settings::Project;
use crate::suite::Test;

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    selection: Selection,
}

impl Run {
    /// `flags` are those that a rerun of one test has to repeat.
    pub fn execute(&self, project: Project, flags: &[String]) -> Result<Exit> {
        let (engine, tests) = self.selection.open(project)?;
        let path = self.selection.path.iter().map(|path| path.display().to_string());
        let words: Vec<String> =
            path.chain(flags.iter().cloned()).map(|word| quoted(&word) + " ").collect();
        let command = format!("skilltest run {}--exact --filter", words.concat());
        Ok(run_all(&engine, &tests, |test| match engine.runner.reason_to_skip(test) {
            Some(reason) => engine.skip(test, &reason),
            None => {
                engine.run(test, None, &format!("{command} {}", quoted(&test.name.to_string())))
            }
        }))
    }
}

/// Runs `tests` on the workers, shows each as it ends, and sums up.
pub(super) fn run_all(
    engine: &Engine,
    tests: &[Test],
    run: impl Fn(&Test) -> Result<Record> + Sync,
) -> Exit {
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
