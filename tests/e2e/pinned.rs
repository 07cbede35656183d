//! Whole outputs and whole files, so that nothing which users read or parse changes unnoticed.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Output, Project, Server, files};

/// Writes a card and signs the guest list, if it has the skill and is not asked about taxes.
const AGENT: &str = r#"init
case $prompt in *taxes*) finish 'Ask an accountant.'; exit;; esac
[ -d .claude/skills/greeter ] || { finish 'Hi.'; exit; }
load greeter
call Write '{"file_path":"card.txt","content":"Hello, Ada!"}'
echo 'Hello, Ada!' > card.txt
[ -f names.txt ] && echo greeted >> names.txt
finish 'The card is written.'"#;

const EVALS: &str = "skills/greeter/evals/evals.json";
const SKILL: &str = "skills/greeter/SKILL.md";

/// A case and two triggers, all of which pass.
fn passing(judge: &Server) -> Project {
    let checks =
        json!(["Is kind", {"type": "file_contains", "path": "card.txt", "value": "Hello"}]);
    with_case(judge, checks).triggers(&[("hello", true), ("taxes", false)])
}

/// A case in which a mechanical and a judged check fail, and one of each holds.
fn failing(judge: &Server) -> Project {
    let checks = json!([
        "Is kind",
        "Is WRONG",
        {"type": "skill_loaded"},
        {"type": "file_contains", "path": "card.txt", "value": "Goodbye"},
    ]);
    with_case(judge, checks)
}

fn with_case(judge: &Server, checks: Value) -> Project {
    let case = json!({"id": 1, "prompt": "Greet Ada", "files": ["names.txt"], "expected_output": "A card", "expectations": checks});
    project().evals(json!([case])).file("skills/greeter/evals/names.txt", "Ada\n").server(judge)
}

/// One worker keeps the order. Records tell of the sandbox, which not every kernel has.
fn project() -> Project {
    Project::new().agent(AGENT).env("SKILLTEST_WORKERS", "1").env("SKILLTEST_SANDBOX", "off")
}

fn recorded(judge: &Server) -> Project {
    let project = passing(judge);
    project.run().exits(0);
    project
}

fn record(output: &Output, name: &str) -> String {
    output.steady(&format!("{:#}", output.record(name)))
}

/// Hidden files and folders are private, and may change.
fn listing(output: &Output) -> String {
    let is_public = |file: &String| !file.split('/').any(|part| part.starts_with('.'));
    Vec::from_iter(files(&output.folder).into_iter().filter(is_public)).join("\n")
}

#[test]
fn a_pass_live_and_then_replayed() {
    let judge = Server::judge();
    let project = passing(&judge).env("SKILLTEST_LINT", "on");
    assert_snapshot!("pass_live", project.run().exits(0).shown());
    assert_snapshot!("pass_replayed", project.run().exits(0).shown());
}

#[test]
fn failed_checks() {
    assert_snapshot!(failing(&Server::judge()).run().exits(1).shown());
}

#[test]
fn failed_triggers() {
    let project = project().triggers(&[("do my taxes", true), ("hello", false)]);
    assert_snapshot!(project.run().exits(1).shown());
}

#[test]
fn a_failure_with_repeats() {
    let judge = Server::judge();
    let second_forgets = format!("[ $(wc -l < $outside/calls) = 2 ] && prompt=taxes; {AGENT}");
    let project = passing(&judge).agent(&second_forgets);
    let output = project.skilltest("run --mode artifact --runs 3 --exact-rates").exits(1);
    assert_snapshot!("repeats", output.shown());
    assert_snapshot!("repeats_folder", listing(&output));
}

#[test]
fn a_failure_with_a_baseline() {
    let output = failing(&Server::judge()).skilltest("run --baseline without").exits(1);
    assert_snapshot!("baseline", output.shown());
    assert_snapshot!("baseline_folder", listing(&output));
    assert_snapshot!("baseline_record", record(&output, "eval::1"));
}

#[test]
fn an_agent_that_crashes() {
    let judge = Server::judge();
    let project = passing(&judge).agent("init; echo 'out of memory' >&2; exit 7");
    let output = project.skilltest("run --mode artifact").exits(3);
    assert_snapshot!("crash", output.shown());
    assert_snapshot!("crash_record", record(&output, "eval::1"));
}

