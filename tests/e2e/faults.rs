//! Faults that the users of other skill test tools have reported, each kept from coming back.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, Server, assert_contains};

const BOTH: &[(&str, bool)] = &[("hello", true), ("taxes", false)];

#[test]
fn a_load_counts_after_other_tool_calls() {
    let project = Project::new()
        .triggers(&[("hello", true)])
        .agent("init; call Bash '{}'; load other; load greeter; finish hi");
    project.run().exits(0);
}

#[test]
fn the_last_line_counts_without_a_newline() {
    let project =
        Project::new().triggers(&[("hello", true)]).agent("init; printf %s \"$(load greeter)\"");
    project.run().exits(0);
}

#[test]
fn the_real_skill_is_staged_and_must_be_listed() {
    let project = Project::new()
        .file("skills/greeter/scripts/run.sh", "true")
        .case(json!([{"type": "output_equals", "value": ".claude/skills/greeter/SKILL.md\n.claude/skills/greeter/scripts/run.sh"}]))
        .agent("init; finish \"$(find .claude -type f | sort)\"");
    project.run().exits(0);

    let project =
        Project::new().triggers(&[("taxes", false)]).agent("rm -r .claude; init; finish no");
    project.run().exits(3).says("does not list the skill `greeter`");
}

#[test]
fn a_failed_load_fails_a_negative_and_passes_no_positive() {
    let project = Project::new()
        .triggers(BOTH)
        .case(json!([{"type": "skill_not_loaded"}]))
        .agent("init; load greeter true; finish sorry");
    project
        .run()
        .has("hello", "failed")
        .has("taxes", "failed")
        .has("eval::1", "failed")
        .says("tried to load the skill, and failed");
}

#[test]
fn parallel_attempts_do_not_see_each_other() {
    let queries: Vec<String> = (0..12).map(|n| format!("hello {n}")).collect();
    let project = Project::new()
        .triggers(&queries.iter().map(|query| (&**query, true)).collect::<Vec<_>>())
        .agent("init; mkdir mine \"$HOME/mine\" && sleep 0.1 && [ \"$(ls .claude/skills)\" = greeter ] && load greeter");
    project.skilltest("run --workers 10").exits(0).says("12 passed");
}

#[test]
fn the_hosts_skills_are_hidden_and_its_provider_is_not() {
    let project = Project::new()
        .file("../home/.claude/skills/greeter/SKILL.md", "the installed copy")
        .case(json!([{"type": "output_equals", "value": "mcp.json1 eu-west-1"}]))
        .env("ANTHROPIC_API_KEY", "")
        .env("CLAUDE_CODE_USE_BEDROCK", "1")
        .env("AWS_REGION", "eu-west-1")
        .agent("init; finish \"$(ls -A \"$HOME\")$CLAUDE_CODE_USE_BEDROCK $AWS_REGION\"");
    project.run().exits(0);
}

#[test]
fn the_agent_cannot_find_the_answers() {
    let project = Project::empty()
        .file("SKILL.md", "---\nname: greeter\ndescription: d\n---\n")
        .file("evals/evals.json", json!([{"id": 1, "prompt": "p", "files": ["evals"], "expectations": [{"type": "output_equals", "value": "none", "text": "ANSWER"}]}]).to_string())
        .file("evals/input.txt", "input")
        .file("notes/gold-prd.md", "ANSWER")
        .file("snapshots/greeter/other.snap", "ANSWER")
        .file("docs/evals/more.json", "ANSWER")
        .file("skilltest.yaml", "copy: [docs] # ANSWER")
        .agent("init; [ -e evals/input.txt ] && finish \"$(grep -rl ANSWER . || echo none)\"");
    std::os::unix::fs::symlink("evals/evals.json", project.root.join("innocent.txt")).unwrap();
    project.run().exits(0);
    project.skilltest("run --copy evals").exits(3).says("`evals` holds evals or their answers");
}

