//! A team's workspace of two crates, driven by the real cargo, nextest and cargo-insta.

use serde_json::json;

use crate::real_claude::{steps, with_claude};
use crate::support::{Output, Project, Server, assert_contains, files};
use crate::user_crate::Crate;

const AGENT: &str = "init; load greeter; echo Hello > card.txt; finish done";
pub const MAIN: &str = "fn main() -> std::process::ExitCode { skilltest::main() }\n";
const SHOUT: &str =
    r#"fn main() { println!("{}", std::env::args().nth(1).unwrap().to_uppercase()) }"#;

/// `app` has a binary and the tests. `other` relies on serde_json as it is by default.
pub fn workspace(project: Project) -> Crate {
    let root = format!(
        "[workspace]\nmembers = ['app', 'other']\nresolver = '3'\n\n[workspace.dependencies]\n\
         skilltest = {{ path = '{}', default-features = false }}\n",
        env!("CARGO_MANIFEST_DIR")
    );
    let app = "[package]\nname = 'app'\nedition = '2024'\n\n[[bin]]\nname = 'shout'\npath = 'src/main.rs'\n\n\
        [[test]]\nname = 'skills'\nharness = false\n\n[dev-dependencies]\nskilltest.workspace = true\n\
        insta = { version = '1', features = ['json'] }\nrstest = { version = '0.29', default-features = false }\n\
        tokio = { version = '1', features = ['macros', 'rt'] }\n";
    let other = r##"#[test]
        fn json_is_as_ever() {
            assert_eq!(serde_json::json!({"b": 1, "a": 2}).to_string(), r#"{"a":2,"b":1}"#);
        }"##;
    Crate::around(
        project
            .env("SKILLTEST_JUDGE", "agent")
            .file("Cargo.toml", root)
            .file("skilltest.yaml", "agent: claude")
            .file("app/Cargo.toml", app)
            .file("app/src/lib.rs", "")
            .file("app/src/main.rs", SHOUT)
            .file("app/tests/skills.rs", MAIN)
            .file(
                "other/Cargo.toml",
                "[package]\nname = 'other'\nedition = '2024'\n\n[dependencies]\nserde_json = '1'\n",
            )
            .file("other/src/lib.rs", other),
    )
}

fn with_suite() -> Crate {
    let check = json!([{"type": "file_exists", "path": "card.txt"}]);
    let cases =
        ["alpha", "beta", "gamma"].map(|id| json!({"id": id, "prompt": id, "assertions": check}));
    workspace(Project::new().evals(json!(cases)).agent(AGENT))
}

fn with_cases(code: &str) -> Crate {
    let user = workspace(Project::new().agent(AGENT));
    user.project.write(
        "app/tests/skills.rs",
        format!("{MAIN}use skilltest::{{Attempt, skill_eval}};\n{code}"),
    );
    user
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn other_crates_behave_as_without_us() {
    let user = with_suite();
    user.project.edit("Cargo.toml", ", default-features = false", "");
    let tree = user.cargo("tree --workspace --edges all --prefix none --format '{p} {f}'").exits(0);
    for line in tree.stdout.lines().filter(|line| line.starts_with("serde_json v")) {
        let harmful =
            ["preserve_order", "float_roundtrip", "arbitrary_precision", "unbounded_depth"];
        assert!(!harmful.iter().any(|feature| line.contains(feature)), "{line}");
    }
    user.project.edit("Cargo.toml", " }", ", default-features = false }");
    user.cargo("test --workspace json_is").exits(0).says("json_is_as_ever ... ok");
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn insta_in_a_body_takes_one_round_of_review() {
    let code = r#"
#[skill_eval(skill = "greeter", prompt = "Greet", runs = 2)]
fn inline(attempt: &Attempt) {
    insta::assert_snapshot!(attempt.output(), @"");
}

#[skill_eval(skill = "greeter", prompt = "Greet", runs = 2)]
fn in_a_file(attempt: &Attempt) {
    insta::assert_snapshot!(attempt.file("card.txt"));
}
"#;
    for first in [
        "test --test skills",
        "insta test --workspace",
        "insta test --workspace --test-runner nextest",
    ] {
        let mut user = with_cases(code);
        user.project = user.project.env("SKILLTEST_BASELINE", "without");
        let output = user.cargo(first);
        assert_ne!(output.code, 0, "{}", output.text);
        if first.starts_with("test") {
            output
                .says("--> app/tests/skills.rs:6")
                .says("--> app/tests/skills.rs:11")
                .never_says("runtime.rs");
        }
        user.cargo("insta accept --workspace").exits(0);
        let output = user.cargo("test --test skills").exits(0).says("2 passed").never_says("-100%");
        assert_contains(&user.project.read("app/tests/skills.rs"), r#"@"done""#);
        assert_eq!(
            files(&user.project.root.join("app/tests/snapshots")),
            ["skills__in_a_file.snap"]
        );
        assert_eq!(
            output.json("greeter/summary.json")["summaries"][0]["comparison"]["pass_rate"]["old"],
            1.0
        );
    }
}

#[test]
#[ignore = "needs nextest, cargo-insta and Claude Code"]
fn a_skill_drives_the_crates_own_binary() {
    let code = r##"
use rstest::rstest;
use skilltest::Eval;

fn shouting(word: &str) -> Eval {
    Eval::new("greeter", format!("Shout the word {word}")).program(env!("CARGO_BIN_EXE_shout"))
}

#[rstest]
#[case("hello", "HELLO\n")]
#[case("bye", "BYE\n")]
fn shouts(#[case] word: &str, #[case] loud: &str) {
    assert_eq!(shouting(word).run().file("loud.txt"), loud);
}

#[tokio::test]
async fn loads_the_skill_first() {
    insta::assert_json_snapshot!(shouting("hello").run().calls(), @"");
}
"##;
    let server = Server::start(|request| {
        let word = if request.text().contains("the word bye") { "bye" } else { "hello" };
        let shout = json!({"command": format!("shout {word} | tee loud.txt; pwd")});
        steps(request, &[("Skill", json!({"skill": "greeter"})), ("Bash", shout)])
    });
    let mut user = workspace(Project::new().file("app/tests/agent.rs", code));
    user.project = with_claude(user.project, &server);
    user.project.write("app/tests/skills.rs", "fn main() {}");
    user.project.edit("app/Cargo.toml", "harness = false", "test = false");

    user.cargo("insta test --workspace --accept --test-runner nextest").exits(0);
    assert_eq!(
        server.requests().iter().filter(|request| request.turn() == 0).count(),
        2,
        "two tests share one"
    );
    let accepted = user.project.read("app/tests/agent.rs");
    for line in [r#""tool": "Bash""#, r#""result": "HELLO\n[WORKSPACE]""#, r#""outcome": "worked""#]
    {
        assert_contains(&accepted, line);
    }

    // As on another machine: another build, and no key.
    user.project = user.project.env("ANTHROPIC_API_KEY", "").env("CI", "true");
    user.project.write("app/src/main.rs", format!("#[used] static NEW: u8 = 1;\n{SHOUT}"));
    user.cargo("test --test agent").exits(0).says("3 passed");
    user.project.edit("app/src/main.rs", "to_uppercase", "to_lowercase");
    user.cargo("nextest run --test agent --no-fail-fast")
        .exits(100)
        .says("0 passed, 3 failed")
        .says("`shout bye` now prints `bye`");
    assert!(server.requests().is_empty());
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn cargo_and_the_command_share_a_members_snapshots() {
    let user = with_suite();
    user.cargo("insta test --workspace --accept").exits(0);
    user.project.edit("app/snapshots/greeter/alpha.snap", "created card.txt", "created other.txt");
    user.cargo("test --test skills").exits(101).says("1 failed");
    std::fs::remove_file(user.project.root.join("app/snapshots/greeter/alpha.snap.new")).unwrap();
    for folder in [".", "app", "other"] {
        Output::of(
            user.project.skilltest_command("run").current_dir(user.project.root.join(folder)),
        )
        .exits(1)
        .has("alpha", "failed");
    }
    user.project.skilltest("accept").exits(0).says("accepted app/snapshots/greeter/alpha.snap");
    user.cargo("nextest run --workspace").exits(0);
    assert_eq!(user.project.calls().len(), 3);
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn a_skill_runs_once_and_a_member_keeps_the_roots_settings() {
    let mut user = with_suite();
    user.project =
        user.project.env("SKILLTEST_SNAPSHOTS", "false").env("SKILLTEST_RECORDINGS", "off");
    Output::of(user.project.skilltest_command("init").current_dir(user.project.root.join("other")))
        .exits(0);
    assert_contains(&user.project.read("other/Cargo.toml"), "skilltest = { workspace = true }");
    user.project.write("app/skilltest.yaml", "runs: 2");
    for runner in ["test --workspace", "nextest run --workspace --success-output final"] {
        let output = user.cargo(runner).exits(0);
        assert_eq!((output.records().len(), user.project.calls().len()), (3, 6), "{}", output.text);
    }
    user.project.run().exits(0);
    assert_eq!(user.project.calls().len(), 6);
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn init_works_at_a_virtual_root() {
    let user = with_suite();
    user.project.write("Cargo.toml", "[workspace]\nmembers = [\n    'other', # ours\n]\ndefault-members = ['other']\nresolver = '3'\n");
    std::fs::remove_dir_all(user.project.root.join("app")).unwrap();
    user.project.skilltest("init").exits(0).says("created skill-tests/Cargo.toml");
    let root = user.project.read("Cargo.toml");
    assert_contains(&root, "# ours");
    assert_contains(&root, "[workspace.dependencies]\nskilltest = { path = ");
    assert_contains(&root, "default-features = false, features = [\"http\"] }");
    user.project.skilltest("init").exits(0).never_says("created").never_says("extended");
    user.cargo("insta test --workspace --accept --test-runner nextest").exits(0);
    user.cargo("test").exits(0).says("3 passed").says("json_is_as_ever ... ok");

    user.project.write(
        "skills/greeter/evals/evals.json",
        json!([{"prompt": "a", "assertions": [{"type": "json_schema", "schema": {}}]}]).to_string(),
    );
    user.cargo("test").exits(101).says("needs skilltest's feature `schema`");
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn filters_and_paths_mean_what_they_do_at_the_root() {
    let mut user = with_suite();
    user.project =
        user.project.env("SKILLTEST_SNAPSHOTS", "false").env("SKILLTEST_OUTPUT", "shards/1");
    user.cargo("test --workspace -- alpha beta json_is")
        .exits(0)
        .says("2 passed; 0 failed; 0 ignored; 0 measured; 1 filtered out");
    assert_eq!(user.project.read("shards/1/results.jsonl").lines().count(), 2);
    user.cargo("test --test skills -- --exact greeter::eval::alpha beta").exits(0).says("1 passed");
    user.cargo("test --test skills -- alpha beta --skip bet").exits(0).says("1 passed");
    assert_eq!(user.project.list("--filter alpha --filter gamma").len(), 2);
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn a_plain_test_beside_the_harness_is_announced() {
    let user = with_suite();
    user.project.write("app/tests/skills.rs", format!("{MAIN}\n#[test]\nfn plain() {{}}\n"));
    for (runner, code) in
        [("test --test skills harness", 101), ("nextest run --test skills harness", 100)]
    {
        user.cargo(runner)
            .exits(code)
            .says("this test never runs")
            .says("--> app/tests/skills.rs:3");
    }
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn an_ignored_case_has_its_reason_and_a_diff_has_no_garbled_name() {
    let user = with_cases(
        r#"
#[skill_eval(skill = "greeter", prompt = "Greet")]
#[ignore = "too slow"]
fn later(attempt: &Attempt) { assert_eq!(attempt.output(), "done") }
"#,
    );
    user.cargo("test --test skills").exits(0).says("ignored (too slow)");
    user.cargo("test --test skills -- --ignored")
        .exits(101)
        .says("rerun: cargo test -p app --test skills -- --include-ignored --exact greeter::eval::later")
        .never_says("Expression:");
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn each_row_of_a_table_is_a_test_in_both_kinds_of_target() {
    let code = r#"
const SKILL: &str = "greeter";

fn prepare(folder: &std::path::Path) -> std::io::Result<()> { std::fs::write(folder.join("word.txt"), "hi") }

#[skill_eval(
    skill = SKILL, skills("helper"), programs("shout"), setup = prepare,
    case(short, prompt = "a", with("A HI helper")),
    case(long, prompt = "bbb", fake("gh"), with("BBB HI helper")),
)]
fn shouts(attempt: &Attempt, loud: &str) {
    assert_eq!(attempt.output(), loud);
    assert_eq!(attempt.calls_to("shout").len(), 2);
    insta::assert_snapshot!(attempt.output());
}
"#;
    let mut user = with_cases(code);
    let agent = r#"init; load greeter; finish "$(shout $prompt) $(shout $(cat word.txt)) $(ls .claude/skills | grep help)""#;
    user.project = user.project.skill("skills/helper").agent(agent);
    user.project.write(
        "app/tests/plain.rs",
        format!("mod inner {{ use skilltest::{{Attempt, skill_eval}};\n{code} }}"),
    );
    user.cargo("insta test --workspace --accept").exits(0);
    user.cargo("nextest run --workspace")
        .exits(0)
        .says("greeter::eval::shouts.long")
        .says("inner::shouts::short");
    assert_contains(
        &user.project.read("app/tests/snapshots/skills__shouts@long.snap"),
        "BBB HI helper",
    );
}
