//! `skilltest diff` and `skilltest history`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, copy_tree, repository};

const SKILL: &str = "skills/greeter/SKILL.md";

/// Says the last line of its skill, and writes it down.
const AGENT: &str = r#"init; load greeter; words=$(sed -n '$p' .claude/skills/greeter/SKILL.md)
echo "$words" > card.txt; case $words in *Bye*) call Bash '{}'; cost=0.02;; esac; finish "$words""#;

fn project() -> Project {
    let says = |word| json!({"type": "output_contains", "value": word});
    let project = Project::new().agent(AGENT).triggers(&[("hello", true)]).evals(json!([
        {"id": "a", "prompt": "Greet Ada", "checks": [says("Hello"), says("Bye"), says("you")]},
        {"id": "b", "prompt": "Greet Bob", "checks": [says("Hello")]},
    ]));
    record(&project, "Hello you");
    project
}

fn record(project: &Project, words: &str) {
    project.write(SKILL, format!("---\nname: greeter\ndescription: Greets\n---\n{words}\n"));
    project.run();
}

#[test]
fn diff_leads_with_the_checks_and_needs_no_key() {
    let project = project();
    project.commit("first");
    project
        .skilltest("diff")
        .exits(0)
        .says("0 checks newly failing, 0 checks newly fixed; 0 tests changed, 3 did not");
    record(&project, "Bye you");
    project.commit("second");
    let clone = project.fresh_clone();
    assert_snapshot!(clone.skilltest("diff HEAD~").exits(0).text);
    let found: Value =
        serde_json::from_str(&clone.skilltest("diff HEAD~ --json --fail-on new").exits(1).stdout)
            .unwrap();
    assert_eq!(found["changes"][0]["newly_fixed"], json!(["the output contains `Bye`"]));
    clone.skilltest("diff nowhere").exits(2).says("`nowhere` is no git revision");
}

#[test]
fn diff_says_when_the_recordings_are_not_of_todays_skill() {
    let project = project();
    project.commit("first");
    project.edit(SKILL, "Hello", "Bye");
    project
        .skilltest("diff --fail-on new")
        .exits(3)
        .says("stale or missing")
        .says("`greeter::eval::a`");
}

#[test]
fn a_new_check_that_fails_is_newly_failing_without_a_new_attempt() {
    let project = project();
    project.commit("first");
    project.edit("skills/greeter/evals/evals.json", "you", "all");
    project.run().says("0 live");
    project
        .skilltest("diff")
        .says("1 check newly failing\n  greeter::eval::a: the output contains `all`");
}

#[test]
fn recordings_of_the_first_format_are_compared_by_todays_checks() {
    let project = Project::empty().agent("init; finish nothing");
    copy_tree(&repository().join("tests/fixtures/format-1"), &project.root);
    project.commit("first");
    project.skilltest("diff").exits(0).says("0 checks newly failing");
    project.skilltest("history").exits(0).says("?  ");
}

#[test]
fn history_finds_the_commit_that_broke_a_check_and_the_cases_that_flip() {
    let project = project();
    let mut commits = vec![project.commit("first")];
    for (number, words) in ["Hi you", "Hello again you", "Hello", "Bye"].iter().enumerate() {
        record(&project, words);
        commits.push(project.commit(&format!("edit {number}")));
    }
    let clone = project.fresh_clone();
    let text = clone.skilltest("history skills/greeter").exits(0).text;
    let text = commits
        .iter()
        .enumerate()
        .fold(text, |text, (number, hash)| text.replace(&hash[..8], &format!("[COMMIT {number}]")));
    assert_snapshot!(regex::Regex::new(r"\d{4}-\d\d-\d\d").unwrap().replace_all(&text, "[DATE]"));
    let found: Value =
        serde_json::from_str(&clone.skilltest("history --json --filter eval::b").stdout).unwrap();
    assert_eq!(
        (&found["failing"][0]["since"]["commit"], &found["flips"]),
        (&json!(commits[4]), &json!(3))
    );
}

#[test]
fn a_baselines_changes_lead_the_summary_and_only_new_failures_need_fail() {
    let project = project();
    project.commit("first");
    record(&project, "Hello to you");
    let output = project
        .skilltest("run --baseline HEAD --fail-on new")
        .exits(0)
        .says("1 known failure")
        .says("it fails on the baseline too");
    assert!(output.read("junit.xml").contains("<skipped message=\"known failure"));
    record(&project, "Hello");
    let output = project.skilltest("run --baseline HEAD --fail-on new").exits(1);
    assert!(
        output
            .read("summary.md")
            .split("###")
            .nth(1)
            .unwrap()
            .contains("1 check newly failing\n  greeter::eval::a: the output contains `you`")
    );
    assert!(output.read("report.html").contains("1 check newly failing"));
    project.skilltest("run --fail-on new").exits(1);
}

#[test]
fn diff_goes_by_todays_suite_and_not_by_stored_results() {
    const SUITE: &str = "skills/greeter/evals/evals.json";
    let project = project();
    project.commit("first");
    let original = project.read(SUITE);
    let diff = |from: &str, to: &str| {
        project.write(SUITE, original.replace(from, to));
        project.skilltest("diff --fail-on new")
    };
    diff("you", "all").exits(1).says("greeter::eval::a: the output contains `all`");
    diff("Greet Bob\"", "Greet Bob\", \"skip\": true")
        .exits(0)
        .says("skipped: `greeter::eval::b`")
        .says("2 did not");
    diff("]", "").exits(3).says("`greeter::load::evals.json`");
    let expected = json!([{"id": "b", "prompt": "Greet Bob", "checks": ["contains 'Ciao'"], "expect_failure": true}]);
    diff(&original, &expected.to_string())
        .exits(0)
        .says("expected to fail: `greeter::eval::b`")
        .says("in no suite file: `greeter::eval::a`");
}

#[test]
fn a_check_that_failed_once_on_the_baseline_excuses_no_case_that_now_fails() {
    let case =
        json!([{"prompt": "Hi", "checks": ["contains 'Hello'"], "runs": 3, "min_pass_rate": 0.5}]);
    let first_fails =
        "[ -e $outside/once ] || { touch $outside/once; init; load greeter; finish no; exit; }";
    let project = Project::new().agent(&format!("{first_fails}\n{AGENT}")).evals(case);
    record(&project, "Hello");
    project.commit("first");
    record(&project, "Bye");
    project.skilltest("run --baseline HEAD --fail-on new").exits(1);
    project.skilltest("diff --fail-on new").exits(1);
}
