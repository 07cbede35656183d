use serde_json::json;

use crate::support::{Answer, Project, Server, files};

const AGENT: &str = r#"case $* in *broken*) echo 'no such model' >&2; exit 1;; *large*) init; load greeter;; *) init;; esac; finish done"#;

fn project(settings: &str) -> Project {
    Project::new()
        .case(json!([{"type": "skill_loaded"}]))
        .agent(AGENT)
        .file("skilltest.yaml", settings)
}

#[test]
fn each_entry_has_its_own_tests_recordings_and_snapshots() {
    let project = project("matrix: [claude, {model: large/1}]").env("SKILLTEST_LINT", "on");
    assert_eq!(
        project.list(""),
        ["greeter::eval::1::claude", "greeter::eval::1::large-1", "greeter::lint"]
    );
    project.skilltest("run --snapshots --filter large").exits(1);
    project.skilltest("run --snapshots").exits(1);
    assert_eq!(project.calls().len(), 2, "an entry with no model adopts no other's recording");
    project.skilltest("accept --filter greeter::eval::1::large-1").exits(0);
    let output = project.run().exits(1).has("::claude", "failed").has("::large-1", "passed");
    assert_eq!(output.json("greeter/1/large-1/grading.json")["summary"]["passed"], 1);
    let stored = [
        "greeter/1+claude.snap.new",
        "greeter/1+large-1.snap",
        "recordings/greeter/eval/1+claude.json",
        "recordings/greeter/eval/1+large-1.json",
        "tallies/greeter/eval/1+claude.json",
        "tallies/greeter/eval/1+large-1.json",
    ];
    assert_eq!(files(&project.root.join("snapshots")), stored);
    project.skilltest("prune --agent claude").says("no recording is known to be unused");
    project.skilltest(&format!("eval {}", output.folder.display())).has("::large-1", "passed");
    assert!(project.calls().is_empty());
}

#[test]
fn with_one_agent_names_stay_and_joining_a_matrix_costs_nothing() {
    let project = project("matrix: [{model: large}]");
    assert_eq!(project.list(""), ["greeter::eval::1"]);
    project.run().exits(0);
    project.write("skilltest.yaml", "matrix: [{model: large}, {model: small}]");
    project.run().says("1 attempt replayed, 1 live");
    assert_eq!(project.list("--agent claude"), ["greeter::eval::1"]);
    assert_eq!(
        project.list("--matrix claude,codex"),
        ["greeter::eval::1::claude", "greeter::eval::1::codex"]
    );
}

#[test]
fn a_dead_agent_stops_only_its_own_tests() {
    let project = project("matrix: [{model: broken}, {model: large}]").triggers(&[
        ("a", true),
        ("b", true),
        ("c", true),
        ("d", true),
    ]);
    project
        .skilltest("run --workers 1")
        .exits(3)
        .says("5 passed, 0 failed, 5 errors")
        .says("the agent is not working");
}

#[test]
fn an_entry_whose_agent_is_missing_is_no_pass() {
    project("matrix: [{model: large}, codex]").run().exits(3).has("::codex", "skipped");
}

#[test]
fn entries_that_differ_in_their_provider_share_no_recording() {
    let model = Server::start(|_| Answer::text("Hello"));
    let project = project("agent: builtin\nmodel: m\nmatrix: [{name: a, provider: anthropic}, {name: b, provider: openai}]").server(&model).env("OPENAI_BASE_URL", &model.url);
    project.skilltest("run --filter ::a");
    project.run().says("1 attempt replayed, 1 live");
}

#[test]
fn a_wrong_matrix_is_refused() {
    for (settings, message) in [
        ("matrix: [claude, cdex]", "did you mean `codex`?"),
        ("matrix: [claude, {agent: claude}]", "two entries of `matrix` are named `claude`"),
        ("matrix: [claude, {modle: a}]", "did you mean `model`?"),
        ("matrix: [claude, {max_turns: 3}]", "needs an `agent`, a `model` or a `name`"),
        ("agent: [claude, codex]", "list them in `matrix`"),
    ] {
        project(settings).run().exits(2).says(message);
    }
}

#[test]
fn a_known_failure_is_not_shown_side_by_side_as_a_failure() {
    let project = project("matrix: [{model: small}, {model: tiny}]");
    project.edit("skills/greeter/evals/evals.json", r#""prompt""#, r#""xfail": true, "prompt""#);
    let page = project.run().exits(0).read("report.html");
    assert_eq!(page.matches(">known</a>").count(), 2);
}