#[test]
fn a_dead_agent_passes_no_negative_and_ends_the_run_early() {
    let queries: Vec<String> = (0..20).map(|n| format!("taxes {n}")).collect();
    let project = Project::new()
        .triggers(&queries.iter().map(|query| (&**query, false)).collect::<Vec<_>>())
        .agent("echo 'select() failed on a pipe' >&2; exit 1");
    let output =
        project.skilltest("run --workers 1").exits(3).says("0 passed, 0 failed, 20 errors");
    let output = output
        .says("stderr: select() failed on a pipe")
        .says("not tried, since the agent is not working");
    assert_eq!(project.calls().len(), 5);
    let result = output.json("greeter/triggers-result.json");
    assert_eq!(result["summary"], json!({"total": 20, "passed": 0, "failed": 0, "unmeasured": 20}));
}

#[test]
fn an_agent_that_ends_early_with_status_0_is_an_error() {
    for script in ["true", "init", "init; call Bash '{}'", "echo Welcome"] {
        Project::new()
            .triggers(&[("taxes", false)])
            .agent(script)
            .run()
            .exits(3)
            .says("ended without a result");
    }
}

#[test]
fn a_timeout_is_a_timeout_and_a_case_has_its_own() {
    let project = Project::new()
        .triggers(&[("taxes", false)])
        .evals(json!([{"id": 1, "prompt": "slow", "timeout": 60, "expectations": [{"type": "skill_loaded"}]}]))
        .agent("init; case $prompt in slow) sleep 1;; *) sleep 600;; esac; load greeter; finish hi");
    project
        .skilltest("run --timeout 0.3")
        .exits(3)
        .has("taxes", "error")
        .has("eval::1", "passed")
        .says("timed out after 0.3 s");
}

#[test]
fn a_denied_load_is_not_the_skills_fault() {
    let project = Project::new()
        .triggers(&[("hello", true)])
        .agent("init; load greeter true; deny; finish sorry");
    project.run().exits(3).says("the agent was denied the `Skill` call that loads `greeter`");
}

#[test]
fn a_failing_judge_is_not_the_skills_fault() {
    let server = Server::start(|_| crate::support::Answer::error(401, "token disabled"));
    let project = Project::new()
        .case(json!(["Is kind"]))
        .server(&server)
        .agent("init; echo hi > card.txt; finish done");
    let output = project
        .run()
        .exits(3)
        .says("error (judge): the model API answered 401 Unauthorized: token disabled");
    assert_eq!(output.record("eval::1")["stage"], "judge");
    assert_eq!(output.read("greeter/1/artifacts/card.txt"), "hi\n");
    assert_eq!(output.json("greeter/1/grading.json")["summary"]["pass_rate"], json!(null));
}

#[test]
fn nothing_measured_is_never_a_pass() {
    let project = Project::new().evals(json!([{"id": 1, "prompt": "p"}])).agent("init; finish hi");
    project.run().exits(3).has("eval::1", "skipped").says("the case has nothing to check");
    assert!(project.calls().is_empty());
    Project::new().triggers(&[]).run().exits(3).says("the file has no cases and no queries");
    assert_snapshot!(Project::new().triggers(BOTH).skilltest("run --workers 1").exits(3).shown(), @"
    running 2 tests
    skipped greeter::trigger::hello-2cf24d
    skipped greeter::trigger::taxes-c06dc8

    ---- greeter::trigger::hello-2cf24d and 1 more ----
    skipped: `claude` is not on `PATH`
       = install it with `npm install --global @anthropic-ai/claude-code`

    0 passed, 0 failed, 0 errors, 2 skipped
    0 attempts replayed, 0 live, 0 judged; spent $0.00
    run:    .skilltest/runs/[RUN]
    report: .skilltest/runs/[RUN]/report.html
    ");
}

#[test]
fn every_suite_of_a_skill_is_found() {
    let more = json!([{"id": 1, "prompt": "p", "expectations": ["e"]}]).to_string();
    let project = Project::new()
        .case(json!(["e"]))
        .file("skills/greeter/evals/more cases.json", more)
        .skill("skills/bare");
    assert_eq!(project.list(""), ["greeter::eval::1", "greeter::eval::more-cases.1"]);
    assert_contains(&project.skilltest("list").text, "no evals found for 1 skill: `bare`");
}
