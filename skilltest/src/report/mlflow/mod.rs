//! Sends records to MLflow: a run for each test, under a parent run for each suite.
//!
//! Runs are found again by a tag, so the server holds all the state, and sending twice is harmless.

mod api;
mod tracked;

use std::path::Path;

use serde_json::json;

use self::api::{Api, ServerRun};
use self::tracked::Tracked;
use crate::files::{digest, disk};
use crate::problem::{Problem, Result, quoted};
use crate::run::{Record, Status};
use crate::settings::Project;

pub(crate) struct Mlflow<'a> {
    api: Api<'a>,
    folder: &'a Path,
    run_id: &'a str,
}

impl<'a> Mlflow<'a> {
    /// `None` unless the user has named a server.
    pub fn of(project: &'a Project, folder: &'a Path, run_id: &'a str) -> Option<Self> {
        Some(Self { api: Api::new(project.settings.mlflow.as_deref()?, project), folder, run_id })
    }

    /// Sends a test that has just ended. Only the first failure of a run is returned, and after it
    /// no other test waits for the server.
    pub fn send_now(&self, record: &Record) -> Option<Problem> {
        let given_up = self.folder.join(".mlflow/given-up");
        let problem = if given_up.exists() { None } else { self.send(record).err() }?;
        let is_first = std::fs::File::create_new(&given_up).is_ok();
        let folder = quoted(&self.folder.display().to_string());
        is_first.then(|| {
            problem.note(format!(
                "nothing is lost; send the run later with `skilltest upload {folder} --mlflow URL`"
            ))
        })
    }

    /// Returns whether the server did not have the test yet.
    pub fn send(&self, record: &Record) -> Result<bool> {
        if record.status == Status::Skipped {
            return Ok(false);
        }
        // One at a time, so that a suite gets one parent, and the parent's totals are right.
        let _lock = disk::lock(&self.folder.join(".mlflow"))?;
        let experiment = self.api.experiment()?;
        let key = digest(format!("{}\n{}", self.run_id, record.name));
        let earlier = self.api.find(&experiment, &key)?;
        if earlier.as_ref().is_some_and(|run| run.has_ended) {
            return Ok(false);
        }

        let parent = self.parent(&experiment, record)?;
        let mut tracked = Tracked::of(record, self.folder)?;
        tracked.tags.extend([
            ("mlflow.parentRunId", parent.id.clone()),
            ("skilltest.run", self.run_id.to_owned()),
        ]);
        let run = earlier
            .map_or_else(|| self.api.create(&experiment, &key, &tracked.name, &tracked.tags), Ok)?;
        self.api.log(&run, &tracked.metrics, 0)?;
        tracked
            .artifacts
            .iter()
            .try_for_each(|(path, content)| self.api.upload(&run, path, content))?;
        self.api.end(&run, record.status == Status::Passed)?;
        self.add_to_parent(&parent, record).map(|()| true)
    }

    fn parent(&self, experiment: &str, record: &Record) -> Result<ServerRun> {
        let key = digest(json!([self.run_id, record.skill]).to_string());
        let tags = [
            ("skill", record.skill.clone()),
            ("type", "suite".to_owned()),
            ("skilltest.run", self.run_id.to_owned()),
        ];
        let name = format!("{} — {}", record.skill, self.run_id);
        self.api
            .find(experiment, &key)?
            .map_or_else(|| self.api.create(experiment, &key, &name, &tags), Ok)
    }

    /// Nobody knows which test is the last, so each leaves the parent complete.
    fn add_to_parent(&self, parent: &ServerRun, record: &Record) -> Result<()> {
        let sum =
            |key: &str, more: f64| (key.to_owned(), parent.metrics.get(key).unwrap_or(&0.0) + more);
        let count = |key, status| sum(key, f64::from(record.status == status));
        let mut metrics = vec![
            sum("tests", 1.0),
            count("passed", Status::Passed),
            count("failed", Status::Failed),
            count("errors", Status::Error),
        ];
        let (tests, passed) = (metrics[0].1, metrics[1].1);
        metrics.push(sum("unpriced_calls", record.spent.unpriced.into()));
        metrics.extend(
            (record.spent.unpriced == 0 || record.spent.usd > 0.0)
                .then(|| sum("cost_usd", record.spent.usd)),
        );
        self.api.log(parent, &metrics, tests as u64)?;
        self.api.end(parent, passed == tests)
    }
}
