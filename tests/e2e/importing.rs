//! Recording on several machines, and taking the runs into one project.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, Server, copy_tree, files};

const AGENT: &str = r#"init; [ -d .claude/skills/greeter ] && load greeter; head -c 5000 /dev/urandom > card.bin; cost=0.1; finish "Hello $prompt""#;

fn project(cases: usize, judge: &Server) -> Project {
    let case = |id| json!({"id": id, "prompt": format!("Greet {id}"), "checks": ["contains 'Hello'", "Is kind"]});
    Project::new().evals(Value::from_iter((0..cases).map(case))).server(judge).agent(AGENT)
}

/// Runs in a copy of `project`, and leaves the run in the project's `../runs/NAME`.
fn on_another_machine(
    project: &Project,
    judge: &Server,
    name: &str,
    flags: &str,
) -> crate::support::Output {
    let machine = Project::empty().server(judge).agent(AGENT);
    copy_tree(&project.root, &machine.root);
    let output = machine.skilltest(&format!("run --output ../out {flags}"));
    copy_tree(&machine.outside.join("out"), &project.outside.join("runs").join(name));
    output
}

#[test]
fn four_shards_record_under_one_budget_and_one_import_loses_nothing() {
    let judge = Server::judge();
    let project = project(16, &judge);
    let spent = (1..=4).map(|shard| {
        let output = on_another_machine(
            &project,
            &judge,
            &shard.to_string(),
            &format!("--shard {shard}/4 --budget-usd 2 --workers 1"),
        );
        output.exits(0).json("run.json")["totals"]["spent"]["usd"].as_f64().unwrap()
    });
    assert!(spent.sum::<f64>() <= 2.0);
    project
        .skilltest("import ../runs")
        .exits(0)
        .says("imported 16 tests; 0 known already, 0 refused");
    project.skilltest("import ../runs").exits(0).says("imported 0 tests; 16 known already");
    assert_eq!(files(&project.root.join("snapshots/tallies")).len(), 16);
    project.commit("Record");
    project.fresh_clone().run().exits(0).says("16 attempts replayed, 0 live, 0 judged");
    assert!(project.calls().is_empty());
    project.skilltest("prune --check").exits(0);
}

#[test]
fn a_shard_gets_its_part_of_the_budget() {
    let judge = Server::judge();
    let output =
        project(16, &judge).skilltest("run --shard 1/4 --budget-usd 1 --workers 1").exits(3);
    output.says("2 passed").says("budget of $0.25").says("for each shard");
}

#[test]
fn what_is_stale_or_damaged_is_refused_and_the_rest_is_imported() {
    let judge = Server::judge();
    let project = project(4, &judge);
    on_another_machine(&project, &judge, "a", "").exits(0);
    project.edit("skills/greeter/evals/evals.json", "Greet 0", "Wave");
    project.edit("../runs/a/greeter/1/attempt.json", "Hello", "Howdy");
    project.edit(
        "../runs/a/results.jsonl",
        "\"home\":\"greeter/eval/2.json\"",
        "\"home\":\"other/eval/2.json\"",
    );
    let output = project
        .skilltest("import ../runs/a")
        .exits(3)
        .says("imported 1 test; 0 known already, 3 refused");
    output
        .says("eval::0 is refused: its recording is stale")
        .says("eval::1 is refused: the recording is damaged")
        .says("place of another");
    assert_eq!(files(&project.root.join("snapshots/tallies")), ["greeter/eval/3.json"]);
    project.skilltest("import ../nowhere").exits(2).says("there is no run");
}

#[test]
fn an_imported_attempt_counts_with_those_on_the_same_version() {
    let judge = Server::judge();
    let project = project(1, &judge);
    project.skilltest("run --baseline without").exits(0);
    on_another_machine(&project, &judge, "a", "--recordings off --baseline without").exits(0);
    project.skilltest("import ../runs/a").exits(0);
    let tally: Value =
        serde_json::from_str(&project.read("snapshots/tallies/greeter/eval/0.json")).unwrap();
    assert_eq!(tally["checks"][0]["results"], "++");
    fs::remove_dir_all(project.root.join(".skilltest")).unwrap();
    project
        .skilltest("run --baseline without --recordings replay")
        .exits(0)
        .says("2 attempts replayed");
    project.skilltest("prune --check").exits(0);
}
