//! What `#[skill_eval]` expands to.

use std::fmt::Debug;
use std::sync::Arc;

use linkme::distributed_slice;
use once_cell::sync::Lazy;

use super::attempt::Attempt;
use super::libtest;
use crate::check::{Verdict, panics};
use crate::document::Origin;
use crate::engine::{BodyResult, Engine};
use crate::problem::{Location, Problem, Result};
use crate::run::Record;
use crate::settings::{Frontend, Seconds, Sources};
use crate::suite::{
    AgentTask, Case, CaseEnvironment, Conversation, FakeCommand, Grading, InputFile, InputSource,
    Mock, RustBody, SimulatedUser, Subject, Test, slug,
};

/// Every case in this binary. Only our own harness reads it; libtest runs their `#[test]` twins.
#[distributed_slice]
pub static DECLARATIONS: [Declaration];

#[doc(hidden)]
pub struct Declaration {
    pub module: &'static str,
    pub function: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub skill: &'static str,
    pub prompt: &'static str,
    pub replies: &'static [&'static str],
    pub user: Option<&'static str>,
    pub user_turns: Option<u32>,
    pub fakes: &'static [FakeDeclaration],
    pub files: &'static [&'static str],
    pub timeout: Option<u32>,
    pub runs: Option<u32>,
    pub ignored: bool,
    pub body: fn(&Attempt) -> Result<(), String>,
}

#[doc(hidden)]
pub struct FakeDeclaration {
    pub program: &'static str,
    pub when: Option<&'static str>,
    pub stdout: &'static str,
    pub stderr: &'static str,
    pub exit_code: u8,
}

/// What the function of a case may return.
#[diagnostic::on_unimplemented(
    message = "a `#[skill_eval]` function cannot return `{Self}`",
    label = "return `()` or `Result<(), E>`"
)]
#[doc(hidden)]
pub trait Returned {
    fn conclude(self) -> Result<(), String>;
}

impl Returned for () {
    fn conclude(self) -> Result<(), String> {
        Ok(())
    }
}

impl<E: Debug> Returned for Result<(), E> {
    fn conclude(self) -> Result<(), String> {
        self.map_err(|error| format!("it returned {error:?}"))
    }
}

#[doc(hidden)]
pub fn block_on<F: Future>(body: F) -> F::Output {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime for the async case").block_on(body)
}

/// The linker's order differs between platforms.
pub(crate) fn declarations() -> Vec<&'static Declaration> {
    let mut declarations: Vec<_> = DECLARATIONS.iter().collect();
    declarations.sort_by_key(|declaration| (declaration.module, declaration.function));
    declarations
}

impl Declaration {
    /// Runs the case as an ordinary `#[test]`, which cannot skip itself.
    pub fn run_as_test(&self) {
        static ENGINE: Lazy<Result<Engine>> =
            Lazy::new(|| Engine::new(Sources::of_process(Frontend::Cargo).load()?));
        let run = |engine: &Engine| {
            let rerun = libtest::rerun(&self.path("::"), engine.project());
            let failure = |test: Test| {
                let entry = test
                    .name
                    .entry
                    .as_ref()
                    .map_or(String::new(), |entry| format!("on `{entry}`:\n"));
                libtest::conclude(self.run(engine, &test, &rerun))
                    .err()
                    .map(|message| entry + &message)
            };
            let failures: Vec<String> =
                engine.spread(self.test(engine)).into_iter().filter_map(failure).collect();
            let failures = [
                failures,
                Vec::from_iter(engine.flush().err().map(|problem| format!("error: {problem}"))),
            ]
            .concat();
            engine.take_warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
            eprintln!("{}", engine.epilogue().unwrap_or_default());
            failures.join("\n\n")
        };
        let message = ENGINE.as_ref().map_or_else(|problem| format!("error: {problem}"), run);
        if !message.is_empty() {
            eprintln!("{message}");
            // Fails the test without the hook, whose backtrace would only bury the message.
            std::panic::resume_unwind(Box::new(message));
        }
    }

    /// Without the crate, so that a case keeps its snapshot when it moves to another target.
    fn path(&self, separator: &str) -> String {
        self.module.split("::").skip(1).chain([self.function]).collect::<Vec<_>>().join(separator)
    }

    /// Tells without looking for its skill, which may take a search of the project.
    pub(crate) fn may_be_named(&self, name: &str) -> bool {
        name.to_lowercase().contains(&slug(&self.path(".")).to_lowercase())
    }

    fn location(&self) -> Location {
        Location::line(self.file.replace('\\', "/"), self.line as usize)
    }

    pub(crate) fn test(&self, engine: &Engine) -> Test {
        let origin = Origin::from(self.location());
        let task = AgentTask {
            prompt: self.prompt.to_owned(),
            conversation: Conversation {
                replies: self.replies.iter().map(|&reply| reply.to_owned()).collect(),
                user: self.user.map(|description| SimulatedUser {
                    description: description.to_owned(),
                    max_turns: self
                        .user_turns
                        .map_or(SimulatedUser::USUAL_TURNS, |turns| turns as usize),
                }),
            },
            ..AgentTask::default()
        };
        let environment = CaseEnvironment {
            mocks: self.fakes.iter().map(FakeDeclaration::mock).collect(),
            files: self
                .files
                .iter()
                .map(|&path| InputFile {
                    path: path.to_owned(),
                    source: InputSource::Same,
                    origin: origin.clone(),
                })
                .collect(),
            ..CaseEnvironment::default()
        };
        let case = Case {
            environment,
            timeout: self.timeout.and_then(|seconds| Seconds::new(seconds.into())),
            runs: self.runs,
            grading: Grading {
                body: Some(RustBody { ignored: self.ignored }),
                ..Grading::default()
            },
            ..Case::new(self.path("."), Subject::Agent(task))
        };
        engine.catalogue.adopt(self.skill, origin, case)
    }

    pub(crate) fn run(&self, engine: &Engine, test: &Test, rerun: &str) -> Result<Record> {
        engine.run(
            test,
            Some(&|attempt| {
                self.call(Attempt::new(
                    Arc::clone(attempt),
                    self.fakes.iter().map(|fake| fake.program).collect(),
                    Arc::clone(&engine.context.host),
                ))
            }),
            rerun,
        )
    }

    fn call(&self, attempt: Attempt) -> BodyResult {
        let result = panics::catch(|| (self.body)(&attempt))
            .and_then(|returned| returned.map_err(Problem::new));
        let asked = attempt.into_requests();
        let verdict = |passed, evidence, location| Verdict {
            text: format!("the assertions of `{}` hold", self.function),
            passed,
            evidence,
            location,
            ..Verdict::default()
        };
        let verdict = match result {
            // A body that never looked at the attempt has asserted nothing about it.
            Ok(()) => asked.has_looked.then(|| verdict(true, "it ran to its end".to_owned(), None)),
            Err(problem) => Some(verdict(
                false,
                problem.message,
                Some(problem.location.map_or(self.location(), |at| *at)),
            )),
        };
        BodyResult { verdict, checks: asked.checks, snapshot_files: asked.snapshot_files }
    }
}

impl FakeDeclaration {
    fn mock(&self) -> Mock {
        Mock::Command(FakeCommand {
            program: self.program.to_owned(),
            when: self.when.map(str::to_owned),
            stdout: self.stdout.to_owned(),
            stderr: self.stderr.to_owned(),
            status: self.exit_code,
        })
    }
}
