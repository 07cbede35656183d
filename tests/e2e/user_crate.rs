//! A user's crate outside this workspace, driven by the real cargo, nextest and cargo-insta.
//!
//! What needs none of them is in `tests/harness` and `ordinary_target.rs`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use crate::processes::{BREED, assert_all_end};
use crate::support::{
    Output, Project, Server, assert_contains, copy_tree, files, repository, tool,
};

const AGENT: &str = r#"init; case $prompt in *taxes*) finish no; exit;; esac
load greeter; echo "Hello, $(cat names.txt 2>/dev/null || echo you)!" > card.txt; finish done"#;

const HARNESS: &str = r#"
#![forbid(unsafe_code)]
#![deny(warnings)]
use skilltest::{Attempt, skill_eval};

fn main() -> std::process::ExitCode { skilltest::main() }

#[skill_eval(skill = "greeter", prompt = "Greet", files("names.txt"), timeout = 60, runs = 2)]
fn greets_by_name(attempt: &Attempt) {
    assert!(attempt.file("card.txt").contains("Ada"), "no name");
    assert_eq!((attempt.output(), attempt.skills(), attempt.tools()), ("done", vec!["greeter"], vec!["Skill"]));
    attempt.judge("Is kind");
    attempt.snapshot_file("card.txt");
}

mod nested {
    const PROMPT: &str = "Greet again";

    #[skilltest::skill_eval(skill = "greeter", prompt = PROMPT)]
    async fn awaits(attempt: &skilltest::Attempt) -> std::io::Result<()> {
        let card = async { std::fs::read_to_string(attempt.workspace().join("card.txt")) }.await?;
        assert_eq!(card, "Hello, you!\n");
        Ok(())
    }
}

#[skill_eval(skill = "greeter", prompt = "Greet")]
#[ignore = "asserts nothing"]
fn later(_: &Attempt) {}

#[skill_eval(skill = "greeter", prompt = "Greet")]
#[cfg(any())]
fn never(_: &Missing) {}
"#;

const ORDINARY: &str = r#"
#[skilltest::skill_eval(skill = "greeter", prompt = "Greet")]
fn ordinary(attempt: &skilltest::Attempt) {
    assert!(attempt.has_file("card.txt") && attempt.changed_files() == ["card.txt"]);
}
"#;

pub struct Crate {
    pub project: Project,
    _judge: Server,
    /// They share one build folder, so that our dependencies are built once.
    _turn: MutexGuard<'static, ()>,
}

impl Crate {
    pub fn around(project: Project) -> Self {
        static BUILD_FOLDER: Mutex<()> = Mutex::new(());
        let turn = BUILD_FOLDER.lock().unwrap_or_else(PoisonError::into_inner);
        // Files that were written while we waited are older than the last build, which Cargo would take for theirs.
        for file in files(&project.root) {
            let file = std::fs::File::open(project.root.join(file)).unwrap();
            file.set_modified(std::time::SystemTime::now()).unwrap();
        }
        let judge = Server::judge();
        let project = project
            .server(&judge)
            .file("Cargo.lock", std::fs::read(repository().join("Cargo.lock")).unwrap());
        Self { project, _judge: judge, _turn: turn }
    }

    pub fn new() -> Self {
        let manifest = format!(
            "[package]\nname = 'users-crate'\nedition = '2024'\n[[test]]\nname = 'skills'\nharness = false\n\
             [dev-dependencies]\nskilltest = {{ path = '{}' }}\n",
            env!("CARGO_MANIFEST_DIR")
        );
        Self::around(
            Project::new()
                .case(json!([{"type": "file_contains", "path": "card.txt", "value": "Hello"}]))
                .triggers(&[("hello", true), ("taxes", false)])
                .file("skills/greeter/evals/names.txt", "Ada")
                .file("skilltest.yaml", "agent: claude")
                .file("Cargo.toml", manifest)
                .file("src/lib.rs", "")
                .file("tests/skills.rs", HARNESS)
                .file("tests/ordinary.rs", ORDINARY)
                .agent(AGENT),
        )
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.with_toolchain(Path::new(env!("CARGO")), arguments)
    }

