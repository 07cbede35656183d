//! Scores the judge's prompt on `cases.yaml`, with the model that `OPENAI_BASE_URL` serves.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Case {
    style: String,
    task: String,
    says: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    holds: String,
    fails: String,
}

fn main() {
    let Ok(server) = std::env::var("OPENAI_BASE_URL") else {
        return println!("set OPENAI_BASE_URL to a local server, and OPENAI_MODEL if it needs one");
    };
    let cases: Vec<Case> = serde_yaml::from_str(include_str!("cases.yaml")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (project, run) = (folder.path().join("project"), folder.path().join("run"));
    let evals: Value = (0..).zip(&cases).map(|(id, case)| stage(id, case, folder.path())).collect();
    let agent = ["sh", "-c", r#"cp -R "$CASE/files/." . && cat "$CASE/events""#];
    let settings = json!({"adapter": {"command": agent}, "agent": "command", "require_load": false, "lint": "off", "judge_temperature": 0, "judge_max_tokens": 600, "workers": 1});
    write(&project.join("SKILL.md"), "---\nname: work\ndescription: Works.\n---\n");
    write(&project.join("evals/evals.json"), &evals.to_string());
    write(&project.join("skilltest.yaml"), &settings.to_string());
    Command::new(env!("CARGO_BIN_EXE_skilltest"))
        .args(["run", "--sandbox", "off", "--output"])
        .arg(&run)
        .current_dir(&project)
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("OPENAI_BASE_URL", server)
        .env("OPENAI_MODEL", std::env::var("OPENAI_MODEL").unwrap_or("local".to_owned()))
        .stdout(Stdio::null())
        .status()
        .unwrap();

    let mut mistakes =
        BTreeMap::from(["false pass", "false fail", "undecided"].map(|kind| (kind, 0)));
    for line in fs::read_to_string(run.join("results.jsonl")).unwrap().lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let id: usize =
            record["name"].as_str().unwrap().rsplit(':').next().unwrap().parse().unwrap();
        let (case, verdicts) = (&cases[id], record["attempts"][0]["verdicts"].as_array().unwrap());
        for (check, is_true) in [(&case.holds, true), (&case.fails, false)] {
            let verdict = verdicts.iter().find(|verdict| verdict["text"] == **check);
            let mistake = match verdict.and_then(|verdict| verdict["passed"].as_bool()) {
                Some(passed) if passed == is_true => continue,
                Some(true) => "false pass",
                Some(false) => "false fail",
                None => "undecided",
            };
            println!("{mistake:>10}: {check} ({})", case.style);
            *mistakes.get_mut(mistake).unwrap() += 1;
        }
    }
    println!("of {0} true and {0} false checks: {mistakes:?}", cases.len());
}

/// Leaves what the stand-in agent is to say and write, and returns the eval case.
fn stage(id: usize, case: &Case, folder: &Path) -> Value {
    let folder = folder.join(id.to_string());
    let said =
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": case.says}]}});
    write(&folder.join("events"), &format!("{said}\n"));
    fs::create_dir(folder.join("files")).unwrap();
    case.files.iter().for_each(|(name, text)| write(&folder.join("files").join(name), text));
    let mut checks = [&case.fails, &case.holds];
    checks.rotate_left(id % 2);
    json!({"id": id, "prompt": case.task, "env": {"CASE": folder}, "expectations": checks})
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
