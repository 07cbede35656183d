//! The steps of `action.yml`, run as GitHub would run them for a pull request.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Output, Project, assert_contains, repository, system};

/// A clone of a branch on which the agent says `answer`, and the commit at which it said `Hello`.
fn pull_request(answer: &str) -> (Project, String) {
    let project = Project::new()
        .case(json!(["contains 'Hello'"]))
        .agent(r#"init; load greeter; finish "$(sed -n '$p' .claude/skills/greeter/SKILL.md)""#);
    let mut last = "Be brief.";
    let [base, _] = ["Hello", answer].map(|said| {
        project.edit("skills/greeter/SKILL.md", last, said);
        last = said;
        project.write(".gitignore", ".skilltest");
        project.run();
        project.commit("Edit")
    });
    let gh = r#"#!/bin/sh
cd "$RUNNER_TEMP"
if [ "$2" = --paginate ]; then [ ! -f comment ] || echo 99; else echo "$GH_TOKEN $4 $5" >>gh; cat "${7#body=@}" >comment; fi"#;
    (
        project
            .fresh_clone()
            .program("gh", gh)
            .link("tar", &system("tar"))
            .link("gzip", &system("gzip")),
        base,
    )
}

/// Returns the exit code of the first step that fails. `uses` is another's action, of which only the input is checked.
fn run_steps(clone: &Project, base: &str, fail_on: &str) -> i32 {
    let action: Value =
        serde_yaml::from_str(&fs::read_to_string(repository().join("action.yml")).unwrap())
            .unwrap();
    let temp = clone.outside.join("tmp");
    let context = [
        ("inputs.command", env!("CARGO_BIN_EXE_skilltest")),
        ("inputs.base", base),
        ("inputs.fail-on", fail_on),
        ("inputs.name", "skilltest"),
        ("inputs.token", "token"),
        ("github.job", "skills"),
        ("strategy.job-index", "0"),
        ("github.event.pull_request.number", "7"),
        ("runner.temp", temp.to_str().unwrap()),
    ];
    let expand = |text: &Value| {
        let text = context.iter().fold(text.as_str().unwrap().to_owned(), |text, (name, value)| {
            text.replace(&format!("${{{{ {name} }}}}"), value)
        });
        assert!(!text.contains("${{"), "{text}");
        text
    };
    for step in action["runs"]["steps"].as_array().unwrap() {
        let Some(script) = step["run"].as_str() else {
            clone
                .shell(&format!("tar -tzf {}", expand(&step["with"]["path"])))
                .says("skilltest/report.html");
            continue;
        };
        assert!(!script.contains("${{"), "an expression in a script would be run as code");
        let mut bash = clone.command("bash", "--noprofile --norc -eo pipefail -c");
        bash.arg(script).env("RUNNER_TEMP", &temp).env("GITHUB_REPOSITORY", "owner/skills");
        bash.env("GITHUB_ENV", temp.join("env")).env("GITHUB_STEP_SUMMARY", temp.join("summary"));
        bash.envs(
            fs::read_to_string(temp.join("env"))
                .unwrap_or_default()
                .lines()
                .filter_map(|line| line.split_once('=')),
        );
        bash.envs(
            step["env"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name, expand(value))),
        );
        match Output::of(&mut bash).code {
            0 => {}
            code => return code,
        }
    }
    0
}

#[test]
fn it_posts_what_has_changed_and_then_fails_as_the_tests_do() {
    let (clone, base) = pull_request("Bye @everyone");
    assert_eq!(run_steps(&clone, &base, "any"), 1);
    let comment = clone.read("../tmp/comment");
    assert_contains(
        &comment,
        "\n    1 possible regression, not confirmed\n      greeter::eval::1: contains 'Hello'",
    );
    assert_contains(&comment, "1 failed");
    assert_eq!(format!("<!-- skilltest skills 0 -->\n{}", clone.read("../tmp/summary")), comment);

    clone.shell(&format!("git checkout --quiet {base}")).exits(0);
    assert_eq!(run_steps(&clone, &base, "any"), 0);
    assert_contains(&clone.read("../tmp/comment"), "1 passed");
    let posts = "token POST repos/owner/skills/issues/7/comments\ntoken PATCH repos/owner/skills/issues/comments/99\n";
    assert_eq!(clone.read("../tmp/gh"), posts);
}

#[test]
fn a_comment_that_cannot_be_posted_fails_nothing() {
    let (clone, base) = pull_request("Hello there");
    let clone = clone.program("gh", "#!/bin/sh\nexit 1");
    assert_eq!(run_steps(&clone, &base, "any"), 0);
    assert_contains(&clone.read("../tmp/summary"), "“Hello” → “Hello there”");
}

#[test]
fn a_skill_that_was_edited_and_not_run_fails_it() {
    let (clone, base) = pull_request("Hello there");
    clone.edit("skills/greeter/SKILL.md", "there", "again");
    assert_eq!(run_steps(&clone, &base, "any"), 3);
    assert_contains(&clone.read("../tmp/comment"), "stale");
}

#[test]
fn it_does_not_blame_the_skill_for_a_failure_that_may_be_luck() {
    let (clone, base) = pull_request("Bye");
    assert_eq!(run_steps(&clone, &base, "new"), 3);
    assert_contains(&clone.read("../tmp/comment"), "settle it: skilltest run");
}