    /// A program that builds with this toolchain, in the shared build folder.
    pub fn with_toolchain(&self, program: &Path, arguments: &str) -> Command {
        let mut command = self.project.command(program, arguments);
        let home = std::env::var_os("CARGO_HOME")
            .unwrap_or(std::env::home_dir().unwrap().join(".cargo").into());
        command.env("CARGO_HOME", home);
        // The toolchain comes before rustup's proxies, and rustup gets no home. Left to choose, it
        // would obey a dependency's `rust-toolchain.toml` and start to reinstall the toolchain.
        command.env("RUSTUP_AUTO_INSTALL", "0");
        let toolchain = Path::new(env!("CARGO")).parent().unwrap().to_owned();
        // The project's own folder comes first, so its fake agent hides any real one.
        let folders = [self.project.outside.join("bin"), toolchain, tool("cargo/bin")];
        let inherited = std::env::var_os("PATH").unwrap();
        command.env(
            "PATH",
            std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&inherited)))
                .unwrap(),
        );
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("user-crate"));
        command.envs([
            ("CARGO_NET_OFFLINE", "true"),
            ("CARGO_PROFILE_DEV_DEBUG", "false"),
            ("CARGO_PROFILE_TEST_DEBUG", "false"),
        ]);
        command
    }

    pub fn cargo(&self, arguments: &str) -> Output {
        Output::of(&mut self.command(arguments))
    }

    fn snapshot(&self, id: &str) -> std::path::PathBuf {
        self.project.root.join(format!("snapshots/greeter/{id}.snap"))
    }
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn cargo_test_and_insta() {
    let user = Crate::new();
    let first = user
        .cargo("test --no-fail-fast")
        .exits(101)
        .says("only awaits review")
        .never_says("panicked at");
    let first = first
        .says("rerun: cargo test --test skills -- --exact greeter::eval::1")
        .says("rerun: cargo test --test ordinary -- --exact ordinary");
    assert_eq!(first.records().len(), 6, "both binaries share a run folder");
    user.cargo("insta accept").exits(0);
    assert_contains(
        &user.project.read("snapshots/greeter/greets_by_name.snap"),
        "passed Is kind\n\n==> card.txt <==\nHello, Ada!",
    );
    assert_contains(
        &user.project.read("snapshots/greeter/1.snap"),
        "source: skills/greeter/evals/evals.json",
    );
    user.cargo("test").exits(0).says("5 passed; 0 failed; 1 ignored").says("test ordinary ... ok");

    user.project.write("skills/greeter/evals/names.txt", "Bob");
    user.cargo("test --test skills -- by_name")
        .exits(101)
        .says("--> tests/skills.rs:10\n   = seen: no name");
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn a_mismatch_under_cargo_insta_test_is_no_pass() {
    let user = Crate::new();
    user.cargo("insta test --accept").exits(0);
    user.project.edit("snapshots/greeter/1.snap", "card.txt\n", "other.txt\n");
    user.cargo("insta test").exits(1).says("1 snapshot to review").has("eval::1", "failed");
    user.cargo("insta pending-snapshots").exits(0).says("1.snap");

    // `review` reads its keys from a terminal, which `script` provides.
    let mut review = user.project.command("/bin/sh", "-c");
    review.envs(user.command("").get_envs().filter_map(|(name, value)| Some((name, value?))));
    review
        .arg("(sleep 3; printf a; sleep 1) | script -qec 'cargo insta review' /dev/null")
        .env("TERM", "xterm");
    Output::of(&mut review).exits(0).says("insta review finished");
    user.cargo("insta test --test-runner nextest").exits(0).says("no snapshots to review");
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn this_repositorys_snapshots_belong_to_a_package() {
    let mut metadata = Command::new(env!("CARGO"));
    metadata.args(["metadata", "--no-deps", "--format-version", "1"]).current_dir(repository());
    let root = json!(repository().join("Cargo.toml"));
    assert_contains(
        &Output::of(&mut metadata).exits(0).stdout,
        &format!("\"manifest_path\":{root}"),
    );
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn nextest_gives_one_run_folder() {
    let user = Crate::new();
    user.cargo("insta test --accept").exits(0);
    let mut nextest = user.command("nextest run --success-output final");
    let output =
        Output::of(nextest.env("SKILLTEST_OUTPUT", "out")).exits(0).says("6 passed, 1 skipped");
    assert_eq!(output.records().len(), 6);
    assert_contains(
        &output.read("report.html"),
        "<h1>6 passed, 0 failed, 0 errors, 0 skipped</h1>",
    );
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn a_skip_is_never_a_pass() {
    let user = Crate::new();
    user.project.write("skilltest.yaml", "");
    user.cargo("nextest run --test skills --no-tests pass").exits(0).says("0 passed, 6 skipped");
    user.cargo("nextest run --test skills --run-ignored all --no-fail-fast")
        .says("0 passed, 6 failed");
    assert!(user.project.calls().is_empty());

    user.project.write("snapshots/greeter/1.snap", "---\nsource: x\nexpression: x\n---\nkept\n");
    user.cargo("insta test --test skills --unreferenced delete").exits(0);
    assert!(user.snapshot("1").exists(), "a skipped test's snapshot is still in use");
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn no_process_outlives_a_test_that_nextest_kills() {
    let mut user = Crate::new();
    user.project = user.project.env("SKILLTEST_OUTPUT", "out").agent(&format!("{BREED}wait")).file(
        ".config/nextest.toml",
        "[profile.default]\nslow-timeout = { period = '2s', terminate-after = 1, grace-period = '0s' }",
    );
    user.cargo("nextest run --test skills eval::1").exits(100).says("1 timed out");
    assert_all_end(&user.project);
    user.project.skilltest("report out").exits(3).says("the test was started, and never finished");
}

#[test]
#[ignore = "needs nextest and cargo-insta"]
fn three_shards_from_one_archive_merge_into_the_results_of_one_run() {
    let mut user = Crate::new();
    let routing =
        json!([{"query": "taxes", "expect": "other"}, {"query": "Greet", "expect": "greeter"}]);
    user.project = user
        .project
        .skill("skills/other")
        .file("evals/trigger-matrix.json", routing.to_string())
        .env("SKILLTEST_LINT", "on");
    user.project = user
        .project
        .env("SKILLTEST_BASELINE", "without")
        .file(".config/nextest.toml", include_str!("../../.config/nextest.toml"));
    user.cargo("insta test --accept");
    user.cargo("nextest archive --archive-file suite.tar.zst").exits(0);
    let run = |checkout: &Path, arguments: &str, shard: &str, output: &Path| {
        let mut nextest = user.command(&format!("nextest run --profile skills --archive-file suite.tar.zst --workspace-remap . {arguments}"));
        nextest
            .current_dir(checkout)
            .envs([("SKILLTEST_SHARD", shard), ("SKILLTEST_RECORDINGS", "replay")])
            .env("SKILLTEST_OUTPUT", output);
        Output::of(&mut nextest).says("tests run")
    };
    run(&user.project.root, "", "", &user.project.outside.join("single"));
    for shard in ["slice:1/3", "slice:2/3", "slice:3/3"] {
        let checkout = user.project.outside.join(format!("machine-{}", &shard[6..7]));
        copy_tree(&user.project.root, &checkout);
        run(
            &checkout,
            &format!("--partition {shard}"),
            shard,
            &user.project.outside.join("shards").join(&shard[6..7]),
        );
    }

    let results = |output: &Output| {
        let essence = |record: &Value| {
            json!([
                record["name"],
                record["status"],
                record["attempts"],
                record["baseline"],
                record["saved"]
            ])
            .to_string()
        };
        (
            BTreeSet::from_iter(output.records().iter().map(essence)),
            output.json("greeter/summary.json"),
            output.json("greeter/triggers-result.json")["results"].take(),
        )
    };
    let whole_without_help =
        std::fs::read_to_string(user.project.outside.join("single/report.html")).unwrap();
    assert_contains(&whole_without_help, "<h1>9 passed, 1 failed, 0 errors, 0 skipped</h1>");
    assert_eq!(whole_without_help.matches("against no skill, on 4 cases").count(), 1);
    let [single, merged] = ["../single", "../shards"]
        .map(|runs| user.project.skilltest(&format!("report {runs}")).exits(1));
    assert_eq!(results(&merged), results(&single));
    user.project.skilltest("report ../shards/1 ../shards/3").says("shard 2/3 is missing");
}

#[test]
#[ignore = "checks every dependency again"]
fn mistakes_in_the_macro_are_compile_errors_at_their_token() {
    trybuild::TestCases::new().compile_fail(repository().join("tests/ui/*.rs"));
}
