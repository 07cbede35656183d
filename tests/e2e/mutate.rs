use serde_json::json;

use crate::manual::shown;
use crate::support::{Project, files};

const SKILL: &str = "---
name: greeter
description: Greets people.
---
# Greeter

## Opening
Start with Hello.

## Tone
Never be sarcastic.

## Closing
End as closing.txt says.
";

/// Does what the skill's text says, as far as it is there.
const AGENT: &str = r#"init; load greeter; cd .claude/skills/greeter
grep -q 'Start with Hello' SKILL.md && said=Hello
if [ "$prompt" = Letter ] && grep -q closing.txt SKILL.md; then
    call Read '{"file_path":"closing.txt"}'; said="$said $(cat closing.txt)"
fi
finish "- $said""#;

fn project() -> Project {
    let case = |id: &str, word: &str| json!({"id": id, "prompt": id, "assertions": [{"type": "output_contains", "value": word}]});
    Project::new()
        .file("skills/greeter/SKILL.md", SKILL)
        .file("skills/greeter/closing.txt", "Yours")
        .evals(json!([case("Card", "Hello"), case("Letter", "Yours")]))
        .agent(AGENT)
}

fn users_files(project: &Project) -> Vec<(String, String)> {
    let files = files(&project.root).into_iter().filter(|file| !file.starts_with(".skilltest/"));
    files.map(|file| (project.read(&file), file)).collect()
}

#[test]
fn it_finds_exactly_the_untested_section_and_pays_once() {
    let project = project();
    project.run().exits(0);
    let (before, _) = (users_files(&project), project.calls());
    project.skilltest("mutate --dry-run").exits(0).says(&shown("at most 7 attempts"));
    assert!(project.calls().is_empty());

    project.skilltest("mutate").exits(1).says(&shown("nothing noticed"));
    // A mutant stops at the first case that fails, and two mutants share the attempts on the original.
    assert_eq!(project.calls().len(), 6 + 3 * 3 + 2 * 3);
    project.skilltest("mutate").exits(1).says("3 noticed, 1 missed");
    assert!(project.calls().is_empty());
    assert_eq!(users_files(&project), before);
}

#[test]
fn it_keeps_to_the_budget_and_calls_no_error_a_finding() {
    let project = project();
    let before = users_files(&project);
    project
        .skilltest("mutate --budget-usd 0.03 --workers 1")
        .exits(3)
        .says("first, the skill as it is: 2 cases")
        .says("0 noticed, 0 missed, 4 errors");
    assert_eq!((project.calls().len(), users_files(&project)), (3, before));
}

#[test]
fn a_case_that_fails_anyway_notices_nothing() {
    let project =
        project().file("skills/greeter/closing.txt", "Bye").file("skills/greeter/unused.md", "");
    let output = project
        .skilltest("mutate")
        .exits(1)
        .says("`greeter::eval::Letter` does not pass on the skill as it is");
    output.says("1 noticed, 4 missed").says("the file `unused.md`: no passing case used it");
}

#[test]
fn a_script_test_notices_its_script() {
    let project = Project::new()
        .file("skills/greeter/scripts/hi.sh", "echo hi")
        .evals(json!({"scripts": [{"id": "hi", "script": "hi.sh"}]}));
    project
        .skilltest("mutate")
        .says("the file `scripts/hi.sh`: greeter::script::hi fails without it");
}

#[test]
fn a_case_that_is_marked_skip_is_not_run() {
    let project = project();
    project.edit(
        "skills/greeter/evals/evals.json",
        r#""id": "Letter""#,
        r#""id": "Letter", "skip": true"#,
    );
    project.skilltest("mutate");
    assert_eq!(project.calls(), ["Card"; 10]);
}
