//! `skilltest diff` and `skilltest history`.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Project, copy_tree, repository};

const SKILL: &str = "skills/greeter/SKILL.md";

/// Says the last line of its skill, and writes it down.
pub const AGENT: &str = r#"init; load greeter; words=$(sed -n '$p' .claude/skills/greeter/SKILL.md)
echo "$words" > card.txt; case $words in *Bye*) call Bash '{}'; cost=0.02;; esac; finish "$words""#;

pub fn project() -> Project {
    let says = |word| json!({"type": "output_contains", "value": word});
    let project = Project::new().agent(AGENT).triggers(&[("hello", true)]).evals(json!([
        {"id": "a", "prompt": "Greet Ada", "checks": [says("Hello"), says("Bye"), says("you")]},
        {"id": "b", "prompt": "Greet Bob", "checks": [says("Hello")]},
    ]));
    record(&project, "Hello you");
    project
}

pub fn record(project: &Project, words: &str) {
    project.write(SKILL, format!("---\nname: greeter\ndescription: Greets\n---\n{words}\n"));
    project.run();
}

#[test]
fn diff_leads_with_the_checks_and_needs_no_key() {
    let project = project();
    project.commit("first");
    project.skilltest("diff").exits(0).says("0 regressions; 0 tests changed, 3 did not");
    record(&project, "Bye you");
    project.skilltest("run --baseline HEAD --fail-on new").exits(1);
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
    project.skilltest("diff").says("1 new failure\n  greeter::eval::a: the output contains `all`");
}

