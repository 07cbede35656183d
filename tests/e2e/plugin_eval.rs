//! One plugin goes through the real `claude plugin eval` and through skilltest.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Server};

/// Each grader's name, its keys, its body, and whether the scripted attempt meets it. They are in the
/// order of their names. The scripted judges pass what speaks of manners.
const GRADERS: &[(&str, &str, &str, bool)] = &[
    ("baseline-no", "type: baseline\nbaseline_file: reference.jsonl", "It rhymes as often", false),
    (
        "baseline-yes",
        "type: baseline\nbaseline_file: reference.jsonl",
        "Its MANNERS are as good",
        true,
    ),
    ("exists-absent", "type: file_exists\npath: '*.pdf'\nexists: false", "", true),
    ("exists-scaffolded", "type: file_exists\npath: guests.txt", "", false),
    ("exists-yes", "type: file_exists\npath: '*.md'", "", true),
    ("llm-file", "type: llm\nfocus: {source: file, path: card.md}", "The card shows MANNERS", true),
    ("llm-no", "type: llm\nweight: 2", "It rhymes", false),
    ("order-no", "type: tool_order\nbefore: Write\nafter: Read", "", false),
    (
        "order-yes",
        "type: tool_order\nbefore: {tool: Read, input_match: guests}\nafter: Write",
        "",
        true,
    ),
    (
        "regex-anchor",
        "type: regex\npattern: ^Ada\ntarget: {source: file, path: card.md}",
        "",
        false,
    ),
    ("regex-body", "type: regex\nflags: i", "DONE", true),
    (
        "regex-count",
        "type: regex\npattern: Ada\nmatch: 'count:2'\ntarget: {source: file, path: card.md}",
        "",
        true,
    ),
    ("regex-files", "type: regex\npattern: guests\ntarget: files", "", false),
    ("regex-look", "type: regex\npattern: '(?<!Un)Done(?=\\.)'", "", true),
    ("regex-mock", "type: regex\npattern: Ada likes tea\ntarget: mock_calls", "", true),
    ("regex-not", "type: regex\npattern: Done\nmatch: not_contains", "", false),
    ("regex-scaffold", "type: regex\npattern: Grace Hopper\ntarget: trace", "", true),
    ("used-input", "type: tool_used\ntool: Write\ninput_match: letter", "", false),
    ("used-never", "type: tool_used\ntool: Bash\nmin: 0\nmax: 0", "", true),
    ("used-skill", "type: tool_used\ntool: Skill", "", true),
];

#[test]
#[ignore = "needs Claude Code"]
fn every_grader_gets_the_verdict_that_claude_plugin_eval_gives() {
    let server = Server::start(|request| {
        if !request.checks().is_empty() {
            return request.grade(|check| check.contains("MANNERS"));
        }
        if request.body["tools"].as_array().is_none_or(Vec::is_empty) {
            return Answer::text(if request.body.to_string().contains("MANNERS") {
                "PASS"
            } else {
                "FAIL"
            });
        }
        let calls = [
            ("Skill", json!({"skill": "cards:greeter"})),
            ("Read", json!({"file_path": "guests.txt"})),
            ("mcp__guests__look_up", json!({"name": "Ada"})),
            ("Write", json!({"file_path": "card.md", "content": "Dear Ada,\nAda, welcome.\n"})),
        ];
        steps(request, &calls)
    });
    let project = with_claude(Project::new(), &server)
        .file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#)
        .file("evals/mocks/guests/look_up.md", "---\nexpect: {name: string}\n---\n{{input.name}} likes tea")
        .file("evals/card/case.yaml", "schema_version: '1.1'\nname: card\ncontext: {scaffold_script: make.sh}\nexecution: {prompt: Write Ada a card, allowed_tools: [Skill, Read, Write]}")
        .file("evals/card/make.sh", "echo Grace Hopper > guests.txt")
        .file("evals/card/reference.jsonl", r#"{"type":"assistant","message":{"role":"assistant","content":[{"type":"text","text":"Hello"}]}}"#);
    for (name, keys, body, _) in GRADERS {
        project
            .write(&format!("evals/card/graders/{name}.md"), format!("---\n{keys}\n---\n{body}"));
    }
    let names = || GRADERS.iter().map(|(name, ..)| name.to_string());
    let expected = BTreeMap::from_iter(names().zip(GRADERS.iter().map(|(.., passes)| *passes)));
    let has_passed = |verdict: &Value| verdict["passed"] == true;

    let record = project.run().exits(1).record("card");
    let ours = record["attempts"][0]["verdicts"].as_array().unwrap();
    // The first is about what the mock expects.
    assert_eq!(
        BTreeMap::from_iter(names().zip(ours[1..].iter().map(has_passed))),
        expected,
        "{record:#}"
    );

    let mut claude = project.command(project.outside.join("bin/claude"), "plugin eval . --runs 1 --ablation none --no-publish --trust-plugin --scaffold --allow-tools Write --json --output-dir ../results");
    let theirs = project.output(
        claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("DISABLE_TELEMETRY", "1"),
    );
    let results: Value =
        serde_json::from_str(&theirs.stdout).unwrap_or_else(|_| panic!("{}", theirs.text));
    let graders = results["cases"][0]["arms"]["with"][0]["graders"]
        .as_array()
        .unwrap_or_else(|| panic!("{results:#}"));
    let theirs = graders
        .iter()
        .map(|grader| (grader["name"].as_str().unwrap().to_owned(), has_passed(grader)));
    assert_eq!(BTreeMap::from_iter(theirs), expected, "{results:#}");
}
