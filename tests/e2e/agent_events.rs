//! Output that was captured from the real agents, played back through their adapters.

use serde_json::{Value, json};

use crate::support::{KEY, Output, Project, repository};

fn play(scenario: &str, prompt: &str) -> Output {
    let events = repository().join(format!("tests/transcripts/claude/{scenario}.jsonl"));
    let case =
        json!([{"id": 1, "prompt": prompt, "expectations": [{"type": "max_turns", "value": 99}]}]);
    Project::new()
        .evals(case)
        .agent(&format!("cat '{}'", events.display()))
        .skilltest("run --patience 0.001")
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
        ("max_turns", "maximum number of turns"),
        ("max_budget", "budget"),
    ] {
        play(scenario, "p").exits(3).says("error (agent): the agent failed").says(cause);
    }
    play("overloaded_retries", "p")
        .exits(3)
        .says("answered 529: overloaded")
        .says("raise `patience`");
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

/// The skill as it was when the output was captured.
pub fn with_captured_skill(project: Project) -> Project {
    let body = "# greeter\nRead names.txt, write card.txt, then run scripts/stamp.sh.\n";
    project.edit("skills/greeter/SKILL.md", "Be brief.\n", body);
    project
}

const OTHERS: [&str; 3] = ["codex", "opencode", "gemini"];

/// A project whose `agent` prints what `script` does, and exits with 0.
fn other(agent: &str, script: &str) -> Project {
    let captured = repository().join("tests/transcripts").join(agent);
    with_captured_skill(Project::new())
        .program(agent, &format!("#!/bin/sh\n[ \"$1\" = --version ] && echo 'cli 1.2.3' && exit\ncd '{}'\n{script}\ntrue", captured.display()))
        .program("rg", "")
        .env("SKILLTEST_AGENT", agent)
        .env("SKILLTEST_MODEL", "some/model")
        .env("OPENAI_API_KEY", "dummy")
        .env("GEMINI_API_KEY", "dummy")
}

#[test]
fn one_vocabulary_holds_on_every_agent() {
    let checks = json!([
        {"type": "tool_order", "tools": ["skill", "read", "write", "shell"]},
        {"type": "tool_used", "tool": "write", "pattern": "card.txt", "max": 1},
        {"type": "skill_loaded"},
        {"type": "output_equals", "value": "Done."},
    ]);
    for (agent, tokens) in OTHERS.into_iter().zip([5250, 6750, 5250]) {
        let script = r#"echo '{"type":"novelty"}'; echo 'a notice'; cat skill_trigger.jsonl"#;
        let output = other(agent, script).case(checks.clone()).run().exits(0);
        let metrics = output.json("greeter/1/metrics.json");
        assert_eq!([&metrics["turns"], &metrics["total_tokens"]], [5, tokens], "{agent}");
        assert_eq!(output.record("eval::1")["attempts"][0]["agent_version"], "1.2.3");
        assert!(output.read("greeter/1/transcript.jsonl").contains("novelty"));
    }
}

#[test]
fn what_is_no_finished_attempt_is_no_miss_on_any_agent() {
    for agent in OTHERS {
        let run = |script| other(agent, script).triggers(&[("taxes", false)]).run();
        run("cat no_trigger.jsonl").exits(0);
        run("cat auth_error.jsonl").exits(3).says("the agent failed").says("authentication_error");
        run("sed '$d' no_trigger.jsonl").exits(3).says("ended without a result");
        run("echo 'Usage: agent'").exits(3).says("stdout: Usage: agent");
    }
    other("gemini", "cat max_turns.jsonl")
        .case(json!([{"type": "skill_loaded"}]))
        .run()
        .exits(3)
        .says("max session turns");
    other("opencode", "cat tool_error.jsonl")
        .triggers(&[("taxes", false)])
        .skilltest("run --max-turns 2")
        .exits(3)
        .says("not done after 2 turns");
}

#[test]
fn a_failure_says_what_the_agent_hides() {
    let miss = |agent, script| other(agent, script).triggers(&[("Greet Ada", true)]).run();
    miss("codex", "cat no_trigger.jsonl").exits(1).says("not their descriptions");
    miss("opencode", "cat subagent.jsonl").exits(3).says("what its subagent did");
    miss("opencode", "cat no_trigger.jsonl").exits(1).never_says("subagent");
}

#[test]
fn codex_loads_a_skill_that_the_prompt_mentions() {
    let project = other("codex", "cat explicit_mention.jsonl");
    project.triggers(&[("Use $greeter, please", true), ("Use $greeter-pro", false)]).run().exits(0);
}

#[test]
fn a_key_that_comes_in_pieces_is_masked_too() {
    let piece =
        |text| json!({"type": "message", "role": "assistant", "content": text, "delta": true});
    let script = format!(
        "echo '{}'; echo '{}'; sed '$!d' no_trigger.jsonl",
        piece(&KEY[..9]),
        piece(&KEY[9..])
    );
    let project =
        other("gemini", &script).without_loads().case(json!([{"type": "max_turns", "value": 1}]));
    project.run().exits(0);
    assert!(!project.read("snapshots/recordings/greeter/eval/1.json").contains(KEY));
}
