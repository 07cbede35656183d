//! What the real agents do only with a hosted model, or with the kinds of skill that are made for one.

use serde_json::{Value, json};

use crate::real_agents::{Tools, with_agents};
use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Server, assert_contains};

fn with_frontmatter(project: Project, line: &str) -> Project {
    project.edit("skills/greeter/SKILL.md", "name: greeter", &format!("name: greeter\n{line}"));
    project
}

fn tokens(usage: &Value) -> [u64; 2] {
    ["input_tokens", "output_tokens"].map(|key| usage[key].as_u64().unwrap())
}

#[test]
#[ignore = "needs Claude Code"]
fn notes_between_tool_calls_reach_the_judge() {
    let server = Server::start(|request| match (request.checks().is_empty(), request.turn()) {
        (true, 0) => Answer::NotedCall("I will look first.", "Bash", json!({"command": "ls"})),
        (true, _) => Answer::text("Done."),
        (false, _) => request.grade(|_| true),
    });
    let output =
        with_claude(Project::new().without_loads().case(json!(["Says what it will do"])), &server)
            .run()
            .exits(0);
    assert_contains(
        &server.requests().pop().unwrap().text(),
        "the agent says>\nI will look first.",
    );
    assert!(!output.read("greeter/1/transcript.jsonl").contains("stream_event"));
}

#[test]
#[ignore = "needs Claude Code"]
fn a_skill_that_waits_for_paths_is_not_called_unreadable() {
    let server = Server::start(|_| Answer::text("Done."));
    let project = Project::new().case(json!([{"type": "output_equals", "value": "Done."}]));
    with_claude(with_frontmatter(project.without_loads(), "paths: '*.rs'"), &server).run().exits(0);
}

#[test]
#[ignore = "needs Claude Code"]
fn a_fork_counts_its_tokens_and_a_trigger_does_not_wait_for_it() {
    let server = Server::start(|request| match request.text().contains("Be brief.") {
        true => steps(request, &vec![("Bash", json!({"command": "sleep 0.2"})); 3]),
        false => steps(request, &[("Skill", json!({"skill": "greeter"}))]),
    });
    let project = Project::new()
        .case(json!([{"type": "output_equals", "value": "Done."}]))
        .triggers(&[("Hi", true)]);
    let project = with_claude(with_frontmatter(project, "context: fork"), &server);
    let output = project.skilltest("run --filter eval").exits(0);
    assert_eq!(
        (server.requests().len(), tokens(&output.records()[0]["attempts"][0]["usage"])),
        (6, [6000, 300])
    );

    let output = project.skilltest("run --filter trigger --runs 1").exits(0);
    assert_eq!(tokens(&output.records()[0]["attempts"][0]["usage"]), [1000, 50]);
    assert!(server.requests().len() <= 2);
}

#[test]
#[ignore = "needs the five agents"]
fn a_negative_query_ends_at_its_cap() {
    // The commands differ, since Gemini CLI takes a repeated call for a loop and gives up.
    let server = Server::start(|request| {
        let call = |n| Tools::of(request).shell(&format!("sleep 0.2{n}"));
        steps(request, &Vec::from_iter((0..6).map(call)))
    });
    let project = with_agents(Project::new().triggers(&[("Do my taxes", false)]), &server);
    project
        .skilltest("run --max-negative-turns 2")
        .exits(0)
        .says("5 passed")
        .says("does not apply to `codex`");
    let late = server.requests().into_iter().filter(|request| request.turn() > 2);
    let uncapped = std::collections::BTreeSet::from_iter(late.map(|request| Tools::of(&request).0));
    assert_eq!(uncapped, ["codex", "copilot", "gemini"].into());
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_stops_the_run_at_an_unknown_model() {
    let server = Server::judge();
    let project = Project::new().triggers(&[("a", true), ("b", true), ("c", true)]);
    with_claude(project, &server)
        .skilltest("run --workers 1 --model claude-sonet-5")
        .exits(3)
        .says("the agent is not working");
    assert!(server.refusals().len() <= 2);
}

#[test]
#[ignore = "needs Codex"]
fn codex_commits_in_its_own_sandbox_and_keeps_its_path() {
    let server = Server::start(|request| {
        steps(
            request,
            &[Tools::of(request).shell(
                "stamp > a.txt && git add a.txt && git commit -qm Stamp && echo ok > b.txt",
            )],
        )
    });
    let checks = json!([{"type": "file_equals", "path": "a.txt", "value": "stamped"}, {"type": "file_exists", "path": "b.txt"}]);
    let project = with_agents(Project::new().without_loads().case(checks), &server)
        .program("stamp", "#!/bin/sh\necho stamped");
    project
        .file("skilltest.yaml", "{agent: codex, model: gpt-5.5}")
        .skilltest("run --sandbox off")
        .exits(0);
}
