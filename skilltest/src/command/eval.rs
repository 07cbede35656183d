//! `skilltest eval`

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;

use super::exit::Exit;
use super::selection::Filter;
use super::{batch, forge, terminal};
use crate::engine::{Engine, Overrides, Regrade};
use crate::problem::{Problem, Result, short_list};
use crate::run::{Record, RunFolder};
use crate::settings::Sources;
use crate::suite::{Kind, Test};

#[derive(Args)]
pub(super) struct EvalCommand {
    /// The folder of a finished run
    #[arg(required_unless_present = "criteria")]
    run: Option<PathBuf>,
    /// The skill or tree that it tested, if that lies outside the project
    path: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    forge: forge::EvalFlags,
}

impl EvalCommand {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        if let Some(criteria) = &self.forge.criteria {
            return self.forge.execute(criteria, sources, &self.filter);
        }
        let run = self.run.clone().unwrap_or_default();
        let mut records = RunFolder::records(&run)?;
        records.retain(|record| record.kind.needs_agent() && !record.attempts.is_empty());
        records.retain(|record| self.filter.allows(&record.name));

        let by_name = records.iter().map(|record| (record.name.clone(), record.clone())).collect();
        let regrade = Regrade { folder: run, records: by_name };
        let engine = Engine::with_overrides(
            &sources.within(self.path.as_deref()),
            Overrides { regrade: Some(regrade), ..Overrides::default() },
        )?;
        let mut tests = tests_of(&records, &engine)?;
        tests.extend(engine.gates_of(&tests));
        Ok(batch::run_all(&engine, &tests, |_, _| Ok(())))
    }
}

/// The tests of `records` as they are written now, and any suite of theirs that no longer loads.
fn tests_of(records: &[Record], engine: &Engine) -> Result<Vec<Test>> {
    let mut found = engine.read()?;
    let mut names: HashSet<&str> = records.iter().map(|record| &*record.name).collect();
    found.tests.retain(|test| match test.name.kind {
        Kind::Load => records.iter().any(|record| record.skill == test.name.skill),
        _ => names.remove(&*test.name.to_string()),
    });
    if !names.is_empty() {
        let gone = records.iter().map(|record| &*record.name).filter(|name| names.contains(name));
        let gone = short_list(gone);
        let problem = Problem::new(format!("not graded, since no suite file has them: {gone}"))
            .note(
                "`cargo test` grades cases in Rust again, and `eval --criteria` Forge's documents",
            )
            .note("a run with a `matrix` needs the same one here");
        terminal::warning(&problem);
    }
    if found.tests.is_empty() {
        return Err(Problem::new("that run holds no attempt of a test that can be graded here"));
    }
    Ok(found.tests)
}
