//! What `#[skill_eval]` expands to.

use std::fmt::Debug;
use std::sync::Arc;

use linkme::distributed_slice;
use once_cell::sync::Lazy;

use super::attempt::Attempt;
use super::libtest;
use crate::check::Verdict;
use crate::document::Origin;
use crate::engine::{BodyResult, Engine};
use crate::panics;
use crate::problem::{Location, Problem, Result};
use crate::run::Record;
use crate::settings::{Frontend, Seconds, Sources};
use crate::suite::{
    AgentTask, Case, CaseEnvironment, Conversation, FakeCommand, Grading, InputFile, InputSource,
    Mock, RustBody, SimulatedUser, Subject, Test, slug,
};

/// Every case in this binary, for our own harness. libtest runs their generated `#[test]`s instead.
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

/// The cases sorted by name, since the linker's order differs between platforms.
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
            let mut failures = Vec::new();
            for test in engine.spread(self.test(engine)) {
                if let Err(message) = libtest::conclude(self.run(engine, &test, &rerun)) {
                    let entry = test.name.entry.map(|entry| format!("on `{entry}`:\n"));
                    failures.push(entry.unwrap_or_default() + &message);
                }
            }
            failures.extend(engine.flush().err().map(|problem| format!("error: {problem}")));
            engine.take_warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
            eprintln!("{}", engine.epilogue().unwrap_or_default());
            failures.join("\n\n")
        };
        let message = ENGINE.as_ref().map_or_else(|problem| format!("error: {problem}"), run);
        if !message.is_empty() {
            eprintln!("{message}");
            // Unlike `panic!`, this skips the panic hook, whose backtrace would bury the message.
            std::panic::resume_unwind(Box::new(message));
        }
    }

    /// The function's path without the crate, so that a case keeps its snapshot in another target.
    fn path(&self, separator: &str) -> String {
        self.module.split("::").skip(1).chain([self.function]).collect::<Vec<_>>().join(separator)
    }

    /// Whether `name` could be this case's, decided without searching the project for its skill.
    pub(crate) fn may_be_named(&self, name: &str) -> bool {
        name.to_lowercase().contains(&slug(&self.path(".")).to_lowercase())
    }

    fn location(&self) -> Location {
        Location::line(self.file.replace('\\', "/"), self.line as usize)
    }

    pub(crate) fn test(&self, engine: &Engine) -> Test {
        let origin = Origin::from(self.location());
        let user = self.user.map(|description| SimulatedUser {
            description: description.to_owned(),
            max_turns: self.user_turns.map_or(SimulatedUser::USUAL_TURNS, |turns| turns as usize),
        });
        let replies = self.replies.iter().map(|&reply| reply.to_owned()).collect();
        let conversation = Conversation { replies, user };
        let task = AgentTask { prompt: self.prompt.into(), conversation, ..AgentTask::default() };
        let input = |path| InputFile { path, source: InputSource::Same, origin: origin.clone() };
        let files = self.files.iter().map(|&path| input(path.to_owned())).collect();
        let mocks = self.fakes.iter().map(FakeDeclaration::mock).collect();
        let body = Some(RustBody { ignored: self.ignored });
        let case = Case {
            environment: CaseEnvironment { mocks, files, ..CaseEnvironment::default() },
            timeout: self.timeout.and_then(|seconds| Seconds::new(seconds.into())),
            runs: self.runs,
            grading: Grading { body, ..Grading::default() },
            ..Case::new(self.path("."), Subject::Agent(task))
        };
        engine.catalogue.adopt(self.skill, origin, case)
    }

    pub(crate) fn run(&self, engine: &Engine, test: &Test, rerun: &str) -> Result<Record> {
        let body = |attempt: &Arc<_>| {
            let faked = self.fakes.iter().map(|fake| fake.program).collect();
            self.call(Attempt::new(Arc::clone(attempt), faked, Arc::clone(&engine.context.host)))
        };
        engine.run(test, Some(&body), rerun)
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
        let excuse = asked.excuses.first().filter(|_| result.is_err());
        let undecided =
            asked.gaps.first().or(excuse).map(|gap| Err(gap.problem().at(self.location())));
        let verdict = match result {
            // A body that never looked at the attempt has asserted nothing about it.
            Ok(()) => asked.has_looked.then(|| verdict(true, "it ran to its end".to_owned(), None)),
            Err(Problem { message, location, .. }) => {
                Some(verdict(false, message, Some(location.map_or(self.location(), |at| *at))))
            }
        };
        BodyResult {
            verdict: undecided.or(verdict.map(Ok)),
            checks: asked.checks,
            snapshot_files: asked.snapshot_files,
        }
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
