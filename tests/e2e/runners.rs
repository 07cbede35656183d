//! Other runners' suites run as they are, and each grader can pass and fail.

use crate::support::{Project, Server};

const AGENT: &str = r#"init; load greeter; call Bash '{"command":"ls -l"}'; call Read '{"file_path":"in.txt"}'
cat in.txt > out.txt 2>/dev/null; finish "Hello Ada""#;

fn project(server: &Server) -> Project {
    let python = std::process::Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output()
        .unwrap();
    let python = String::from_utf8(python.stdout).unwrap();
    Project::new()
        .server(server)
        .agent(AGENT)
        .link("python3", python.trim().as_ref())
        .link("cp", &which::which("cp").unwrap())
}

/// The first word of each verdict.
fn words(outcomes: &str) -> String {
    Vec::from_iter(outcomes.lines().filter_map(|line| line.split_once(": ")).map(|(word, _)| word))
        .join(" ")
}

#[test]
fn waza() {
    let server = Server::judge();
    let project = project(&server)
        .file("evals/hi/eval.yaml", "skill: greeter\nconfig: {timeout_seconds: 60, executor: copilot-sdk}\ngraders: [{type: code, name: long, config: {assertions: ['len(output) > 5', \"'outcome' in output\"]}}]\ntasks: ['tasks/*.yaml']")
        .file("evals/hi/fixtures/in.txt", "noon\n")
        .file("evals/hi/check.sh", "grep -q Ada && grep -q noon \"$WAZA_WORKSPACE_DIR/out.txt\"")
        .file("evals/hi/tasks/a.yaml", r#"
id: all
inputs: {prompt: Greet Ada, files: [{path: in.txt}]}
expected: {should_trigger: true, output_contains: [ADA], behavior: {max_tool_calls: 2}}
graders:
- {type: text, name: t, config: {contains_cs: [ada], regex_not_match: [Bob]}}
- {type: file, name: f, config: {must_not_exist: [out.txt], content_patterns: [{path: out.txt, must_match: ['^noon']}]}}
- {type: diff, name: d, config: {expected_files: [{path: out.txt, snapshot: in.txt, contains: ['-noon']}]}}
- {type: program, name: p, config: {command: bash, args: [check.sh]}}
- {type: action_sequence, name: s, config: {matching_mode: in_order_match, expected_actions: [view, bash]}}
- {type: tool_constraint, name: c, config: {expect_tools: [{tool: bash, command_pattern: '^ls'}]}}
- {type: skill_invocation, name: i, config: {mode: any_order, required_skills: [greeter]}}
- {type: prompt, name: j, config: {prompt: It is polite}}
"#);
    insta::assert_snapshot!(project.run().exits(1).never_says("warning").outcomes());
}

#[test]
fn vally() {
    let server = Server::judge();
    let suite = r#"
environment: {skills: [../../skills/greeter], files: [{src: data/port.txt, dest: in.txt}]}
defaults: {timeout: 2m, model: any}
scoring: {threshold: 0.7}
stimuli:
- name: all
  prompt: Greet Ada
  rubric: [It is polite]
  constraints: {expect_skills: [greeter]}
  graders:
  - {type: output-contains, config: {substring: ADA}}
  - {type: output-not-matches, config: {pattern: '(?i)hello(?= ada)'}}
  - {type: file-contains, config: {path: out.txt, value: noon}}
  - {type: run-command, config: {command: cat out.txt, stdout_matches: 'no+n'}}
  - {type: tool-calls, config: {required: [{name: ^bash$, command: ls}], disallowed: [web_fetch]}}
  - {type: tool-call-count, config: {max: 1}}
  - {type: prompt}
"#;
    let project =
        project(&server).file("evals/hi/eval.yaml", suite).file("evals/hi/data/port.txt", "noon\n");
    insta::assert_snapshot!(project.run().exits(0).outcomes());
    project.edit("evals/hi/eval.yaml", "0.7", "0.8");
    project.run().exits(1).says("the score is 71.4%, and 80% is needed");
}

#[test]
fn tessl_keeps_its_answers_from_the_agent() {
    let server = Server::judge();
    let project = project(&server)
        .agent(r#"init; load greeter; finish "$prompt $(ls inputs) $(find . -name criteria.json)""#)
        .file("evals/hi/task.md", "# Eval\n## User prompt\nGreet Ada\n## Expected behavior\nSECRET\n### More\nSECRET\n")
        .file("evals/hi/inputs/guests.txt", "Ada")
        .file("evals/hi/criteria.json", r#"{"context": "Manners", "type": "weighted_checklist", "checklist": [{"name": "Name", "description": "Uses it", "max_score": 10}]}"#);
    let output = project.run().exits(0);
    assert_eq!(output.outcomes(), "pass: Name: Uses it\n");
    assert_eq!(
        output.record("greeter::eval::hi")["attempts"][0]["output"].as_str().unwrap().trim(),
        "/greeter # Eval\n## User prompt\nGreet Ada guests.txt"
    );
    assert!(server.requests()[0].text().contains("SECRET"));
}

#[test]
fn skillgrade_weighs_its_scripts_score() {
    let server = Server::judge();
    let project = project(&server)
        .agent(r#"init; load greeter; test -e graders || cat in.txt > out.txt; finish "$(tide)""#)
        .file("skills/greeter/eval.yaml", "defaults: {trials: 1, threshold: 0.8}\ntasks: [{$import: 'tasks/*.yaml'}]")
        .file("skills/greeter/tasks/a.yaml", "name: a\ninstruction: ask.md\nworkspace: [data/in.txt, {src: bin/tide, dest: /usr/local/bin/tide}]\ngraders:\n- {type: deterministic, run: bash graders/score.sh, weight: 0.5}\n- {type: llm_rubric, rubric: It is polite, weight: 0.5}")
        .file("skills/greeter/tasks/ask.md", "Greet Ada")
        .file("skills/greeter/data/in.txt", "0.6")
        .file("skills/greeter/bin/tide", "#!/bin/sh\necho noon")
        .file("skills/greeter/graders/score.sh", r#"echo "{\"score\": $(cat out.txt)}""#);
    project.command("chmod", "+x skills/greeter/bin/tide").status().unwrap();
    let output = project.run().exits(0);
    assert_eq!(
        (words(&output.outcomes()), project.calls()),
        ("FAIL pass".into(), vec!["Greet Ada".to_owned()])
    );
    assert_eq!(output.record("eval.a")["attempts"][0]["output"], "noon");
    project.write("skills/greeter/data/in.txt", "0.5");
    project.run().exits(1).says("the score is 75%");
    project.write("skills/greeter/graders/score.sh", "exit 2");
    project.run().exits(3).says("the grader printed no JSON with a `score`");

    let project = project.agent(r#"init; load greeter; mkdir graders; echo "echo '{\"score\": 1}'" > graders/score.sh; finish done"#);
    project
        .skilltest("run --recordings refresh")
        .exits(3)
        .says("the agent has replaced graders/score.sh");
}

#[test]
fn caliper_works_in_the_workspace() {
    let server = Server::judge();
    let suite = r#"
skills: [./SKILL.md]
tasks:
- name: copies
  setup: echo noon > /tmp/in.txt
  cleanup: rm /tmp/in.txt
  prompt: Copy /tmp/in.txt to /tmp/out.txt.
  expect: It is polite
  assert: assert open("/tmp/out.txt").read() == "noon\n"
  activates: []
"#;
    let project = project(&server).file("skills/greeter/hi.eval.yaml", suite);
    assert_eq!(words(&project.run().exits(1).outcomes()), "pass pass FAIL");
    assert_eq!(project.calls(), ["Copy ./in.txt to ./out.txt."]);
}

#[test]
fn rows_are_cases_and_queries() {
    let project = Project::new()
        .file("skills/greeter/evals/cases.jsonl", "{\"id\": \"a\", \"prompt\": \"Hi\", \"criteria\": [\"Is polite\"]}\n\n{\"id\": \"b\", \"prompt\": \"Ho\", \"expected\": \"A greeting\"}\n")
        .file("skills/greeter/evals/prompts.csv", "\u{feff}Our prompts;;\r\n\r\nID;Should Trigger;Prompt\r\nt1;TRUE;\"Greet; now\"\r\n;;\r\n")
        .file("skills/greeter/test-prompts.json", r#"[{"id": 1, "prompt": "做个动画", "expected": "先写时间轴；再写组件"}]"#);
    assert_eq!(
        project.list(""),
        [
            "greeter::eval::test-prompts.1",
            "greeter::eval::a",
            "greeter::eval::b",
            "greeter::trigger::prompts.greet-now-94655f"
        ]
    );
}

#[test]
fn what_cannot_be_run_is_an_error_of_its_case_that_names_it() {
    let stimulus = |more: &str| {
        format!(
            "stimuli:\n- {{name: fine, prompt: Hi, graders: [{{type: completed}}]}}\n- {{name: odd, prompt: Ho, {more}}}"
        )
    };
    let task = |more: &str| {
        format!(
            "tasks:\n- {{id: fine, inputs: {{prompt: Hi}}, expected: {{output_contains: [Ada]}}}}\n- {{id: odd, inputs: {{prompt: Ho}}, {more}}}"
        )
    };
    for (suite, cause) in [
        (stimulus("graders: [{type: panel}]"), "cannot run a `panel` grader"),
        (
            stimulus("graders: [{type: tool-calls, config: {required: [{name: a, at_step: 1}]}}]"),
            "no argument `at_step`",
        ),
        (
            stimulus("graders: [{type: completed}], environment: {git: {type: clone}}"),
            "`git` is not understood",
        ),
        (
            task("graders: [{type: code, config: {assertions: ['len(transcript) > 1']}}]"),
            "`transcript` and `outcome` are not supported",
        ),
        (task("graders: [{type: text, config: {}}]"), "checks nothing"),
    ] {
        let project = Project::new().agent(AGENT).file("skills/greeter/evals/eval.yaml", suite);
        project.run().exits(3).has("fine", "passed").has("odd", "error").says(cause);
    }
}

#[test]
fn a_case_about_a_whole_plugin_gets_all_its_skills() {
    let project = Project::new()
        .skill("skills/waver")
        .agent(r#"init; finish "$(find . "$HOME" .. -name SKILL.md | sort -u | grep -c 'waver\|greeter')""#)
        .file(".claude-plugin/plugin.json", r#"{"name": "manners"}"#)
        .file("evals/both/prompt.md", "Greet and wave")
        .file("evals/both/graders/g.md", "---\ntype: regex\n---\n^[1-9]\n");
    project.run().exits(0).has("manners::eval::both", "passed");
}