#[test]
fn recordings_of_the_first_format_are_compared_by_todays_checks() {
    let project = Project::empty().agent("init; finish nothing");
    copy_tree(&repository().join("tests/fixtures/format-1"), &project.root);
    project.commit("first");
    project.skilltest("diff").exits(0).says("0 regressions; 0 tests changed");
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
fn diff_does_not_pass_a_check_that_was_never_judged() {
    let project = project();
    project.commit("first");
    let checks = json!([{"type": "output_contains", "value": "Bye"}, "Is kind"]);
    let project = project.evals(json!([{"id": "a", "prompt": "Greet Ada", "checks": checks}]));
    project.skilltest("diff --fail-on new").exits(3).says("may miss changes in 1 test");
}

#[test]
fn a_result_is_stored_by_the_run_that_completes_it() {
    let second_crashes = "echo >>$outside/n; [ $(wc -l <$outside/n) = 2 ] && { init; exit 1; }; init; load greeter; finish Hello";
    let project = Project::new().agent(second_crashes).case(json!(["contains 'Hello'"]));
    project.skilltest("run --runs 2").exits(3);
    project.skilltest("run --runs 2").exits(0).says("1 live");
    project.commit("first");
    project.skilltest("history").says("+  greeter::eval::1");
}

#[test]
fn a_tag_hides_no_recording_whose_tags_are_unknown() {
    let project = project();
    project.commit("first");
    record(&project, "Bye you");
    // To `diff`, `b` is now like a case in Rust: it has a recording, and no suite file has it.
    let project = project.evals(json!([{"id": "c", "prompt": "Hi", "checks": ["contains 'Bye'"]}]));
    project.skilltest("diff --tag smoke --fail-on new").exits(3).says("greeter::eval::b");
}

#[test]
fn diff_compares_a_suite_that_needs_no_skill() {
    let suite = "tasks:\n- id: a\n  inputs: {prompt: Hi}\n  expected: {output_contains: [Hello]}\n";
    let project = Project::empty().agent("init; finish Hello").file("evals/eval.yaml", suite);
    project.run().exits(0);
    project.commit("first");
    project.skilltest("diff").exits(0).says("1 did not");
}

#[test]
fn diff_does_not_pass_for_having_compared_nothing() {
    let project = project();
    project.shell("git init");
    project.skilltest("history").exits(2).says("no recording of these tests has been committed");
    project.commit("first");
    project.skilltest("diff --filter typo").exits(2).says("leaves no test to compare");
    project.skilltest("diff --tag typo").exits(2).says("leaves no test to compare");
    project.skilltest("history --tag typo").exits(2);
    std::fs::remove_dir_all(project.root.join("skills")).unwrap();
    project.skilltest("diff").exits(2).says("no evals found");
}

#[test]
fn a_failure_is_not_new_for_having_a_new_name() {
    let project = project();
    project.commit("first");
    project.edit("skills/greeter/evals/evals.json", r#""id": "a""#, r#""id": "ada""#);
    project.run().says("0 live");
    project.skilltest("diff --fail-on new").exits(0).says("0 regressions; 0 tests changed");
}

#[test]
fn a_new_trigger_that_fails_is_not_lost_with_its_first_attempt() {
    let project = project();
    project.commit("first");
    let first_crashes = "[ -e $outside/once ] || { touch $outside/once; init; exit 1; }";
    let project = project
        .agent(&format!("{first_crashes}\n{AGENT}"))
        .triggers(&[("hello", true), ("taxes", false)]);
    project.skilltest("run --filter taxes").exits(1);
    project.skilltest("diff --fail-on new").exits(1).says("trigger::taxes");
}

#[test]
fn a_stored_result_is_the_same_however_many_attempts_a_run_makes() {
    let case = json!([{"id": 1, "prompt": "Hi", "checks": ["contains 'Hello'"], "runs": 3, "min_pass_rate": 0.6}]);
    let third_fails = "echo >>$outside/n; [ $(wc -l <$outside/n) = 3 ] && said=no; init; load greeter; finish ${said:-Hello}";
    let project = Project::new().agent(third_fails).evals(case);
    project.skilltest("run --exact-rates").exits(0).says("2 of 3");
    project.commit("first");
    let before = project.read("snapshots/recordings/greeter/eval/1.json");
    project.run().exits(0);
    assert_eq!(project.read("snapshots/recordings/greeter/eval/1.json"), before);
    project.skilltest("diff").never_says("fixed");
}

#[test]
fn history_says_which_failures_are_known() {
    let project = project();
    project.commit("first");
    project.skilltest("history").never_says("known");
    project.edit("skills/greeter/evals/evals.json", r#""id": "a""#, r#""id": "a", "xfail": true"#);
    project.skilltest("history").says("greeter::eval::a, a known failure");
}

#[test]
fn a_copy_of_a_failing_case_is_new() {
    let case = |id| json!({"id": id, "prompt": "Hi", "checks": ["contains 'Bye'"]});
    let project = Project::new().agent(AGENT).evals(json!([case("a")]));
    project.run();
    project.commit("first");
    let project = project.evals(json!([case("a"), case("copy")]));
    project.run();
    project.skilltest("diff --fail-on new").exits(1).says("new: `greeter::eval::copy`");
}

#[test]
fn a_kept_recording_is_not_shown_as_measured() {
    let project = project();
    project.commit("first");
    project.edit(SKILL, "Hello", "Bye");
    project.skilltest("accept --stale --filter eval").exits(0);
    project
        .skilltest("diff --filter eval")
        .says("kept over an edit, and not measured: `greeter::eval::a`")
        .says("0 tests changed, 0 did not");
    project.commit("second");
    project.skilltest("history").says("+?  greeter::eval::b");
}

#[test]
fn diff_names_the_tests_that_have_no_recording() {
    let project = project().file("skills/greeter/scripts/hi.sh", "echo Hi").file(
        "skills/greeter/evals/scripts.json",
        json!({"scripts": [{"id": "hi", "script": "hi.sh"}]}).to_string(),
    );
    project.commit("first");
    project.skilltest("diff").says("not compared, since no agent runs: `greeter::script::hi`\n");
}

#[test]
fn a_damaged_recording_costs_diff_only_its_own_test() {
    const RECORDING: &str = "snapshots/recordings/greeter/eval/a.json";
    let project = project();
    let whole = project.read(RECORDING);
    let diff = || {
        project
            .skilltest("diff --fail-on new")
            .exits(3)
            .says("it has a merge conflict")
            .says("0 regressions; 0 tests changed, 2 did not")
    };
    project.commit("first");
    project.edit(RECORDING, "{\n", "{\n<<<<<<< HEAD\n");
    diff().says(RECORDING);
    project.commit("second");
    project.write(RECORDING, whole);
    diff().says("HEAD:greeter/eval/a.json");
}
