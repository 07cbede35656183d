use serde_json::{Value, json};

use crate::support::{Project, assert_contains};

const AGENT: &str = r#"init; load greeter; call Read '{"file_path":"names.txt"}'; call Bash '{"command":"git status"}'
mkdir -p out/empty node_modules/x; printf 'Hello, Ada!\r\nBye\r\n' > out/card.md; echo '{"n": 1}' > data.json
finish '{"status": "ok"}'"#;

/// For each type, arguments that hold and arguments that do not.
fn table() -> Vec<(&'static str, Value, Value)> {
    let (object, array) = (json!({"type": "object"}), json!({"type": "array"}));
    vec![
        ("output_contains", json!({"value": "ok"}), json!({"value": "OK"})),
        ("output_matches", json!({"pattern": "(?i)OK"}), json!({"pattern": "^ok"})),
        ("output_equals", json!({"value": "{\"status\": \"ok\"}\n"}), json!({"value": "ok"})),
        ("output_matches_schema", json!({"schema": object}), json!({"schema": array})),
        (
            "file_contains",
            json!({"path": "out/card.md", "value": "Ada!\nBye"}),
            json!({"path": "out/card.md", "value": "Bob"}),
        ),
        (
            "file_matches",
            json!({"path": "**/*.md", "pattern": "^Bye$"}),
            json!({"path": "out/*.md", "pattern": "^Ada"}),
        ),
        (
            "file_equals",
            json!({"path": "data.json", "value": "{\"n\": 1}"}),
            json!({"path": "data.json", "value": "1"}),
        ),
        ("file_is_json", json!({"path": "data.json"}), json!({"path": "out/card.md"})),
        (
            "file_matches_schema",
            json!({"path": "data.json", "schema": "shape.json"}),
            json!({"path": "data.json", "schema": {"required": ["m"]}}),
        ),
        ("file_exists", json!({"path": "out/empty"}), json!({"path": "card.md"})),
        ("file_exists", json!({"path": "node_modules"}), json!({"path": "*.md"})),
        (
            "tool_used",
            json!({"tool": "Bash", "pattern": "git"}),
            json!({"tool": "Bash", "pattern": "rm"}),
        ),
        (
            "tool_used",
            json!({"tool": "Bash", "input_match": "\"command\":\"git", "max": 1}),
            json!({"tool": "Bash", "min": 0, "max": 0}),
        ),
        ("contains_phrase", json!({"phrase": "OK", "ignore_case": true}), json!({"phrase": "OK"})),
        (
            "content_contains",
            json!({"path": "out/card.md", "pattern": "A.a"}),
            json!({"path": "out/card.md", "pattern": "B.b"}),
        ),
        (
            "content_contains_all",
            json!({"path": "out/card.md", "patterns": ["Ada", "Bye"]}),
            json!({"path": "out/card.md", "patterns": ["Ada", "Bob"]}),
        ),
        (
            "grep_count",
            json!({"path": "out/card.md", "pattern": "e", "expected": 2}),
            json!({"path": "out/card.md", "pattern": "e", "min_expected": 3}),
        ),
        ("files_exist", json!({"paths": ["out", "data.json"]}), json!({"paths": ["out", "gone"]})),
        (
            "file_exists_pattern",
            json!({"path": "out", "pattern": ".md"}),
            json!({"path": "out", "pattern": ".txt"}),
        ),
        (
            "file_count",
            json!({"path": "out", "pattern": "*.md", "expected": 1}),
            json!({"path": "out", "pattern": "*.md", "min_expected": 2}),
        ),
        (
            "regex",
            json!({"target": "trace", "pattern": "git status"}),
            json!({"target": "files", "pattern": "names"}),
        ),
        ("tool_order", json!({"tools": ["Skill", "Bash"]}), json!({"tools": ["Bash", "Read"]})),
        ("skill_loaded", json!({}), json!({"skill": "other"})),
        ("command", json!({"command": "grep -q Ada out/card.md"}), json!({"command": "exit 3"})),
        (
            "command",
            json!({"command": "exit 3", "expect_exit_code": 3}),
            json!({"command": "true", "expect_exit_code": 3}),
        ),
        ("max_turns", json!({"value": 4}), json!({"value": 3})),
        ("max_tokens", json!({"value": 4200}), json!({"value": 4199})),
        ("max_seconds", json!({"value": 600}), json!({"value": 0})),
    ]
}

