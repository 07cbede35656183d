//! One step in CI, whichever runner it uses, has a true exit code and a true report.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Output, Project, assert_contains, files};
use crate::user_crate::Crate;
use crate::user_workspace::{MAIN, workspace};

/// It says `helped` only if it has the skill, and crashes if it is told to.
const AGENT: &str = r#"init; said=Hello
if [ -d .claude/skills/greeter ]; then load greeter; said="Hello, helped"; else case $prompt in *alone*) exit 1;; esac; fi
case $prompt in *crash*) exit 1;; esac; cost=0.4; finish "$said""#;

fn case(id: &str, prompt: &str, wanted: &str) -> Value {
    json!({"id": id, "prompt": prompt, "tags": ["slow"], "checks": [{"type": "output_contains", "value": wanted}]})
}

fn user() -> Crate {
    let cases = json!([case("a", "One", "Hello"), case("b", "Two", "helped")]);
    workspace(Project::new().evals(cases).agent(AGENT).env("SKILLTEST_SNAPSHOTS", "false"))
}

fn cargo_with(user: &Crate, variables: &[(&str, &str)], arguments: &str) -> Output {
    Output::of(user.command(arguments).envs(variables.iter().copied()))
}

#[test]
fn a_gate_is_a_test_that_brings_its_cases_along() {
    let project = Project::new()
        .evals(json!([case("a", "One", "Hello"), case("b", "Two", "helped")]))
        .agent(AGENT);
    let project = project.file("skilltest.yaml", "{baseline: without, min_gain: 0.6}");
    assert_eq!(project.list(""), ["greeter::eval::a", "greeter::eval::b", "greeter::gate"]);
    let output =
        project.skilltest("run greeter::gate --recordings off").exits(1).has("gate", "failed");
    output.says("2 passed, 1 failed").says("gains 50 points over no skill, and must gain 60");
    assert_eq!(project.calls().len(), 4);
    project.skilltest("report").exits(1);
    project.skilltest("run --filter eval::b").exits(0).has("gate", "passed");
}

#[test]
fn a_tag_that_no_test_has_is_an_error_beside_one_that_some_have() {
    let project = Project::new().evals(json!([case("a", "One", "Hello")])).agent(AGENT);
    project
        .skilltest("run --tag slow --tag sloow")
        .exits(2)
        .says("no test has the tag `sloow`")
        .says("did you mean `slow`?");
}

#[test]
fn the_command_names_the_cases_in_rust_that_it_cannot_run() {
    let project = Project::new().evals(json!([case("a", "One", "Hello")])).agent(AGENT);
    let project =
        project.file("Cargo.toml", "[package]\nname = 'a'\n[dev-dependencies]\nskilltest = '0.1'");
    project.write("tests/skills.rs", "// #[skill_eval(skill = \"greeter\")]");
    project.run().exits(0).never_says("Rust");
    project.edit("tests/skills.rs", "// ", "");
    let note = "cannot run the cases that are written in Rust, in `tests/skills.rs`";
    assert_contains(&project.run().exits(0).says(note).read("summary.md"), note);
}

#[test]
fn report_takes_the_latest_run_and_none_before_it() {
    let project = Project::new()
        .evals(json!([case("a", "One", "Hello"), case("b", "Two", "Hello")]))
        .agent(AGENT);
    project.skilltest("report").exits(2).says("there is no run to report on");
    project.run().exits(0);
    project.skilltest("run --filter eval::a").exits(0);
    for arguments in ["report", "report .skilltest/runs"] {
        project.skilltest(arguments).exits(0).says("1 passed");
    }
}

