//! Output that was captured from Claude Code 2.1.358, played back through the adapter.

use serde_json::{Value, json};

use crate::support::{Output, Project, repository};

fn play(scenario: &str, prompt: &str) -> Output {
    let events = repository().join(format!("tests/transcripts/claude/{scenario}.jsonl"));
    let case =
        json!([{"id": 1, "prompt": prompt, "expectations": [{"type": "max_turns", "value": 99}]}]);
    Project::new().evals(case).agent(&format!("cat '{}'", events.display())).run()
}

fn attempt(scenario: &str, prompt: &str) -> Value {
    play(scenario, prompt).exits(0).record("eval::1")["attempts"][0].take()
}

#[test]
fn tools_tokens_and_cost_are_counted_once() {
    let metrics = play("skill_trigger", "p").exits(0).json("greeter/1/metrics.json");
    assert_eq!(metrics["tool_calls"], json!({"Bash": 1, "Read": 1, "Skill": 1, "Write": 1}));
    assert_eq!(
        [&metrics["turns"], &metrics["total_tokens"], &metrics["cost_usd"]],
        [&json!(5), &json!(6750), &json!(0.0277)]
    );
}

#[test]
fn every_route_to_a_skill_is_a_load() {
    for (scenario, prompt, loaded) in [
        ("skill_trigger", "p", json!(["greeter"])),
        ("forked_skill", "p", json!(["forked"])),
        ("subagent", "p", json!(["greeter"])),
        ("subagent_background", "p", json!(["greeter"])),
        ("slash_command", "/greeter Ada", json!(["greeter"])),
        ("no_trigger", "/unknown Ada", json!([])),
    ] {
        assert_eq!(attempt(scenario, prompt)["skills_loaded"], loaded, "{scenario}");
    }
}

#[test]
fn failures_are_errors_whatever_the_exit_status() {
    for (scenario, cause) in [
        ("auth_error", "Failed to authenticate"),
        ("overloaded_retries", "API Error"),
        ("max_turns", "maximum number of turns"),
        ("max_budget", "budget"),
    ] {
        play(scenario, "p").exits(3).says("error (agent): the agent failed").says(cause);
    }
}

#[test]
fn denied_calls_are_reported_even_when_the_case_passes() {
    play("permission_denied", "p")
        .exits(0)
        .says("the agent was denied `Write`")
        .says("the agent was denied `Bash`");
}

#[test]
fn a_refusal_is_no_miss() {
    let refusal = r#"init; block '{"type":"text","text":"No."}'; echo '{"type":"result","subtype":"success","stop_reason":"refusal"}'"#;
    Project::new()
        .triggers(&[("taxes", false)])
        .agent(refusal)
        .run()
        .exits(3)
        .says("the model refused");
}
