use serde_json::{Value, json};

use crate::support::{Answer, Project, Server, assert_contains};

/// Notes each message in a file, and remembers in its home how many it has had.
const AGENT: &str = r#"init; echo "$prompt" >> said.txt; echo >> "$HOME/turns"; turn=$(($(wc -l < "$HOME/turns")))
[ "$prompt" = crash ] && exit 1
[ $turn = 1 ] || load greeter
cost=0.0$turn; finish "answer $turn""#;

fn project(case: Value) -> Project {
    Project::new().evals(json!([case])).agent(AGENT)
}

#[test]
fn a_check_sees_the_attempt_as_it_stood_after_its_turn() {
    let judge = Server::judge();
    let project = project(json!({
        "id": 1,
        "turns": [
            {"prompt": "one", "assertions": ["Asks first", {"type": "skill_not_loaded"}, {"type": "file_equals", "path": "said.txt", "value": "one"}]},
            {"user": "two", "assertions": [{"type": "command", "command": "! grep three said.txt"}]},
            "three",
        ],
        "assertions": [
            {"type": "output_equals", "value": "answer 2", "after_turn": 2},
            {"type": "output_equals", "value": "answer 3"},
            {"type": "skill_loaded"},
            "Is kind",
        ],
    }))
    .server(&judge);
    let output = project.run().exits(0);
    assert_eq!(project.calls(), ["one", "two", "three"]);
    assert_contains(&output.read("greeter/1/transcript.jsonl"), r#""content":"three""#);
    let [whole, first] = &judge.requests()[..] else { panic!("a call for each turn with prose") };
    assert!(
        whole.text().contains("the user replies>\nthree") && !first.text().contains("answer 2")
    );

    project.skilltest("run --recordings replay").exits(0);
    project.edit("skills/greeter/evals/evals.json", "\"answer 2\"", "\"answer 3\"");
    project.run().exits(1).says("failed: expected after turn 2: the output is `answer 3`");
    assert!(project.calls().is_empty() && judge.requests().is_empty());
    project.edit("skills/greeter/evals/evals.json", "\"three\"", "\"four\"");
    project.skilltest("run --recordings replay").exits(3).says("the user's later turns changed");
}

#[test]
fn a_crash_in_a_later_turn_is_an_error() {
    let case = json!({"id": 1, "prompt": "one", "user_replies": ["crash", "three"], "assertions": [{"type": "file_exists", "path": "said.txt"}]});
    project(case).run().exits(3).says("this was in user turn 2");
}

#[test]
fn a_model_plays_the_user_until_they_are_done_or_out_of_turns() {
    let user = Server::start(|request| {
        Answer::text(if request.text().contains("answer 3") { "[DONE]" } else { "For Ada" })
    });
    let case = |max_turns: u32| {
        json!({
            "id": 1, "prompt": "one", "user_replies": ["two"],
            "simulated_user": {"description": "Wants a card for Ada", "max_turns": max_turns},
            "assertions": [{"type": "file_contains", "path": "said.txt", "value": "two", "text": "A SECRET check"}],
        })
    };
    let project = project(case(9)).server(&user);
    project.run().exits(0);
    assert_eq!(project.calls(), ["one", "two", "For Ada"]);
    let requests = user.requests();
    assert_eq!(requests.len(), 2);
    assert_contains(&requests[0].body.to_string(), "Wants a card for Ada");
    assert!(!requests[1].body.to_string().contains("SECRET"));
    project.skilltest("run --recordings replay").exits(0);

    let project = project.evals(json!([case(2)]));
    project.run().exits(0);
    assert!(project.calls() == ["one", "two"] && user.requests().is_empty());
}

#[test]
fn the_built_in_agent_remembers_earlier_turns() {
    let model = Server::start(|request| match request.turn() {
        0 => Answer::Call("write", json!({"path": "a.txt", "content": "a"})),
        _ => Answer::Text(format!("answer {}", request.turn())),
    });
    let case = json!({"id": 1, "prompt": "one", "user_replies": ["two"], "assertions": [{"type": "output_equals", "value": "answer 2"}]});
    project(case).without_loads().server(&model).skilltest("run --agent builtin").exits(0);
    let messages = model.requests().pop().unwrap().body["messages"].take();
    assert_eq!(messages[1]["content"][0]["id"], messages[2]["content"][0]["tool_use_id"]);
    assert_eq!(
        [
            &messages[0]["content"],
            &messages[3]["content"][0]["text"],
            &messages[4]["content"][0]["text"]
        ],
        ["one", "answer 1", "two"]
    );
}

#[test]
fn a_conversation_that_cannot_be_meant_is_refused() {
    for (keys, message) in [
        (
            json!({"prompt": "p", "assertions": [{"text": "Asks", "after_turn": 2}]}),
            "there is no turn 2: the case has 1 user turn",
        ),
        (
            json!({"turns": [{"prompt": "p", "asertions": ["x"]}], "assertions": ["x"]}),
            "did you mean `assertions`?",
        ),
        (
            json!({"turns": ["p", {"role": "assistant", "content": "q"}], "assertions": ["x"]}),
            "only the user's turns",
        ),
        (json!({"prompt": "p", "user_replies": [" "], "assertions": ["x"]}), "what the user says"),
        (
            json!({"prompt": "p", "simulated_user": {"max_turns": 3}, "assertions": ["x"]}),
            "`description`",
        ),
    ] {
        project(keys).run().exits(3).says(message).says("evals.json:");
    }
}
