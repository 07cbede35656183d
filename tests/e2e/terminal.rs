use serde_json::json;

use crate::support::{Output, Project};

fn project() -> Project {
    Project::new().case(json!([{"type": "skill_loaded"}])).agent("init; load greeter; finish done")
}

#[test]
fn a_pipe_gets_plain_lines_that_end_with_the_paths() {
    let output = project().run().exits(0).never_says("\r").never_says("\x1b");
    let last: Vec<&str> = output.stdout.lines().rev().take(2).collect();
    assert!(last[0].starts_with("report: ") && last[1].starts_with("run: "), "{last:?}");
}

#[test]
#[ignore = "needs script"]
fn a_terminal_gets_the_running_cost_and_colour_unless_it_declines() {
    let on_terminal = |project: Project| {
        let mut script = project.command(which::which("script").unwrap(), "-qec");
        Output::of(
            script
                .arg(format!("'{}' run", env!("CARGO_BIN_EXE_skilltest")))
                .arg("/dev/null")
                .env("TERM", "xterm"),
        )
    };
    on_terminal(project()).exits(0).says("1/1, 0 not passed, spent $0.0100").says("\x1b[");
    on_terminal(project().env("NO_COLOR", "1"))
        .exits(0)
        .says("1/1, 0 not passed")
        .says(" passed greeter::eval::1")
        .never_says("\x1b[0m");
}

#[test]
fn completions_work_in_bash_and_need_no_valid_project() {
    let project = Project::empty().file("skilltest.yaml", "nonsense: 1");
    project.write("complete.sh", project.skilltest("completions bash").exits(0).stdout);
    let complete = "-c '. ./complete.sh; COMP_WORDS=(skilltest run --basel); COMP_CWORD=2; _skilltest skilltest --basel run; echo $COMPREPLY'";
    Output::of(&mut project.command("bash", complete)).exits(0).says("--baseline");
}
