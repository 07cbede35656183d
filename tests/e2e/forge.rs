//! The command lines of Forge's manual, with `skilltest` in place of `forge test-skill`.

use serde_json::{Value, json};

use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Request, Server, assert_contains, files, tool};

pub const RUN: &str =
    "run --skill generate-prd --skill-dir skills/myproject/generate-prd --project myproject";
pub const CRITERIA: &str = "devtools/test-skill/evaluators/criteria/generate-prd.yaml";
const TICKET: &str = "jira_key: PROJ-1234\ntitle: Waiting list\nprompt: |\n  Queue for a full sailing. Keep {braces}.\n";
const DOCUMENT: &str = "# PRD\nPassengers can join and <b>leave</b> the queue.\n";

/// Writes the document with the tool and key of the agent at hand, and judges `Tone` partly met.
pub fn model(write: &'static str, key: &'static str) -> Server {
    Server::start(move |request| match request.checks().is_empty() {
        true => steps(
            request,
            &[(
                write,
                json!({key: "/home/user/enhancements/PROJ-1234/prd.md", "content": DOCUMENT}),
            )],
        ),
        false => score(request),
    })
}

fn score(request: &Request) -> Answer {
    let quote = if request.text().contains("<b>leave</b>") { "<b>leave</b> the queue" } else { "" };
    let verdict = |(n, check): (u32, String)| {
        let met = !check.starts_with("Tone") && !quote.is_empty();
        json!({"check": n, "reasoning": "As scripted.", "quote": quote, "score": if met { 2 } else { 1 }, "passed": met})
    };
    Answer::Text(
        json!({"verdicts": (1..).zip(request.checks()).map(verdict).collect::<Value>()})
            .to_string(),
    )
}

pub fn project(server: &Server) -> Project {
    let criteria = "\
skill: generate-prd
generated_file_patterns: ['enhancements/*/prd.md']
judge_model: claude-haiku-4-5
pass_threshold: 1
criteria:
  - {id: refunds, name: Refund path, weight: critical, prompt: Is leaving the queue covered?}
  - {id: tone@2, name: Tone, prompt: Could a passenger follow it?}
";
    let project = Project::empty()
        .server(server)
        .without_loads()
        .skill("skills/myproject/generate-prd")
        .skill("skills/myproject/generate-spec")
        .file("skills/myproject/generate-prd/template.md", "TEMPLATE")
        .file("test-case.yaml", TICKET)
        .file("devtools/test-skill/config.yaml", "model: claude-sonnet-4-6\nmax_tokens: 1234\nproject: default\nworkspace_path: /home/user")
        .file(CRITERIA, criteria);
    ["test-cases/PROJ-1234", "eval/dataset/cases/PROJ-1234", "eval/dataset/cases/PROJ-2"]
        .iter()
        .fold(project, |project, case| {
            project
                .file(&format!("{case}/input.yaml"), TICKET)
                .file(&format!("{case}/gold-prd.md"), "The GOLDEN answer")
        })
}

fn system(request: &Request) -> String {
    request.body["system"].to_string()
}

