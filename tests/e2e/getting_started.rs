use serde_json::json;

use crate::support::{KEY, Project, files};
use crate::user_crate::Crate;

fn project() -> Project {
    Project::new()
        .case(json!([{"type": "skill_loaded"}]))
        .agent("[ \"$1\" = --version ] && echo 9.9.9; init; load greeter; finish done")
}

#[test]
fn init_overwrites_nothing() {
    let mine = [
        ("Cargo.toml", "[package] # mine\nname = 'a'"),
        ("skilltest.yaml", "workers: 2"),
        (".gitignore", "/target"),
        (".config/nextest.toml", "# mine"),
    ];
    let project = mine.iter().fold(project(), |project, (path, text)| project.file(path, text));
    project
        .skilltest("init")
        .exits(0)
        .says("extended Cargo.toml")
        .says("kept skilltest.yaml")
        .says("created tests/skills.rs");
    mine.iter().for_each(|(path, text)| assert!(project.read(path).starts_with(text), "{path}"));
    assert_eq!(project.read(".gitignore"), "/target\n.skilltest/\n*.snap.new\n.partial-*\n");

    let contents =
        || files(&project.root).iter().map(|file| project.read(file)).collect::<Vec<_>>();
    let before = contents();
    project.skilltest("init").exits(0).never_says("created").never_says("extended");
    assert_eq!(contents(), before);
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn init_makes_a_bare_folder_and_an_existing_crate_testable() {
    let existing =
        "[package]\nname = 'mine'\nedition = '2021'\n\n[dev-dependencies]\nfastrand = '2'\n";
    for project in [project(), project().file("Cargo.toml", existing).file("src/lib.rs", "")] {
        let user = Crate::around(project);
        user.project.skilltest("init").exits(0);
        user.cargo("insta test --accept --test-runner nextest").exits(0);
        user.cargo("nextest run --profile skills").exits(0).says("1 passed");
        user.project.run().exits(0).says("1 attempt replayed");
        assert_eq!(user.project.calls().len(), 1);
    }
}

#[test]
fn doctor_says_what_would_be_used() {
    let output = project().skilltest("doctor").exits(0).never_says(KEY).says("1 test in 1 skill");
    output
        .says("claude: 9.9.9 at ")
        .says("with `ANTHROPIC_API_KEY`")
        .says("api: `claude-sonnet-5-6` at http://127.0.0.1:1/v1/messages");
}

#[test]
fn doctor_says_how_to_get_what_is_missing() {
    project()
        .env("ANTHROPIC_API_KEY", "")
        .skilltest("doctor")
        .exits(3)
        .says("claude setup-token")
        .says("`OPENAI_BASE_URL`");
    Project::new()
        .skilltest("doctor")
        .exits(3)
        .says("npm install")
        .says("agent: builtin")
        .says("no evals found");
}
