use insta::assert_snapshot;
use serde_json::json;

use crate::support::{KEY, Project, assert_contains, files, repository};
use crate::user_crate::Crate;

fn project() -> Project {
    Project::new().case(json!([{"type": "skill_loaded"}])).agent("init; load greeter; finish done")
}

/// With no line on the sandbox, which depends on the kernel.
fn doctor(project: Project, code: i32) -> String {
    let shown = project.skilltest("doctor").exits(code).never_says(KEY).shown();
    Vec::from_iter(shown.lines().filter(|line| !line.starts_with("ok      sandbox"))).join("\n")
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
    assert_snapshot!(project.skilltest("init").exits(0).shown(), @"
    extended Cargo.toml
     created tests/skills.rs
        kept skilltest.yaml
        kept .config/nextest.toml
    extended .gitignore
     created .gitattributes

    Next: `skilltest doctor` checks the agent and its key, and `cargo test` runs the tests.
    --- stderr ---
    warning: `cargo` is not on `PATH`
       = `skilltest init --no-cargo` sets the project up without Rust
    ");
    mine.iter().for_each(|(path, text)| assert!(project.read(path).starts_with(text), "{path}"));
    assert_eq!(project.read(".gitignore"), "/target\n.skilltest/\n*.snap.new\n.partial-*\n");

    let contents =
        || files(&project.root).iter().map(|file| project.read(file)).collect::<Vec<_>>();
    let before = contents();
    project.skilltest("init").exits(0).never_says("created").never_says("extended");
    assert_eq!(contents(), before);
}

#[test]
fn init_asks_only_for_the_features_that_the_project_needs() {
    let schema = json!([{"type": "json_schema", "schema": {}}]);
    for (project, features) in [
        (project(), r#"["http"]"#),
        (project().case(schema), r#"["http", "schema"]"#),
        (
            project().case(json!(["Leaves a card.pdf"])).file("skilltest.yaml", "judge: api"),
            r#"["documents", "http"]"#,
        ),
    ] {
        project.skilltest("init").exits(0);
        let manifest = project.read("Cargo.toml");
        assert!(
            manifest.ends_with(&format!("default-features = false, features = {features} }}\n")),
            "{manifest}"
        );
    }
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
    assert_snapshot!(doctor(project(), 0), @"
    ok      project    [TEMP]/project
    ok      tests      1 test in 1 skill
    ok      agent      claude: 0.0.0 at [TEMP]/bin/claude, with `ANTHROPIC_API_KEY`; `cargo test` uses none until `agent` is set in `skilltest.yaml`
    ok      judge      api: `claude-sonnet-5-6` at http://127.0.0.1:1/v1/messages, with `ANTHROPIC_API_KEY`
    ok      recordings auto, in snapshots/recordings
    ok      budget     $10 a run
    ok      pages      LibreOffice is not installed, so the judge sees no Office file's pages; install it with `apt install libreoffice` or `brew install libreoffice`
                       Poppler's `pdftoppm` is not installed, so the report shows no pages; install it with `apt install poppler-utils` or `brew install poppler`
    ");
}

#[test]
fn doctor_says_how_to_get_what_is_missing() {
    assert_snapshot!(doctor(project().env("ANTHROPIC_API_KEY", ""), 3), @"
    ok      project    [TEMP]/project
    ok      tests      1 test in 1 skill
    missing agent      Claude Code has no credentials: tests run in a fresh `HOME`, which hides a login
                       = with a subscription, run `claude setup-token` and export the token as `CLAUDE_CODE_OAUTH_TOKEN`
                       = with an API key, export `ANTHROPIC_API_KEY`
                       = or, with an API key or a local server, set `agent: builtin`
    missing judge      there is no judge for prose checks
                       = for `api`: no model API is set up; set one of `ANTHROPIC_VERTEX_PROJECT_ID`, `ANTHROPIC_API_KEY`, `ANTHROPIC_AUTH_TOKEN`, `OPENAI_API_KEY`, `OPENAI_BASE_URL`
                       = for `agent`: Claude Code has no credentials: tests run in a fresh `HOME`, which hides a login
    ok      recordings auto, in snapshots/recordings
    ok      budget     $10 a run
    ok      pages      LibreOffice is not installed, so the judge sees no Office file's pages; install it with `apt install libreoffice` or `brew install libreoffice`
                       Poppler's `pdftoppm` is not installed, so the report shows no pages; install it with `apt install poppler-utils` or `brew install poppler`
    ");
    assert_snapshot!(doctor(Project::new(), 3), @"
    ok      project    [TEMP]/project
    missing tests      no evals found
                       = `skilltest draft` writes a first suite
                       = for `greeter`, tried:
                         skills/greeter/evals
                         evals/greeter
                         evals/**/greeter
                       = put an `evals.json` or `triggers.json` in one of these, or pass `--evals`
                       = to lint the skills all the same, filter by `lint`
    missing agent      `claude` is not on `PATH`
                       = install it with `npm install --global @anthropic-ai/claude-code`
                       = or, with an API key or a local server, set `agent: builtin`
    ok      judge      api: `claude-sonnet-5-6` at http://127.0.0.1:1/v1/messages, with `ANTHROPIC_API_KEY`
    ok      recordings auto, in snapshots/recordings
    ok      budget     $10 a run
    ok      pages      LibreOffice is not installed, so the judge sees no Office file's pages; install it with `apt install libreoffice` or `brew install libreoffice`
                       Poppler's `pdftoppm` is not installed, so the report shows no pages; install it with `apt install poppler-utils` or `brew install poppler`
    ");
}

#[test]
fn init_can_do_without_cargo() {
    let project = project();
    project.skilltest("init --no-cargo").exits(0).never_says("cargo test");
    let made = Vec::from_iter(
        files(&project.root).into_iter().filter(|file| !file.starts_with("skills/")),
    );
    assert_eq!(made, [".gitattributes", ".gitignore", "skilltest.yaml"]);
    project.run().exits(0);
}

#[test]
fn short_help_is_short_and_long_help_has_every_setting() {
    let project = Project::empty();
    let help = |arguments: &str| project.skilltest(arguments).exits(0).stdout;
    let flags = |help: &str| {
        help.lines().filter(|line| line.starts_with("      --") || line.starts_with("  -")).count()
    };
    let overview = help("-h");
    let commands = overview.split_once("Commands:\n").unwrap().1.split_once("  help ").unwrap().0;
    assert!(commands.lines().count() > 10);
    for command in commands.lines().filter_map(|line| line.split_whitespace().next()) {
        assert!(flags(&help(&format!("{command} -h"))) <= 25, "{command}");
    }

    let long = help("run --help");
    let schema =
        std::fs::read_to_string(repository().join("schemas/settings.schema.json")).unwrap();
    let schema: serde_json::Value = serde_json::from_str(&schema).unwrap();
    for key in schema["properties"].as_object().unwrap().keys() {
        assert_contains(&long, &format!("--{}", key.replace('_', "-")));
    }
    ["Forge", "HomeClaw and retrieval", "MLflow"]
        .iter()
        .for_each(|tool| assert_contains(&long, &format!("\nSettings for {tool}:")));
}

#[test]
fn a_filtered_run_warns_only_of_its_own_files() {
    let case = json!([{"prompt": "Hi", "checks": ["contains 'done'"], "mood": "calm"}]).to_string();
    let project = project()
        .skill("skills/other")
        .file("skills/other/evals/evals.json", case)
        .skill("skills/bare");
    project.skilltest("run --dry-run").says("`mood`").says("bare");
    project.skilltest("run --filter greeter").exits(0).never_says("warning");
    project.skilltest("run --dry-run --filter other").says("`mood`").never_says("bare");
}
