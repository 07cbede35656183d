//! `skip`, `expect_failure` and `tags`.

use serde_json::{Value, json};

use crate::support::Project;

const AGENT: &str = "init; load greeter; finish Hello";

fn expecting(checks: Value) -> Project {
    Project::new()
        .agent(AGENT)
        .evals(json!([{"id": 1, "prompt": "Hi", "expect_failure": "no OCR yet", "checks": checks}]))
}

#[test]
fn an_expected_failure_is_counted_apart_and_a_pass_or_an_error_fails_the_run() {
    let output = expecting(json!(["contains 'Bye'"]))
        .run()
        .exits(0)
        .says("  known greeter::eval::1")
        .says("0 passed, 0 failed, 0 errors, 0 skipped, 1 known failure");
    assert_eq!(output.has("1", "failed").record("1")["known_failure"], "no OCR yet");
    expecting(json!(["contains 'Hello'"]))
        .run()
        .exits(1)
        .says("it is marked `expect_failure`, and it passed");
    expecting(json!(["contains 'Bye'", {"type": "command", "command": "no-such-program"}]))
        .run()
        .exits(3);
    expecting(json!(["contains 'Bye'"])).agent("exit 1").run().exits(3);
}

#[test]
fn a_query_can_be_a_known_failure_too() {
    let project = Project::new()
        .agent(AGENT)
        .evals(json!([{"query": "Hi", "should_trigger": false, "xfail": true}]));
    project.run().exits(0).says("1 known failure").says("precision 0 of 1");
}

#[test]
fn tags_choose_and_skip_keeps_from_running() {
    let case = |id, tags: Value, skip: Value| json!({"id": id, "prompt": id, "tags": tags, "skip": skip, "checks": ["contains 'Hello'"]});
    let cases = [
        case("a", json!(["slow"]), json!(false)),
        case("b", json!({"cost": "low"}), json!("no licence")),
        case("c", json!(null), json!(null)),
    ];
    let project = Project::new().agent(AGENT).evals(json!(cases));
    project
        .skilltest("run --tag slow --tag cost=low")
        .exits(0)
        .says("1 passed, 0 failed, 0 errors, 1 skipped")
        .says("no licence");
    assert_eq!(project.calls(), ["a"]);
    project.skilltest("run --tag other").exits(2);
}

#[test]
fn a_tag_leaves_out_no_case_that_is_too_broken_to_tell() {
    let case = json!([{"id": 1, "prompt": "Hi", "tags": ["slow"], "skip": {"on": "CI"}, "checks": ["contains 'Hello'"]}]);
    let project = Project::new()
        .agent(AGENT)
        .evals(case)
        .file("skills/greeter/evals/cut/case.yaml", "tags: [slow");
    project
        .skilltest("run --tag slow")
        .exits(3)
        .has("greeter::eval::1", "error")
        .has("greeter::eval::cut", "error");
}

#[test]
fn a_case_that_is_switched_off_stays_off_beside_a_false_skip() {
    let case =
        json!([{"prompt": "Hi", "skip": false, "enabled": false, "checks": ["contains 'Hello'"]}]);
    let project = Project::new().agent(AGENT).evals(case);
    project.run().says("1 skipped");
    assert!(project.calls().is_empty());
}
