//! What is not the skill's fault is neither `failed` nor recorded, and a failure says what happened.

use std::sync::atomic::{AtomicBool, Ordering};

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Answer, Project, Server, assert_contains, files};

#[test]
fn an_outage_in_a_subagent_is_an_error_and_is_not_recorded() {
    let project = Project::new()
        .agent("init; call Agent {} true 'Agent terminated early due to an API error: 429'; finish Sorry")
        .case(json!([{"type": "output_contains", "value": "Ada"}]))
        .triggers(&[("Add 2 and 2", false)]);
    project
        .run()
        .exits(3)
        .says("0 passed, 0 failed, 2 errors")
        .says("a subagent could not reach its model");
    assert_eq!(files(&project.root.join("snapshots")), [""; 0]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_temporary_folder_is_an_error_and_is_not_recorded() {
    let project = Project::new()
        .agent("init; yes >filler; echo Hello >card.txt; finish Done")
        .case(json!([{"type": "file_contains", "path": "card.txt", "value": "Hello"}]))
        .link("mount", &which::which("mount").unwrap());
    let script = "-Urm sh -c 'mount -t tmpfs -o size=1m none \"$TMPDIR\" && exec \"$0\" run'";
    let mut command = project.command(which::which("unshare").unwrap(), script);
    project
        .output(command.arg(env!("CARGO_BIN_EXE_skilltest")))
        .exits(3)
        .says("the agent had no room to write");
    assert_eq!(files(&project.root.join("snapshots")), [""; 0]);
}

#[test]
fn waiting_for_the_model_api_does_not_count_in_max_seconds() {
    let is_first = AtomicBool::new(true);
    let server = Server::start(move |_| match is_first.swap(false, Ordering::Relaxed) {
        true => Answer::Raw(429, Some(("retry-after", "6")), "{}".into()),
        false => Answer::text("Hello"),
    });
    let project = Project::new().server(&server).case(json!([{"type": "max_seconds", "value": 5}]));
    project.without_loads().skilltest("run --agent builtin").exits(0);

    // An agent program does not say how long its failed requests took.
    let retry = r#"echo '{"type":"system","subtype":"api_retry","retry_delay_ms":10}'"#;
    let project = Project::new().agent(&format!("init; {retry}; sleep 0.2; finish Hello"));
    let checks =
        json!([{"type": "max_seconds", "value": 0.1}, {"type": "max_seconds", "value": 600}]);
    assert_snapshot!(project.case(checks).run().outcomes(), @"
    pass: the attempt takes at most 600 seconds
    error: the agent had to wait for its model API
    ");
}

#[test]
fn a_run_that_could_not_store_a_result_never_reports_green() {
    let case = |id| json!({"id": id, "prompt": format!("case {id}"), "assertions": [{"type": "skill_loaded"}]});
    let block = r#"[ "$prompt" = 'case 3' ] && mkdir -p "$outside/out/greeter/3/grading.json/x""#;
    let project = Project::new()
        .agent(&format!("init; load greeter; {block}; finish Hi"))
        .evals((1..=5).map(case).collect());
    project.skilltest("run --workers 1 --output ../out").exits(3);
    assert_contains(&project.read("../out/report.html"), "the end of the run is missing");
    project.skilltest("report ../out").exits(3).says("the end of the run in `").says("is missing");
}

fn user_only() -> Project {
    let skill = "---\nname: greeter\ndescription: Greets.\ndisable-model-invocation: true\n---\nBe brief.\n";
    Project::new().file("skills/greeter/SKILL.md", skill).agent("init; finish Hello")
}

#[test]
fn a_skill_that_only_a_user_may_invoke_is_invoked_by_name() {
    let project = user_only()
        .case(json!([{"type": "skill_loaded"}]))
        .triggers(&[("Greet Bo", true), ("Add 2", false)]);
    project
        .run()
        .says("1 passed, 0 failed, 0 errors, 2 skipped")
        .says("triggers cannot apply to a skill that only a user may invoke");
    assert_eq!(project.calls(), ["/greeter Greet Ada"]);

    let server = Server::start(|_| Answer::text("Hello"));
    project.server(&server).skilltest("run --filter eval --agent builtin").exits(0);
    assert_contains(&server.requests()[0].body["system"].to_string(), "Be brief.");
}

#[test]
fn a_case_that_checks_that_such_a_skill_stays_out_keeps_its_prompt() {
    let project = user_only().case(json!([{"type": "skill_not_loaded"}]));
    project.run().exits(0);
    assert_eq!(project.calls(), ["Greet Ada"]);
}

#[test]
fn an_agents_text_stays_text() {
    let answer = r#"{"type":"result","num_turns":1,"result":"Hi\n::error::x\n ::stop-commands::y\n##[error]z \u001b[2J \u0000"}"#;
    let project = Project::new().agent(&format!("init; block ''; printf '%s' '{answer}'"));
    let run = project
        .case(json!([{"type": "output_contains", "value": "Ada"}]))
        .run()
        .exits(1)
        .says("> ::error::x");
    assert!(
        !run.text.lines().any(|line| line.trim_start().starts_with("::") || line.contains("##[")),
        "{}",
        run.text
    );
    for text in [run.read("report.html"), run.read("summary.md"), run.read("junit.xml"), run.text] {
        assert!(!text.contains(['\0', '\x1b']));
    }
}

#[test]
fn a_failure_says_what_was_expected_and_an_error_is_told_once() {
    let checks =
        json!([{"type": "output_contains", "value": "Ada"}, "It is WRONG", "It is WRONG too"]);
    let project = Project::new().agent("init; load greeter; finish 'Hello, Bo'").case(checks);
    let judge = Server::judge();
    let project = project.server(&judge);
    let run = project.run();
    assert_snapshot!(run.steady(run.record("")["message"].as_str().unwrap()), @"
    failed: expected that the output contains `Ada`
      --> skills/greeter/evals/evals.json:8
       = seen: the output is `Hello, Bo`
    failed: expected “It is WRONG”
      --> skills/greeter/evals/evals.json:11
       = judge: As scripted.
    failed: expected “It is WRONG too”
      --> skills/greeter/evals/evals.json:12
       = judge: As scripted.
       = the agent said: Hello, Bo
       = 0 of 3 checks passed
       = model: claude-opus-5-6
       = transcript: .skilltest/runs/[RUN]/greeter/1/transcript.jsonl
       = try again: skilltest run --exact --filter greeter::eval::1 --recordings refresh
       = rerun: skilltest run --exact --filter greeter::eval::1
    ");

    let babbler = Server::start(|_| Answer::text("Fine by me."));
    let run = project.server(&babbler).case(json!(["It greets", "It is brief"])).run();
    assert_snapshot!(run.steady(run.record("")["message"].as_str().unwrap()), @"
    error (judge): the judge's answer was unusable twice: it is not the JSON object that was asked for
       = undecided: It greets
       = undecided: It is brief
       = it was: Fine by me.
       = transcript: .skilltest/runs/[RUN]/greeter/1/transcript.jsonl
       = rerun: skilltest run --exact --filter greeter::eval::1
    ");
}
