//! `skilltest report`

use std::path::PathBuf;

use clap::Args;

use super::{Exit, batch, terminal};
use crate::problem::Result;
use crate::report::{Report, merge, runs_at};
use crate::run::{Gates, RunFolder};
use crate::settings::Project;

#[derive(Args)]
pub(super) struct ReportCommand {
    /// Run folders, or folders that hold some. One alone is rebuilt in place, unless `--output` is given
    #[arg(required = true, value_name = "RUN")]
    folders: Vec<PathBuf>,
}

impl ReportCommand {
    pub fn execute(&self, project: &Project) -> Result<Exit> {
        let is_in_place =
            |run: &PathBuf| {
                RunFolder::is_run(run)
                    && runs_at(run).is_ok_and(|runs| runs.len() == 1)
                    && project.settings.output.iter().all(|output| {
                        dunce::canonicalize(output).ok() == dunce::canonicalize(run).ok()
                    })
            };
        let (report, conclusion) = match &self.folders[..] {
            [run] if is_in_place(run) => {
                let report = Report::of(RunFolder { path: run.clone() });
                report
                    .rebuild(Gates::of(&project.settings))
                    .map(|conclusion| (report, conclusion))?
            }
            runs => {
                let report = merge(runs, project)?;
                report.conclude().map(|conclusion| (report, conclusion))?
            }
        };
        let exit = batch::sum_up(&conclusion);
        terminal::line(format_args!(
            "{}\n{}",
            conclusion.run.totals.bill(),
            report.whereabouts(project)
        ));
        Ok(exit)
    }
}
