use serde_json::json;

use crate::support::Project;

fn project(word: &str) -> Project {
    let check = json!({"type": "file_contains", "path": "card.txt", "value": word});
    Project::new()
        .evals(json!([{"id": 1, "prompt": "p", "snapshot_files": ["card.txt"], "expectations": [check]}]))
        .file("skilltest.yaml", r"redactions: {'\d{4}-\d\d-\d\d': '[DATE]'}")
        .agent("init; load greeter; echo \"Hello on 2031-04-02 from $PWD\" > card.txt; finish done")
}

#[test]
fn the_command_writes_a_snapshot_only_when_asked() {
    let project = project("Hello");
    project.run().exits(0);
    assert!(!project.root.join("snapshots/greeter").exists());

    project
        .skilltest("run --snapshots")
        .exits(1)
        .says("nothing failed; the new snapshot `snapshots/greeter/1.snap` only awaits review");
    project.skilltest("accept --filter other").exits(0).says("no snapshot awaits review");
    project.skilltest("accept").exits(0).says("accepted snapshots/greeter/1.snap");
    let expected = r#"---
source: "skills/greeter/evals/evals.json"
expression: "greeter::eval::1"
---
skills loaded:
  greeter
files:
  created card.txt
checks:
  passed `card.txt` contains `Hello`

==> card.txt <==
Hello on [DATE] from [WORKSPACE]
"#;
    assert_eq!(project.read("snapshots/greeter/1.snap"), expected);
    project.run().exits(0);

    project.edit("snapshots/greeter/1.snap", "Hello on", "Bye on");
    project.run().exits(1).says("has changed").says("-Bye on [DATE]").says("+Hello on [DATE]");
}

#[test]
fn accepting_turns_no_failed_check_green() {
    let project = project("Goodbye");
    project.skilltest("run --snapshots").exits(1);
    project.skilltest("accept").exits(0).says("accepted");
    let output = project.run().exits(1).says("failed: `card.txt` contains `Goodbye`");
    assert_eq!(output.record("eval::1")["snapshot"]["state"], "matched");
}
