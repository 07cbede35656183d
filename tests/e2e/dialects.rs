//! The formats and layouts that people have, each in a fixture of our own.

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_contains};

const CASE: &str = r#"[{"id": 1, "prompt": "p", "expectations": ["e"]}]"#;

/// Each test as `kind prompt checks-or-label`.
fn read(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let rows = Project::new().file(&format!("skills/greeter/evals/{name}"), content).list("--json");
    let summary = |row: Value| {
        format!(
            "{} {} {}",
            row["kind"].as_str().unwrap(),
            row["prompt"],
            if row["kind"] == "eval" { &row["checks"] } else { &row["should_trigger"] }
        )
    };
    rows.iter().map(|row| summary(serde_json::from_str(row).unwrap())).collect()
}

#[test]
fn cases_in_every_dialect() {
    for (name, content, expected) in [
        (
            "cases.json",
            r#"{"cases": [{"id": "a", "state_prefix": "[so far] ", "input": "p", "rubric": ["a", "b"]}]}"#,
            r#"eval "[so far]\n\np" 2"#,
        ),
        (
            "evals.json",
            r#"{"question": "p", "ground_truth": "g", "expected_behavior": ["a"], "must_not": ["b"]}"#,
            r#"eval "p" 2"#,
        ),
        (
            "eval.yml",
            "scenarios:\n- {name: A b, prompt: p, assertions: [{type: exit_success}], rubric: [a]}",
            r#"eval "p" 2"#,
        ),
        (
            "x.json",
            r#"{"anything": [{"query": "p", "expected": ["word"], "expected_output": "o"}]}"#,
            r#"eval "p" 1"#,
        ),
        (
            "evals.json",
            r#"[{"task": "p", "assertions": [{"type": "contains", "description": "d"}, {"name": "n", "text": "t"}]}]"#,
            r#"eval "p" 2"#,
        ),
        (
            "triggers.json",
            r#"[{"prompt": "p", "should_trigger": false, "quality_checks": ["a"]}]"#,
            r#"eval "p" 1"#,
        ),
    ] {
        assert_eq!(read(name, content), [expected], "{content}");
    }
}

#[test]
fn triggers_in_every_dialect() {
    for content in [
        r#"{"evals": [{"prompt": "a", "should_trigger": "true"}, {"prompt": "b", "shouldTrigger": "no"}]}"#,
        r#"{"queries": [{"q": "a", "expect": "trigger"}, {"q": "b", "expect": "no-trigger"}]}"#,
        r#"{"should_trigger": ["a"], "near_neighbor": [{"text": "b"}], "negative_patterns": ["c"]}"#,
    ] {
        assert_eq!(
            read("evals.json", content),
            [r#"trigger "a" true"#, r#"trigger "b" false"#],
            "{content}"
        );
    }
}

#[test]
fn files_as_people_save_them() {
    let clean = "[{\"id\": 1, \"prompt\": \"é\\n\", \"timeout\": 60,\n\"expectations\": [\"e\"]}]";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace("prompt", "Prompt").replace("60", "\"1m\""),
        format!("// note\n{}", clean.replace("]}]", ",] /* end */,},]")),
    ];
    for content in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read("evals.json", content), read("evals.json", clean));
    }
    let project = Project::empty()
        .file("mes compétences/a b/skill.md", "\u{feff}---\r\nName: café crème\r\n---\r\n")
        .file("mes compétences/a b/evals/Evals.YML", CASE);
    assert_eq!(project.list(""), ["café-crème::eval::1"]);
}