#[test]
#[ignore = "needs nextest"]
fn cargo_nextest_and_the_command_agree_on_random_suites_gates_and_faults() {
    let (user, mut random, mut outcomes) = (user(), fastrand::Rng::with_seed(30), Vec::new());
    for round in 0..24 {
        let draw = |id: usize| {
            let prompt = match random.u8(..20) {
                0 => "crash",
                1 => "alone",
                _ => "Greet",
            };
            case(
                &id.to_string(),
                &format!("{prompt} {id}"),
                ["Hello", "helped", "never"]
                    [[0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 2][random.usize(..12)]],
            )
        };
        let suite = Value::from_iter((0..1 + round % 3).map(draw)).to_string();
        let suite = if random.u8(..12) == 0 { &suite[1..] } else { &suite };
        let gate = [
            "",
            "baseline: without",
            "baseline: without\nmin_gain: 0.4",
            "baseline: without\nmin_gain: 0.9\nfail_on_regression: true",
        ];
        let settings = format!(
            "agent: claude\nrecordings: {}\n{}",
            ["auto", "off"][random.usize(..2)],
            gate[random.usize(..4)]
        );
        let fault = match random.u8(..12) {
            0 => vec![("CI", "true"), ("ANTHROPIC_API_KEY", "")],
            1 => vec![("SKILLTEST_TAG", "sloow")],
            _ => Vec::new(),
        };
        user.project.write("skills/greeter/evals/evals.json", suite);
        user.project.write("skilltest.yaml", &settings);
        let runners = [
            user.command("test -p app --test skills"),
            user.command("nextest run -p app --test skills --no-fail-fast"),
            user.project.skilltest_command("run"),
        ];
        let results = runners.map(|mut runner| {
            let _ = fs::remove_dir_all(user.project.root.join("snapshots"));
            let output = Output::of(runner.envs(fault.iter().copied()));
            ((output.code == 0, user.project.calls().len()), output.text)
        });
        assert!(
            results.iter().all(|(result, _)| *result == results[0].0),
            "{suite}\n{settings}\n{fault:?}\n{results:#?}"
        );
        outcomes.push(results[0].0.0);
    }
    assert!(
        (6..=18).contains(&outcomes.iter().filter(|is_green| **is_green).count()),
        "{outcomes:?}"
    );
}

#[test]
#[ignore = "needs nextest"]
fn nextest_alone_fails_on_a_gate_on_a_missing_agent_and_on_an_unknown_tag() {
    let (user, nextest) = (user(), "nextest run -p app --test skills --no-fail-fast");
    let gate = [
        ("SKILLTEST_BASELINE", "without"),
        ("SKILLTEST_MIN_GAIN", "0.6"),
        ("SKILLTEST_RECORDINGS", "off"),
    ];
    cargo_with(&user, &gate, &format!("{nextest} gate")).exits(100).says("must gain 60");
    cargo_with(&user, &gate, nextest).exits(100).says("2 passed, 1 failed");
    assert_eq!(user.project.calls().len(), 8, "no attempt is made for both a gate and its case");
    let no_key = [("CI", "true"), ("SKILLTEST_RECORDINGS", "off"), ("ANTHROPIC_API_KEY", "")];
    cargo_with(&user, &no_key, nextest).exits(100).says("0 passed, 2 failed");
    assert_ne!(
        cargo_with(&user, &[("SKILLTEST_TAG", "sloow")], nextest).says("no test has the tag").code,
        0
    );
}

#[test]
#[ignore = "needs nextest"]
fn a_member_that_only_mentions_us_takes_no_skill_away() {
    let user = user();
    let manifest = "[package]\nname = 'other'\nedition = '2024'\n[[test]]\nname = 'own'\nharness = false\n[dev-dependencies]\nskilltest.workspace = true";
    user.project.write("other/Cargo.toml", manifest);
    user.project.write("other/src/lib.rs", "");
    user.project.write("other/tests/own.rs", "// As skilltest::main() does\nfn main() {}");
    user.project.write("other/snapshots/greeter/a.snap", "");
    user.cargo("nextest list --workspace").exits(0).says("greeter::eval::a");
}

#[test]
#[ignore = "needs nextest"]
fn the_report_counts_every_attempt_of_a_test_that_nextest_retries() {
    let mut user = user();
    let agent = r#"init; load greeter; cost=0.4; [ "$(wc -l <"$outside/calls")" -ge 3 ] && finish Hello || finish Bye"#;
    user.project = user.project.agent(agent);
    let variables = [("SKILLTEST_RECORDINGS", "off"), ("SKILLTEST_OUTPUT", "out")];
    cargo_with(&user, &variables, "nextest run -p app --test skills --retries 2 eval::a")
        .exits(0)
        .says("1 flaky");
    assert_contains(
        &user.project.read("out/report.html"),
        "<h1>1 passed, 0 failed, 0 errors, 0 skipped (1 flaky)</h1>",
    );
    assert_eq!(user.project.read("out/report.html").matches("<code>greeter::eval::a").count(), 1);
    user.project.skilltest("report out").exits(0).says("3 live").says("spent $1.20");
    assert_contains(&user.project.read("out/summary.md"), "1 of 3");
}

