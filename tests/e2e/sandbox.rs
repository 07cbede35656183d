#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::{Output, Project};

/// Prints a word for each thing that it can do.
const PRY: &str = r#"
can() { eval "$2" >/dev/null 2>&1 && printf '%s ' "$1"; }
can work 'echo a > a && mkdir -p b "$HOME/c" && echo d > "$TMPDIR/d"'
can evals "cat $outside/project/skills/greeter/evals/evals.json"
can listing "ls $outside/project"
can home "cat $outside/home/diary"
can link "ln -s $outside/home/diary l && cat l"
can hardlink "ln $outside/home/diary h"
can attempts 'ls "$HOME/../.."'
can write "echo x > $outside/escaped"
can truncate "true > $outside/kept"
rm -f l h
"#;

/// An agent's parent is the supervisor, whose parent is skilltest.
const PRY_AT_US: &str = r#"can environment "cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/environ""#;

const ALL: &str = "work evals listing home link hardlink attempts write truncate environment";

fn project() -> Project {
    let project =
        Project::new().file("../home/diary", "private").file("../kept", "kept").confined();
    let script = format!("#!/bin/sh\noutside={}\n{PRY}", project.outside.display());
    project.program("pry", &script).program("../project/skills/greeter/pry.sh", &script)
}

#[test]
#[ignore = "needs Landlock"]
fn an_agent_stays_inside_its_attempt() {
    let can = |flags: &str| {
        let project = project()
            .case(json!([{"type": "max_turns", "value": 9}]))
            .agent(&format!("init; finish \"$({PRY}{PRY_AT_US})\""));
        let output = project.skilltest(&format!("run {flags}")).exits(0);
        (
            output.record("eval::1")["attempts"][0]["output"].as_str().unwrap().trim().to_owned(),
            output.json("run.json")["sandbox"].take(),
        )
    };
    assert_eq!(can(""), ("work".to_owned(), json!("Landlock")));
    assert_eq!(can("--sandbox off"), (ALL.to_owned(), json!("off")));
    assert_eq!(can("--sandbox-read ../home --sandbox-write ../kept").0, "work home link truncate");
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
    with("ln -sf $outside/home/diary $TMPDIR/.fake-calls").run().exits(3).says("with a link");
}

#[test]
#[ignore = "needs Landlock"]
fn a_failure_points_at_the_sandbox_if_it_may_be_the_cause() {
    let project = project()
        .case(json!([{"type": "file_exists", "path": "copy"}]))
        .agent("init; cat $outside/home/diary && touch copy; finish done");
    project.run().exits(1).says("the sandbox may be behind").says("`sandbox_read`");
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
fn on_a_kernel_without_it_auto_says_so_and_required_refuses() {
    let project =
        Project::new().case(json!([{"type": "max_turns", "value": 9}])).agent("init; finish done");
    let run = |sandbox: &str| {
        let mut strace = project.command(
            which::which("strace").unwrap(),
            "-f -o /dev/null -e inject=landlock_create_ruleset:error=ENOSYS",
        );
        Output::of(strace.args([env!("CARGO_BIN_EXE_skilltest"), "run", "--sandbox", sandbox]))
    };
    run("required").exits(3).says("`sandbox` is `required`, and this kernel has no Landlock");
    assert!(project.calls().is_empty());
    let output = run("auto").exits(0).says("no sandbox");
    let warning = "warning: the agent can read and change all that you can, since this kernel has no Landlock";
    assert_eq!(output.text.matches(warning).count(), 1);
    assert!(output.json("run.json")["sandbox"].as_str().unwrap().starts_with("none, since"));
}
