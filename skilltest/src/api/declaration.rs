//! What `#[skill_eval]` expands to.

use std::fmt::Debug;
use std::panic;
use std::path::Path;

use linkme::distributed_slice;

use super::attempt::Attempt;
use super::eval::Eval;
use super::function::Function;
use super::libtest;
use crate::engine::Engine;
use crate::problem::Result;
use crate::run::Record;
use crate::suite::{RustBody, Test, slug};

/// Every case in this binary, for our own harness. libtest runs their generated `#[test]`s instead.
#[distributed_slice]
pub static DECLARATIONS: [Declaration];

#[doc(hidden)]
pub struct Declaration {
    pub module: &'static str,
    pub function: &'static str,
    /// The case's row, if it is one of a table of cases.
    pub row: Option<&'static str>,
    /// Set if the case is ignored. Holds the reason, which may be empty.
    pub ignored: Option<&'static str>,
    pub eval: fn() -> Eval,
    pub body: fn(&Attempt) -> Result<(), String>,
}

/// What the function of a case, or its setup, may return.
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
pub fn setup<R: Returned>(
    function: impl Fn(&Path) -> R + Send + Sync,
) -> impl Fn(&Path) + Send + Sync {
    move |folder| {
        function(folder).conclude().unwrap_or_else(|error| panic::resume_unwind(Box::new(error)))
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
    declarations
        .sort_by_key(|declaration| (declaration.module, declaration.function, declaration.row));
    declarations
}

impl Declaration {
    /// Runs the case as an ordinary `#[test]`, which cannot skip itself.
    pub fn run_as_test(&self) {
        let engine = libtest::engine();
        let rerun = libtest::rerun(&self.path("::"), engine.project());
        libtest::run_each(engine, self.test(engine), |test| self.run(engine, test, &rerun));
    }

    /// The function's path without the crate, so that a case keeps its snapshot in another target.
    fn path(&self, separator: &str) -> String {
        self.module
            .split("::")
            .skip(1)
            .chain([self.function])
            .chain(self.row)
            .collect::<Vec<_>>()
            .join(separator)
    }

    /// Whether `name` could be this case's, decided without searching the project for its skill.
    pub(crate) fn may_be_named(&self, name: &str) -> bool {
        name.to_lowercase().contains(&slug(&self.path(".")).to_lowercase())
    }

    pub(crate) fn test(&self, engine: &Engine) -> Test {
        (self.eval)().test(
            engine,
            self.path("."),
            RustBody { has_snapshot: true, ..RustBody::default() },
        )
    }

    pub(crate) fn run(&self, engine: &Engine, test: &Test, rerun: &str) -> Result<Record> {
        let mut test = test.clone();
        (self.eval)().prepare(engine, &mut test);
        Function { name: self.function, row: self.row, body: &self.body }.run(engine, &test, rerun)
    }
}
