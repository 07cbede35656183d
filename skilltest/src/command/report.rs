//! `skilltest report`

use std::path::PathBuf;

use clap::Args;

use super::exit::Exit;
use super::{batch, terminal};
use crate::problem::Result;
use crate::report::{Report, merge_runs, runs_at};
use crate::run::{Gates, RunFolder};
use crate::settings::Settings;

#[derive(Args)]
pub(super) struct ReportCommand {
    /// Run folders, or folders that hold some. One alone is rebuilt in place, unless `--output` is given
    #[arg(required = true, value_name = "RUN")]
    folders: Vec<PathBuf>,
}

impl ReportCommand {
    pub fn execute(&self, settings: &Settings) -> Result<Exit> {
        let is_in_place = |run: &PathBuf| {
            RunFolder::is_run(run)
                && runs_at(run).is_ok_and(|runs| runs.len() == 1)
                && settings.run.output.as_ref().is_none_or(|output| {
                    dunce::canonicalize(output).ok() == dunce::canonicalize(run).ok()
                })
        };
        let (report, conclusion) = match &self.folders[..] {
            [run] if is_in_place(run) => {
                let report = Report::of(RunFolder { path: run.clone() });
                report.rebuild(Gates::of(&settings.run)).map(|conclusion| (report, conclusion))?
            }
            runs => {
                let report = merge_runs(runs, settings)?;
                report.conclude(true).map(|conclusion| (report, conclusion))?
            }
        };
        let exit = batch::sum_up(&conclusion);
        terminal::line(conclusion.run.totals.bill());
        terminal::line(report.whereabouts(&settings.project));
        Ok(exit)
    }
}
