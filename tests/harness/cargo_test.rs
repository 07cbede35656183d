//! The harness as `cargo test` starts it: one process for all tests.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Server, assert_contains, files};
use crate::user::{User, shown, trials};

trials![
    listing_runs_nothing_and_leaves_no_trace,
    a_run_passes_and_then_replays,
    filters_choose_tests,
    one_exact_test_reads_no_other_skills_suite,
    wrong_usage_is_no_pass,
    a_new_snapshot_fails_until_it_is_accepted,
    a_changed_snapshot_fails_unless_insta_updates_it,
    a_mismatch_that_insta_lets_pass_is_recorded_as_a_failure,
    a_snapshot_folder_outside_the_package_gets_a_warning,
    a_failed_assertion_shows_its_line,
    a_failed_claim_shows_its_line,
    a_missing_file_fails_every_kind_of_case,
    an_ignored_case_runs_when_forced_and_has_checked_nothing,
    a_skip_is_never_a_pass,
    recordings_stand_in_for_the_agent,
    a_case_of_an_unknown_skill_is_an_error,
    a_conversation_is_held_on_each_entry_of_a_matrix,
    a_gate_fails_a_run_whose_tests_pass,
    a_known_failure_is_ignored_and_tags_choose_cases,
];

const BY_NAME: &str = "--exact greeter::eval::greets_by_name";
const SNAPSHOT: &str = "snapshots/greeter/greets_by_name.snap";
const PENDING: &str = "snapshots/greeter/greets_by_name.snap.new";

