use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::forge::{CRITERIA, RUN, model, project};
use crate::support::{Answer, Project, Server, assert_contains, tool, wait_until};

/// A real `mlflow server`, on SQLite and loopback.
struct Mlflow {
    url: String,
    server: Child,
    _folder: tempfile::TempDir,
}

impl Mlflow {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port()
            .to_string();
        let mut command = Command::new(tool("python/bin/mlflow"));
        command.args(["server", "--host", "127.0.0.1", "--port", &port, "--workers", "1"]);
        command.args([
            "--backend-store-uri",
            "sqlite:///mlflow.db",
            "--artifacts-destination",
            "artifacts",
        ]);
        command
            .env_clear()
            .env("HOME", folder.path())
            .env("PATH", format!("{}:/usr/bin:/bin", tool("python/bin").display()));
        command.envs([
            ("MLFLOW_DISABLE_TELEMETRY", "true"),
            ("DO_NOT_TRACK", "true"),
            ("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false"),
            ("MLFLOW_MODEL_CATALOG_URI", ""),
        ]);
        let server = command
            .current_dir(&folder)
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mlflow = Self { url: format!("http://127.0.0.1:{port}"), server, _folder: folder };
        wait_until("MLflow answers", || mlflow.curl(&["/health"]) == "OK");
        mlflow
    }

    fn curl(&self, arguments: &[&str]) -> String {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*", "--header", "content-type: application/json"]);
        String::from_utf8(
            curl.arg(format!("{}{}", self.url, arguments[0]))
                .args(&arguments[1..])
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    }

    /// The runs of the first experiment, oldest first.
    fn runs(&self) -> Vec<Value> {
        let query = json!({"experiment_ids": ["1"], "order_by": ["start_time ASC"]}).to_string();
        let found: Value =
            serde_json::from_str(&self.curl(&["/api/2.0/mlflow/runs/search", "--data", &query]))
                .unwrap();
        let flatten = |run: &Value| {
            let lists = ["tags", "metrics"]
                .into_iter()
                .flat_map(|list| run["data"][list].as_array().into_iter().flatten());
            let mut fields: BTreeMap<&str, &Value> =
                lists.map(|entry| (entry["key"].as_str().unwrap(), &entry["value"])).collect();
            fields.extend([
                ("id", &run["info"]["run_id"]),
                ("name", &run["info"]["run_name"]),
                ("end", &run["info"]["status"]),
            ]);
            json!(fields)
        };
        found["runs"].as_array().unwrap().iter().map(flatten).collect()
    }

    fn artifact(&self, run: &Value, path: &str) -> String {
        self.curl(&[&format!("/get-artifact?run_id={}&path={path}", run["id"].as_str().unwrap())])
    }
}

impl Drop for Mlflow {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.server), Signal::KILL).unwrap();
        self.server.wait().unwrap();
    }
}

#[track_caller]
fn assert_has(run: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&run[key], value, "`{key}` of {run:#}");
    }
}

