//! A cloned project's files open nothing until the user trusts them.

use serde_json::json;

use crate::support::Project;

fn project(settings: &str) -> Project {
    let project =
        Project::new().confined().agent("init; finish Hello").case(json!(["contains 'Hello'"]));
    project
        .file("skilltest.yaml", settings)
        .env("SKILLTEST_TRUST", "")
        .env("SKILLTEST_SANDBOX_READ", "")
        .env("SKILLTEST_SANDBOX", "")
}

#[test]
fn each_key_that_opens_something_is_listed_and_not_obeyed() {
    for (settings, listed) in [
        ("sandbox: off", "sandbox: off"),
        ("env_passthrough: ['*']", "env_passthrough: *"),
        ("sandbox_read: [../home]", "sandbox_read: "),
        ("sandbox_write: [.]", "sandbox_write: ."),
        ("network: host", "network: host"),
        ("network: [public, 'localhost:22']", "network: localhost:22"),
        ("adapter: {command: [claude], home_files: [.netrc]}", "home/.netrc"),
        (
            "matrix: [{agent: claude}, {adapter: {command: [claude], auth_env: TOKEN}}]",
            "the variable: TOKEN",
        ),
        ("mlflow: http://127.0.0.1:1", "mlflow: http://127.0.0.1:1"),
    ] {
        let project = project(settings);
        project.run().exits(3).says("you have not trusted it").says(listed).says("`--trust`");
        assert!(project.calls().is_empty(), "{settings}");
        project.skilltest("list").exits(0);
    }
}

#[test]
fn trust_is_remembered_outside_the_project_until_the_keys_change() {
    let project = project("sandbox: off\nenv_passthrough: [STAGE]\n");
    project.skilltest("run --trust").exits(0);
    project.edit("skilltest.yaml", "sandbox: off", "sandbox: off\nworkers: 2");
    std::fs::remove_dir_all(project.root.join(".skilltest")).unwrap();
    project.skilltest("run --recordings refresh").exits(0);
    project.edit("skilltest.yaml", "[STAGE]", "[STAGE, TOKEN]");
    project.run().exits(3).says("env_passthrough: TOKEN").never_says("env_passthrough: STAGE");
    project.skilltest("doctor").exits(3).says("env_passthrough: TOKEN");
}

#[test]
fn nothing_is_asked_in_ci_for_a_replay_or_for_the_users_own_flags() {
    project("").skilltest("run --sandbox off --env-passthrough TOKEN").exits(0);
    let project = project("sandbox: off").env("CI", "1");
    project.skilltest("run --recordings auto").exits(0);
    project.env("CI", "").run().exits(0).says("1 attempt replayed");
}

#[test]
fn a_project_cannot_trust_itself_and_a_suite_cannot_take_a_variable() {
    project("trust: true")
        .run()
        .exits(2)
        .says("a project cannot trust itself")
        .says("skilltest.yaml:1");
    let server = json!({"docs": {"url": "http://127.0.0.1:1/${TOKEN}"}});
    let case = json!([{"prompt": "Hi", "mcp_servers": server, "checks": ["contains 'Hello'"]}]);
    let project = project("").evals(case).env("TOKEN", "abc").env("SKILLTEST_SANDBOX", "off");
    project.run().exits(3).says("an MCP server takes your variable `TOKEN`");
    assert!(project.calls().is_empty());
}
