use serde_json::{Value, json};

use crate::support::Project;

fn project(checks: Value) -> Project {
    let fakes = json!({
        "gh": [{"when": "pr view *", "stderr": "not found", "exit_code": 4}, {"when": "pr *", "stdout": "#7"}],
        "cat": "purr",
    });
    Project::new()
        .evals(json!([{"id": 1, "prompt": "p", "fake_commands": fakes, "assertions": checks}]))
        .agent(r#"init; a=$(gh pr list); b=$(sh -lc 'gh pr view "a b" 2>&1'; echo " $?"); c=$(gh issue 2>&1); finish "$prompt $a $b $c""#)
}

#[test]
fn a_fake_answers_and_its_calls_are_checked_and_replayed() {
    let project = project(json!([
        {"type": "output_equals", "value": "purr #7 not found 4 gh: no answer for: issue"},
        {"type": "command_called", "command": "gh", "min": 3, "max": 3},
        {"type": "command_called", "command": "gh", "pattern": "^pr view a b$"},
        {"type": "command_not_called", "command": "gh", "pattern": "merge"},
    ]));
    project.run().exits(0);
    project.edit("skills/greeter/evals/evals.json", "merge", "issue");
    let output = project.skilltest("run --recordings replay").exits(1).says("3 of 4 checks passed");
    output.says("`gh` was called with `pr list`, `pr view a b`, `issue`");
    project.edit("skills/greeter/evals/evals.json", "not found\"", "gone\"");
    project.skilltest("run --recordings replay").exits(3).says("the fake commands changed");
}

#[test]
fn a_check_on_a_program_that_is_not_faked_is_refused() {
    project(json!([{"type": "command_not_called", "command": "curl"}]))
        .run()
        .exits(3)
        .says("`curl` is not faked");
}

#[test]
fn what_no_script_on_path_can_stand_in_for_is_refused() {
    for program in ["../gh", "kill"] {
        let case = json!([{"id": 1, "prompt": "p", "fake_commands": {program: ""}, "assertions": [{"type": "skill_loaded"}]}]);
        Project::new()
            .evals(case)
            .agent("")
            .run()
            .exits(3)
            .says(&format!("cannot fake `{program}`"));
    }
}
