//! `skilltest upload`

use std::path::PathBuf;

use clap::Args;

use super::{Exit, terminal};
use crate::problem::{Problem, Result, count};
use crate::report::Mlflow;
use crate::run::RunFolder;
use crate::settings::Project;

#[derive(Args)]
pub(super) struct Upload {
    /// The folder of a run
    run: PathBuf,
}

impl Upload {
    pub fn execute(&self, project: &Project) -> Result<Exit> {
        let (records, info) = (RunFolder::records(&self.run)?, RunFolder::info(&self.run)?);
        let no_server = || Problem::new("no MLflow server is set").note("pass `--mlflow URL`");
        let mlflow = Mlflow::of(project, &self.run, &info.run_id).ok_or_else(no_server)?;
        match records
            .iter()
            .map(|record| mlflow.send(record).map(usize::from))
            .sum::<Result<usize>>()
        {
            Ok(sent) => terminal::line(format_args!(
                "sent {} that the server did not have",
                count(sent, "test")
            )),
            Err(problem) => {
                terminal::error(&problem);
                return Ok(Exit::Untested);
            }
        }
        Ok(Exit::Passed)
    }
}
