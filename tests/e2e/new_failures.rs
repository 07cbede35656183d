//! `fail_on: new` with a baseline: which failures are known, and which are new.

use serde_json::{Value, json};

use crate::changes::{AGENT, project, record};
use crate::support::{Project, assert_contains, copy_tree};

const RUN: &str = "run --baseline HEAD --fail-on new";

#[test]
fn a_baselines_changes_lead_the_summary_and_only_new_failures_need_fail() {
    let project = project();
    project.commit("first");
    record(&project, "Hello to you");
    let output = project
        .skilltest(RUN)
        .exits(0)
        .says("1 known failure")
        .says("it fails on the baseline too");
    assert!(output.read("junit.xml").contains("<skipped message=\"known failure"));
    record(&project, "Hello");
    let output = project.skilltest(RUN).exits(1);
    assert!(
        output
            .read("summary.md")
            .split("###")
            .nth(1)
            .unwrap()
            .contains("1 regression\n  greeter::eval::a: the output contains `you`")
    );
    assert!(output.read("report.html").contains("1 regression"));
    project.skilltest("run --fail-on new").exits(1).says("no case ran on a baseline");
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
    project.skilltest(RUN).exits(1);
    project.skilltest("diff --fail-on new").exits(1);
}

#[test]
fn what_the_baseline_did_not_have_is_no_known_failure() {
    let case = |id: &str, words: &[&str]| {
        let checks = Vec::from_iter(words.iter().map(|word| format!("contains '{word}'")));
        json!({"id": id, "prompt": id.to_lowercase(), "checks": checks})
    };
    for suite in ["skills/greeter/evals/evals.json", "evals/greeter/evals.json"] {
        let project =
            Project::new().agent(AGENT).file(suite, json!([case("a", &["old"])]).to_string());
        project.commit("first");
        let with = |cases: Value| {
            project.write(suite, cases.to_string());
            project.skilltest(RUN)
        };
        with(json!([case("a", &["old", "brief"])])).exits(0).says("1 known failure");
        with(json!([case("A", &["old"])])).exits(0).says("1 known failure");
        let output = with(json!([case("a", &["old", "new"])])).exits(1);
        assert_contains(
            &output.read("summary.md"),
            "1 new failure\n  greeter::eval::a: contains 'new'",
        );
        with(json!([case("a", &["old"]), case("b", &["old"])])).exits(1).says("1 known failure");
        with(json!([case("a", &["old"]), {"id": "twin", "prompt": "a", "checks": ["contains 'old'"]}]))
            .exits(1)
            .says("1 known failure");

        let project = project.skill("skills/mailer");
        project.write("skills/mailer/evals/evals.json", json!([case("a", &["old"])]).to_string());
        project.skilltest(&format!("{RUN} skills/mailer")).exits(1).never_says("known");
    }
}

#[test]
fn what_a_copy_of_the_project_did_not_have_is_no_known_failure() {
    const RUN: &str = "run --baseline ../old --fail-on new";
    let suite = |checks: Value| json!([{"id": 1, "prompt": "Hi", "checks": checks}]).to_string();
    for folder in ["skills/greeter/evals", "evals/greeter"] {
        let (file, old) = (format!("{folder}/evals.json"), suite(json!(["contains 'old'"])));
        let project = Project::new().agent(AGENT).file(&file, &old);
        copy_tree(&project.root, &project.outside.join("old"));
        project.skilltest(RUN).exits(0).says("1 known failure");
        project.write(&file, suite(json!(["contains 'old'", "contains 'new'"])));
        project.skilltest(RUN).exits(1).never_says("known");
        project.write(&file, &old);
        project.write(&format!("{folder}/more-evals.json"), &old);
        project.skilltest(RUN).exits(1).says("1 known failure");
    }
}

#[test]
fn a_failure_that_another_skill_causes_is_new() {
    const HELPER: &str = "skills/helper/SKILL.md";
    let agent = "init; load greeter; load helper; finish \"$(cat .claude/skills/helper/SKILL.md)\"";
    let case = json!([{"prompt": "Hi", "skills": ["helper"], "checks": ["contains 'brief'"]}]);
    let project = Project::new().skill("skills/helper").agent(agent).evals(case);
    project.run().exits(0);
    project.commit("first");
    project.edit(HELPER, "brief", "long");
    project.skilltest(RUN).exits(1).never_says("known");
    project.commit("second");
    project.skilltest(RUN).exits(0).says("1 known failure");
}

#[test]
fn a_failure_that_a_higher_bar_causes_is_new() {
    let case = |least: f64| json!([{"id": 1, "prompt": "Hi", "min_score": least, "checks": ["contains 'brief'", "contains 'long'"]}]);
    let project = Project::new().agent(AGENT).evals(case(0.5));
    project.run().exits(0);
    project.commit("first");
    project.evals(case(0.9)).skilltest(RUN).exits(1).never_says("known");
}

#[test]
fn a_check_with_another_rule_is_new_under_its_old_title() {
    let checks = |key: &str| json!([{"type": "json_schema", "schema": {"required": [key]}}]);
    let project = Project::new().agent("init; load greeter; finish '{}'").case(checks("name"));
    project.commit("first");
    project.skilltest(RUN).exits(0).says("1 known failure");
    project.case(checks("age")).skilltest(RUN).exits(1).never_says("known");
}

#[test]
fn a_command_is_new_only_if_its_script_has_changed() {
    const SCRIPT: &str = "skills/greeter/evals/check.sh";
    let checks = json!([{"type": "command", "command": "sh $SUITE_DIR/check.sh"}]);
    let project = Project::new().agent(AGENT).case(checks).file(SCRIPT, "grep Hello card.txt");
    project.commit("first");
    project.skilltest(RUN).exits(0).says("1 known failure");
    project.edit(SCRIPT, "Hello", "Bye");
    project.skilltest(RUN).exits(1).never_says("known");
}

#[test]
fn a_check_is_not_excused_by_a_namesake_that_failed_before() {
    let check = |word| json!({"text": "It greets", "type": "output_contains", "value": word});
    let project = Project::new().agent(AGENT).case(json!([check("Hello"), check("you")]));
    record(&project, "Hello");
    project.commit("first");
    record(&project, "you");
    project.skilltest(RUN).exits(1).never_says("known");
    project
        .skilltest("diff --fail-on new")
        .exits(1)
        .says("1 regression\n  greeter::eval::1: It greets (passed 3 of 3 before")
        .says("1 check fixed\n  greeter::eval::1: It greets (passed 0 of 3 before");
}
