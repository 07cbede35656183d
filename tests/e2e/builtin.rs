use serde_json::{Value, json};

use crate::real_claude::steps;
use crate::support::{Answer, Project, Server, assert_contains};

fn project(server: &Server) -> Project {
    Project::new()
        .server(server)
        .env("SKILLTEST_AGENT", "builtin")
        .case(json!([{"type": "max_turns", "value": 99}]))
}

/// What each of these calls answers.
fn answers(calls: Vec<(&'static str, Value)>) -> (Project, Vec<String>) {
    let server = Server::start(move |request| steps(request, &calls));
    let project = project(&server)
        .without_loads()
        .file("skills/greeter/evals/setup/docs/a.md", "one\ntwo\ntwo\n")
        .file("../secret.txt", "PRIVATE");
    project.run().exits(0);
    let messages = server.requests().pop().unwrap().body["messages"].take();
    let results = messages
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|message| message["content"][0]["content"].as_str());
    (project, results.map(str::to_owned).collect())
}

#[test]
fn a_skill_is_offered_loaded_and_followed_in_both_protocols() {
    let server = Server::start(|request| {
        steps(
            request,
            &[
                ("skill", json!({"name": "greeter"})),
                ("write", json!({"path": "out/card.txt", "content": "Hello"})),
            ],
        )
    });
    for provider in ["anthropic", "openai"] {
        let checks = json!([{"type": "file_equals", "path": "out/card.txt", "value": "Hello"}, {"type": "tool_order", "tools": ["Skill", "Write"]}]);
        let project = project(&server)
            .case(checks)
            .triggers(&[("hello", true)])
            .env("OPENAI_BASE_URL", &server.url);
        project
            .skilltest(&format!("run --provider {provider} --model claude-haiku-4-5 --workers 1"))
            .exits(0)
            .says("spent $0.006");
        let requests = server.requests();
        assert_eq!(requests.len(), 3 + 2, "a trigger stops at the load");
        assert_contains(
            &requests[0].body["tools"].to_string(),
            "- greeter: Does what a greeter does.",
        );
        assert!(!requests[0].body.to_string().contains("Be brief."));
        assert_contains(&requests[1].text(), "Be brief.");
    }
}

#[test]
fn a_preloaded_skill_is_for_evals_only() {
    let server = Server::start(|_| Answer::text("Hello."));
    let project =
        project(&server).case(json!([{"type": "skill_loaded"}])).triggers(&[("hello", true)]);
    project
        .skilltest("run --preload-skill --workers 1")
        .has("eval::1", "passed")
        .has("trigger::", "failed");
    let has_skill: Vec<bool> = server
        .requests()
        .iter()
        .map(|r| r.body["system"].to_string().contains("Be brief."))
        .collect();
    assert_eq!(has_skill, [true, false, false]);
}

#[test]
fn the_file_tools_work() {
    let (_, answers) = answers(vec![
        ("list", json!({})),
        ("edit", json!({"path": "docs/a.md", "old": "two", "new": "2"})),
        ("edit", json!({"path": "docs/a.md", "old": "one", "new": 1})),
        ("read", json!({"path": "./docs/a.md"})),
        ("read", json!({"path": "docs/a.md", "offset": 3})),
        ("glob", json!({"pattern": "**/*.md"})),
        ("grep", json!({"pattern": "^1", "path": "docs"})),
    ]);
    let expected = [
        ".claude/\ndocs/\n",
        "Error: `old` must occur once in `docs/a.md`, and occurs 2 times",
        "Wrote docs/a.md.",
        "1\ntwo\ntwo\n",
        "two\n",
        ".claude/skills/greeter/SKILL.md\ndocs/a.md\n",
        "docs/a.md:1: 1\n",
    ];
    assert_eq!(answers, expected);
}

#[test]
fn no_tool_leaves_the_workspace() {
    let (project, answers) = answers(vec![
        ("read", json!({"path": "../../../secret.txt"})),
        ("write", json!({"path": "docs/../../../../escaped.txt", "content": "x"})),
        ("list", json!({"path": ".."})),
        ("grep", json!({"pattern": "PRIVATE", "path": "../../.."})),
        ("read", json!({"path": env!("CARGO_MANIFEST_PATH")})),
    ]);
    assert_eq!(answers.len(), 5);
    answers.iter().for_each(|answer| assert_contains(answer, "is outside the workspace"));
    assert!(!project.outside.join("escaped.txt").exists());
}

#[test]
fn a_bad_call_is_answered_and_the_attempt_goes_on() {
    let (_, answers) = answers(vec![
        ("bash", json!({"command": "ls"})),
        ("write", json!({"path": "a"})),
        ("skill", json!({"name": "pdf:merge"})),
    ]);
    for (answer, expected) in answers.iter().zip([
        "there is no tool `bash`",
        "`content` is missing",
        "there are `greeter`",
    ]) {
        assert_contains(answer, expected);
    }

    let server = Server::start(|request| {
        let call = |arguments: &str, finish: &str| {
            let calls = json!([{"id": "c", "function": {"name": "write", "arguments": arguments}}]);
            Answer::Raw(
                200,
                None,
                json!({"choices": [{"message": {"tool_calls": calls}, "finish_reason": finish}]})
                    .to_string(),
            )
        };
        match request.turn() {
            0 => call(r#"{"path": "a", "content": "half"}"#, "length"),
            1 => call(r#"{"path": "a", "cont"#, "tool_calls"),
            _ => Answer::text("Done."),
        }
    });
    let project = project(&server)
        .case(json!([{"type": "file_not_exists", "path": "a"}]))
        .env("OPENAI_BASE_URL", &server.url);
    project
        .skilltest("run --provider openai --model local --require-load=false")
        .exits(0)
        .says("spent an unknown amount");
    let last = server.requests().pop().unwrap();
    assert_contains(&last.text(), "was cut off");
    assert_contains(&last.text(), "not a JSON object");
    assert_eq!(last.body["messages"][4]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn an_attempt_that_does_not_finish_is_an_error() {
    let stops = |reason: &'static str| {
        move || Answer::Raw(200, None, json!({"content": [], "stop_reason": reason}).to_string())
    };
    type Script = Box<dyn Fn() -> Answer + Send + Sync>;
    let cases: [(Script, &str); 5] = [
        (Box::new(|| Answer::Call("list", json!({}))), "not done after 3 turns"),
        (Box::new(stops("max_tokens")), "was cut off"),
        (Box::new(stops("refusal")), "refused"),
        (Box::new(stops("end_turn")), "answered with nothing"),
        (Box::new(|| Answer::Raw(200, None, "<html>".into())), "cannot understand"),
    ];
    for (answer, message) in cases {
        let server = Server::start(move |_| answer());
        project(&server)
            .triggers(&[("taxes", false)])
            .skilltest("run --max-turns 3")
            .exits(3)
            .says("2 errors")
            .says(message);
    }
}