#[test]
fn run_and_then_eval() {
    let server = model("write", "path");
    let project = project(&server);
    let output = project
        .skilltest(&format!(
            "{RUN} --input test-cases/PROJ-1234/input.yaml --output output/PROJ-1234/"
        ))
        .exits(0);
    assert!(output.folder.parent().unwrap().ends_with(".skilltest/runs"));
    assert_eq!(
        files(&project.root.join("output/PROJ-1234")),
        ["enhancements/PROJ-1234/prd.md", "prd.md", "trace.json"]
    );
    assert_eq!(project.read("output/PROJ-1234/prd.md"), "Done.");
    let mut trace: Value =
        serde_json::from_str(&project.read("output/PROJ-1234/trace.json")).unwrap();
    assert!(trace["elapsed_seconds"].take().is_number());
    let write = json!({"name": "write", "input": {"path": "/home/user/enhancements/PROJ-1234/prd.md", "content": DOCUMENT}});
    let expected = json!({
        "ticket_key": "PROJ-1234", "skill": "generate-prd", "model": "claude-sonnet-4-6", "elapsed_seconds": null,
        "iterations": 2, "total_input_tokens": 2000, "total_output_tokens": 100,
        "trace": [
            {"iteration": 1, "stop_reason": "tool_use", "text": [], "tool_calls": [write], "input_tokens": 1000, "output_tokens": 50},
            {"iteration": 2, "stop_reason": "end_turn", "text": ["Done."], "tool_calls": [], "input_tokens": 1000, "output_tokens": 50},
        ],
    });
    assert_eq!(
        trace.as_object_mut().unwrap().remove("files").unwrap(),
        json!(["enhancements/PROJ-1234/prd.md", "prd.md"])
    );
    assert_eq!(trace, expected);
    let first = server.requests().remove(0);
    assert_eq!(first.body["max_tokens"], 1234);
    assert_contains(
        &system(&first),
        r"Context:\n- ticket_key: PROJ-1234\n- project_key: MYPROJECT",
    );

    let eval = format!(
        "eval --criteria {CRITERIA} --generated output/PROJ-1234/enhancements/PROJ-1234/prd.md \
         --gold test-cases/PROJ-1234/gold-prd.md --output output/PROJ-1234/eval/"
    );
    project
        .skilltest(&eval)
        .exits(0)
        .says("failed 1/2 Tone (important)")
        .says("grade B, score 3 of 4, 1 of 2 criteria passed");
    let [judged] = &server.requests()[..] else { panic!("expected one call") };
    assert_eq!(judged.body["model"], "claude-haiku-4-5");
    assert_contains(&judged.text(), "The GOLDEN answer");
    let results: Value =
        serde_json::from_str(&project.read("output/PROJ-1234/eval/results.json")).unwrap();
    let first = json!({"id": "refunds", "name": "Refund path", "weight": "critical", "passed": true, "score": 2, "reasoning": "As scripted.", "quotes": ["<b>leave</b> the queue"]});
    assert_eq!(
        [&results["results"][0], &results["overall_pass"], &results["grade"]],
        [&first, &json!(true), &json!("B")]
    );
    assert_contains(
        &project.read("output/PROJ-1234/eval/report.html"),
        "<blockquote>&#60;b&#62;leave&#60;/b&#62; the queue",
    );

    project.edit(CRITERIA, "pass_threshold: 1\n", "");
    project.skilltest(&eval).exits(1).says("`pass_threshold` is 6, which 2 criteria cannot reach");
    assert!(server.requests().is_empty(), "the verdicts were recorded");
    project.edit("test-cases/PROJ-1234/gold-prd.md", "GOLDEN", "new");
    project.skilltest(&eval).exits(1);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn references_and_templates_make_the_prompts() {
    let server = model("write", "path");
    let project = project(&server)
        .file("refs.json", r#"[{"title": "Fare rules", "url": "https://example.com/fares", "tags": ["pricing", "legal"]}, {}]"#)
        .file("src/forge/prompts/v1/system.md", "You are Forge. Today is {current_date}.")
        .file("src/forge/prompts/v1/generate-prd.md", "{raw_requirements}|{context}|{\"json\": 1}");
    let run = format!("{RUN} --references refs.json --input test-case.yaml --output output/");
    project.skilltest(&run).exits(0);
    let request = server.requests().remove(0);
    assert_contains(&system(&request), "You are Forge. Today is 20");
    assert_contains(
        &system(&request),
        r"## Reference Documentation\n- [Fare rules](https://example.com/fares) [pricing, legal]\n- [Untitled]()\n",
    );
    let expected = "Queue for a full sailing. Keep {braces}.\n|{'project_key': 'MYPROJECT', 'summary': 'Waiting list'}|{\"json\": 1}";
    assert_eq!(request.text(), expected);

    project.skilltest(&run).exits(0).says("1 attempt replayed");
    project.edit("refs.json", "pricing", "prices");
    project.skilltest(&run).exits(0).says("1 live");

    server.requests();
    project.write("mine/generate-prd.md", "\n{prd_content}");
    project
        .skilltest(&format!("{run} --templates mine"))
        .exits(3)
        .says("needs `{prd_content}`")
        .says("mine/generate-prd.md:2");
    assert!(server.requests().is_empty());
}

#[test]
fn repositories_and_the_skill_are_at_forges_paths() {
    let server = Server::start(|request| {
        steps(
            request,
            &[
                ("glob", json!({"pattern": "/home/user/**"})),
                ("read", json!({"path": "/opt/forge/skills/myproject/generate-spec/SKILL.md"})),
            ],
        )
    });
    let mut project = project(&server).file("../docs-repo/guide.md", "");
    for file in
        ["src/main.py", ".git/config", "vendor/a", "node_modules/a", ".venv/a", "src/__pycache__/a"]
    {
        project = project.file(&format!("../myrepo/{file}"), "");
    }
    let run = "run --skill generate-spec --skill-dir skills/myproject/generate-spec --project myproject \
               --repos ../myrepo ../docs-repo --input test-case.yaml --output output/";
    let output = project.skilltest(run).exits(0);
    let seen = "/opt/forge/skills/myproject/generate-spec/SKILL.md\n/home/user/docs-repo/guide.md\n/home/user/myrepo/src/main.py\n";
    assert_contains(&server.requests()[1].text(), seen);
    assert_eq!(
        output.record("test-case")["attempts"][0]["skills_loaded"],
        json!(["generate-spec"])
    );
    assert_eq!(files(&project.root.join("output")), ["design.md", "trace.json"]);
}

#[test]
fn the_gold_answer_reaches_only_the_skill_that_takes_it_as_input() {
    let server = Server::start(|request| match request.checks().is_empty() {
        true => steps(request, &[("grep", json!({"pattern": "answer"}))]),
        false => score(request),
    });
    let project = project(&server).file("test-cases/PROJ-1234/expected.md", "The GOLDEN answer");
    project.edit(CRITERIA, "pass_threshold", "gold_standard_file: expected.md\npass_threshold");
    let leaks = |flags: &str| {
        project.skilltest(&format!("run --input test-cases/PROJ-1234/input.yaml --repos . --criteria {CRITERIA} {flags}")).exits(1);
        let requests = server.requests().into_iter().filter(|request| request.checks().is_empty());
        requests
            .map(|request| request.body.to_string().matches("GOLDEN").count())
            .collect::<Vec<_>>()
    };
    project.write(
        "old/results.json",
        r#"{"gold_path": "gold-prd.md", "quotes": ["The GOLDEN answer"]}"#,
    );
    project.write("test-cases/PROJ-9/expected.md", "Another GOLDEN answer");
    assert_eq!(leaks("--skill generate-prd --output output"), [0, 0]);
    assert_eq!(leaks("--skill generate-spec --output output"), [1, 1]);
    assert_eq!(leaks("--skill generate-prd --approved-prd generate-prd --output output"), [1, 1]);
}

#[test]
fn a_batch_reports_what_it_cannot_grade() {
    let server = model("write", "path");
    let project = project(&server);
    project
        .skilltest(&format!("{RUN} --dataset eval/dataset/cases/ --output output/"))
        .exits(0)
        .says("2 passed");
    let eval = format!(
        "eval --criteria {CRITERIA} --dataset eval/dataset/cases/ --results-dir output/ --output output/eval/"
    );
    project.skilltest(&eval).exits(0).says("2 passed");
    assert_contains(
        &project.read("output/eval/PROJ-2/results.json"),
        "output/PROJ-2/enhancements/PROJ-1234/prd.md",
    );

    project.write("eval/dataset/cases/no output/gold-prd.md", "gold");
    project.write("eval/dataset/cases/no gold/input.yaml", TICKET);
    project.write("output/no gold/prd.md", DOCUMENT);
    project
        .skilltest(&eval)
        .exits(3)
        .says("there is no output to grade in `output/no output`")
        .says("no gold/gold-prd.md");
    project.write("output/PROJ-2/enhancements/PROJ-1234/prd.md", "Nothing on that.");
    project.skilltest(&eval).exits(1).says("Refund path (critical): As scripted.");
}

#[test]
fn an_earlier_runs_document_never_passes_for_this_ones() {
    let server = model("write", "path");
    let run = format!("{RUN} --dataset eval/dataset/cases --output out --recordings off");
    let eval = format!(
        "eval --criteria {CRITERIA} --dataset eval/dataset/cases --results-dir out --output out/eval"
    );
    let project = project(&server).file("out/PROJ-2/mine.txt", "kept");
    project.skilltest(&run).exits(0);
    project.skilltest(&eval).exits(0);
    let dead = Server::start(|_| Answer::error(500, "down"));
    let project = project.server(&dead);
    project.skilltest(&run).exits(3);
    project.skilltest(&eval).exits(3).says("there is no output to grade");
    assert_eq!(files(&project.root.join("out")), ["PROJ-2/mine.txt"]);
}

#[test]
fn a_pass_needs_a_quote_from_the_generated_document() {
    let verdict = |n| json!({"check": n, "reasoning": "r", "quote": "The GOLDEN answer", "score": 2, "passed": true});
    let server = Server::start(move |_| {
        Answer::Text(json!({"verdicts": [verdict(1), verdict(2)]}).to_string())
    });
    let project = project(&server).file("empty.md", "");
    let eval = |file| {
        project.skilltest(&format!(
            "eval --criteria {CRITERIA} --generated {file} --gold test-cases/PROJ-1234/gold-prd.md"
        ))
    };
    eval("test-case.yaml").exits(3).says("is not in the material");
    eval("empty.md").exits(3).says("the document is empty");
}

#[test]
fn a_judges_failure_is_an_error_and_not_a_zero() {
    for answer in [
        r#"{"verdicts": [{"check": 1, "reasoning": "r", "passed": true, "score": 3}]}"#,
        "I cannot say.",
    ] {
        let server = Server::start(move |_| Answer::text(answer));
        let project = project(&server);
        project.skilltest(&format!("eval --criteria {CRITERIA} --generated test-case.yaml --gold test-case.yaml --output out")).exits(3).says("error (judge)");
        assert!(!project.root.join("out").exists());
    }
}

#[test]
fn a_dataset_with_its_criteria_is_a_suite() {
    let server = model("write", "path");
    let project = project(&server).file(
        "skilltest.yaml",
        format!("agent: builtin\ndatasets: [{{cases: eval/dataset/cases, criteria: {CRITERIA}}}]"),
    );
    assert_eq!(project.list(""), ["generate-prd::eval::PROJ-1234", "generate-prd::eval::PROJ-2"]);
    let output = project.run().exits(0);
    assert_contains(&output.read("report.html"), "grade B, score 3 of 4");
    server.requests();
    project.edit(CRITERIA, "Could a passenger", "Could anyone");
    project.skilltest("run --dry-run").says("0 attempts and 2 judge calls");
    project.run().exits(0).says("2 attempts replayed");
    assert!(
        server
            .requests()
            .iter()
            .all(|request| request.checks() == ["Tone: Could anyone follow it?"])
    );

    project.write("skilltest.yaml", "agent: builtin");
    project.write("skills/myproject/generate-prd/evals/criteria.yaml", project.read(CRITERIA));
    project.write("skills/myproject/generate-prd/evals/cases/A/input.yaml", TICKET);
    project
        .run()
        .exits(3)
        .has("generate-prd::eval::A", "error")
        .says("this is the case's gold document");
    assert!(server.requests().is_empty());
}

#[test]
#[ignore = "needs deepagents"]
fn deepagents_runs_a_ticket_at_forges_paths() {
    let server = Server::start(|request| {
        steps(
            request,
            &[
                (
                    "read_file",
                    json!({"file_path": "/opt/forge/skills/myproject/generate-prd/SKILL.md"}),
                ),
                ("read_file", json!({"file_path": "/home/user/myrepo/main.py"})),
                ("write_file", json!({"file_path": "/home/user/docs/prd.md", "content": DOCUMENT})),
            ],
        )
    });
    let project = project(&server)
        .file("../myrepo/main.py", "SOURCE")
        .env("SKILLTEST_PYTHON", tool("python/bin/python"));
    let output = project
        .skilltest(&format!(
            "{RUN} --agent deepagents --repos ../myrepo --input test-case.yaml --output output"
        ))
        .exits(0);
    let attempt = &output.record("test-case")["attempts"][0];
    assert_eq!(
        [&attempt["skills_loaded"], &attempt["files"]],
        [&json!(["generate-prd"]), &json!({"docs/prd.md": "created"})]
    );
    assert_eq!(
        [&attempt["agent_version"], &attempt["turns"], &attempt["usage"]["input_tokens"]],
        [&json!("0.7.32"), &json!(4), &json!(4000)]
    );
    assert_eq!(project.read("output/docs/prd.md"), DOCUMENT);
    let last = server.requests().pop().unwrap();
    assert_contains(&system(&last), "project_key: MYPROJECT");
    assert_contains(&system(&last), "Does what a generate-prd does.");
    assert_contains(&last.text(), "SOURCE");
    assert!(!last.body.to_string().contains("GOLDEN"));
}

#[test]
#[ignore = "needs deepagents"]
fn deepagents_runs_ordinary_suites_too() {
    let server = Server::start(|request| match request.text() {
        text if text.contains("taxes") => Answer::text("No."),
        text if text.contains("locked") => Answer::error(401, "invalid x-api-key"),
        _ => steps(
            request,
            &[("read_file", json!({"file_path": "/.claude/skills/greeter/SKILL.md"}))],
        ),
    });
    let project = Project::new().server(&server).triggers(&[
        ("hello", true),
        ("taxes", false),
        ("locked", false),
    ]);
    let project = project.env("SKILLTEST_PYTHON", tool("python/bin/python"));
    let output = project.skilltest("run --agent deepagents --runs 1 --workers 1").exits(3);
    output
        .has("hello", "passed")
        .has("taxes", "passed")
        .has("locked", "error")
        .says("invalid x-api-key");
}

#[test]
#[ignore = "needs Claude Code"]
fn a_cli_agent_gets_the_same_files_at_real_paths() {
    let server = Server::start(|request| {
        steps(
            request,
            &[(
                "Bash",
                json!({"command": "cat myrepo/main.py .claude/skills/*/template.md > prd.md"}),
            )],
        )
    });
    let project = with_claude(project(&server), &server).file("../myrepo/main.py", "SOURCE ");
    project
        .skilltest(&format!(
            "{RUN} --agent claude --repos ../myrepo --input test-case.yaml --output output"
        ))
        .exits(0);
    assert_eq!(project.read("output/prd.md"), "SOURCE TEMPLATE");
    assert_contains(&server.requests()[0].body.to_string(), "project_key: MYPROJECT");
}

#[test]
fn a_shard_runs_only_its_share_of_a_dataset() {
    let server = model("write", "path");
    let line = format!("{RUN} --dataset eval/dataset/cases --output out --shard 2/2");
    project(&server).skilltest(&line).says("running 1 test").says("PROJ-2");
}
