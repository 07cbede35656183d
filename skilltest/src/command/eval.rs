//! `skilltest eval`

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;

use super::{Exit, run, terminal};
use crate::engine::Engine;
use crate::problem::{Problem, Result, list, shorten};
use crate::run::{Record, Regrade, RunFolder};
use crate::settings::Project;
use crate::suite::{Kind, Test};

#[derive(Args)]
pub(super) struct Eval {
    /// The folder of a finished run
    run: PathBuf,
    /// The skill or tree that it tested, if that lies outside the project
    path: Option<PathBuf>,
    /// Only tests whose name contains this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Take the filter as a whole name
    #[arg(long, requires = "filter")]
    exact: bool,
}

impl Eval {
    pub fn execute(&self, project: Project, flags: &[String]) -> Result<Exit> {
        let mut records = RunFolder::records(&self.run)?;
        let is_wanted = |name: &str| {
            self.filter
                .iter()
                .all(|text| if self.exact { name == text } else { name.contains(text) })
        };
        records.retain(|record| !record.attempts.is_empty() && is_wanted(&record.name));

        let mut engine = Engine::new(project, self.path.as_deref())?;
        let runs = records.iter().map(|record| (record.name.clone(), record.runs)).collect();
        engine.runner.regrade = Some(Regrade { folder: self.run.clone(), runs });
        let tests = tests_of(&records, &engine)?;
        let paths =
            [&self.run].into_iter().chain(&self.path).map(|path| path.display().to_string());
        Ok(run::run_all(&engine, &tests, "eval", paths.chain(flags.iter().cloned())))
    }
}

/// The tests of `records` as they are written now, and any suite of theirs that no longer loads.
fn tests_of(records: &[Record], engine: &Engine) -> Result<Vec<Test>> {
    let mut found = engine.catalogue.read(None)?;
    found.reject_duplicates();
    let mut names: HashSet<&str> = records.iter().map(|record| &*record.name).collect();
    found.tests.retain(|test| match test.name.kind {
        Kind::Load => records.iter().any(|record| record.skill == test.name.skill),
        _ => names.remove(&*test.name.to_string()),
    });
    if !names.is_empty() {
        let gone = records.iter().map(|record| &*record.name).filter(|name| names.contains(name));
        let problem = Problem::new(format!(
            "not graded, since no suite file has them: {}",
            shorten(&list(gone), 300)
        ));
        terminal::warning(&problem.note("cases written in Rust are graded again by `cargo test`"));
    }
    if found.tests.is_empty() {
        return Err(Problem::new("that run holds no attempt of a test that can be graded here"));
    }
    Ok(found.tests)
}
