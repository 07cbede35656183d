//! `skilltest import`

use std::collections::HashMap;
use std::path::PathBuf;

use clap::Args;

use super::exit::Exit;
use super::terminal;
use crate::engine::Engine;
use crate::problem::{Location, Problem, Result, count};
use crate::report::runs_at;
use crate::run::{Record, RunFolder, missing_parts};
use crate::settings::Sources;
use crate::suite::{AgentTask, Case, Grading, RustBody, Subject, Test, slug};

#[derive(Args)]
pub(super) struct Import {
    /// Run folders, or folders that hold some
    #[arg(required = true, value_name = "RUN")]
    folders: Vec<PathBuf>,
}

impl Import {
    pub fn execute(&self, mut sources: Sources) -> Result<Exit> {
        sources.flags.push(("recordings", "auto".to_owned()));
        let engine = Engine::new(&sources)?;
        let tests = HashMap::<_, _>::from_iter(
            engine.read()?.tests.into_iter().map(|test| (test.name.to_string(), test)),
        );
        let mut runs = Vec::new();
        for folder in &self.folders {
            let found = Some(runs_at(folder)?).filter(|found| !found.is_empty());
            runs.extend(found.ok_or_else(|| {
                Problem::new(format!("there is no run in `{}`", folder.display()))
            })?);
        }
        runs.sort_by(|(_, a), (_, b)| a.started_at.cmp(&b.started_at));

        let (mut imported, mut known, mut refused) = (0, 0, 0);
        for (folder, _) in &runs {
            let records = RunFolder::records(folder)
                .inspect_err(terminal::error)
                .inspect_err(|_| refused += 1);
            for record in records.iter().flatten().filter(|record| has_something_paid_for(record)) {
                let test =
                    tests.get(&record.name).cloned().or_else(|| case_in_rust(record, &engine));
                let test = test.ok_or_else(|| Problem::new("no suite has this test"));
                match test.and_then(|test| engine.import(&test, record, folder)) {
                    Ok(true) => imported += 1,
                    Ok(false) => known += 1,
                    Err(why) => {
                        refused += 1;
                        terminal::warning(&Problem {
                            message: format!("{} is refused: {}", record.name, why.message),
                            ..why
                        });
                    }
                }
            }
        }
        missing_parts(&runs)
            .iter()
            .for_each(|part| terminal::warning(&Problem::new(format!("{part} is missing"))));
        terminal::line(format_args!(
            "imported {}; {known} known already, {refused} refused",
            count(imported, "test")
        ));
        Ok(if refused > 0 { Exit::Untested } else { Exit::Passed })
    }
}

fn has_something_paid_for(record: &Record) -> bool {
    record.all_attempts().any(|attempt| attempt.id.is_some() || attempt.was_judged_live)
}

/// As much of a case in Rust as is known without its code. `None` if `record` is not of a case in Rust.
fn case_in_rust(record: &Record, engine: &Engine) -> Option<Test> {
    let grading = Grading { body: Some(RustBody::default()), ..Grading::default() };
    let case =
        Case { grading, ..Case::new(record.id.clone(), Subject::Agent(AgentTask::default())) };
    let mut test = engine.catalogue.adopt(&record.skill, Location::file(&record.file).into(), case);
    test.name.entry = record.entry.as_deref().map(slug);
    record.file.ends_with(".rs").then_some(test)
}
