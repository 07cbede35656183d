//! `skilltest run`

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use clap::Args;

use super::selection::Selection;
use super::terminal::{self, Progress};
use super::{Exit, dry_run, forge};
use crate::engine::Engine;
use crate::problem::{Result, quoted};
use crate::run::Record;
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
    let next = AtomicUsize::new(0);
    let (sender, results) = mpsc::channel();
    let mut progress = Progress::start(tests.len());
    let mut trouble = None;
    thread::scope(|scope| {
        for sender in vec![sender; engine.project.settings.workers.get().min(tests.len())] {
            let (next, run) = (&next, &run);
            scope.spawn(move || {
                while let Some(test) = tests.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let _ = sender.send(run(test));
                }
            });
        }
        for result in results {
            let result = result.and_then(|record| {
                progress.show(&record);
                after(&record, &engine.folder()?.path)
            });
            if let Err(problem) = result {
                // Results that cannot be stored are not worth paying for.
                next.store(tests.len(), Ordering::Relaxed);
                trouble = Some(problem);
            }
        }
    });

    let totals = engine.totals();
    engine.take_warnings().iter().for_each(terminal::warning);
    progress.finish(&totals, engine.epilogue());
    trouble.iter().for_each(terminal::error);
    // Only tests that need an agent are ever skipped.
    let is_all_skipped = totals.skipped > 0
        && totals.skipped >= tests.iter().filter(|test| test.name.kind.needs_agent()).count();
    if totals.failed > 0 {
        Exit::Failed
    } else if totals.errors > 0 || is_all_skipped || trouble.is_some() {
        Exit::Untested
    } else {
        Exit::Passed
    }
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