#[test]
fn every_type_can_pass_and_fail_and_be_negated() {
    let mut checks = vec![
        (json!({"type": "output_is_json"}), true),
        (json!({"type": "output_is_not_json"}), false),
    ];
    let phrases = [
        ("contains 'nope' or contains 'OK'", true),
        ("contains 'ok' and does not contain 'status'", false),
        ("starts with '{' and ends with '}' and is valid JSON", true),
        ("matches regex /^o/k/", false),
        ("has at least 1 lines", true),
        ("has at least 2 lines", false),
    ];
    checks.extend(phrases.map(|(phrase, passes)| (json!(phrase), passes)));
    for (name, holds, fails) in table() {
        for (mut check, passes) in [(holds, true), (fails, false)] {
            check["type"] = name.into();
            checks.push((check.clone(), passes));
            check["type"] = format!("not_{name}").into();
            checks.push((check, !passes));
        }
    }
    let project = Project::new()
        .case(checks.iter().map(|(check, _)| check.clone()).collect())
        .file("skills/greeter/evals/shape.json", r#"{"required": ["n"]}"#)
        .agent(AGENT);
    let grading = project.run().exits(1).json("greeter/1/grading.json");
    assert_eq!(grading["summary"]["total"], checks.len());
    for ((check, passes), verdict) in checks.iter().zip(grading["expectations"].as_array().unwrap())
    {
        assert_eq!(verdict["passed"], *passes, "{check} gave {verdict}");
    }
}

#[test]
fn a_negation_does_not_pass_on_what_was_not_seen() {
    let run = |check| Project::new().case(json!([check])).agent(AGENT).run();
    run(json!({"type": "file_not_contains", "path": "gone.md", "value": "x"}))
        .exits(1)
        .says("there is no `gone.md`");
    run(json!({"type": "command", "command": "no-such-linter", "not": true}))
        .exits(3)
        .says("could not be started");
    run(json!({"type": "file_not_exists", "path": "node_modules/x"})).exits(1);
}

#[test]
fn a_failure_reports_every_failed_check() {
    let yaml = "\
- id: card
  prompt: Greet Ada
  assertions:
  - {type: file_exists, path: card.md}
  - {type: skill_loaded}
  - {type: output_contains, value: Ada, text: The answer names Ada}
";
    let project = Project::new().file("skills/greeter/evals/evals.yaml", yaml).agent(AGENT);
    let output = project.skilltest("run --output out").exits(1);
    let expected = r#"
---- greeter::eval::card ----
failed: expected that `card.md` exists
  --> skills/greeter/evals/evals.yaml:4
   = seen: there is no `card.md`; the agent wrote `data.json`, `out/card.md`, `out/empty`
failed: expected “The answer names Ada”
  --> skills/greeter/evals/evals.yaml:6
   = seen: the output is `{"status": "ok"}`
   = 1 of 3 checks passed
   = model: claude-opus-5-6
   = transcript: out/greeter/card/transcript.jsonl
   = try again: skilltest run --output out --exact --filter greeter::eval::card --recordings refresh
   = rerun: skilltest run --output out --exact --filter greeter::eval::card
"#;
    assert_contains(&output.text, expected);
    project
        .skilltest("run --output out --exact --filter greeter::eval::card")
        .exits(1)
        .says("running 1 test");
}

#[test]
fn every_attempt_of_a_case_must_pass() {
    let project = Project::new()
        .case(json!([{"type": "output_equals", "value": "1"}]))
        .agent("init; finish \"$(wc -l < \"$outside/calls\")\"");
    let output =
        project.skilltest("run --runs 2").exits(1).says("greeter/1/run-2/transcript.jsonl");
    assert_eq!(output.json("greeter/1/run-1/grading.json")["summary"]["pass_rate"], 1.0);
}

#[test]
fn a_trigger_goes_by_its_rate() {
    let every_third =
        "init; [ $(($(wc -l < \"$outside/calls\") % 3)) = 0 ] && load greeter; finish no";
    let project = Project::new().triggers(&[("hello", true), ("taxes", false)]).agent(every_third);
    let output = project
        .skilltest("run --workers 1 --exact-rates")
        .exits(1)
        .says("it did in 1 of 3 attempts, and the rate must be at least 0.5");
    let result = output.json("greeter/triggers-result.json");
    assert_eq!(result["description"], "Does what a greeter does.");
    for (row, (query, pass)) in
        result["results"].as_array().unwrap().iter().zip([("hello", false), ("taxes", true)])
    {
        let seen =
            ["query", "trigger_rate", "triggers", "runs", "pass"].map(|key| row[key].clone());
        assert_eq!(json!(seen), json!([query, 1.0 / 3.0, 1, 3, pass]));
    }
    project
        .skilltest("run --workers 1 --exact-rates --trigger-threshold 0.3")
        .has("hello", "passed")
        .has("taxes", "failed");
}

#[test]
fn siblings_can_compete() {
    let project = Project::new().skill("skills/rival").triggers(&[("hello", true)]).agent(
        "init; if [ -d .claude/skills/rival ]; then load rival; finish hi; else load greeter; fi",
    );
    project.run().exits(0);
    project.skilltest("run --competitors siblings").exits(1).says("the agent loaded `rival`");
    project.skilltest("run --competitors rivel").exits(3).says("did you mean `rival`?");
}

#[test]
fn a_negation_that_may_name_the_wrong_thing_gets_a_warning() {
    let run = |check: Value| Project::new().case(json!([check])).agent(AGENT).run();
    for check in [
        json!({"type": "tool_not_used", "tool": "Bahs"}),
        json!({"type": "tool_used", "tool": "Bahs", "min": 0, "max": 0}),
        json!({"type": "not_tool_order", "tools": ["Read", "Bahs"]}),
    ] {
        run(check).exits(0).says("`Bahs` was never called, but `Bash` was");
    }
    run(json!({"type": "skill_not_loaded", "skill": "greter"}))
        .exits(0)
        .says("no skill `greter` was staged");
    run(json!({"type": "skill_not_loaded", "skill": "greeter"})).exits(1).never_says("was staged");
    run(json!({"type": "tool_not_used", "tool": "Write"})).exits(0).never_says("warning");
}

#[test]
fn a_failure_of_a_skills_namesake_is_not_put_down_to_loading() {
    let suite = json!([{"prompt": "Hi", "checks": ["contains 'Bye'"]}]).to_string();
    let project = Project::new().skill("team/greeter").file("team/greeter/evals/evals.json", suite);
    let project = project.agent("init; load greeter; finish Hello");
    project.run().exits(1).says("greeter@").never_says("never loaded");
}
