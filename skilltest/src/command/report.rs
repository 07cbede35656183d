//! `skilltest report`

use std::path::{Path, PathBuf};

use clap::Args;

use super::exit::Exit;
use super::{batch, terminal};
use crate::problem::{Problem, Result};
use crate::report::{Report, merge_runs, runs_at};
use crate::run::{Gates, RunFolder};
use crate::settings::{Project, Settings};

#[derive(Args)]
pub(super) struct ReportCommand {
    /// Run folders, or folders that hold some. One alone is rebuilt in place, unless `--output` is given [default: the latest run]
    #[arg(value_name = "RUN")]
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
        let report = match &self.runs(&settings.project)?[..] {
            [run] if is_in_place(run) => Report::of(RunFolder { path: run.clone() }),
            runs => merge_runs(runs, settings)?,
        };
        let conclusion = report.rebuild(Gates::of(&settings.run))?;
        let exit = batch::sum_up(&conclusion);
        terminal::line(conclusion.run.totals.bill());
        terminal::line(report.whereabouts(&settings.project));
        Ok(exit)
    }

    /// A folder that gets every run, such as `target/skilltest`, stands for the latest run in it.
    fn runs(&self, project: &Project) -> Result<Vec<PathBuf>> {
        let all = RunFolder::all(project);
        if self.folders.is_empty() {
            let none = || {
                Problem::new("there is no run to report on")
                    .note("run the tests, or name a run's folder")
            };
            return Ok(vec![all.into_iter().next().ok_or_else(none)?]);
        }
        let real = |path: &Path| dunce::canonicalize(path).ok();
        let latest_in =
            |folder: &Path| all.iter().find(|run| run.parent().and_then(real) == real(folder));
        Ok(self.folders.iter().map(|folder| latest_in(folder).unwrap_or(folder).clone()).collect())
    }
}