#[test]
#[ignore = "needs MLflow"]
fn metrics_and_artifacts_arrive_under_forges_names() {
    let (mlflow, server) = (Mlflow::start(), model("write", "path"));
    let project = project(&server);
    let run =
        format!("{RUN} --input test-case.yaml --output output/PROJ-2 --mlflow {}", mlflow.url);
    project.skilltest(&run).exits(0).never_says("warning");
    project.skilltest(&run).exits(0);
    let [parent, live, _, replayed] = &mlflow.runs()[..] else {
        panic!("expected two parents with a child each")
    };
    assert_has(
        live,
        json!({
            "name": "PROJ-1234 — Waiting list", "end": "FINISHED", "mlflow.parentRunId": parent["id"],
            "case": "PROJ-1234", "feature": "Waiting list", "skill": "generate-prd", "model": "claude-sonnet-4-6", "replayed": "false",
            "iterations": 2.0, "input_tokens": 2000.0, "output_tokens": 100.0, "total_tokens": 2100.0, "cost_usd": 0.0075,
        }),
    );
    assert!(live["elapsed_seconds"].is_number());
    assert_has(replayed, json!({"replayed": "true", "cost_usd": 0.0}));
    assert_contains(&mlflow.artifact(live, "generated/prd.md"), "Passengers can join");
    assert_contains(&mlflow.artifact(live, "trace/trace.json"), "\"ticket_key\": \"PROJ-1234\"");

    let eval = format!(
        "eval --criteria {CRITERIA} --dataset eval/dataset/cases/ --results-dir output/ --output output/eval/"
    );
    project
        .skilltest(&format!("{eval} --workers 1 --mlflow {}", mlflow.url))
        .exits(3)
        .never_says("warning");
    let [parent, ungraded, graded] = &mlflow.runs()[4..] else {
        panic!("expected one parent with two children")
    };
    assert_has(parent, json!({"tests": 2.0, "passed": 1.0, "errors": 1.0, "end": "FAILED"}));
    assert_has(ungraded, json!({"status": "error", "total_score": null, "passed": null}));
    assert_has(
        graded,
        json!({
            "name": "eval — PROJ-2", "case": "PROJ-2", "type": "evaluation", "grade": "B", "total_score": 3.0, "max_score": 4.0,
            "score_pct": 75.0, "criteria_passed": 1.0, "criteria_total": 2.0, "critical_failures": 0.0, "c_refunds": 2.0,
        }),
    );
    assert!(
        graded
            .as_object()
            .unwrap()
            .iter()
            .any(|(key, score)| key.starts_with("c_tone_2") && score == 1.0),
        "{graded}"
    );
    assert_contains(&mlflow.artifact(graded, "eval/results.json"), "\"grade\": \"B\"");

    // A run that found no server is sent later, once. Its 1,001 criteria take two batches.
    let criteria: String =
        (0..999).map(|n| format!("  - {{id: n{n}, name: N{n}, prompt: p}}\n")).collect();
    project.write(CRITERIA, project.read(CRITERIA) + &criteria);
    let offline = project
        .skilltest(&format!("{eval} --filter PROJ-2 --mlflow http://127.0.0.1:1"))
        .exits(0)
        .says("nothing is lost");
    let upload = format!("upload {} --mlflow {}", offline.folder.display(), mlflow.url);
    project.skilltest(&upload).exits(0).says("sent 1 test");
    project.skilltest(&upload).exits(0).says("sent 0 tests");
    assert_has(&mlflow.runs()[8], json!({"criteria_total": 1001.0, "c_n998": 2.0}));

    let user = crate::user_crate::Crate::new();
    crate::support::Output::of(
        user.command("nextest run --test skills trigger").env("SKILLTEST_MLFLOW", &mlflow.url),
    )
    .exits(0);
    let [parent, first, _] = &mlflow.runs()[9..] else {
        panic!("expected one parent for all of nextest's processes")
    };
    assert_has(parent, json!({"skill": "greeter", "passed": 2.0, "end": "FINISHED"}));
    assert!(first["trigger_rate"].is_number());
}

#[test]
fn credentials_are_sent_and_a_refusal_warns_once() {
    let server = Server::start(|_| Answer::Raw(403, None, "Invalid Host header".into()));
    let project = Project::new()
        .triggers(&[("a", true), ("b", true), ("c", true)])
        .agent("init; load greeter");
    let project =
        project.env("SKILLTEST_MLFLOW", &server.url).env("MLFLOW_TRACKING_TOKEN", "dummy-token");
    let output = project
        .skilltest("run --workers 1")
        .exits(0)
        .says("MLflow answered 403 Forbidden: Invalid Host header");
    assert_eq!(output.text.matches("skilltest upload").count(), 1);
    let [request] = &server.requests()[..] else { panic!("expected one try") };
    assert_eq!(request.headers["authorization"], "Bearer dummy-token");

    project
        .env("MLFLOW_TRACKING_USERNAME", "ada")
        .env("MLFLOW_TRACKING_PASSWORD", "pw")
        .run()
        .exits(0);
    assert_eq!(server.requests()[0].headers["authorization"], "Basic YWRhOnB3");
}

#[test]
fn a_password_in_the_url_reaches_no_file() {
    let project = Project::new().triggers(&[("a", false)]).agent("init; load greeter");
    let output = project
        .skilltest("run --mlflow ftp://ada:hunter2@127.0.0.1:1")
        .exits(1)
        .never_says("hunter2");
    assert!(!output.read("results.jsonl").contains("hunter2"));
}
