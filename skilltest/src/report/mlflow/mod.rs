//! Sends records to MLflow: a run for each test, under a parent run for each suite.
//!
//! Runs are found again by a tag, so the server holds all the state, and sending twice is harmless.

mod api;
mod tracked;

use std::fs::File;
use std::path::Path;

use json::json;

use self::api::{Api, ServerRun};
use self::tracked::Tracked;
use super::reporter::Reporter;
use crate::files::{digest, disk};
use crate::problem::{Result, quoted};
use crate::run::{Record, RunFolder, RunInfo, Status};
use crate::settings::{MlflowSettings, Project};

pub(crate) struct Mlflow {
    api: Api,
}

impl Reporter for Mlflow {
    /// Only the first error of a run is returned, and after it no other test waits for the server.
    fn test(&self, folder: &RunFolder, run: &RunInfo, record: &Record) -> Result<()> {
        let given_up = folder.path.join(".mlflow/given-up");
        if !given_up.exists()
            && let Err(problem) = self.send(&folder.path, &run.run_id, record)
            && File::create_new(&given_up).is_ok()
        {
            let folder = quoted(&folder.path.display().to_string());
            return Err(problem.note(format!(
                "nothing is lost; send the run later with `skilltest upload {folder} --mlflow URL`"
            )));
        }
        Ok(())
    }
}

impl Mlflow {
    /// `None` unless the user has named a server.
    pub fn of(settings: &MlflowSettings, project: &Project) -> Option<Self> {
        Api::of(settings, project).map(|api| Self { api })
    }

    /// Sends `record`, and returns whether it was new to the server.
    pub fn send(&self, folder: &Path, run_id: &str, record: &Record) -> Result<bool> {
        if record.status == Status::Skipped {
            return Ok(false);
        }
        // Tests are sent one at a time, so that a suite gets only one parent run, with the right totals.
        let _lock = disk::lock(&folder.join(".mlflow"))?;
        let experiment = self.api.experiment()?;
        let key = digest(format!("{run_id}\n{}", record.name));
        let earlier = self.api.find(&experiment, &key)?;
        if earlier.as_ref().is_some_and(|run| run.has_ended) {
            return Ok(false);
        }

        let parent = self.parent(&experiment, run_id, record)?;
        let mut tracked = Tracked::of(record, folder)?;
        tracked.tag("mlflow.parentRunId", &parent.id);
        tracked.tag("skilltest.run", run_id);
        let run = earlier
            .map_or_else(|| self.api.create(&experiment, &key, &tracked.name, &tracked.tags), Ok)?;
        self.api.log(&run, &tracked.metrics, 0)?;
        for (path, content) in &tracked.artifacts {
            self.api.upload(&run, path, content)?;
        }
        self.api.end(&run, record.status == Status::Passed)?;
        self.add_to_parent(&parent, record).map(|()| true)
    }

    fn parent(&self, experiment: &str, run_id: &str, record: &Record) -> Result<ServerRun> {
        let key = digest(json!([run_id, record.skill]).to_string());
        let tags = [("skill", &*record.skill), ("type", "suite"), ("skilltest.run", run_id)];
        let tags = tags.map(|(key, value)| (key, value.to_owned()));
        let name = format!("{} — {run_id}", record.skill);
        let earlier = self.api.find(experiment, &key)?;
        earlier.map_or_else(|| self.api.create(experiment, &key, &name, &tags), Ok)
    }

    /// No process knows which test is the last, so each one updates the totals and ends the parent.
    fn add_to_parent(&self, parent: &ServerRun, record: &Record) -> Result<()> {
        let sum =
            |key: &str, more: f64| (key.to_owned(), parent.metrics.get(key).unwrap_or(&0.0) + more);
        let count = |key, status| sum(key, f64::from(record.effective_status() == status));
        let mut metrics = vec![
            sum("tests", 1.0),
            count("passed", Status::Passed),
            count("failed", Status::Failed),
            count("errors", Status::Error),
        ];
        let (tests, is_good) = (metrics[0].1, metrics[2].1 + metrics[3].1 == 0.0);
        metrics.push(sum("unpriced_calls", record.spent.unpriced.into()));
        if record.spent.unpriced == 0 || record.spent.usd > 0.0 {
            metrics.push(sum("cost_usd", record.spent.usd));
        }
        self.api.log(parent, &metrics, tests as u64)?;
        self.api.end(parent, is_good)
    }
}
