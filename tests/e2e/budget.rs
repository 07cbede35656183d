use std::process::Stdio;

use serde_json::json;

use crate::support::{Project, wait_until};

fn project(cases: usize, agent: &str) -> Project {
    let case = |n| json!({"id": n, "prompt": format!("case {n}"), "expectations": [{"type": "max_turns", "value": 9}]});
    Project::new().evals((0..cases).map(case).collect()).agent(agent)
}

#[test]
fn it_holds_across_threads_and_what_it_stops_is_an_error() {
    let project = project(10, "init; sleep 0.1; cost=0.3; finish done");
    let output = project
        .skilltest("run --workers 8 --budget-usd 1")
        .exits(3)
        .says("3 passed, 0 failed, 7 errors");
    output.says("would not fit the run's budget of $1.00").says("spent $0.90");
    assert_eq!(project.calls().len(), 3);
    project.skilltest("run --budget-usd 0").says("3 passed, 0 failed, 7 errors");
    project.run().exits(0).says("3 attempts replayed, 7 live");
}

#[test]
fn it_holds_across_the_processes_of_one_run() {
    let project =
        project(8, "init; sleep 0.1; cost=0.3; finish done").env("SKILLTEST_RUN_ID", "shared");
    let start = |n| {
        project
            .skilltest_command(&format!("run --budget-usd 1 --eval-ids {n}"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    let runs: Vec<_> = (0..8).map(start).collect();
    assert_eq!(
        runs.into_iter()
            .map(|mut run| run.wait().unwrap())
            .filter(|status| status.success())
            .count(),
        3
    );
    assert_eq!(project.calls().len(), 3);
}

#[test]
fn a_killed_tests_reservation_counts_as_spent() {
    let project = project(2, "init; sleep 600").env("SKILLTEST_RUN_ID", "shared");
    let mut run = project
        .skilltest_command("run --budget-usd 1 --eval-ids 0")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the agent has started", || project.outside.join("calls").exists());
    run.kill().unwrap();
    run.wait().unwrap();
    project.skilltest("run --budget-usd 1 --eval-ids 1").exits(3).says("$1.00 is spent");
}

#[test]
fn an_attempt_that_is_stopped_early_still_costs() {
    let project =
        Project::new().triggers(&[("hello", true)]).agent("init; load greeter; sleep 600");
    project.skilltest("run --runs 1").exits(0).says("(1050 tokens").says("spent $0.0050");
    project.write("skilltest.yaml", "prices: {claude-opus-5-6: {input: 1000, output: 0}}");
    project.skilltest("run --runs 1 --recordings off").says("spent $1.00");
}

#[test]
fn attempts_of_unknown_price_are_capped_and_never_free() {
    let guessed = r#"init | sed s/claude-opus-5-6/acme/; block '{"type":"text","text":"hi"}'
    echo '{"type":"result","total_cost_usd":0.5,"modelUsage":{"acme":{"costBasis":"unknown"}}}'"#;
    let project = project(6, guessed);
    project
        .skilltest("run --max-unpriced-attempts 2")
        .exits(3)
        .says("spent an unknown amount")
        .says("raise `max_unpriced_attempts`");
    assert_eq!(project.calls().len(), 2);
}

#[test]
fn an_attempt_that_counts_no_tokens_is_charged_its_estimate() {
    let agent = r#"init; [ $prompt = priced ] && cost=0.3 && finish no && exit
echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Skill","input":{"skill":"greeter"}}]}}'
echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1"}]}}'"#;
    let project = Project::new()
        .triggers(&[("priced", false), ("a", true), ("b", true), ("c", true), ("d", true)])
        .agent(agent);
    project
        .skilltest("run --workers 1 --runs 1 --budget-usd 1")
        .exits(3)
        .says("3 passed, 0 failed, 2 errors");
}
