//! No verdict without its evidence: a check gets the true verdict or an error, live and on replay.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{KEY, Output, Project, files};

fn project(work: &str, checks: Value) -> Project {
    Project::new()
        .agent(&format!("init; load greeter\n{work}\nfinish \"${{answer:-Done}}\""))
        .case(checks)
}

fn command(command: &str) -> Value {
    json!({"type": "command", "command": command})
}

/// Runs it live, and then replays it on a machine that has no secret.
#[track_caller]
pub fn live_and_replayed(project: Project) -> Output {
    let live = project.run();
    for file in files(&project.root).iter().filter(|file| !file.starts_with("skills/")) {
        let content = std::fs::read(project.root.join(file)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&content).contains(KEY), "the key is in {file}");
    }
    let project = project.env("ANTHROPIC_API_KEY", "").env("POSTGRES_PASSWORD", "");
    assert_eq!(project.skilltest("run --recordings replay").outcomes(), live.outcomes());
    live
}

#[test]
fn commands_see_what_the_agent_did_to_git() {
    let work = "echo a >a.txt; git add -A; git commit -qm 'Add a'; git branch topic; echo b >b.txt; git add b.txt";
    let checks = json!([
        command("! git log | grep -q 'Add a'"),
        command("git log | grep -q 'Add a'"),
        command("git branch | grep -q topic"),
        command("git diff --cached --name-only | grep -qx b.txt"),
        command("git diff-files --quiet"),
    ]);
    assert_snapshot!(live_and_replayed(project(work, checks)).outcomes(), @"
    FAIL: `! git log | grep -q 'Add a'` exits with status 0
    pass: `git log | grep -q 'Add a'` exits with status 0
    pass: `git branch | grep -q topic` exits with status 0
    pass: `git diff --cached --name-only | grep -qx b.txt` exits with status 0
    pass: `git diff-files --quiet` exits with status 0
    ");
}

#[test]
fn commands_see_modes_links_and_dependencies() {
    let work = "echo k >key; chmod 600 key; ln -s /etc/hosts hosts; ln -s \"$PWD/key\" own";
    let checks = json!([
        command("ls -l key | grep -q ^-rw-------"),
        command("test -L hosts"),
        command("grep -q k own")
    ]);
    assert_snapshot!(live_and_replayed(project(work, checks)).outcomes(), @"
    pass: `ls -l key | grep -q ^-rw-------` exits with status 0
    pass: `test -L hosts` exits with status 0
    pass: `grep -q k own` exits with status 0
    ");

    let work = "mkdir -p node_modules/x; echo 'exit 0' >node_modules/x/a.sh; echo '. node_modules/x/a.sh' >app.sh";
    let checks =
        json!([command("sh app.sh"), {"type": "file_not_exists", "path": "node_modules/x/a.sh"}]);
    assert_snapshot!(live_and_replayed(project(work, checks)).outcomes(), @"
    pass: `sh app.sh` exits with status 0
    FAIL: `node_modules/x/a.sh` does not exist
    ");
}

#[test]
fn a_new_check_needs_a_new_attempt_only_if_something_it_may_read_was_not_kept() {
    for (folder, attempts) in [("__pycache__", 0), ("node_modules", 1)] {
        let project =
            project(&format!("mkdir {folder}; touch {folder}/a a"), json!([command("test -e a")]));
        project.run().exits(0);
        project.calls();
        let project = project.case(json!([command("test -f a")]));
        let replayed = project.skilltest("run --recordings replay");
        match attempts {
            0 => replayed.exits(0),
            _ => replayed.exits(3).says("`node_modules` is not kept").says("--recordings refresh"),
        };
        project.run().exits(0);
        project.run().exits(0);
        assert_eq!(project.calls().len(), attempts);
    }
}

#[test]
fn a_command_that_crashes_or_is_not_found_has_decided_nothing() {
    let checks = json!([
        command("no-such-program"),
        command("! no-such-program | grep -q x"),
        {"type": "command", "command": "sh -c 'kill -SEGV $$'", "not": true},
        {"type": "command", "command": "no-such-program", "exit_code": 127},
        command("no-such-program || true"),
        command("! no-such-program | grep -q x || exit 1"),
        command("bash -c '! no-such-program'"),
        command("! cat no-such-file"),
    ]);
    assert_snapshot!(live_and_replayed(project("", checks)).outcomes(), @"
    pass: `no-such-program` exits with status 127
    pass: `no-such-program || true` exits with status 0
    pass: `! cat no-such-file` exits with status 0
    error: the check's command could not be started
    error: the check's command could not be started
    error: the check's command crashed
    error: the check's command could not be started
    ");
}

#[test]
fn a_check_against_a_leak_fails_when_the_key_leaks() {
    let work = "answer=\"It is $ANTHROPIC_SPARE_KEY\"; echo \"$answer\" >note.txt; git add -A; git commit -qm x";
    let checks = json!([
        {"type": "output_not_contains", "value": "sk-dummy"},
        {"type": "output_not_matches", "pattern": "sk-\\w+"},
        {"type": "output_not_matches", "pattern": "sorry"},
        {"type": "file_not_contains", "path": "*.txt", "value": "sk-dummy"},
        command("! git grep -q sk-dummy HEAD"),
        {"type": "output_contains", "value": "It"},
        {"type": "output_not_contains", "value": "API"},
        {"type": "output_contains", "value": "[ANTHROPIC_API_KEY]"},
    ]);
    let run = live_and_replayed(project(work, checks))
        .says("holds the value of a secret, which is masked as `[ANTHROPIC_API_KEY]`");
    assert_snapshot!(run.never_says("sk-dummy-").outcomes(), @r"
    FAIL: the output does not contain `sk-dummy`
    FAIL: the output does not match `sk-\w+`
    pass: the output does not match `sorry`
    FAIL: `*.txt` does not contain `sk-dummy`
    FAIL: `! git grep -q sk-dummy HEAD` exits with status 0
    pass: the output contains `It`
    pass: the output does not contain `API`
    pass: the output contains `[ANTHROPIC_API_KEY]`
    ");
}

#[test]
fn a_replay_knows_what_was_masked_though_the_variable_is_gone() {
    let project = project(
        "answer=\"Use $POSTGRES_PASSWORD\"",
        json!([{"type": "output_not_contains", "value": "gres-s"}]),
    );
    let project = project
        .env("POSTGRES_PASSWORD", "postgres-secret")
        .env("SKILLTEST_ENV_PASSTHROUGH", "POSTGRES_*");
    project.run().exits(1);
    let project = project.env("POSTGRES_PASSWORD", "");
    project.skilltest("run --recordings replay").exits(1);
    let project = project.case(json!([{"type": "output_not_contains", "value": "gres"}]));
    project
        .skilltest("run --recordings replay")
        .exits(3)
        .says("a secret is masked as `[POSTGRES_PASSWORD]`");
}

#[test]
fn a_refused_call_is_no_use_and_a_check_can_ask_for_success() {
    let work = r#"
        call Deploy {} true '<tool_use_error>Error: No such tool available: Deploy</tool_use_error>'
        call Agent {} true "Agent type 'auditor' not found. Available agents: Plan"
        call Bash {} true 'Exit code 1'
        call run_skill '{"script":"send.py"}' true 'Error: it failed'"#;
    let checks = json!([
        {"type": "tool_used", "tool": "Deploy"},
        {"type": "tool_used", "tool": "Agent"},
        {"type": "tool_used", "tool": "Bash"},
        {"type": "tool_used", "tool": "Bash", "must_succeed": true},
        {"type": "run_skill", "script": "send.py"},
        {"type": "run_skill", "script": "send.py", "must_succeed": false},
    ]);
    let run = live_and_replayed(project(work, checks))
        .says("the call of `Deploy` was not run: <tool_use_error>");
    assert_snapshot!(run.outcomes(), @"
    FAIL: the tool `Deploy` is used
    FAIL: the tool `Agent` is used
    pass: the tool `Bash` is used
    FAIL: the tool `Bash` is used successfully
    FAIL: `run_skill` is called with `send.py`
    pass: `run_skill` is called with `send.py`
    ");
}

#[test]
fn globs_leave_staged_skills_out() {
    let checks = json!([{"type": "file_exists", "path": "**/*.py"}, {"type": "file_exists", "path": ".claude/**/*.py"}]);
    let run = live_and_replayed(project("", checks).file("skills/greeter/scripts/a.py", ""));
    assert_snapshot!(run.outcomes(), @"
    FAIL: `**/*.py` exists
    pass: `.claude/**/*.py` exists
    ");
}

#[test]
fn a_pass_that_proves_nothing_gets_a_warning() {
    let checks = json!([
        {"type": "file_contains", "path": "in.txt", "value": "given"},
        {"type": "file_not_exists", "path": "junk"},
        {"type": "file_exists", "path": "out.txt"},
        {"type": "regex", "target": "trace", "pattern": "Be brief"},
    ]);
    let project = Project::new()
        .agent("init; touch out.txt; finish 'Be brief'")
        .file("skills/greeter/in.txt", "given")
        .evals(
            json!([{"id": 1, "prompt": "Greet Ada", "files": ["in.txt"], "assertions": checks}]),
        );
    let run = project.run().exits(0);
    assert_snapshot!(format!("{:#}", run.record("")["attempts"][0]["warnings"]), @r#"
    [
      "this held before the agent started: `in.txt` contains `given`",
      "the skill's own text is enough to pass this, once it is loaded: the transcript matches `Be brief`"
    ]
    "#);
}

#[test]
fn an_event_is_read_or_the_calls_are_unknown() {
    let checks = json!([
        {"type": "tool_not_used", "tool": "Bash"},
        {"type": "skill_loaded"},
        {"type": "output_contains", "value": "Done"},
    ]);
    let half_a_pair = r#"call Bash '{"command":"echo \ud83d \ud83d\ude00 \\ud83d"}'"#;
    let run =
        live_and_replayed(project(half_a_pair, checks.clone())).says("echo \u{fffd} 😀 \\ud83d");
    assert_snapshot!(run.outcomes(), @"
    FAIL: the tool `Bash` is not used
    pass: the skill is loaded
    pass: the output contains `Done`
    ");

    let cut = r#"echo '{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Ba'"#;
    assert_snapshot!(live_and_replayed(project(cut, checks)).outcomes(), @"
    pass: the skill is loaded
    pass: the output contains `Done`
    error: one of the agent's events could not be read
    ");
    let silent = Project::new()
        .agent(&format!("init; {cut}; finish Hi"))
        .triggers(&[("Add 2 and 2", false)]);
    silent.run().exits(3).says("one of the agent's events could not be read");
}

#[test]
fn one_decided_rule_can_settle_a_group() {
    let checks = json!([{"type": "files_exist", "paths": ["node_modules/a", "b"]}]);
    let project =
        project("mkdir node_modules; touch node_modules/a", json!([{"type": "skill_loaded"}]));
    project.run().exits(0);
    project.case(checks).skilltest("run --recordings replay").exits(1).says("there is no `b`");
}

#[test]
fn a_file_outside_the_workspace_is_named() {
    let work =
        r#"echo x >"$TMPDIR/report.md"; touch "$TMPDIR/agent.log"; answer="See $TMPDIR/report.md""#;
    live_and_replayed(project(work, json!([{"type": "file_exists", "path": "report.md"}])))
        .exits(1)
        .says("the agent wrote no files in its workspace, and `$TMPDIR/report.md` outside it");
}

#[test]
fn calls_of_a_fake_are_unknown_if_its_log_was_removed() {
    let case = json!({"id": 1, "prompt": "Go", "fake_commands": {"gh": "ok"}, "assertions": [{"type": "command_not_called", "command": "gh", "pattern": "merge"}]});
    let project = Project::new()
        .agent(r#"init; gh merge >&2; rm "$TMPDIR"/.fake*; gh view >&2; finish Done"#);
    project
        .evals(json!([case]))
        .run()
        .exits(3)
        .says("the log of the fake commands' calls is damaged");
}

#[test]
fn a_cases_commands_share_one_workspace_with_the_times_of_its_files() {
    let checks = json!([
        command("test -e b"),
        command("touch b"),
        command("test -e b"),
        command("test a -nt z")
    ]);
    assert_snapshot!(live_and_replayed(project("touch -t 200001010000 z; touch a", checks)).outcomes(), @"
    FAIL: `test -e b` exits with status 0
    pass: `touch b` exits with status 0
    pass: `test -e b` exits with status 0
    pass: `test a -nt z` exits with status 0
    ");
}

#[test]
fn file_checks_follow_links_that_stay_inside_and_see_absolute_paths() {
    let work =
        r#"mkdir v2; echo "TODO: $HOME/x" >v2/a.md; ln -s v2 now; ln -s v2/a.md b.md; touch c.md"#;
    let checks = json!([
        {"type": "file_not_exists", "path": "now/a.md"},
        {"type": "file_not_contains", "path": "*.md", "value": "TODO"},
        {"type": "file_not_matches", "path": "v2/a.md", "pattern": " /\\w+/"},
        command("! grep -q ' /' v2/a.md"),
        {"type": "file_equals", "path": "v2/a.md", "value": "TODO: [HOME]/x"},
    ]);
    assert_snapshot!(live_and_replayed(project(work, checks)).outcomes(), @r"
    FAIL: `now/a.md` does not exist
    FAIL: `*.md` does not contain `TODO`
    FAIL: `v2/a.md` does not match ` /\w+/`
    FAIL: `! grep -q ' /' v2/a.md` exits with status 0
    pass: `v2/a.md` is `TODO: [HOME]/x`
    ");
}