fn listing_runs_nothing_and_leaves_no_trace() {
    let user = User::new();
    assert_snapshot!(user.test("--list").exits(0).shown(), @"
    greeter::eval::1: test
    greeter::trigger::hello-2cf24d: test
    greeter::trigger::taxes-c06dc8: test
    greeter::eval::asks_first: test
    greeter::eval::greets_by_name: test
    greeter::eval::later: test
    greeter::eval::nested.awaits: test
    ");
    assert_eq!(user.test("--list --ignored").exits(0).stdout, "greeter::eval::later: test\n");
    assert!(user.project.calls().is_empty());
    assert!(!user.has("target/skilltest") && !user.has("snapshots") && !user.has(".skilltest"));
}

fn a_run_passes_and_then_replays() {
    let user = User::new();
    let live = user.test("").exits(0);
    assert_eq!(live.records().len(), 6);
    assert_snapshot!("live", live.shown());
    assert_eq!(
        user.project.calls().join(", "),
        "Greet Ada, hello, hello, taxes, taxes, Send a card, Bob, Greet, Greet, Greet again"
    );
    user.test("--test-threads 4").exits(0).says("6 passed").says("9 attempts replayed, 0 live");
    assert!(user.project.calls().is_empty());
}

fn filters_choose_tests() {
    let user = User::new();
    let ran = |arguments| {
        let records = user.test(arguments).exits(0).records();
        Vec::from_iter(records.iter().map(|record| record["name"].as_str().unwrap().to_owned()))
    };
    assert_eq!(ran("trigger --skip taxes --no-capture"), ["greeter::trigger::hello-2cf24d"]);
    assert_eq!(ran("by_name --nocapture"), ["greeter::eval::greets_by_name"]);
    assert_eq!(ran("--exact greeter::eval::1"), ["greeter::eval::1"]);
    assert_eq!(ran("--exact greeter::eval::nested.awaits"), ["greeter::eval::nested.awaits"]);
    // Cargo gives its filter to every target, so one that matches nothing here is no mistake.
    for arguments in ["--exact greeter::eval", "--exact elsewhere", "elsewhere"] {
        user.test(arguments).exits(0).says("0 passed; 0 failed").never_says("report:");
    }
}

fn one_exact_test_reads_no_other_skills_suite() {
    let user = User::new().with(|project| {
        project
            .skill("skills/other")
            .file("skills/other/evals/evals.json", "a `load` test, if read")
    });
    user.test("--exact greeter::trigger::hello-2cf24d")
        .exits(0)
        .says("1 passed; 0 failed; 0 ignored; 0 measured; 2 filtered out");
    user.test("other::load").exits(101).has("other::load", "error");
}

fn wrong_usage_is_no_pass() {
    let user = User::new();
    user.test("--test-threads 0").exits(2).says("must be 1 or more");
    user.test_with(&[("RUST_TEST_THREADS", "0")], "").exits(2).says("must be 1 or more");
    user.project.write("skilltest.yaml", "agnet: claude");
    assert_snapshot!(user.test("").exits(2).shown(), @"
    --- stderr ---
    error: unknown setting `agnet`
      --> skilltest.yaml:1
       | agnet: claude
       = did you mean `agent`?
    ");
    assert!(user.project.calls().is_empty());
}

fn a_new_snapshot_fails_until_it_is_accepted() {
    let user = User::with_snapshots();
    user.test_with(&[("INSTA_UPDATE", "no")], BY_NAME).exits(101);
    assert!(!user.has(PENDING));
    // The diff that insta prints is not ours to pin.
    assert_snapshot!("new", shown(user.test_with(&[("INSTA_OUTPUT", "none")], BY_NAME).exits(101)));
    assert!(user.has(PENDING) && !user.has(SNAPSHOT));

    user.test("").exits(101).says("2 passed; 4 failed").never_says("panicked at");
    user.project.skilltest("accept").exits(0);
    assert_snapshot!(user.project.read("snapshots/greeter/1.snap"), @"
    ---
    source: skills/greeter/evals/evals.json
    ---
    skills loaded:
      greeter
    files:
      created card.txt
    checks:
      passed `card.txt` contains `Hello`
    ");
    assert_snapshot!(user.project.read(SNAPSHOT).split_once("\n---\n").unwrap().1, @"
    skills loaded:
      greeter
    files:
      created card.txt
    checks:
      passed the assertions of `greets_by_name` hold
      passed Is kind

    ==> card.txt <==
    Hello, Ada!
    ");
    let accepted = user.test("").exits(0).says("6 passed");
    assert_eq!(accepted.record("by_name")["snapshot"]["state"], "matched");
}

/// A user whose snapshot of `greets_by_name` no longer matches.
fn outdated() -> User {
    let user = User::with_snapshots();
    user.test_with(&[("INSTA_UPDATE", "always")], BY_NAME).exits(0);
    user.project.edit(SNAPSHOT, "Hello, Ada!", "Bye, Ada!");
    user
}

fn a_changed_snapshot_fails_unless_insta_updates_it() {
    let user = outdated();
    let changed = user.test_with(&[("INSTA_OUTPUT", "none")], BY_NAME).exits(101);
    assert_snapshot!("changed", shown(changed));
    assert_contains(&user.project.read(SNAPSHOT), "Bye, Ada!");
    assert_contains(&user.project.read(PENDING), "Hello, Ada!");

    let updated = user.test_with(&[("INSTA_UPDATE", "always")], BY_NAME).exits(0);
    assert_eq!(updated.record("by_name")["snapshot"]["state"], "updated");
    assert_contains(&user.project.read(SNAPSHOT), "Hello, Ada!");
}

/// `cargo insta test` sets this variable, and fails by itself afterwards.
fn a_mismatch_that_insta_lets_pass_is_recorded_as_a_failure() {
    let user = outdated();
    user.test_with(&[("INSTA_FORCE_PASS", "1")], BY_NAME).exits(0).has("by_name", "failed");
    assert!(user.has(PENDING));

    user.project.write("skills/greeter/evals/names.txt", "Bob");
    user.test_with(&[("INSTA_FORCE_PASS", "1")], BY_NAME).exits(101).says("no name");
}

fn a_snapshot_folder_outside_the_package_gets_a_warning() {
    User::new()
        .test_with(&[("SKILLTEST_SNAPSHOT_DIR", "../elsewhere")], "--list")
        .exits(0)
        .says("where cargo-insta does not look");
}

fn a_failed_assertion_shows_its_line() {
    let user = User::new();
    user.project.write("skills/greeter/evals/names.txt", "Bob");
    assert_snapshot!(shown(user.test("by_name").exits(101)));
}

fn a_failed_claim_shows_its_line() {
    let harsh = Server::start(|request| request.grade(|_| false));
    let user = User::new().with(|project| project.server(&harsh));
    assert_snapshot!(shown(user.test("asks_first").exits(101)));
}

/// One fails a check, one panics inside `Attempt`, and one is async and returns an error.
fn a_missing_file_fails_every_kind_of_case() {
    let user = User::new().with(|project| project.agent("init; touch letter.txt; finish done"));
    assert_snapshot!(shown(user.test("eval:: --skip asks_first").exits(101)));
}

fn an_ignored_case_runs_when_forced_and_has_checked_nothing() {
    let user = User::new();
    user.test("later").exits(0).says("0 passed; 0 failed; 1 ignored");
    assert!(user.project.calls().is_empty());
    assert_snapshot!("checked_nothing", shown(user.test("--ignored").exits(101)));
    assert_eq!(user.project.calls(), ["Greet later"]);
    user.test("--include-ignored").exits(101).says("6 passed; 1 failed; 0 ignored");
}

fn a_skip_is_never_a_pass() {
    let user = User::new();
    user.project.write("skilltest.yaml", "workers: 1");
    assert_snapshot!("skipped", user.test("").exits(0).has("eval::1", "skipped").shown());
    user.test("--ignored").exits(101).says("0 passed; 7 failed").says("no agent is set");
    assert!(user.project.calls().is_empty());

    // `cargo insta test --unreferenced delete` spares only what is named in this file.
    let references = [("INSTA_SNAPSHOT_REFERENCES_FILE", "references")];
    user.test_with(&references, "").exits(0);
    assert_contains(&user.project.read("references"), &format!("/project/{SNAPSHOT}\n"));
}

fn recordings_stand_in_for_the_agent() {
    let user = User::new();
    user.test("").exits(0);
    user.project.calls();
    user.project.edit("skilltest.yaml", "agent: claude\n", "");
    let in_ci = [("CI", "true"), ("ANTHROPIC_API_KEY", "")];
    user.test_with(&in_ci, "").exits(0).says("6 passed; 0 failed; 1 ignored");

    user.project.write("skills/greeter/evals/names.txt", "Ada Lovelace");
    assert_snapshot!("stale", shown(user.test_with(&in_ci, BY_NAME).exits(101)));
    assert!(user.project.calls().is_empty());
}

fn a_case_of_an_unknown_skill_is_an_error() {
    let user = User::new().with(|project| project.skill("skills/greeters"));
    std::fs::remove_dir_all(user.project.root.join("skills/greeter")).unwrap();
    assert_snapshot!(shown(user.test("awaits").exits(101)));
}

fn a_conversation_is_held_on_each_entry_of_a_matrix() {
    let matrix = json!([{"model": "a"}, {"model": "b"}]).to_string();
    let user = User::with_snapshots().with(|project| project.env("SKILLTEST_MATRIX", matrix));
    user.test_with(&[("INSTA_UPDATE", "always")], "asks_first")
        .exits(0)
        .has("greeter::eval::asks_first::a", "passed")
        .has("greeter::eval::asks_first::b", "passed");
    assert_eq!(user.project.calls(), ["Send a card", "Bob", "Send a card", "Bob"]);
    assert_eq!(
        files(&user.project.root.join("snapshots/greeter")),
        ["asks_first+a.snap", "asks_first+b.snap"]
    );
    let snapshot = user.project.read("snapshots/greeter/asks_first+b.snap");
    assert_snapshot!(snapshot.split_once("\n---\n").unwrap().1, @"
    skills loaded: none
    files: none
    checks:
      passed the assertions of `asks_first` hold
      passed after turn 1: Asks
    ");
    user.test("--exact greeter::eval::asks_first::b").exits(0).says("1 passed");
}

fn a_gate_fails_a_run_whose_tests_pass() {
    let user = User::new().with(|project| project.env("SKILLTEST_BASELINE", "without"));
    user.test("").exits(0).says("against no skill");
    assert_snapshot!(user.test_with(&[("SKILLTEST_MIN_GAIN", "0.1")], "").exits(101).shown());
}

fn a_known_failure_is_ignored_and_tags_choose_cases() {
    let case = json!([{"id": 1, "prompt": "Greet Ada", "tags": ["cards"], "expect_failure": "not yet", "checks": ["contains 'Bye'"]}]);
    let mut user = User::new();
    user.project = user.project.evals(case).env("SKILLTEST_TAG", "cards");
    user.test("").exits(0).says("known failure: not yet").says("1 passed; 0 failed; 1 ignored");
}
