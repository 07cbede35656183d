//! The frontend for `cargo test` and nextest: every test becomes a libtest-mimic trial.

mod command_line;
mod plain;

use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Completion, Failed, Trial};

use self::command_line::CommandLine;
use crate::api::libtest::{conclude, rerun, warn, warn_of};
use crate::api::{self, Declaration};
use crate::check::Snapshot;
use crate::engine::Engine;
use crate::problem::{Problem, Result, escape_for_terminal};
use crate::run::{Record, Status};
use crate::settings::{Frontend, Project, Sources};
use crate::suite::{Found, Test};

const USAGE_ERROR: u8 = 2;
const TESTS_FAILED: u8 = 101;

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

    let (tests, exact) = (tests(&engine, &command_line)?, command_line.exact());
    let under_nextest = project.is_under_nextest();
    if let Some(name) = exact.filter(|_| under_nextest && !arguments.list) {
        // nextest would count a process that ran no test as a pass.
        if !tests.iter().any(|(test, _)| test.name.to_string() == name) {
            return Err(Problem::new(format!("`{name}` was listed, and is gone now"))
                .note("did its file change during the run?"));
        }
    }

    // A skip at run time can give its reason, but nextest would record it as a pass.
    let skips_statically =
        under_nextest || arguments.list || arguments.ignored || arguments.include_ignored;
    let trials: Vec<Trial> = tests
        .into_iter()
        .map(|(test, declaration)| trial(&engine, test, declaration, skips_statically))
        .collect();
    command_line.narrow(&mut arguments, &trials);
    if !under_nextest {
        engine.begin();
    }
    let conclusion = libtest_mimic::run(&arguments, trials);
    engine.take_warnings().iter().for_each(warn);
    let is_sound = if under_nextest { engine.flush().map(|()| true) } else { sum_up(&engine) }?;
    if let Some(closing_lines) = engine.closing_lines() {
        eprintln!("{closing_lines}\n");
    }
    Ok(if is_sound { conclusion.exit_code() } else { ExitCode::from(TESTS_FAILED) })
}

/// Shows how each skill compares with its baseline. Returns whether the run passes its gates.
fn sum_up(engine: &Engine) -> Result<bool> {
    let Some(conclusion) = engine.conclude()? else { return Ok(true) };
    for summary in conclusion.summaries.iter().filter(|summary| summary.comparison.is_some()) {
        eprintln!("{}\n", escape_for_terminal(&summary.text()));
    }
    conclusion.problems.iter().for_each(|(status, problem)| eprintln!("{status}: {problem}"));
    Ok(conclusion.problems.iter().all(|(status, _)| *status == Status::Skipped))
}

/// With an `exact` name only that skill's suites are read, as nextest asks once for every test.
fn tests(
    engine: &Engine,
    command_line: &CommandLine,
) -> Result<Vec<(Test, Option<&'static Declaration>)>> {
    let (catalogue, exact) = (&engine.catalogue, command_line.exact());
    let skill = exact.and_then(|name| name.split("::").next());
    if let Some(skill) = skill {
        catalogue.use_listing(skill);
    }
    let mut found = Found::read(catalogue, skill)?;
    if command_line.arguments.list && exact.is_none() {
        found.save_listing(catalogue);
    }
    let has_evals = found.has_evals(&command_line.filters);
    found.tests.retain(|test| !is_another_packages(test, engine));
    if skill.is_none_or(|skill| skill == plain::OWNER) {
        plain::add_to(&mut found, engine.project());
    }
    let mut declarations = vec![None; found.tests.len()];
    let is_wanted = |case: &&Declaration| exact.is_none_or(|name| case.may_be_named(name));
    for declaration in api::declarations().into_iter().filter(is_wanted) {
        found.tests.push(declaration.test(engine));
        declarations.push(Some(declaration));
    }
    if !has_evals && !found.has_evals(&command_line.filters) && exact.is_none() {
        found.warnings.iter().for_each(warn);
        return Err(engine.catalogue.nothing_found());
    }
    let Project { snapshots, package, .. } = engine.project();
    if !snapshots.starts_with(package) || snapshots.iter().any(|part| part == "..") {
        let message = "`snapshot_dir` lies outside this package, where cargo-insta does not look";
        found.warnings.push(Problem::new(message));
    }
    if !command_line.filters.is_empty() {
        found.narrow_warnings(|test| {
            command_line.filters.iter().any(|filter| test.name.to_string().contains(filter))
        });
    }
    found.warnings.iter().for_each(warn);
    found.reject_duplicates();
    let spread =
        |(test, declaration)| engine.spread(test).into_iter().map(move |test| (test, declaration));
    let tagged = found
        .tests
        .into_iter()
        .zip(declarations)
        .filter(|(test, _)| test.has_any_tag(&engine.settings.discovery.tag));
    Ok(tagged.flat_map(spread).collect())
}

/// Where several members of a workspace have our harness, each skill is tested by one of them. A
/// member that is a project by itself has settings of its own, so it gives up only the others' skills.
fn is_another_packages(test: &Test, engine: &Engine) -> bool {
    let Some(owner) = engine.members.owner_of(&test.skill.id, &test.skill.folder) else {
        return false;
    };
    let (ours, theirs) = (engine.project(), &owner.project);
    theirs.package != ours.package
        && (theirs.root == ours.root || test.skill.folder.starts_with(&theirs.package))
}

fn trial(
    engine: &Arc<Engine>,
    test: Test,
    declaration: Option<&'static Declaration>,
    skips_statically: bool,
) -> Trial {
    let engine = Arc::clone(engine);
    let reason = engine.reason_to_skip(&test);
    let ignored =
        declaration.and_then(|declaration| declaration.ignored).filter(|_| test.case().is_some());
    let is_ignored = (reason.is_some() || ignored.is_some()) && skips_statically;
    if test.case().is_some() {
        Snapshot::of(&test, &engine.settings.snapshot, engine.project()).keep();
    }
    let name = test.name.to_string();
    let run = move || {
        match ignored.filter(|_| !skips_statically) {
            Some("") => return Ok(Completion::ignored()),
            Some(reason) => return Ok(Completion::ignored_with(reason)),
            None => {}
        }
        if let Some(reason) = reason.filter(|_| !skips_statically) {
            engine.skip(&test, &reason)?;
            let hint = reason.notes.first().map_or(String::new(), |note| format!("; {note}"));
            return Ok(Completion::ignored_with(reason.message + &hint));
        }
        let rerun = rerun(&test.name.to_string(), engine.project());
        let record = match declaration {
            Some(declaration) => declaration.run(&engine, &test, &rerun),
            None => engine.run(&test, None, &rerun),
        };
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
