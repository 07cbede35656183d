//! What our harness and an ordinary `#[test]` share.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::thread;

use once_cell::sync::Lazy;

use crate::check::Snapshot;
use crate::engine::Engine;
use crate::problem::{Location, Problem, Result, quoted};
use crate::run::{Record, Status};
use crate::settings::{Frontend, Project, Sources};
use crate::statistics::Rate;
use crate::suite::{Test, id_from_text, slug};

/// The `#[test]` that is running on this thread.
pub(super) struct ThisTest {
    /// The id of the test's case in the report.
    pub id: String,
    pub rerun: String,
}

impl ThisTest {
    /// Outside a test, as in a doctest, the id comes from `prompt`. A test's later cases get numbers.
    pub fn named(prompt: &str) -> Self {
        static TAKEN: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());
        let (name, project) = (test_name(), engine().project());
        let id = name.as_ref().map_or_else(
            || id_from_text(prompt),
            |name| slug(&format!("{}.{}", crate_name(), name.replace("::", "."))),
        );
        let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
        let number = *taken.entry(id.clone()).and_modify(|number| *number += 1).or_insert(1);
        Self {
            id: if number == 1 { id } else { format!("{id}.{number}") },
            rerun: name.map_or_else(|| "cargo test".to_owned(), |name| rerun(&name, project)),
        }
    }
}

/// The name of the running `#[test]`, which libtest gives to its thread.
pub(super) fn test_name() -> Option<String> {
    let is_path = |name: &&str| {
        *name != "main" && name.chars().all(|c| c.is_alphanumeric() || "_:#".contains(c))
    };
    thread::current().name().filter(is_path).map(str::to_owned)
}

#[track_caller]
pub(super) fn caller() -> Location {
    let caller = std::panic::Location::caller();
    Location::line(caller.file().replace('\\', "/"), caller.line() as usize)
}

/// The engine of the ordinary tests in this process. If the settings are wrong, the test fails.
pub(super) fn engine() -> &'static Engine {
    static ENGINE: Lazy<Result<Engine>> = Lazy::new(|| {
        // A case in Rust belongs to its own package, so the workspace's other packages need not be loaded.
        Engine::new(&Sources { is_one_test: true, ..Sources::of_process(Frontend::Cargo) })
    });
    ENGINE.as_ref().unwrap_or_else(|problem| end(format!("error: {problem}")))
}

/// Runs `test` on each agent, as an ordinary `#[test]`, which cannot skip itself.
pub(super) fn run_each(engine: &Engine, test: Test, run: impl Fn(&Test) -> Result<Record>) {
    let mut failures = Vec::new();
    for test in engine.spread(test) {
        Snapshot::of(&test, &engine.settings.snapshot, engine.project()).keep();
        let record = run(&test);
        warn_of(&record);
        if let Err(message) = conclude(record) {
            failures.push(
                test.name.entry.map(|entry| format!("on `{entry}`:\n")).unwrap_or_default()
                    + &message,
            );
        }
    }
    if !failures.is_empty() {
        fail(engine, failures);
    }
    if let Some(error) = wind_up(engine) {
        end(error);
    }
}

pub(super) fn fail(engine: &Engine, failures: impl IntoIterator<Item = String>) -> ! {
    end(Vec::from_iter(failures.into_iter().chain(wind_up(engine))).join("\n\n"))
}

/// Brings the report up to date, and prints where it is. Returns the error, if that failed.
fn wind_up(engine: &Engine) -> Option<String> {
    let error = engine.flush().err();
    engine.take_warnings().iter().for_each(warn);
    eprintln!("{}", engine.closing_lines().unwrap_or_default());
    error.map(|problem| format!("error: {problem}"))
}

fn end(message: String) -> ! {
    eprintln!("{message}");
    // Unlike `panic!`, this skips the panic hook, whose backtrace would bury the message.
    std::panic::resume_unwind(Box::new(message))
}

pub(crate) fn warn(problem: &Problem) {
    eprintln!("warning: {problem}");
}

/// Prints the warnings of a test that passed. A failed test has them in its message already.
pub(crate) fn warn_of(record: &Result<Record>) {
    let passed = record.iter().filter(|record| record.status == Status::Passed);
    for Record { name, flaky, .. } in passed.clone() {
        flaky.iter().for_each(|Rate { hits, of }| {
            eprintln!("flaky: {name}: {hits} of {of} attempts on this version passed")
        });
    }
    passed.flat_map(Record::warnings).for_each(|warning| warn(&warning));
}

/// Turns a record into a libtest result: a pass, or the message of a failure.
pub(crate) fn conclude(record: Result<Record>) -> Result<(), String> {
    match record {
        Ok(record) if record.status == Status::Passed || record.is_left_to_insta() => Ok(()),
        Ok(Record { known_failure: Some(_), message, .. }) => {
            eprintln!("{message}");
            Ok(())
        }
        Ok(record) => Err(record.message),
        Err(problem) => Err(format!("error: {problem}")),
    }
}

/// The command that runs the test `name` of this binary alone, from anywhere in its workspace.
pub(crate) fn rerun(name: &str, project: &Project) -> String {
    let exists = |file: &str| project.package.join("tests").join(file).exists();
    let is_target = |name: &String| exists(&format!("{name}.rs")) || exists(name);
    let target = [crate_name(), crate_name().replace('_', "-")].into_iter().find(is_target);
    let target = target.map_or(String::new(), |target| format!(" --test {target}"));
    let is_member = project.cargo.as_ref().is_some_and(|cargo| cargo.root != project.package);
    let package = project.environment.get("CARGO_PKG_NAME").filter(|_| is_member);
    let package = package.map_or(String::new(), |package| format!(" -p {}", quoted(package)));
    let is_ignored =
        std::env::args_os().any(|word| word == "--ignored" || word == "--include-ignored");
    let ignored = if is_ignored { " --include-ignored" } else { "" };
    format!("cargo test{package}{target} --{ignored} --exact {}", quoted(name))
}

fn crate_name() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let stem = program.file_stem().unwrap_or_default().to_string_lossy();
    stem.rsplit_once('-').map_or(&*stem, |(name, _hash)| name).to_owned()
}