#[test]
fn a_suite_finds_its_skill() {
    let two = || Project::new().skill(".agents/skills/other");
    for path in [
        "tests/plugin/other/eval.json",
        "testing/other/evals/eval.json",
        "misc/skill-evals/other/deep/eval.json",
    ] {
        assert_eq!(two().file(path, CASE).list(""), ["other::eval::eval.1"], "{path}");
    }
    assert_eq!(two().file("evals/other-evals.json", CASE).list(""), ["other::eval::other-evals.1"]);
    assert_eq!(
        two()
            .file("evals/evals.json", format!(r#"{{"skill_name": "other", "evals": {CASE}}}"#))
            .list(""),
        ["other::eval::1"]
    );
    assert_eq!(Project::new().file("tests/evals/evals.json", CASE).list(""), ["greeter::eval::1"]);
    two()
        .file("evals/evals.json", CASE)
        .run()
        .exits(2)
        .says("no skill owns this suite, so it is not run\n  --> evals/evals.json");
    let both = Project::new()
        .file("skills/greeter/evals/evals.json", CASE)
        .file("evals/greeter/evals.json", CASE);
    assert_eq!(both.list(""), ["greeter::eval::1", "greeter::eval::evals-greeter.1"]);
}

#[test]
fn results_schemas_and_fixtures_are_not_run() {
    let project = Project::new()
        .case(json!(["e"]))
        .file(
            "skills/greeter/evals/trigger_report.json",
            r#"[{"query": "q", "should_trigger": true}]"#,
        )
        .file(
            "skills/greeter/evals/last.json",
            r#"{"results": [{"query": "q", "should_trigger": true, "trigger_rate": 1}]}"#,
        )
        .file("skills/greeter/evals/evals.schema.json", r#"{"type": "object"}"#)
        .file("skills/greeter/tests/vectors.json", r#"[{"input": "1", "expected": "2"}]"#)
        .file("tests/parser/test_cases.json", "[broken on purpose")
        .skill("skills/greeter/evals/fixtures/sample")
        .file("skills/greeter/evals/fixtures/sample/evals/evals.json", CASE);
    assert_eq!(project.list("--lint on"), ["greeter::eval::1", "greeter::lint"]);
    project
        .file("skills/greeter/evals/more-evals.jsonl", "{}")
        .run()
        .says("this entry asks the agent nothing");
}

#[test]
fn a_routing_set_has_every_skill_compete() {
    let matrix = json!([
        {"query": "one", "expect": "greeter"},
        {"query": "two", "expect": "greeter", "also_ok": ["rival"]},
        {"query": "three", "expect": null},
        {"query": "four", "expect": "rivel"},
    ]);
    let project = Project::new()
        .skill("other/rival")
        .file("evals/suites/all/trigger-matrix.json", matrix.to_string());
    let output = project
        .agent("init; [ -d .claude/skills/rival ] && load rival; finish done")
        .run()
        .exits(1);
    let output = output
        .has("greeter::trigger::trigger-matrix.one", "failed")
        .has("two", "passed")
        .has("all::trigger::trigger-matrix.three", "failed");
    output.has("four", "error").says("did you mean `rival`?");
}

#[test]
fn inputs_in_every_form_are_staged() {
    let files = json!([{"from": "alt/config.toml", "to": "_bmad/config.toml"}, {"path": "note.txt", "content": "inline"}, "data"]);
    let seen = "./.claude/skills/greeter/SKILL.md\n./.claude/skills/helper/SKILL.md\n./_bmad/config.toml\n./data/a.csv\n./note.txt\n./set.txt";
    let setup = json!({"files": [{"path": "set.txt", "content": ""}]});
    let case = |files| json!([{"id": 1, "input": "p", "files": files, "skills": ["helper"], "setup": setup, "rubric": [{"type": "output_equals", "value": seen}]}]);
    let project = Project::new()
        .skill("lib/helper")
        .file("alt/config.toml", "")
        .file("skills/greeter/data/a.csv", "")
        .file("skills/greeter/data/gold.md", "")
        .file("../secret.txt", "")
        .agent("init; rm -r .claude/skills/greeter/data; finish \"$(find . -type f ! -path './.git/*' | sort)\"")
        .evals(case(files));
    project.run().exits(0);
    let project = project.evals(case(json!([{"path": "../x", "content": ""}])));
    project.run().exits(3).says("`../x` is not a path inside the workspace");
    project
        .evals(case(json!([{"from": "../secret.txt", "to": "x"}])))
        .run()
        .exits(3)
        .says("lies outside the project");
}

#[test]
fn a_key_that_would_change_a_case_is_reported_and_a_note_is_not() {
    let run = |key: &str, value: Value| {
        let case =
            json!({"id": 1, "prompt": "p", "assertions": [{"type": "exit_success"}], key: value});
        Project::new().evals(json!([case])).agent("init; load greeter; finish done").run()
    };
    run("expectatons", json!(["x"])).exits(3).says("did you mean `expectations`?");
    run("prep", json!("repo")).exits(3).says("`prep` is not supported").says("`files`");
    run("history_file", json!(["yes"])).exits(3).says("`user_replies`");
    run("category", json!("smoke")).exits(0).never_says("warning");
    run("expected_skill", json!(null))
        .exits(1)
        .says("failed: expected that the skill is not loaded");
    for (check, message) in [
        (
            json!({"type": "tool_used", "tool": "Bash", "input": "git"}),
            "`tool_used` has no argument `input`",
        ),
        (
            json!({"type": "file_contain", "path": "a", "value": "b", "text": "t"}),
            "did you mean `file_contains`?",
        ),
        (json!({"type": "output_contains", "value": 1.5}), "put this number in quotes"),
        (json!("matches regex /(/"), "invalid pattern"),
    ] {
        Project::new().case(json!([check])).run().exits(3).says(message);
    }
}

#[test]
fn an_entry_without_a_request_says_what_to_write() {
    for (entry, hint) in [
        (json!({"query": "", "should_trigger": true}), "write the user's request in `query`"),
        (json!({"qeury": "q", "should_trigger": true}), "is `qeury` meant to be `query`?"),
        (json!({"should_trigger": true}), "give it a `prompt` or a `query`"),
    ] {
        Project::new().evals(json!([entry])).run().exits(3).says(hint);
    }
}

#[test]
fn broken_criteria_fail_to_load() {
    let project = Project::new().file("skills/greeter/evals/criteria.yaml", "criteria: [");
    assert_eq!(project.list(""), ["greeter::load::criteria.yaml"]);
}

#[test]
fn claude_plugin_eval_cases_run() {
    let (judge, case) = (Server::judge(), "plugin/evals/says hello");
    let project = Project::empty()
        .skill("plugin/skills/greeter")
        .file(&format!("{case}/prompt.md"), "---\ntimeout_seconds: 60\ntags: [a]\n---\nGreet Ada\n")
        .file(&format!("{case}/graders/fired.md"), "---\ntype: tool_used\ntool: Skill\ninput_match: '\"skill\"\\s*:\\s*\"greeter\"'\n---\n")
        .file(&format!("{case}/graders/kind.md"), "---\ntype: llm\nweight: 2\n---\nIs kind\n")
        .file(&format!("{case}/graders/quiet.md"), "---\ntype: regex\npattern: SORRY\nflags: i\nmatch: not_contains\n---\n")
        .file(&format!("{case}/graders/tidy.md"), "---\ntype: file_exists\npath: '*.tmp'\nexists: false\n---\n")
        .file("plugin/evals/yaml/case.yaml", "execution: {prompt: Hi}\ngraders: [{type: tool_order, before: Skill, after: Bash}]")
        .server(&judge)
        .agent("init; load greeter; call Bash '{}'; finish sorry");
    let output = project
        .run()
        .exits(1)
        .has("greeter::eval::yaml", "passed")
        .says("graders/quiet.md:2")
        .says("3 of 4 checks passed");
    assert_eq!(output.record("says-hello")["prompt"], "Greet Ada");
    assert_eq!(judge.requests()[0].checks(), ["Is kind"]);
}

#[test]
#[cfg(target_os = "linux")]
fn hostile_files_are_refused_within_512_mib() {
    let aliases: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let wide = format!("a: &a [{}]\nb: [{}]", "1,".repeat(1500), "*a,".repeat(1500));
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(1500));
    for (name, content, limit) in [
        ("evals.json", " ".repeat(17 << 20), "max_file_bytes"),
        ("evals.json", "[".repeat(1 << 20), "max_depth"),
        ("evals.yaml", "[".repeat(1 << 20), "max_depth"),
        ("evals.yaml", "- ".repeat(5000), "max_depth"),
        ("evals.yaml", format!("a0: &a0 x\n{aliases}"), "max_nodes"),
        ("evals.yaml", wide, "max_nodes"),
        ("evals.yaml", long, "max_file_bytes"),
    ] {
        let project = Project::new().file(&format!("skills/greeter/evals/{name}"), content);
        let mut capped = project.command("/bin/sh", "-c 'ulimit -v 524288; exec \"$0\" list'");
        assert_contains(
            &crate::support::Output::of(capped.arg(env!("CARGO_BIN_EXE_skilltest"))).exits(0).text,
            limit,
        );
    }
}
