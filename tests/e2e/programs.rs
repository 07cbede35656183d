//! The user's own programs: a replay makes the agent's calls to them again.

use serde_json::json;

use crate::real_claude::{steps, with_claude};
use crate::support::{Project, Server};

const SHOUT: &str = "#!/bin/sh\ntr a-z A-Z < \"$1\" > loud.txt; cat; echo \"shouted in $STYLE\"\n";

fn project(program: &str) -> Project {
    let checks = json!([
        {"type": "file_equals", "path": "loud.txt", "value": "HELLO"},
        {"type": "command_called", "command": "shout", "pattern": "quiet.txt"},
    ]);
    Project::new()
        .evals(json!([{"id": 1, "prompt": "Shout", "programs": ["./shout"], "assertions": checks}]))
        .program("../project/shout", program)
        .agent(r#"init; load greeter; call Bash '{"command":"STYLE=bold shout"}'; echo hello > quiet.txt; finish "$(echo piped | STYLE=bold shout quiet.txt | tr '\n' ' ')""#)
}

#[test]
fn another_build_that_does_the_same_replays() {
    let project = project(SHOUT);
    let output = project.run().exits(0).never_says("warning");
    assert_eq!(output.record("eval")["attempts"][0]["output"], "piped shouted in bold ");
    let project = project.program("../project/shout", &format!("{SHOUT}# rebuilt\n"));
    project.skilltest("run --recordings replay").exits(0).says("1 attempt replayed");
}

#[test]
fn a_program_that_does_otherwise_is_never_replayed_green() {
    let mut project = project(SHOUT);
    project.run().exits(0);
    for (from, to, cause) in [
        ("A-Z", "a-z", "`shout quiet.txt` now leaves another `loud.txt`"),
        (
            "shouted",
            "whispered",
            "prints `whispered in bold` to stdout, where it printed `shouted in bold`",
        ),
        ("cat; ", "", "where it printed `piped`"),
        ("STYLE\"", "STYLE\"; exit 2", "ends with status 2, where it ended with status 0"),
    ] {
        project = project.program("../project/shout", &SHOUT.replace(from, to));
        project.skilltest("run --recordings replay").exits(3).says(cause);
    }
    project.program("../project/shout", &SHOUT.replace("A-Z", "a-z")).run().exits(1);
}

#[test]
fn a_program_whose_output_varies_replays_only_as_it_is() {
    let varying = format!("{SHOUT}echo process $$\n");
    let project = project(&varying);
    project.run().exits(0).says("replays only with the same build");
    project.skilltest("run --recordings replay").exits(0);
    let project = project.program("../project/shout", &format!("{varying}# rebuilt\n"));
    project.skilltest("run --recordings replay").exits(3).says("has another build");

    let project = project.file("skilltest.yaml", r"redactions: {'process \d+': process}");
    project.run().exits(0).never_says("warning");
    project.program("../project/shout", &varying).skilltest("run --recordings replay").exits(0);
}

#[test]
fn a_missing_program_costs_nothing() {
    let project = project(SHOUT);
    std::fs::remove_file(project.root.join("shout")).unwrap();
    project.run().exits(3).says("there is no program `shout`").says("evals.json:");
    assert!(project.calls().is_empty());
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_codes_calls_can_be_repeated() {
    let server = Server::start(|request| {
        let shout = "echo hello > quiet.txt; echo piped | STYLE=bold shout quiet.txt | head -1 > a.txt; shout a.txt | cat > b.txt; shout b.txt > c.txt; shout quiet.txt";
        steps(
            request,
            &[("Skill", json!({"skill": "greeter"})), ("Bash", json!({"command": shout}))],
        )
    });
    let project = project(SHOUT);
    std::fs::remove_file(project.outside.join("bin/claude")).unwrap();
    with_claude(project, &server).run().exits(0).never_says("warning");
}
