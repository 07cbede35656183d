//! The frontend for `cargo test` and nextest: every test becomes a libtest-mimic trial.

mod command_line;
mod found;
mod plain;

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Completion, Failed, Trial};

use self::command_line::CommandLine;
use self::found::HarnessTests;
use crate::api::libtest::{conclude, warn, warn_of};
use crate::check::Snapshot;
use crate::engine::Engine;
use crate::problem::{Problem, Result, escape_for_terminal};
use crate::run::Record;
use crate::settings::{Frontend, Sources};

const USAGE_ERROR: u8 = 2;

/// Runs the project's skill tests. Call it from a test target that has `harness = false`.
///
/// It finds every skill's eval cases and trigger queries, adds the [`skill_eval`](crate::skill_eval)
/// cases of the same target, and takes the usual arguments of a test binary.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     skilltest::main()
/// }
/// ```
#[must_use = "return it from `main`, or failed tests will look like passed ones"]
pub fn main() -> ExitCode {
    run(CommandLine::of_process()).unwrap_or_else(|problem| {
        eprintln!("error: {problem}");
        ExitCode::from(USAGE_ERROR)
    })
}

fn run(command_line: CommandLine) -> Result<ExitCode> {
    let sources = Sources::of_process(Frontend::Cargo);
    let is_one_test = sources.environment.has("NEXTEST")
        && command_line.exact().is_some()
        && !command_line.arguments.list;
    let engine = Arc::new(Engine::new(&Sources { is_one_test, ..sources })?);
    let project = engine.project();
    let mut arguments = command_line.arguments.clone();
    let threads = project.environment.get("RUST_TEST_THREADS").and_then(|text| text.parse().ok());
    let threads = threads.unwrap_or(engine.settings.run.workers.get());
    if *arguments.test_threads.get_or_insert(threads) == 0 {
        return Err(Problem::new("`--test-threads` must be 1 or more"));
    }

    let (tests, exact) =
        (Arc::new(HarnessTests::find(&engine, &command_line)?), command_line.exact());
    let under_nextest = project.is_under_nextest();
    if let Some(name) = exact.filter(|_| under_nextest && !arguments.list) {
        // nextest would count a process that ran no test as a pass.
        if !tests.all.iter().any(|test| test.name.to_string() == name) {
            return Err(Problem::new(format!("`{name}` was listed, and is gone now"))
                .note("did its file change during the run?"));
        }
    }

    // A skip at run time can give its reason, but nextest would record it as a pass.
    let skips_statically =
        under_nextest || arguments.list || arguments.ignored || arguments.include_ignored;
    let trials =
        Vec::from_iter((0..tests.all.len()).map(|at| trial(&engine, &tests, at, skips_statically)));
    command_line.narrow(&mut arguments, &trials);
    if !under_nextest {
        engine.begin();
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    engine.take_warnings().iter().for_each(warn);
    if under_nextest { engine.flush() } else { sum_up(&engine) }?;
    if let Some(closing_lines) = engine.closing_lines() {
        eprintln!("{closing_lines}\n");
    }
    Ok(conclusion.exit_code())
}

/// Shows how each skill compares with its baseline.
fn sum_up(engine: &Engine) -> Result<()> {
    let Some(conclusion) = engine.conclude()? else { return Ok(()) };
    for summary in conclusion.summaries.iter().filter(|summary| summary.comparison.is_some()) {
        eprintln!("{}\n", escape_for_terminal(&summary.text()));
    }
    conclusion
        .run
        .collisions
        .lines()
        .iter()
        .for_each(|line| eprintln!("{}", escape_for_terminal(line)));
    conclusion.problems.iter().for_each(|(status, problem)| eprintln!("{status}: {problem}"));
    Ok(())
}

fn trial(
    engine: &Arc<Engine>,
    tests: &Arc<HarnessTests>,
    position: usize,
    skips_statically: bool,
) -> Trial {
    let (engine, tests) = (Arc::clone(engine), Arc::clone(tests));
    let test = &tests.all[position];
    let (reason, ignored) = (engine.reason_to_skip(test), tests.ignored(test));
    let is_ignored = (reason.is_some() || ignored.is_some()) && skips_statically;
    if test.case().is_some() {
        Snapshot::of(test, &engine.settings.snapshot, engine.project()).keep();
    }
    let name = test.name.to_string();
    let run = move || {
        let test = &tests.all[position];
        match ignored.filter(|_| !skips_statically) {
            Some("") => return Ok(Completion::ignored()),
            Some(reason) => return Ok(Completion::ignored_with(reason)),
            None => {}
        }
        if let Some(reason) = reason.filter(|_| !skips_statically) {
            engine.skip(test, &reason)?;
            let hint = reason.notes.first().map_or(String::new(), |note| format!("; {note}"));
            return Ok(Completion::ignored_with(reason.message + &hint));
        }
        let record = tests.run(test, &engine);
        warn_of(&record);
        if let Ok(Record { known_failure: Some(reason), .. }) = &record {
            return Ok(Completion::ignored_with(format!(
                "known failure: {}",
                escape_for_terminal(reason)
            )));
        }
        conclude(record).map(|()| Completion::Completed).map_err(Failed::from)
    };
    Trial::ignorable_test(name, run).with_ignored_flag(is_ignored)
}
