use insta::assert_snapshot;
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
source: skills/greeter/evals/evals.json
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
    assert_snapshot!(project.run().exits(1).shown(), @"
    running 1 test
     failed greeter::eval::1 (replayed)

    ---- greeter::eval::1 ----
    review: the snapshot `snapshots/greeter/1.snap` has changed
       = @@ -6,4 +6,4 @@
            passed `card.txt` contains `Hello`
          
          ==> card.txt <==
         -Bye on [DATE] from [WORKSPACE]
         +Hello on [DATE] from [WORKSPACE]
       = if it is right, run `skilltest accept`
       = model: claude-opus-5-6
       = this attempt was replayed
       = transcript: .skilltest/runs/[RUN]/greeter/1/transcript.jsonl
       = rerun: skilltest run --exact --filter greeter::eval::1

    0 passed, 1 failed, 0 errors, 0 skipped
    1 attempt replayed, 0 live, 0 judged; spent $0.00, saved $0.0100
    run:    .skilltest/runs/[RUN]
    report: .skilltest/runs/[RUN]/report.html
    ");
}

#[test]
fn accepting_turns_no_failed_check_green() {
    let project = project("Goodbye");
    project.skilltest("run --snapshots").exits(1);
    project.skilltest("accept").exits(0).says("accepted");
    let output = project.run().exits(1).says("failed: expected that `card.txt` contains `Goodbye`");
    assert_eq!(output.record("eval::1")["snapshot"]["state"], "matched");
}
