//! `#[skill_eval]` in an ordinary target, where it is a `#[test]`. This binary plays that target.
//!
//! libtest must not run such a case here, outside any project. So it is declared inside a test,
//! where libtest does not collect it, and that test calls it once it is started in a project.
#![allow(unnameable_test_items)]

use insta::assert_snapshot;
use serde_json::json;
use skilltest::{Attempt, skill_eval};

use crate::support::{Output, Project, is_users_target};

const AGENT: &str = "init; load greeter; echo Hello > card.txt; finish done";

fn project() -> Project {
    Project::new()
        .file("skilltest.yaml", "agent: claude")
        .env("SKILLTEST_SNAPSHOTS", "false")
        .agent(AGENT)
}

fn start(project: &Project, test: &str) -> Output {
    let arguments = format!("--exact ordinary_target::{test} --nocapture");
    project.output(&mut project.own_binary_command("ordinary", &arguments))
}

#[test]
fn it_passes_replays_and_has_a_snapshot() {
    #[skill_eval(skill = "greeter", prompt = "Greet")]
    fn writes(attempt: &Attempt) {
        assert!(attempt.has_file("card.txt") && attempt.changed_files() == ["card.txt"]);
        attempt.snapshot_file("card.txt");
    }
    if is_users_target() {
        return writes();
    }

    let run = |project: &Project| start(project, "it_passes_replays_and_has_a_snapshot");
    // The suite in a file is not this target's to run.
    let project = project().case(json!([{"type": "skill_loaded"}]));
    run(&project).exits(0).has("greeter::eval::ordinary_target.writes", "passed");
    assert_eq!(project.calls(), ["Greet"]);

    let project = project.env("SKILLTEST_SNAPSHOTS", "true");
    run(&project).exits(101).says("only awaits review").never_says("panicked at");
    project.skilltest("accept").exits(0);
    assert_snapshot!(project.read("snapshots/greeter/ordinary_target.writes.snap"), @"
    ---
    source: skilltest/../tests/e2e/ordinary_target.rs
    ---
    skills loaded:
      greeter
    files:
      created card.txt
    checks:
      passed the assertions of `writes` hold

    ==> card.txt <==
    Hello
    ");
    run(&project).exits(0).says("1 passed").says("1 attempt replayed");
    assert!(project.calls().is_empty());
}

#[test]
fn it_fails_on_each_entry_of_a_matrix() {
    #[skill_eval(skill = "greeter", prompt = "Greet")]
    fn signs(attempt: &Attempt) -> Result<(), &'static str> {
        attempt.file("card.txt").contains("Yours").then_some(()).ok_or("unsigned")
    }
    const DECLARED: u32 = line!() - 4;
    if is_users_target() {
        return signs();
    }

    let project =
        project().file("skilltest.yaml", "agent: claude\nmatrix: [{model: a}, {model: b}]");
    let output = start(&project, "it_fails_on_each_entry_of_a_matrix")
        .exits(101)
        .has("signs::a", "failed")
        .has("signs::b", "failed");
    // stdout is libtest's.
    let stderr = output.steady(&output.text[output.stdout.len()..]);
    assert_snapshot!(stderr.replace(&format!("{}:{DECLARED}\n", file!()), "[THE ATTRIBUTE]\n"), @r#"
    0 attempts replayed, 2 live (4200 tokens, [SANDBOX]), 0 judged; spent $0.0200
    run:    target/skilltest/[RUN]
    report: target/skilltest/[RUN]/report.html
    on `a`:
    failed: expected that the assertions of `signs` hold
      --> [THE ATTRIBUTE]
       = seen: it returned "unsigned"
       = 0 of 1 check passed
       = model: claude-opus-5-6
       = transcript: target/skilltest/[RUN]/greeter/ordinary_target.signs/a/transcript.jsonl
       = try again: SKILLTEST_RECORDINGS=refresh cargo test --test ordinary -- --exact ordinary_target::signs
       = rerun: cargo test --test ordinary -- --exact ordinary_target::signs

    on `b`:
    failed: expected that the assertions of `signs` hold
      --> [THE ATTRIBUTE]
       = seen: it returned "unsigned"
       = 0 of 1 check passed
       = model: claude-opus-5-6
       = transcript: target/skilltest/[RUN]/greeter/ordinary_target.signs/b/transcript.jsonl
       = try again: SKILLTEST_RECORDINGS=refresh cargo test --test ordinary -- --exact ordinary_target::signs
       = rerun: cargo test --test ordinary -- --exact ordinary_target::signs
    "#);
}

#[test]
fn it_cannot_skip_and_so_fails() {
    #[skill_eval(skill = "greeter", prompt = "Greet")]
    fn answers(attempt: &Attempt) {
        assert_eq!(attempt.output(), "done");
    }
    if is_users_target() {
        return answers();
    }

    let project = project();
    for (settings, message) in
        [("", "error (agent): no agent is set"), ("agnet: claude", "did you mean `agent`?")]
    {
        project.write("skilltest.yaml", settings);
        start(&project, "it_cannot_skip_and_so_fails").exits(101).says(message).says("1 failed");
    }
    assert!(project.calls().is_empty());
}