#[test]
#[ignore = "needs nextest"]
fn the_report_agrees_with_the_runner_on_results_and_threads() {
    let user = user();
    user.project.write("app/tests/plain.rs", r#"
fn attempt(prompt: &str) -> skilltest::Attempt { skilltest::Eval::new("greeter", prompt).run() }

#[test]
fn gives_err() -> Result<(), String> { Err(attempt("One").output().to_owned()) }

#[test]
fn gives_ok() -> Result<(), String> { assert!(!attempt("Two").output().is_empty()); Ok(()) }

#[test]
fn threaded() { assert!(!std::thread::spawn(|| attempt("Three")).join().unwrap().output().is_empty()) }
"#);
    let statuses =
        |arguments: &str, out: &str, code| {
            cargo_with(&user, &[("SKILLTEST_OUTPUT", out)], arguments).exits(code);
            let report = user.project.skilltest(&format!("report {out}"));
            let mut statuses =
                Vec::from_iter(report.records().iter().map(|record| {
                    format!("{} {}", record["id"], record["status"]).replace('"', "")
                }));
            statuses.sort();
            (statuses.join(", "), report)
        };
    let (under_nextest, report) =
        statuses("nextest run -p app --test plain --no-fail-fast", "a", 100);
    assert_eq!(
        under_nextest,
        "plain.gives_err failed, plain.gives_ok passed, plain.threaded passed"
    );
    report.says("2 passed, 1 failed, 0 errors").says("3 live");
    assert_eq!(
        statuses("test -p app --test plain -- --skip err", "b", 0).0,
        "plain.gives_ok passed, plain.threaded passed"
    );
    assert_eq!(
        statuses("test -p app --test plain", "c", 101).0,
        "plain.gives_err skipped, plain.gives_ok skipped, plain.threaded passed"
    );
}

#[test]
#[ignore = "needs nextest"]
fn a_program_that_is_older_than_its_manifest_is_not_tested() {
    let mut user = user();
    user.project.write("other/src/main.rs", "fn main() {}");
    let mut with_program = case("a", "One", "Hello");
    with_program["programs"] = json!(["other"]);
    user.project = user.project.evals(json!([with_program]));
    user.cargo("build -p other").exits(0);
    user.cargo("test -p app --test skills").exits(0);
    user.project.edit(
        "other/Cargo.toml",
        "[dependencies]",
        "[features]\ndefault = ['loud']\nloud = []\n[dependencies]",
    );
    user.cargo("test -p app --test skills").exits(101).says("is older than `other/Cargo.toml`");
    user.cargo("build -p other").exits(0);
    user.cargo("test -p app --test skills").exits(0);
}

#[test]
#[ignore = "needs nextest"]
fn cases_in_rust_are_imported_and_pruned() {
    let user = user();
    let declared = |name: &str| {
        format!(
            "#[skilltest::skill_eval(skill = \"greeter\", prompt = \"{name}\")]\nfn {name}(attempt: &skilltest::Attempt) {{ attempt.output(); }}\n"
        )
    };
    let built = |name: &str, prompt: &str| {
        format!(
            "#[test]\nfn {name}() {{ skilltest::Eval::new(\"greeter\", \"{prompt}\").run().output(); }}\n"
        )
    };
    user.project
        .write("app/tests/skills.rs", format!("{MAIN}{}{}", declared("stays"), declared("goes")));
    user.project.write("app/tests/plain.rs", built("edited", "old") + &built("deleted", "gone"));
    cargo_with(
        &user,
        &[("SKILLTEST_RECORDINGS", "off"), ("SKILLTEST_OUTPUT", "../out")],
        "test -p app --tests",
    )
    .exits(0);
    user.project.edit("skills/greeter/SKILL.md", "brief", "long");
    user.project
        .skilltest("import ../out")
        .exits(3)
        .says("imported 0 tests; 0 known already, 6 refused");
    user.project.edit("skills/greeter/SKILL.md", "long", "brief");
    user.project.skilltest("import ../out").exits(0).says("imported 6 tests");
    cargo_with(&user, &[("CI", "true")], "test -p app --tests").exits(0);

    user.project.write("app/tests/skills.rs", format!("{MAIN}{}", declared("stays")));
    user.project.write("app/tests/plain.rs", built("edited", "new"));
    user.cargo("test -p app --tests").exits(0);
    Output::of(
        &mut user.with_toolchain(env!("CARGO_BIN_EXE_skilltest").as_ref(), "prune --delete"),
    )
    .exits(0)
    .says("removed 5 files");
    let left = files(&user.project.root.join("snapshots/recordings/greeter/rust"));
    assert_eq!(
        Vec::from_iter(left.iter().map(|file| file.split('-').next().unwrap())),
        ["new", "stays.json"]
    );
    cargo_with(&user, &[("CI", "true")], "test -p app --tests").exits(0);
}