#[test]
fn a_stale_recording_under_replay() {
    let project = recorded(&Server::judge());
    project.edit(SKILL, "Be brief", "Be kind");
    assert_snapshot!(project.skilltest("run --recordings replay").exits(3).shown());
}

#[test]
fn a_missing_verdict_under_replay() {
    let project = recorded(&Server::judge());
    project.edit(EVALS, "Is kind", "Is warm");
    assert_snapshot!(project.skilltest("run --recordings replay").exits(3).shown());
}

#[test]
fn a_budget_that_refuses() {
    let judge = Server::judge();
    let project = passing(&judge).agent(&format!("cost=0.6; {AGENT}"));
    assert_snapshot!(project.skilltest("run --budget-usd 1.5").exits(3).shown());
}

#[test]
fn an_unsupported_key() {
    let case = json!({"id": 1, "prompt": "Greet Ada", "prep": "repo", "expectations": ["Is kind"]});
    assert_snapshot!(project().evals(json!([case])).run().exits(3).shown());
}

#[test]
fn a_dry_run_with_no_recordings() {
    let project = passing(&Server::judge()).env("SKILLTEST_LINT", "on");
    assert_snapshot!(project.skilltest("run --dry-run").exits(0).shown());
}

#[test]
fn a_dry_run_with_partly_recorded_triggers() {
    let project = passing(&Server::judge());
    project.skilltest("run --mode trigger --runs 1").exits(0);
    let dry_run = |flags| project.skilltest(&format!("run --dry-run --mode trigger {flags}"));
    assert_snapshot!("dry_run_triggers", dry_run("--runs 5").exits(0).shown());
    assert_snapshot!("dry_run_exact_rates", dry_run("--runs 5 --exact-rates").exits(0).shown());
}

#[test]
fn a_dry_run_with_stale_recordings() {
    let judge = Server::judge();
    let project = recorded(&judge);
    project.edit(SKILL, "Be brief", "Be kind");
    assert_snapshot!("dry_run_stale", project.skilltest("run --dry-run").exits(0).shown());
    let under_replay = project.skilltest("run --dry-run --recordings replay");
    assert_snapshot!("dry_run_stale_under_replay", under_replay.exits(3).shown());
}

#[test]
fn a_dry_run_with_a_baseline() {
    let project = recorded(&Server::judge());
    assert_snapshot!(project.skilltest("run --dry-run --baseline without").exits(0).shown());
}

#[test]
fn a_dry_run_that_needs_only_the_judge() {
    let project = recorded(&Server::judge());
    project.edit(EVALS, "Is kind", "Is warm");
    assert_snapshot!(project.skilltest("run --dry-run").exits(0).shown());
}

#[test]
fn the_files_of_a_run() {
    let judge = Server::judge();
    let project = failing(&judge).triggers(&[("hello", true), ("taxes", true)]);
    let output = project.run().exits(1);
    assert_snapshot!("folder", listing(&output));
    assert_snapshot!("trigger_record", record(&output, "trigger::taxes"));
    for (name, file) in [
        ("metrics", "greeter/1/metrics.json"),
        ("grading", "greeter/1/grading.json"),
        ("triggers_result", "greeter/triggers-result.json"),
    ] {
        assert_snapshot!(name, output.steady(&output.read(file)), file);
    }
}

#[test]
fn the_record_of_a_replayed_pass() {
    let output = recorded(&Server::judge()).run().exits(0);
    assert_snapshot!(record(&output, "eval::1"));
}

#[test]
fn the_record_of_a_script_test() {
    let case = json!({"id": "echo", "script": "echo.sh", "args": ["Ada"], "assertions": [{"type": "output_contains", "value": "Ada"}]});
    let output = project()
        .file("skills/greeter/scripts/echo.sh", r#"echo "Hello, $1" > card.txt; cat card.txt"#)
        .file("skills/greeter/evals/scripts.json", json!({"scripts": [case]}).to_string())
        .run()
        .exits(0);
    assert_snapshot!(record(&output, "script::echo"));
}

#[test]
fn a_recording() {
    let judge = Server::judge();
    let project = passing(&judge);
    let output = project.run().exits(0);
    let recording = project.read("snapshots/recordings/greeter/eval/1.json");
    assert_snapshot!(output.steady(&recording));
}
