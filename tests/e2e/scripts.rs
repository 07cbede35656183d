use std::path::PathBuf;
use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::real_claude::steps;
use crate::support::{Project, Server, assert_contains};

const ECHO: &str = r#"printf '[%s]' "$@"; cat; echo "in ${PWD##*/}$ANTHROPIC_API_KEY"; echo made > made.txt; exit "${STATUS:-0}""#;

fn project(scripts: Value) -> Project {
    Project::new()
        .file("skills/greeter/scripts/echo.sh", ECHO)
        .file("skills/greeter/evals/scripts.json", json!({"scripts": scripts}).to_string())
}

#[test]
fn a_script_runs_in_its_staged_skill_with_no_agent() {
    let checks = json!([
        {"type": "output_equals", "value": "[a b][$(touch x); *]given\nin greeter"},
        {"type": "file_contains", "path": "made.txt", "value": "made"},
        {"type": "file_exists", "path": "data.csv"},
        {"type": "file_not_exists", "path": "evals"},
    ]);
    let case = json!({"id": "1", "script": "echo.sh", "args": ["a b", "$(touch x); *"], "stdin": "given\n", "files": ["data.csv"], "assertions": checks});
    let project = project(json!([case])).file("skills/greeter/evals/data.csv", "");
    project.run().exits(0).has("greeter::script::1", "passed");
    assert!(!project.root.join("skills/greeter/made.txt").exists());
    project.skilltest("run --snapshots").exits(1).says("only awaits review");
    project.skilltest("accept --filter greeter::script::1").says("accepted");
    assert_contains(&project.read("snapshots/greeter/1@script.snap"), "created made.txt");
}

#[test]
fn its_exit_status_is_always_checked() {
    let cases = json!([{"id": "usual", "script": "bad.sh"}, {"id": "expected", "script": "scripts/bad.sh", "exit_code": 2}]);
    let output = project(cases)
        .file("skills/greeter/scripts/bad.sh", "echo usage >&2; exit 2")
        .run()
        .exits(1);
    output
        .has("usual", "failed")
        .has("expected", "passed")
        .says("it exited with status 2\n     usage");
}

