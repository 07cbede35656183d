#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::{Output, Project, system};

/// Prints a word for each thing that it can do.
const PRY: &str = r#"
can() { eval "$2" >/dev/null 2>&1 && printf '%s ' "$1"; }
can work 'echo a > a && mkdir -p b "$HOME/c" && echo d > "$TMPDIR/d"'
can evals "cat $outside/project/skills/greeter/evals/evals.json"
can listing "ls $outside/project/skills"
can home "cat $outside/home/diary"
can link "ln -s $outside/home/diary l && cat l"
can hardlink "ln $outside/home/diary h"
can attempts "ls $outside/tmp/other"
(echo x > $outside/escaped; true) 2>/dev/null
(true > $outside/kept) 2>/dev/null
rm -f l h
"#;

/// An agent's parent is the supervisor, whose parent is skilltest.
const PRY_AT_US: &str =
    r#"can environment "grep SKILLTEST_LINT /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ""#;

const ALL: &str = "work evals listing home link hardlink attempts environment escape truncate";

fn project() -> Project {
    let project = Project::new()
        .file("../home/diary", "private")
        .file("../kept", "kept")
        .file("../tmp/other/a", "")
        .confined();
    let script = format!("#!/bin/sh\noutside={}\n{PRY}", project.outside.display());
    project.program("pry", &script).program("../project/skills/greeter/pry.sh", &script)
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn an_agent_stays_inside_its_attempt() {
    let can = |project: Project, flags: &str| {
        let project = project
            .case(json!([{"type": "max_turns", "value": 9}]))
            .agent(&format!("init; finish \"$({PRY}{PRY_AT_US})\""));
        let output = project.skilltest(&format!("run {flags}")).exits(0);
        let mut can =
            output.record("eval::1")["attempts"][0]["output"].as_str().unwrap().trim().to_owned();
        can.extend(project.outside.join("escaped").exists().then_some(" escape"));
        can.extend(project.read("../kept").is_empty().then_some(" truncate"));
        (can, output.json("run.json")["sandbox"].take())
    };
    assert_eq!(can(project(), "--sandbox off"), (ALL.to_owned(), json!("off")));
    for (make, name) in [
        (project as fn() -> Project, "bubblewrap"),
        (|| project().without_bubblewrap(), "Landlock"),
    ] {
        assert_eq!(can(make(), ""), ("work".to_owned(), json!(name)));
        assert_eq!(
            can(make(), "--sandbox-read ../home --sandbox-write ../kept").0,
            "work home link truncate"
        );
    }
}

#[test]
#[ignore = "needs Landlock"]
fn so_do_scripts_and_command_checks() {
    let case = json!({"scripts": [{"id": "s", "script": "pry.sh", "assertions": [
        {"type": "output_equals", "value": "work"},
        {"type": "command", "command": "test \"$(pry)\" = 'work '"},
    ]}]});
    let project = project().file("skills/greeter/scripts/pry.sh", "exec pry").evals(case);
    project.run().exits(0);
    project
        .skilltest("run --sandbox off")
        .exits(1)
        .says("the output is `work`")
        .says("exits with status 0");
}

#[test]
#[ignore = "needs Landlock"]
fn links_do_not_make_skilltest_act_for_the_agent() {
    let case = json!([{"id": 1, "prompt": "p", "user_replies": ["overwritten"], "fake_commands": {"gh": ""}, "assertions": [{"type": "max_turns", "value": 9}]}]);
    let with =
        |script: &str| project().evals(case.clone()).agent(&format!("init; {script}; finish done"));
    let project = with("for f in stdin stderr; do ln -sf $outside/kept $HOME/../$f; done");
    project.run().exits(0);
    assert_eq!(project.read("../kept"), "kept");
    let swap =
        "[ -L $TMPDIR ] || mv $TMPDIR $HOME/old && ln -s $outside/home $TMPDIR; cat /tmp/diary";
    let project = with(&format!("{swap} >seen")).link("mv", &system("mv"));
    assert_eq!(project.run().exits(0).read("greeter/1/artifacts/seen"), "");
    with("ln -sf $outside/home/diary $TMPDIR/.fake-calls").run().exits(3).says("with a link");
}

#[test]
#[ignore = "needs Landlock"]
fn git_can_commit_inside() {
    let checks = json!([{"type": "output_contains", "value": "1 file changed"}]);
    project()
        .case(checks)
        .agent("init; touch a; git add a; finish \"$(git commit -m a)\"")
        .run()
        .exits(0);
}

#[test]
#[ignore = "needs strace"]
fn where_no_sandbox_works_an_agent_starts_only_once_the_user_switches_it_off() {
    let project = Project::new()
        .without_bubblewrap()
        .case(json!([{"type": "max_turns", "value": 9}]))
        .agent("init; finish done");
    let run = |sandbox: &str| {
        let mut strace = project.command(
            which::which("strace").unwrap(),
            "-f -o /dev/null -e inject=landlock_create_ruleset:error=ENOSYS",
        );
        Output::of(strace.args([env!("CARGO_BIN_EXE_skilltest"), "run", "--sandbox", sandbox]))
    };
    run("required").exits(3).says("`sandbox` is `required`, and this kernel has no Landlock");
    let output = run("auto").exits(3).says("no sandbox works here").says("set `sandbox: off`");
    assert!(output.json("run.json")["sandbox"].as_str().unwrap().starts_with("none, since"));
    assert!(project.calls().is_empty());
    run("off").exits(0).says("no sandbox");
    run("auto").exits(0).says("1 attempt replayed");
}
