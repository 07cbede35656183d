use serde_json::json;

use crate::manual::shown;
use crate::support::Project;

/// Its attempts go as the letters say: pass, fail or error.
fn project(attempts: &str) -> Project {
    let agent = format!(
        r#"init; case $(echo {attempts} | cut -c$(($(wc -l < "$outside/calls")))) in p) finish 'Hello Ada';; f) finish Hello;; e) exit 1;; esac"#
    );
    Project::new().case(json!([{"type": "output_contains", "value": "Hello"}, {"type": "output_contains", "value": "Ada"}])).agent(&agent)
}

#[test]
fn a_case_passes_by_its_rule_and_an_error_is_no_sample() {
    for (attempts, rule, status, made) in [
        ("pfpp", "1", "failed", 2),
        ("pfpp", "0.75", "passed", 4),
        ("pppf", "0.75", "passed", 3),
        ("ffpp", "0.75", "failed", 2),
        ("pepp", "0.75", "passed", 4),
        ("pepf", "0.75", "error", 4),
        ("efff", "0.5", "failed", 4),
        ("eppp", "1", "error", 1),
    ] {
        let project = project(attempts);
        project.skilltest(&format!("run --runs 4 --min-pass-rate {rule}")).has("eval::1", status);
        assert_eq!(project.calls().len(), made, "{attempts} at {rule}");
    }
}

#[test]
fn an_error_in_the_first_attempt_does_not_spare_the_snapshot() {
    let project = project("epp").evals(
        json!([{"id": 1, "prompt": "p", "snapshot_files": ["a"], "runs": 3, "min_pass_rate": 0.6}]),
    );
    project.skilltest("run --snapshots").exits(1).says("awaits review");
}

#[test]
fn the_rate_has_its_interval_and_the_checks_that_flip() {
    let output = project("pfpep").skilltest("run --runs 5 --min-pass-rate 0.6").exits(0);
    let output = output.says(&shown("attempts passed"));
    output.never_says("flips: the output contains `Hello`");
    project("pfp")
        .skilltest("run --runs 3")
        .exits(1)
        .says("= attempts passed: 1 of 2")
        .says("`exact_rates` makes the rest");
}

#[test]
fn triggers_have_precision_recall_and_their_competitors() {
    let project = Project::new()
        .skill("skills/mailer")
        .triggers(&[("hit 1", true), ("hit 2", true), ("mail", true), ("crash", true), ("hit 3", false), ("hit 4", false), ("none", false)])
        .agent("init; case $prompt in hit*) load greeter;; mail) load mailer;; crash) exit 1;; esac; finish done");
    project
        .skilltest("run --competitors all")
        .says(&shown("triggers: recall"))
        .says("  greeter      mailer         1 of 3");
}

#[test]
fn bundled_files_that_nothing_used_are_named() {
    let project = [
        ("references/read.md", "see never.md"),
        ("references/never.md", ""),
        ("references/ad.md", ""),
        ("scripts/run.py", "from helper import x"),
        ("scripts/helper.py", ""),
        ("LICENSE.txt", ""),
    ];
    let project = project.iter().fold(Project::new(), |project, (path, text)| {
        project.file(&format!("skills/greeter/{path}"), text)
    });
    let agent = r#"init; load greeter; call Read '{"file_path":".claude/skills/greeter/references/read.md"}'
call Bash '{"command":"cd .claude/skills/greeter/scripts && python run.py"}'; cat .claude/skills/greeter/scripts/* >/dev/null; finish done"#;
    let output = project.case(json!([{"type": "skill_loaded"}])).agent(agent).run().exits(0);
    output.says(&shown("no attempt read or ran"));
}
