//! Skills that ask their user, and subscriptions that run out, on the real Claude Code.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Request, Server, assert_contains};

/// Asks for a format, and writes the answer into a file.
fn asker(request: &Request) -> Answer {
    let option = |label| json!({"label": label, "description": label});
    let question = json!({"question": "Which format?", "header": "Format", "multiSelect": false, "options": [option("Word"), option("PDF")]});
    let text = request.text();
    let answer = text
        .split_once("\"Which format?\"=\"")
        .and_then(|(_, rest)| rest.split('"').next())
        .unwrap_or("none");
    match () {
        _ if !request.checks().is_empty() => request.grade(|_| true),
        _ if text.contains("Write your next message") => {
            Answer::text(if text.contains("Done.") { "[DONE]" } else { "Braille" })
        }
        _ => steps(
            request,
            &[
                ("Skill", json!({"skill": "greeter"})),
                ("AskUserQuestion", json!({"questions": [question]})),
                ("Write", json!({"file_path": "format.txt", "content": answer})),
            ],
        ),
    }
}

fn asking(server: &Server, keys: Value, format: &str) -> Project {
    let mut case = json!({"id": 1, "prompt": "Make a card", "checks": [
        {"type": "file_equals", "path": "format.txt", "value": format},
        {"type": "tool_used", "tool": "AskUserQuestion", "pattern": "format", "must_succeed": true},
        "Asks first",
    ]});
    case.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    with_claude(Project::new().evals(json!([case])), server)
}

#[test]
#[ignore = "needs Claude Code"]
fn a_question_takes_the_next_reply_and_is_recorded_and_replayed() {
    let server = Server::start(asker);
    let before_the_answer = json!([{"type": "output_contains", "value": "Which format?", "after_turn": 1}, {"type": "file_not_exists", "path": "format.txt", "after_turn": 1}]);
    let project = asking(
        &server,
        json!({"user_replies": ["PDF", "Thanks"], "assertions": before_the_answer}),
        "PDF",
    );
    let output = project.run().exits(0).never_says("denied");
    assert_contains(&output.read("greeter/1/transcript.jsonl"), "Which format?");
    let requests = server.requests();
    assert!(
        requests
            .iter()
            .any(|request| request.checks().is_empty() && request.text().contains("Thanks"))
    );
    ["Which format?", "PDF"]
        .iter()
        .for_each(|said| assert_contains(&requests.last().unwrap().text(), said));
    assert!(requests.iter().all(|request| !request.body.to_string().contains("skilltest-user")));
    project.commit("Record");
    project.fresh_clone().run().exits(0).says("1 attempt replayed");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_question_goes_to_the_simulated_user_or_else_the_failure_says_that_it_went_unanswered() {
    let server = Server::start(asker);
    asking(&server, json!({"simulated_user": "Reads by touch"}), "Braille").run().exits(0);
    assert!(
        server
            .requests()
            .iter()
            .any(|request| request.text().contains("Which format?\nOptions: Word, PDF"))
    );
    asking(&server, json!({}), "PDF")
        .run()
        .exits(1)
        .says("a question went unanswered: “Which format?”");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_plan_is_sent_back_and_then_approved_and_is_recorded_and_replayed() {
    let server = Server::start(|request| {
        let body = request.body.to_string();
        let file = regex::Regex::new(r"/[\w./-]*plans/[\w-]+\.md")
            .unwrap()
            .find(&body)
            .map_or("", |found| found.as_str());
        let plan = |text: &str| ("Write", json!({"file_path": file, "content": text}));
        let (enter, exit) = (("EnterPlanMode", json!({})), ("ExitPlanMode", json!({})));
        let second = if body.contains("sent the plan back: Sign it") {
            "Write and sign"
        } else {
            "Write again"
        };
        let write = ("Write", json!({"file_path": "card.txt", "content": "Hello"}));
        steps(
            request,
            &[
                ("Skill", json!({"skill": "greeter"})),
                enter,
                plan("Write"),
                exit.clone(),
                plan(second),
                exit,
                write,
            ],
        )
    });
    let checks = json!([{"type": "file_exists", "path": "card.txt"}, {"type": "tool_used", "tool": "ExitPlanMode", "pattern": "and sign"}]);
    let case = json!({"id": 1, "prompt": "Make a card", "user_replies": ["Sign it", "Approve."], "checks": checks});
    let project = with_claude(Project::new().evals(json!([case])), &server);
    project.run().exits(0).never_says("denied");
    project.commit("Record");
    project.fresh_clone().run().exits(0).says("1 attempt replayed");
    project.case(checks).run().exits(1).says("a question went unanswered: whether to go ahead");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_subscriptions_limit_stops_the_run_at_once_and_the_next_run_carries_on() {
    let has_reset = Arc::new(AtomicBool::new(false));
    let is_open = Arc::clone(&has_reset);
    let server = Server::start(move |request| {
        if request.text().contains("Greet 0") || is_open.load(Ordering::Relaxed) {
            return steps(request, &[("Skill", json!({"skill": "greeter"}))]);
        }
        let reset = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 3 * 3600;
        let headers = vec![
            ("anthropic-ratelimit-unified-status", "rejected".to_owned()),
            ("anthropic-ratelimit-unified-reset", reset.to_string()),
            ("anthropic-ratelimit-unified-representative-claim", "five_hour".to_owned()),
        ];
        Answer::WithHeaders(headers, Answer::busy(429).into())
    });
    let case =
        |id| json!({"id": id, "prompt": format!("Greet {id}"), "checks": ["contains 'Done'"]});
    let project = with_claude(Project::new().evals(Value::from_iter((0..4).map(case))), &server);
    let project =
        project.env("ANTHROPIC_API_KEY", "").env("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token");
    let output = project
        .skilltest("run --workers 1")
        .exits(3)
        .says("1 passed, 0 failed, 3 errors")
        .never_says("patience");
    output
        .says("your subscription's five-hour limit is reached, and resets at")
        .says("in 3 h 0 min");
    assert_eq!(server.requests().len(), 3);
    has_reset.store(true, Ordering::Relaxed);
    project.run().exits(0).says("1 attempt replayed, 3 live");
}
