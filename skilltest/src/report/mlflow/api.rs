//! The few calls of MLflow's REST API that we need, within its limits.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use json::{Value, json};
use reqwest::Url;

use crate::files::digest;
use crate::model::http::{self, Endpoint};
use crate::problem::{Problem, Result, shorten};
use crate::settings::{MlflowSettings, Project};

const KEY_TAG: &str = "skilltest.key";
const METRICS_PER_BATCH: usize = 1000;

pub(super) struct Api {
    server: String,
    experiment: String,
    project: Project,
}

pub(super) struct ServerRun {
    pub id: String,
    pub has_ended: bool,
    /// The latest value of each metric.
    pub metrics: HashMap<String, f64>,
    artifact_uri: String,
}

impl Api {
    pub fn of(settings: &MlflowSettings, project: &Project) -> Option<Self> {
        let inherited = project.environment.get("MLFLOW_EXPERIMENT_NAME");
        let named = settings.mlflow_experiment.as_deref().or(inherited);
        let experiment = named.unwrap_or("forge-skill-eval").to_owned();
        Some(Self { server: settings.mlflow.clone()?, experiment, project: project.clone() })
    }

    /// The id of the experiment, which is created if need be.
    pub fn experiment(&self) -> Result<String> {
        let name = &self.experiment;
        let mut url = self.url("mlflow/experiments/get-by-name")?;
        url.query_pairs_mut().append_pair("experiment_name", name);
        let mut found = self.call("GET", &url, Vec::new());
        if found.as_ref().is_err_and(|error| error.status == Some(404)) {
            // If another run creates it first, our request fails and the second lookup finds it.
            let created = self.post("experiments/create", &json!({"name": name}));
            found = self.call("GET", &url, Vec::new());
            if found.is_err() {
                created?;
            }
        }
        let experiment = &found?["experiment"];
        if experiment["lifecycle_stage"] == "deleted" {
            return Err(Problem::new(format!("the MLflow experiment `{name}` is deleted"))
                .note("restore it, or set `mlflow_experiment`"));
        }
        text(&experiment["experiment_id"])
    }

    pub fn find(&self, experiment: &str, key: &str) -> Result<Option<ServerRun>> {
        let filter = format!("tags.`{KEY_TAG}` = '{key}'");
        let query = json!({"experiment_ids": [experiment], "filter": filter, "max_results": 1});
        self.post("runs/search", &query)?["runs"].get(0).map(ServerRun::read).transpose()
    }

    pub fn create(
        &self,
        experiment: &str,
        key: &str,
        name: &str,
        tags: &[(&str, String)],
    ) -> Result<ServerRun> {
        let tags = tags.iter().map(|(key, value)| (*key, &**value)).chain([(KEY_TAG, key)]);
        let tags: Value =
            tags.map(|(key, value)| json!({"key": key, "value": shorten(value, 4999)})).collect();
        let run = json!({
            "experiment_id": experiment, "run_name": shorten(name, 249),
            "start_time": now(), "tags": tags,
        });
        ServerRun::read(&self.post("runs/create", &run)?["run"])
    }

    pub fn log(&self, run: &ServerRun, metrics: &[(String, f64)], step: u64) -> Result<()> {
        for batch in metrics.chunks(METRICS_PER_BATCH) {
            let batch = Value::from_iter(batch.iter().map(|(key, value)| {
                json!({"key": metric_key(key), "value": value, "timestamp": now(), "step": step})
            }));
            self.post("runs/log-batch", &json!({"run_id": run.id, "metrics": batch}))?;
        }
        Ok(())
    }

    /// Does nothing if the server expects clients to write directly to an artifact store.
    pub fn upload(&self, run: &ServerRun, path: &str, content: &[u8]) -> Result<()> {
        let folder = Url::parse(&run.artifact_uri).ok();
        let Some(folder) = folder.filter(|uri| uri.scheme() == "mlflow-artifacts") else {
            return Ok(());
        };
        // The server refuses these characters, however they are encoded.
        let path = path.replace(['#', '%', '\\'], "_");
        let url = self.url(&format!("mlflow-artifacts/artifacts/{}/{path}", folder.path()))?;
        self.call("PUT", &url, content.to_vec())?;
        Ok(())
    }

    pub fn end(&self, run: &ServerRun, passed: bool) -> Result<()> {
        let status = if passed { "FINISHED" } else { "FAILED" };
        let update = json!({"run_id": run.id, "status": status, "end_time": now()});
        self.post("runs/update", &update).map(drop)
    }

    fn post(&self, path: &str, body: &Value) -> Result<Value> {
        Ok(self.call("POST", &self.url(&format!("mlflow/{path}"))?, body.to_string().into())?)
    }

    fn url(&self, path: &str) -> Result<Url> {
        let invalid = || {
            Problem::new("`mlflow` is not the URL of a server")
                .note("write it like `http://localhost:5000`")
        };
        let url = Url::parse(&self.server).ok().filter(|url| url.scheme().starts_with("http"));
        let mut url = url.ok_or_else(invalid)?;
        let parts =
            ["api", "2.0"].into_iter().chain(path.split('/').filter(|part| !part.is_empty()));
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(parts);
        Ok(url)
    }

    fn call(&self, method: &str, url: &Url, body: Vec<u8>) -> Result<Value, http::Error> {
        let variable = |name: &str| self.project.environment.get(name);
        // A password takes precedence over a token, as in MLflow's own client.
        let basic = variable("MLFLOW_TRACKING_USERNAME").zip(variable("MLFLOW_TRACKING_PASSWORD"));
        let basic = basic.map(|(user, password)| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
        });
        let authorization =
            basic.or(variable("MLFLOW_TRACKING_TOKEN").map(|token| format!("Bearer {token}")));
        let headers = Vec::from_iter(authorization.map(|value| ("authorization", value)));
        let endpoint = Endpoint { service: "MLflow", url: url.to_string(), headers };
        endpoint.call(method, body, &self.project.secrets, Instant::now() + Duration::from_secs(30))
    }
}

impl ServerRun {
    fn read(run: &Value) -> Result<Self> {
        let metric =
            |metric: &Value| Some((metric["key"].as_str()?.to_owned(), metric["value"].as_f64()?));
        let metrics = run["data"]["metrics"].as_array().map_or(&[][..], Vec::as_slice);
        Ok(Self {
            id: text(&run["info"]["run_id"])?,
            has_ended: run["info"]["status"] != "RUNNING",
            metrics: metrics.iter().filter_map(metric).collect(),
            artifact_uri: run["info"]["artifact_uri"].as_str().unwrap_or_default().to_owned(),
        })
    }
}

fn text(id: &Value) -> Result<String> {
    let missing = || Problem::new("cannot understand MLflow's answer: it has no id");
    id.as_str().map(str::to_owned).ok_or_else(missing)
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// `key` as MLflow accepts it, since one bad key fails its whole batch. A changed key gets a hash, to stay distinct.
fn metric_key(key: &str) -> String {
    let allowed = |c: char| if c.is_alphanumeric() || "_-. ".contains(c) { c } else { '_' };
    let safe: String = key.chars().map(allowed).take(240).collect();
    if safe == key { safe } else { format!("{safe}_{}", &digest(key)[..4]) }
}
