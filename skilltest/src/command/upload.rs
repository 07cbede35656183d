//! `skilltest upload`

use std::path::PathBuf;

use clap::Args;

use super::exit::Exit;
use super::terminal;
use crate::problem::{Problem, Result, count};
use crate::report::Mlflow;
use crate::run::RunFolder;
use crate::settings::Settings;

#[derive(Args)]
pub(super) struct Upload {
    /// The folder of a run
    run: PathBuf,
}

impl Upload {
    pub fn execute(&self, settings: &Settings) -> Result<Exit> {
        let (records, info) = (RunFolder::all_records(&self.run)?, RunFolder::info(&self.run)?);
        settings.project.trust.check()?;
        let no_server = || Problem::new("no MLflow server is set").note("pass `--mlflow URL`");
        let mlflow = Mlflow::of(&settings.tracking, &settings.project).ok_or_else(no_server)?;
        let send = |record| mlflow.send(&self.run, &info.run_id, record).map(usize::from);
        let sent: Result<usize> = records.iter().map(send).sum();
        let Ok(sent) = sent.inspect_err(terminal::error) else { return Ok(Exit::Untested) };
        terminal::line(format_args!("sent {} that the server did not have", count(sent, "test")));
        Ok(Exit::Passed)
    }
}
