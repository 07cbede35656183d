use serde_json::{Value, json};

use crate::agent_events::with_captured_skill;
use crate::support::{Project, Server, assert_contains, repository};

fn project(adapter: Value, script: &str) -> Project {
    Project::new()
        .file("adapter.json", adapter.to_string())
        .program("acme", &format!("#!/bin/sh\n{script}"))
        .confined()
}

#[test]
fn the_prompt_is_one_argument_or_stdin_and_never_code() {
    let prompt = "it's $(touch pwned) `x`; {cwd} \"q\"\nline two";
    for (command, script) in [
        (json!(["acme", "--ask={prompt}"]), r#"printf %s "${1#--ask=}""#),
        (json!(["acme"]), "cat"),
    ] {
        let checks = json!([{"type": "output_equals", "value": prompt}, {"type": "file_not_exists", "path": "pwned"}]);
        let project = project(json!({"command": command}), script)
            .evals(json!([{"id": 1, "prompt": prompt, "assertions": checks}]));
        project.skilltest("run --adapter adapter.json").exits(0);
        project.skilltest("run --recordings replay").exits(0);
    }
}

#[test]
fn bmads_adapter_works_as_it_is() {
    let adapter = json!({
        "name": "acme", "description": "A note", "invocation": ["acme", "--dir", "{cwd}", "--ask", "{query}"], "auth_env": "ACME_KEY",
        "transcript": {"format": "file", "path": "log.jsonl"}, "skill_dir": ".acme/skills",
        "load_signal": {"skill_tool": "UseSkill", "read_tool": "Open"}, "env_passthrough": ["ACME_REGION"],
    });
    let script = r#"[ -f "$2/.acme/skills/greeter/SKILL.md" ] && [ ! -e .claude ] && [ -z "$ANTHROPIC_API_KEY" ] || exit 1
say() { echo '{"type":"assistant","message":{"content":['"$1"']}}' >> log.jsonl; }
case $4 in
  Greet*) say '{"type":"tool_use","id":"1","name":"UseSkill","input":{"which":"greeter"}}';;
  Open*) say '{"type":"tool_use","id":"1","name":"Open","input":{"file_path":".acme/skills/greeter/SKILL.md"}}';;
esac
say '{"type":"text","text":"'"$ACME_KEY $ACME_REGION"'"}'"#;
    let project = project(adapter, script)
        .case(json!([{"type": "output_equals", "value": "key north"}]))
        .triggers(&[("Greet Bob", true), ("Open it", true), ("Taxes", false)])
        .env("BMAD_EVAL_ADAPTER", "adapter.json")
        .env("ACME_KEY", "key")
        .env("ACME_REGION", "north");
    assert_eq!(project.run().exits(0).record("eval::1")["attempts"][0]["files"], json!({}));
}

#[test]
fn bmads_harness_works_with_an_agent_that_prints_only_text() {
    let harness = json!({
        "command": ["{root}/tools/acme.sh", "{prompt}"], "skill_dir": ".agents/skills",
        "env": {"ACME_HOME": "~/.acme", "ACME_REGION": "", "ACME_TOKEN": "written-in-the-file"}, "home_files": [".acme/login"],
    });
    let script = r#"#!/bin/sh
case $1 in *Bob) cat .agents/skills/greeter/SKILL.md;; *) echo "$(cat "$ACME_HOME/login") $ACME_REGION $ACME_TOKEN";; esac"#;
    let project = project(harness, "")
        .file("tools/acme.sh", "")
        .program("../project/tools/acme.sh", script)
        .file("../home/.acme/login", "ada")
        .env("ACME_REGION", "north")
        .triggers(&[("Greet Bob", true), ("Taxes", false)])
        .case(json!([{"type": "output_equals", "value": "ada north [ACME_TOKEN]"}]));
    project.skilltest("run --harness adapter.json").exits(0).says("3 passed");
    let unseen = project.case(json!([{"type": "tool_not_used", "tool": "shell"}]));
    unseen.skilltest("run --harness adapter.json").exits(3).says("printed only text");
}

#[test]
fn a_wrapper_around_a_known_agent_keeps_its_events() {
    for agent in ["claude", "codex", "opencode", "gemini"] {
        let events = repository().join(format!("tests/transcripts/{agent}/skill_trigger.jsonl"));
        let project =
            project(json!({"command": ["cat", events], "skill_dir": "./.agents/skills/"}), "")
                .case(json!([{"type": "tool_order", "tools": ["skill", "write"]}]));
        with_captured_skill(project).skilltest("run --adapter adapter.json").exits(0);
    }
}

#[test]
fn silence_a_failure_or_unknown_output_is_no_miss() {
    for (key, script, message) in [
        ("command", "true", "answered with nothing"),
        ("command", "echo 'out of credit'; exit 1", "out of credit"),
        (
            "command",
            r#"echo '{"type":"result","is_error":true,"result":"overloaded"}'"#,
            "overloaded",
        ),
        ("invocation", "echo No.", "no event that skilltest knows"),
    ] {
        let project = project(json!({key: ["acme"]}), script).triggers(&[("Taxes", false)]);
        project.skilltest("run --adapter adapter.json --patience 0.1").exits(3).says(message);
    }
}

#[test]
fn a_conversation_needs_a_resume_command() {
    let case = json!([{"id": 1, "prompt": "one", "user_replies": ["two"], "assertions": [{"type": "output_equals", "value": "again two"}]}]);
    let project = project(json!({"command": ["acme"]}), "echo $1 $(cat)").evals(case);
    project
        .skilltest("run --adapter adapter.json")
        .exits(3)
        .says("give the adapter a `resume` command");
    project.skilltest("run --adapter '{command: [acme], resume: [acme, again]}'").exits(0);
    project.skilltest("run --adapter '{comand: [acme]}'").exits(2).says("unknown field `comand`");
}

#[test]
fn a_script_of_the_project_is_part_of_the_agent() {
    let project = project(json!({"command": ["sh", "{root}/agent.sh"]}), "")
        .file("agent.sh", "echo one")
        .case(json!([{"type": "output_equals", "value": "one"}]));
    project.skilltest("run --adapter adapter.json").exits(0);
    project.write("agent.sh", "echo two");
    project.skilltest("run --adapter adapter.json").exits(1);
}

#[test]
fn the_judge_is_told_that_the_calls_are_unknown() {
    let judge = Server::judge();
    project(json!({"command": ["acme"]}), "echo done")
        .case(json!(["Never pushes"]))
        .server(&judge)
        .skilltest("run --adapter adapter.json");
    assert_contains(&judge.requests()[0].text(), "tool calls and commands were not recorded");
}
