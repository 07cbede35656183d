use serde_json::{Value, json};

use crate::support::Project;

fn suite(id: &str) -> String {
    json!([{"id": id, "prompt": "p", "expectations": ["e"]}]).to_string()
}

#[test]
fn the_five_places_are_tried_in_order() {
    let places = [
        "given",
        "src/skills/greeter/evals",
        "src/evals/greeter",
        "evals/greeter",
        "evals/deep/er/greeter",
    ];
    let project = Project::empty().skill("src/skills/greeter");
    for (n, place) in places.iter().enumerate().rev() {
        project.write(&format!("{place}/evals.json"), suite(&n.to_string()));
        let flags = if n == 0 { "--evals given" } else { "" };
        assert_eq!(project.list(flags)[0], format!("greeter::eval::{n}"));
    }
}

#[test]
fn no_evals_is_an_error_that_lists_the_places() {
    let output = Project::empty().skill("src/skills/greeter").run().exits(2).says("no evals found");
    output.says("src/skills/greeter/evals\n     src/evals/greeter\n     evals/greeter\n     evals/**/greeter");
    Project::empty().run().exits(2).says("there is no `SKILL.md`");
}

#[test]
fn yaml_lists_like_json() {
    let yaml = "evals:\n- id: A1\n  prompt: Greet\n  assertions:\n  - Is kind\n  - {type: file_exists, path: a}\n";
    let project =
        Project::new().file("skills/greeter/evals/evals.yaml", yaml).triggers(&[("abc", false)]);
    let rows: Vec<Value> =
        project.list("--json").iter().map(|row| serde_json::from_str(row).unwrap()).collect();
    let expected = json!([
        {"name": "greeter::eval::A1", "skill": "greeter", "kind": "eval", "file": "skills/greeter/evals/evals.yaml", "prompt": "Greet", "checks": 2},
        {"name": "greeter::trigger::abc-ba7816", "skill": "greeter", "kind": "trigger", "file": "skills/greeter/evals/triggers.json", "prompt": "abc", "should_trigger": false},
    ]);
    assert_eq!(json!(rows), expected);
    assert!(!project.root.join(".skilltest").exists(), "listing leaves no trace");
}

#[test]
fn a_broken_file_fails_alone() {
    let project = Project::new()
        .file(
            "skills/greeter/evals/evals.json",
            "{\"evals\": [\n  {\"id\": 1 \"prompt\": \"p\"}\n]}",
        )
        .triggers(&[("hello", true)])
        .agent("init; load greeter");
    let output =
        project.run().exits(3).has("load::evals.json", "error").has("trigger::hello", "passed");
    output.says(
        "error (load): invalid JSON: expected `,` or `}`\n  --> skills/greeter/evals/evals.json:2",
    );
}

#[test]
fn a_wrong_value_is_named_with_its_line() {
    for (case, message) in [
        ("timeout: soon", "`timeout` should be a number of seconds above 0, but is `\"soon\"`"),
        ("assertions: [{type: file_contians, path: a}]", "did you mean `file_contains`?"),
        ("assertions: [{type: file_contains, path: a}]", "`file_contains` needs `value`"),
        ("assertions: [{type: output_matches, pattern: '('}]", "invalid pattern: unclosed group"),
        ("assertions: [{type: output_contains, value: ''}]", "`value` should be some text"),
        ("assertions: [{type: file_exists, path: ../a}]", "not a path inside the workspace"),
        ("assertions: [Says: hello]", "put it in quotes"),
    ] {
        let project = Project::new()
            .file("skills/greeter/evals/evals.yaml", format!("- id: 1\n  prompt: p\n  {case}\n"));
        project.run().exits(3).says(message).says("evals.yaml:3");
    }
}

#[test]
fn a_missing_input_file_stops_its_case_before_the_agent() {
    let case =
        json!([{"id": 1, "prompt": "p", "files": ["files/gone.csv"], "expectations": ["e"]}]);
    let project = Project::new().evals(case).agent("init; finish hi");
    project.run().exits(3).says("error (staging): the input file `files/gone.csv` does not exist").says(
        "tried `skills/greeter/evals/files/gone.csv`, `skills/greeter/files/gone.csv`, `files/gone.csv`",
    );
    assert!(project.calls().is_empty());
}

#[test]
fn two_tests_never_share_a_name() {
    let case = |id| json!({"id": id, "prompt": "p", "expectations": ["e"]});
    let project = Project::new().evals(json!([case("a"), case("A"), case("a")]));
    assert_eq!(project.list(""), ["greeter::eval::a", "greeter::load::A", "greeter::load::a~2"]);
    project.run().exits(3).says("two tests are named `greeter::eval::A`");
}

#[test]
fn bmads_flags_select_tests() {
    let case = |id| json!({"id": id, "prompt": "p", "expectations": ["e"]});
    let project = Project::new()
        .evals(json!([case("A1"), case("A10"), case("B3")]))
        .triggers(&[("abc", true)]);
    assert_eq!(project.list("--mode trigger"), ["greeter::trigger::abc-ba7816"]);
    assert_eq!(project.list("--mode artifact").len(), 3);
    assert_eq!(project.list("--eval-ids A1,B3"), ["greeter::eval::A1", "greeter::eval::B3"]);
    assert_eq!(project.list("--filter A1").len(), 2);
    assert_eq!(project.list("--exact --filter greeter::eval::A1").len(), 1);
    project.skilltest("run --eval-ids A1,Z9").exits(2).says("no eval case has the id `Z9`");
    project.skilltest("run --filter nothing").exits(2).says("leaves none of the 4 tests");
}

#[test]
fn a_path_narrows_the_run_and_keeps_the_root() {
    let project = Project::new()
        .case(json!(["e"]))
        .skill(".claude/skills/other")
        .file("evals/other/evals.json", suite("x"));
    assert_eq!(project.list(""), ["greeter::eval::1", "other::eval::x"]);
    assert_eq!(project.list(".claude/skills/other"), ["other::eval::x"]);
    project.skilltest("list nowhere").exits(2).says("there is no skill named `nowhere`");
}

#[test]
fn a_wrong_setting_is_a_usage_error() {
    let project = Project::new().case(json!(["e"]));
    project.skilltest("run --workers 0").exits(2).says("`workers` cannot be `0`");
    project
        .env("SKILLTEST_JUGDE", "api")
        .run()
        .exits(2)
        .says("did you mean `judge`?")
        .says("SKILLTEST_JUGDE");
}