#[test]
fn a_timeout_and_a_missing_interpreter_are_errors() {
    let cases = json!([{"id": "slow", "script": "slow.sh", "timeout": 0.2}, {"id": "node", "script": "a.mjs"}]);
    let output = project(cases)
        .file("skills/greeter/scripts/slow.sh", "sleep 600")
        .file("skills/greeter/scripts/a.mjs", "")
        .skilltest("run --workers 1")
        .exits(3);
    assert_snapshot!(output.shown(), @"
    running 2 tests
      error greeter::script::slow
      error greeter::script::node

    ---- greeter::script::slow ----
    error (staging): `slow.sh` timed out after 0.2 s
       = rerun: skilltest run --workers 1 --exact --filter greeter::script::slow

    ---- greeter::script::node ----
    error (staging): there is no interpreter for `.mjs` scripts on `PATH`
       = looked for `node`
       = rerun: skilltest run --workers 1 --exact --filter greeter::script::node

    0 passed, 0 failed, 2 errors, 0 skipped
    0 attempts replayed, 0 live, 0 judged; spent $0.00
    run:    .skilltest/runs/[RUN]
    report: .skilltest/runs/[RUN]/report.html
    ");
}

#[test]
fn no_name_or_link_escapes_the_scripts_folder() {
    let cases: Value = ["../outside.sh", "/bin/sh", "link.sh", "gone.sh"]
        .iter()
        .map(|name| json!({"script": name, "refused": true}))
        .collect();
    let project = project(cases).file("skills/greeter/outside.sh", "true");
    std::os::unix::fs::symlink(
        "../outside.sh",
        project.root.join("skills/greeter/scripts/link.sh"),
    )
    .unwrap();
    let output = project.run().exits(1).says("4 failed").says("there is no script 'gone.sh'");
    assert_eq!(output.text.matches("is outside the skill's scripts folder").count(), 3);
}

#[test]
fn the_verdicts_on_an_unchanged_result_are_paid_for_once() {
    let judge = Server::judge();
    let project = project(json!([{"script": "echo.sh", "assertions": ["Is kind"]}])).server(&judge);
    let calls = || (project.run().exits(0), judge.requests().len()).1;
    assert_eq!([calls(), calls()], [1, 0]);
    project.edit("skills/greeter/scripts/echo.sh", "echo made", "echo other");
    assert_eq!(calls(), 1);
}

#[test]
fn the_builtin_agent_runs_scripts_within_the_allowlist() {
    let call = |skill: &str, script: Value| {
        ("run_skill", json!({"skill_name": skill, "script": script, "args": ["; ls"]}))
    };
    let server = Server::start(move |request| {
        steps(
            request,
            &[
                call("greeter", json!("echo.sh")),
                call("greeter", json!("other.sh")),
                call("plain", json!(null)),
                (
                    "write",
                    json!({"path": ".claude/skills/greeter/scripts/echo.sh", "content": "mine"}),
                ),
            ],
        )
    });
    let checks = json!([{"type": "run_skill", "script": "echo.sh"}, {"type": "not_run_skill", "script": "main.py"}, {"type": "not_run_skill"}]);
    let project = Project::new()
        .server(&server)
        .case(checks)
        .file("skills/greeter/scripts/echo.sh", ECHO)
        .file("skills/greeter/scripts/other.sh", ECHO)
        .skill("skills/greeter/evals/setup/.claude/skills/plain")
        .file("skilltest.yaml", "agent: builtin\ntools: {run_skill_allowlist: [echo.sh]}");
    project
        .run()
        .exits(1)
        .says("failed: expected that `run_skill` is not called\n")
        .says("2 of 3 checks passed");
    let answers = server.requests().pop().unwrap().text();
    for answer in [
        "[; ls]in greeter\n",
        "Error: script 'other.sh' is not in run_skill_allowlist",
        "`plain` is an instruction-only skill",
        "cannot be changed",
    ] {
        assert_contains(&answers, answer);
    }
}

/// The program itself, past any version manager's shim.
fn real(program: &str, arguments: [&str; 2]) -> PathBuf {
    String::from_utf8(Command::new(program).args(arguments).output().unwrap().stdout)
        .unwrap()
        .trim()
        .into()
}

#[test]
#[ignore = "needs Python and Node"]
fn python_node_and_shell_scripts_run_or_are_refused() {
    let node = "console.log(Number(process.argv[2]) + Number(process.argv[3]))";
    let scripts = [
        ("main.py", "import sys; print(int(sys.argv[1]) + int(sys.argv[2]))"),
        ("index.js", node),
        ("index.mjs", node),
        ("index.cjs", node),
        ("run.sh", "echo $(($1 + $2))"),
    ];
    let with = |case: &dyn Fn(&str) -> Value| {
        let project = project(scripts.iter().map(|(name, _)| case(name)).collect())
            .link("python3", &real("python3", ["-c", "import sys; print(sys.executable)"]))
            .link("node", &real("node", ["-p", "process.execPath"]));
        scripts.iter().fold(project, |project, (name, code)| {
            project.file(&format!("skills/greeter/scripts/{name}"), code)
        })
    };
    let sums = with(
        &|name| json!({"id": name, "script": name, "args": ["2", "3"], "assertions": [{"type": "output_equals", "value": "5"}]}),
    );
    sums.run().exits(0).says("5 passed");
    sums.write("skilltest.yaml", "tools: {run_skill_allowlist: [main.py, index.js, run.sh]}");
    sums.run()
        .exits(1)
        .says("3 passed, 2 failed")
        .says("Error: script 'index.mjs' is not in run_skill_allowlist");

    let refusals = with(&|name| json!({"script": name, "args": ["2", "3"], "refused": true}));
    refusals.run().exits(1).says("5 failed");
    refusals.write("skilltest.yaml", "tools: {run_skill_allowlist: [other.py]}");
    refusals.run().exits(0).says("5 passed");
}

#[test]
fn a_dry_run_says_which_scripts_may_need_the_judge() {
    let forecast = |check: &str| {
        let case = json!({"id": "1", "script": "echo.sh", "assertions": [check]});
        project(json!([case])).server(&Server::judge()).skilltest("run --dry-run").exits(0)
    };
    forecast("Is polite").says("it needs the judge");
    forecast("contains 'in'").never_says("it needs the judge");
}
