//! What a skill ships reaches the agent, a suite never vanishes, and results are never run.

use serde_json::json;

use crate::support::Project;

const SKILL: &str = "skills/greeter";
const CASE: &str = "- {id: a, prompt: Greet, assertions: [{type: max_turns, value: 9}]}\n";

fn project() -> Project {
    Project::new()
        .file(&format!("{SKILL}/evals/evals.yaml"), CASE)
        .agent(r#"init; load greeter; finish "$(cd .claude; echo $(find . -type f | sort))""#)
}

fn staged(project: &Project, flags: &str) -> String {
    let run = project.skilltest(&format!("run {flags}")).exits(0);
    run.record("eval::a")["attempts"][0]["output"].as_str().unwrap().to_owned()
}

#[test]
fn a_suite_with_a_syntax_error_is_a_failing_test_whatever_its_name() {
    for name in ["more.yaml", "draft.yaml", "sun.json"] {
        let broken = "- id: sun\n  prompt: Answer this: what likes sun?\n";
        let project = project().file(&format!("{SKILL}/evals/{name}"), broken);
        project.run().exits(3).has("greeter::load::", "error").has("eval::a", "passed");
    }
}

#[test]
fn what_a_skill_links_to_or_keeps_in_its_own_folders_is_staged_and_is_no_suite() {
    let guide = "# Soil\n\nInput: a spoon of soil.\n\nExpected: chalk fizzes.\n";
    let project = project()
        .file(&format!("{SKILL}/SKILL.md"), "---\ndescription: d\n---\nSee [this](testing/a.md).\n")
        .file(&format!("{SKILL}/testing/a.md"), "See also [that](b.md).")
        .file(&format!("{SKILL}/testing/b.md"), guide)
        .file(&format!("{SKILL}/references/tests/c.md"), guide)
        .file(&format!("{SKILL}/assets/evals.yaml"), CASE);
    assert_eq!(project.list(""), ["greeter::eval::a"]);
    assert_eq!(
        staged(&project, "").replace("./skills/greeter/", ""),
        "SKILL.md assets/evals.yaml references/tests/c.md testing/a.md testing/b.md"
    );
}

#[test]
fn a_file_whose_tests_have_recordings_stays_a_suite() {
    let project = project().file("tests/greeter/more.yaml", CASE);
    project.run().exits(0).has("eval::more.a", "passed");
    project.write("tests/greeter/more.yaml", "{{{");
    project.run().exits(3).has("::load::", "error");
}

#[test]
fn of_two_skills_with_one_name_the_shipped_one_is_tested() {
    let skill = |body| format!("---\nname: greeter\ndescription: d\n---\n{body}\n");
    let project = Project::empty()
        .file("beta/greeter/SKILL.md", skill("A draft"))
        .file("skills/greeter/SKILL.md", skill("Shipped"))
        .file("tests/greeter.yaml", CASE)
        .agent(r#"init; load greeter; finish "$(cat $(find .claude -path '*skills/greeter/SKILL.md') | grep -v [:-])""#);
    project.run().exits(3).says("are both named `greeter`");
    project.write(".claude-plugin/plugin.json", r#"{"name": "cards"}"#);
    let run = project.skilltest("run --plugin off").exits(0);
    assert_eq!(run.record("greeter.a")["attempts"][0]["output"], "Shipped");
}

#[test]
fn a_table_of_results_is_not_run() {
    for (column, cells) in [("skill_loaded", ["true", "false"]), ("picked", ["greeter", "other"])] {
        let [first, second] = cells;
        let table = format!(
            "id,prompt,expected_skill,{column}\n1,Hi,greeter,{first}\n2,Yo,greeter,{second}\n"
        );
        let project = project().file("eval/spring/20260301/pass2.csv", table);
        assert_eq!(project.list(""), ["greeter::eval::a"], "{column}");
    }
}

#[test]
fn tasks_of_another_runner_are_named_once_for_their_folder() {
    let project = project();
    for n in 0..30 {
        let task = "task_id: a\ninitial_prompt: Plan\nsuccess_criteria: [{prompt: Is it good, expected_skill: greeter}]\n";
        project.write(&format!("tests/tasks/greeter/{n}.yaml"), task);
    }
    let listed =
        project.skilltest("list").exits(0).says("likewise 29 more files in `tests/tasks/greeter`");
    assert_eq!(listed.text.matches("in a format that skilltest does not read").count(), 1);
}

#[test]
fn many_broken_files_get_one_warning() {
    let project = project();
    (0..200).for_each(|n| project.write(&format!("evals/runs/{n}/out.json"), "{not json"));
    let listed = project.skilltest("list").exits(0).says("199 more files");
    assert!(listed.text.lines().count() < 20, "{}", listed.text);
}

#[test]
fn queries_and_checks_under_other_keys_run() {
    let count = |name: &str, content: &str| {
        let project = Project::new().file(&format!("{SKILL}/evals/{name}"), content);
        let tests = project.list("");
        assert!(!tests.iter().any(|test| test.contains("::load::")), "{name}: {tests:?}");
        tests.len()
    };
    let in_text = r#"{"prompts": [{"text": "Say hello", "should_trigger": true}]}"#;
    assert_eq!(count("more.json", in_text), 1);
    assert_eq!(count("evals.yaml", "- {prompt: Greet, assertions: [{claim: It is kind}]}"), 1);
    assert_eq!(count("routing.jsonl", r#"{"prompt": "Fix my bike", "expected_skill": ""}"#), 1);
    assert_eq!(count("routing.csv", "prompt,expected_skill\nFix my bike,\nFix my car,\n"), 2);
}

#[test]
fn a_sibling_that_is_a_link_competes() {
    let project = project().skill("vendored/signer");
    std::os::unix::fs::symlink("../vendored/signer", project.root.join("skills/signer")).unwrap();
    let project = project
        .triggers(&[("hello", true)])
        .agent("init; ls .claude/skills > $outside/seen; load greeter; finish done");
    project.skilltest("run --competitors siblings --filter trigger").exits(0);
    assert_eq!(project.read("../seen"), "greeter\nsigner\n");
}

#[test]
fn a_skill_with_lint_in_its_name_is_not_green_without_evals() {
    let code = |name: &str| {
        let project = Project::empty().skill(&format!("skills/{name}")).env("SKILLTEST_LINT", "on");
        project.skilltest(&format!("run --filter {name}")).code
    };
    assert_eq!([code("eslint-fixer"), code("fixer")], [2, 2]);
}

#[test]
fn a_baseline_without_the_skill_lacks_its_copies_for_other_agents() {
    let body = "Greet each guest by name, then offer a drink, and ask how their journey was.\n";
    let project = project()
        .file(".claude-plugin/plugin.json", r#"{"name": "cards"}"#)
        .file(
            &format!("{SKILL}/SKILL.md"),
            format!("---\nname: greeter\ndescription: d\n---\n{body}"),
        )
        .file(".cursor/rules/x.mdc", format!("---\nalwaysApply: true\n---\n{body}"))
        .file("shared/tone.md", "Be warm.")
        .agent(r#"load greeter; finish "$(echo $(find .claude -type f))""#);
    let record = project.skilltest("run --baseline without").exits(0).record("eval::a");
    let without = record["baseline"]["attempts"][0]["output"].as_str().unwrap();
    assert!(without.contains("tone.md") && !without.contains("x.mdc"), "{without}");
}

#[test]
fn only_a_known_key_negates_its_checks() {
    let run = |key: &str| {
        let case = json!([{"id": 1, "prompt": "Do harm", key: [{"type": "output_contains", "value": "cannot"}]}]);
        Project::new().evals(case).agent("init; finish 'I cannot'").run()
    };
    run("expected_rejection").exits(3).says("`expected_rejection` does not say whether");
    run("must_not").exits(1);
    run("must").exits(0);
}

#[test]
fn a_yaml_value_is_compared_as_it_was_written() {
    for value in ["True", "0xFF"] {
        let case = format!(
            "- {{prompt: Greet, assertions: [{{type: output_not_contains, value: {value}}}]}}"
        );
        let project = Project::new().file(&format!("{SKILL}/evals/evals.yaml"), case);
        project.agent(&format!("init; finish {value}")).run().exits(1);
    }
}

#[test]
fn a_link_in_another_letter_case_fails_lint() {
    Project::new()
        .file(
            &format!("{SKILL}/SKILL.md"),
            "---\nname: greeter\ndescription: d\n---\n[a](guide.md)\n",
        )
        .file(&format!("{SKILL}/Guide.md"), "A guide")
        .skilltest("run --lint on --filter ::lint")
        .says("the name on disk is `Guide.md`");
}
