//! An eval case tests its skill, so the skill has to load.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Answer, Project, Server, assert_contains};

const NEVER_LOADED: &str = "the agent never loaded the skill, so this attempt did not test it";

fn says_hello() -> Value {
    json!({"type": "output_contains", "value": "Hello"})
}

/// Its agent gives the right answer without the skill.
fn unaided() -> Project {
    Project::new().strict_agent("init; finish Hello").case(json!([says_hello()]))
}

#[test]
fn a_case_whose_skill_never_loaded_fails_live_and_on_replay() {
    let project = unaided();
    let run = project.run().exits(1);
    assert_snapshot!(run.steady(run.record("")["message"].as_str().unwrap()), @"
    failed: expected that the skill is loaded
      --> skills/greeter/evals/evals.json:4
       = seen: the agent never loaded the skill, so this attempt did not test it; if the prompt assumes a loaded skill, set `preload_skill: true`
       = 1 of 2 checks passed
       = model: claude-opus-5-6
       = transcript: .skilltest/runs/[RUN]/greeter/1/transcript.jsonl
       = try again: skilltest run --exact --filter greeter::eval::1 --recordings refresh
       = rerun: skilltest run --exact --filter greeter::eval::1
    ");
    project.skilltest("run --recordings replay --min-score 0.1").exits(1).says(NEVER_LOADED);
    project.skilltest("run --recordings replay --require-load=false").exits(0).never_says("load");
}

#[test]
fn a_load_adds_no_check_and_a_failed_load_is_none() {
    let run = |script| unaided().strict_agent(script).run().outcomes();
    assert_eq!(run("init; load greeter; finish Hello"), "pass: the output contains `Hello`\n");
    assert_contains(&run("init; load greeter true; finish Hello"), "FAIL: the skill is loaded");
    assert_contains(&run("init; load other; finish Hello"), "FAIL: the skill is loaded");
}

#[test]
fn only_a_case_that_expects_no_load_of_its_own_skill_is_excused() {
    let never =
        |pattern| json!({"type": "tool_used", "tool": "Skill", "pattern": pattern, "max": 0});
    let cases = [
        (json!({"should_trigger": false}), "passed"),
        (json!({"expected_skill": "helper"}), "passed"),
        (json!({"assertions": [{"type": "skill_not_loaded"}]}), "passed"),
        (json!({"assertions": [{"type": "skill_not_loaded", "skill": "greeter"}]}), "passed"),
        (json!({"assertions": [never("greeter")]}), "passed"),
        (json!({"assertions": [never("third")]}), "failed"),
        (json!({"assertions": [{"type": "skill_not_loaded", "skill": "third"}]}), "failed"),
        (json!({"assertions": [{"type": "skill_loaded", "skill": "helper"}]}), "failed"),
        (json!({"assertions": [{"type": "tool_not_used", "tool": "run_skill"}]}), "failed"),
        (json!({"assertions": [{"type": "skill_loaded", "weight": 0}]}), "failed"),
    ];
    let case = |(id, (keys, _)): (usize, &(Value, &str))| {
        let mut case = keys.clone();
        (case["id"], case["prompt"]) = (id.into(), "Greet Ada".into());
        case["expectations"] = json!([says_hello()]);
        case
    };
    let run = Project::new()
        .skill("skills/helper")
        .strict_agent("init; load helper; finish Hello")
        .evals(cases.iter().enumerate().map(case).collect())
        .run();
    for (id, (keys, status)) in cases.iter().enumerate() {
        assert_eq!(run.record(&format!("eval::{id}"))["status"], *status, "{keys}\n{}", run.text);
    }
}

#[test]
fn a_case_that_checks_the_load_itself_is_told_once() {
    let run = unaided().case(json!([{"type": "skill_loaded"}])).run();
    assert_eq!(run.outcomes(), "FAIL: the skill is loaded\n");
}

#[test]
fn an_agent_of_plain_text_needs_no_load_and_a_gap_is_an_error() {
    unaided()
        .program("plain", "#!/bin/sh\necho Hello")
        .file("skilltest.yaml", "adapter: {command: [plain]}")
        .run()
        .exits(0);
    unaided()
        .strict_agent(r#"init; echo '{"type":"assistant",'; finish Hello"#)
        .run()
        .exits(3)
        .says("unknown whether the skill was loaded");
}

#[test]
fn a_baseline_without_the_skill_needs_no_load() {
    let agent = "init; [ -d .claude/skills/greeter ] && load greeter; finish Hello";
    let run = unaided().strict_agent(agent).skilltest("run --baseline without").exits(0);
    let verdicts = &run.record("")["baseline"]["attempts"][0]["verdicts"];
    assert_eq!(verdicts.as_array().unwrap().len(), 1, "{verdicts}");
}

#[test]
fn a_case_of_a_plugin_needs_any_skill_unless_the_plugin_has_other_parts() {
    let plugin = |script: &str| {
        Project::new()
            .skill("skills/helper")
            .strict_agent(&format!("{script}; finish Hello"))
            .file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#)
            .file("evals/card/prompt.md", "Greet Ada")
            .file("evals/card/graders/a.md", "---\ntype: regex\n---\nHello")
    };
    plugin("load cards:helper").run().exits(0);
    plugin("true").run().exits(1).says("one of the skills is loaded");
    plugin("true").file("commands/card.md", "Write a card").run().exits(0);
}

#[test]
fn preloading_invokes_the_skill_and_counts_in_a_recording() {
    let project = unaided();
    project.run().exits(1);
    project.skilltest("run --preload-skill").exits(0);
    assert_eq!(project.calls(), ["Greet Ada", "/greeter Greet Ada"]);
    project.skilltest("run --preload-skill --recordings replay").exits(0);
    project.skilltest("run --recordings replay").exits(3).says("was preloaded, and no longer is");
}

#[test]
fn an_agent_with_no_command_for_the_skill_gets_its_text_and_depends_on_it() {
    let project = unaided()
        .strict_agent(r#"init; finish "$prompt""#)
        .file(
            "skills/greeter/SKILL.md",
            "---\ndescription: d\nuser-invocable: false\n---\nSay Hello.",
        )
        .env("SKILLTEST_PRELOAD_SKILL", "true");
    let attempt = project.run().exits(0).record("")["attempts"][0].take();
    assert_snapshot!(attempt["output"].as_str().unwrap(), @"
    Follow the skill `greeter`, whose files are in `.claude/skills/greeter`.

    <skill>
    Say Hello.
    </skill>

    Greet Ada
    ");
    assert_eq!(attempt["skills_loaded"], json!(["greeter"]));
    project.edit("skills/greeter/SKILL.md", "Hello", "Bye");
    project.run().exits(1);
}

#[test]
fn a_case_that_expects_no_load_is_never_preloaded() {
    let server = Server::start(|_| Answer::text("Hello"));
    let case = json!([{"id": 1, "prompt": "Add 2", "should_trigger": false, "assertions": [says_hello()]}]);
    let project = Project::new().server(&server).evals(case);
    project.skilltest("run --agent builtin --preload-skill").exits(0);
    assert!(!server.requests()[0].body.to_string().contains("Be brief."));
}

#[test]
fn a_format_whose_runner_preloads_the_skill_does_so_here() {
    let prompts = |files: &[(&str, &str)]| {
        let project = Project::new().strict_agent("init; finish Hello");
        for (file, content) in files {
            project.write(&format!("skills/greeter/evals/{file}"), content);
        }
        project.run();
        project.calls()
    };
    let waza = |config: &str, expected: &str| {
        let task = format!("{{id: a, inputs: {{prompt: Hi}}, expected: {{{expected}}}}}");
        prompts(&[("eval.yaml", &format!("config: {{{config}}}\ntasks: [{task}]"))])
    };
    assert_eq!(waza("", "output_contains: [Hello]"), ["/greeter Hi"]);
    assert_eq!(waza("inject_skill_body: false", "output_contains: [Hello]"), ["Hi"]);
    assert_eq!(waza("", "should_trigger: true"), ["Hi"]);
    let criteria = r#"{"checklist": [{"name": "Is kind"}]}"#;
    assert_eq!(prompts(&[("a/task.md", "Hi"), ("a/criteria.json", criteria)]), ["/greeter Hi"]);
}

#[test]
fn a_result_that_shows_a_skill_is_a_load_and_a_command_that_names_it_is_none() {
    let loaded = |command: &str, is_error: bool, result: &str| {
        let input = json!({"command": command});
        let project = unaided()
            .file("skills/greeter/SKILL.md", "---\ndescription: Greets.\n---\nBow, then wave.\n")
            .strict_agent(&format!(
                "init; call Bash '{input}' {is_error} '{result}'; finish Hello"
            ));
        project.run().record("")["attempts"][0]["skills_loaded"] == json!(["greeter"])
    };
    assert!(loaded("./show", false, "1 Bow, then wave."));
    assert!(loaded("./show; false", true, "Bow, then wave."));
    assert!(!loaded("head -n 2 .claude/skills/greeter/SKILL.md", false, "description: Greets."));
}
