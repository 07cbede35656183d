use crate::support::{Output, Project};

const HEAD: &str = "---\nname: greeter\ndescription: Greets.\n";

fn project(skill: &str) -> Project {
    Project::empty()
        .env("SKILLTEST_LINT", "on")
        .file("skills/greeter/SKILL.md", skill)
        .file("skills/greeter/my notes.md", "")
}

fn lint(project: Project) -> Output {
    project.skilltest("run --filter lint")
}

#[test]
fn a_sound_skill_passes_in_silence() {
    let body = "[a](my%20notes.md#top), [b](https://example.com/b.md), [c](#c), [d](url), `[e](e.md)`\n```\n[f](f.md)\n```\nRun scripts/a.py.";
    let project = project(&format!("{HEAD}license: MIT\n---\n{body}"))
        .file("skills/greeter/scripts/a.py", "");
    project.skilltest("run --filter lint --lint strict").exits(0).has("greeter::lint", "passed");
    project.run().exits(2).says("no evals found");
}

#[test]
fn what_breaks_a_skill_fails() {
    for (skill, message) in [
        (
            "---\nname: greeter\ndescription: Use when: asked\n---\n",
            "put a value that holds `: ` in quotes",
        ),
        ("# Greeter", "the skill has no frontmatter"),
        ("---\nname: greeter\n---\n", "the frontmatter has no `description`"),
        ("---\nName: greeter\ndescription: d\n---\n", "the frontmatter has no `name`"),
        (
            &format!("{HEAD}---\nSee [it](references/gone.md)."),
            "`references/gone.md` does not exist\n  --> skills/greeter/SKILL.md:5",
        ),
        (
            &format!("{HEAD}---\n```\npython ${{CLAUDE_SKILL_DIR}}/scripts/gone.py\n```"),
            "the script `scripts/gone.py` does not exist",
        ),
    ] {
        lint(project(skill)).exits(1).says(message);
    }
}

#[test]
fn a_script_may_be_one_that_is_copied_into_the_users_project() {
    let run = |script| {
        lint(
            project(&format!("{HEAD}---\nRun `node {script}`."))
                .file("skills/greeter/scripts/a.js", ""),
        )
    };
    run("scripts/copied/a.js").exits(0).says("does not exist");
    run("scripts/b.js").exits(1);
}

#[test]
fn two_skills_of_one_name_fail_unless_one_is_a_copy() {
    let skill = format!("{HEAD}---\n");
    lint(project(&skill).file(".claude/skills/greeter/SKILL.md", &skill)).exits(0);
    // Folders that lie apart may be installed apart.
    lint(project(&skill).file("more/greeter/SKILL.md", skill.clone() + "Other."))
        .exits(0)
        .says("is named `greeter` too");
    lint(project(&skill).file("skills/second/SKILL.md", skill.clone() + "Other."))
        .exits(1)
        .says("2 failed")
        .says("is named `greeter` too");
}

#[test]
fn the_rest_warns_and_a_setting_makes_it_fail() {
    let described = |text: &str| format!("---\nname: greeter\ndescription: {text}\n---\n");
    for (skill, message) in [
        ("---\nname: Greeter--1\ndescription: d\n---\n".to_owned(), "should be lower-case letters"),
        ("---\nname: other\ndescription: d\n---\n".to_owned(), "differs from the folder's name"),
        (described(&"é".repeat(1025)), "has 1025 characters"),
        (described(&"a".repeat(1600)), "is cut off after 1536"),
        (described("a <b>"), "holds `<` or `>`"),
        (format!("{HEAD}metadata: {{n: 1}}\n---\n"), "should map keys to text"),
        (format!("{HEAD}allowed-tools: [Read]\n---\n"), "should be one text"),
        (format!("{HEAD}compatibility: ''\n---\n"), "1 to 500 characters"),
        (format!("{HEAD}version: 2\n---\n"), "the specification has no `version`"),
        (format!("{HEAD}---\n{}", "\n".repeat(500)), "advises at most 500"),
    ] {
        let project = project(&skill);
        project.skilltest("run --filter lint").exits(0).says(message);
        project.skilltest("run --filter lint --lint strict").exits(1).says(message);
    }
    let crowded = project(&described("The longest of the descriptions.")).skill("skills/a");
    let output = crowded.skilltest("run --filter lint --lint strict --max-listing-chars 50");
    output
        .has("greeter::lint", "failed")
        .has("a::lint", "passed")
        .says("1 skill would be listed without a description: `greeter`");
}

#[test]
fn a_crowded_library_is_warned_of_only_with_a_model_that_has_too_little_room() {
    let skill = |number| {
        format!("---\nname: s{number}\ndescription: {}\n---\nBe brief.\n", "a".repeat(400))
    };
    let project = (10..40).fold(Project::empty(), |project, number| {
        project.file(&format!("skills/s{number}/SKILL.md"), skill(number))
    });
    project.skilltest("run --filter lint --lint strict").exits(0);
    let output =
        project.skilltest("run --filter lint --lint strict --model claude-haiku-4-5").exits(1);
    output
        .says("27 skills would be listed without a description: `s13`, `s14`")
        .says("`s39`")
        .never_says("`s12`");
}
