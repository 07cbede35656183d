//! How the command is told which tests to run, and what its help shows.

use serde_json::json;

use crate::support::Project;

#[test]
fn a_skill_or_a_test_can_be_given_by_its_name() {
    let case = |id| json!({"id": id, "prompt": id, "checks": ["contains 'Hi'"]});
    let project = Project::new()
        .agent("init; finish Hi")
        .evals(json!([case("a"), case("ab")]))
        .triggers(&[("hello", true)])
        .skill("skills/mailer")
        .file("skills/mailer/evals/evals.json", json!([case("a")]).to_string());
    assert_eq!(project.list("mailer"), ["mailer::eval::a"]);
    assert_eq!(project.list("greeter::eval::a"), ["greeter::eval::a"]);
    assert_eq!(project.list("greeter::eval"), ["greeter::eval::a", "greeter::eval::ab"]);
    assert_eq!(project.list("greeter --mode eval"), project.list("greeter --mode artifact"));
    project.skilltest("run greeter::eval::a").exits(0).says("1 passed");
    project.skilltest("run mailr").exits(2).says("did you mean `mailer`?");
    project.skilltest("run greeter::eval::b").exits(2).says("there is no test named");
}

#[test]
fn a_commands_help_shows_only_the_settings_that_it_uses_and_it_accepts_all() {
    let project = Project::new().case(json!(["contains 'Hi'"]));
    let help =
        project.skilltest("prune --help").exits(0).says("--snapshot-dir").never_says("--model");
    assert!(help.stdout.lines().count() < 30, "{}", help.stdout);
    project.skilltest("--help").exits(0).never_says("--max-turns");
    project.skilltest("run --help").says("Settings for Forge").says("Settings for HomeClaw");
    project.skilltest("prune --model haiku").exits(0);
}
