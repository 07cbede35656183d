//! `skilltest::main()` and `#[skill_eval]`, tested without building a user's crate.
//!
//! This binary has two parts. Started in a made-up project, it is that user's `tests/skills.rs`,
//! with the cases below. Otherwise it runs the tests that start it so.
#![forbid(unsafe_code)]

#[cfg(unix)]
mod cargo_test;
#[cfg(unix)]
mod nextest;
#[cfg(unix)]
#[path = "../e2e/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the e2e tests use the rest")]
mod support;
#[cfg(unix)]
mod user;

use skilltest::{Attempt, skill_eval};

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    if support::is_users_target() {
        return skilltest::main();
    }
    let trials = [cargo_test::trials(), nextest::trials()].into_iter().flatten().collect();
    // libtest has two spellings of this flag, and libtest-mimic knows only the older.
    let words = std::env::args().map(|word| word.replace("--no-capture", "--nocapture"));
    libtest_mimic::run(&libtest_mimic::Arguments::from_iter(words), trials).exit_code()
}

#[cfg(not(unix))]
fn main() {}

#[skill_eval(
    skill = "greeter",
    prompt = "Greet",
    files("names.txt"),
    timeout = 60,
    runs = 2,
    tags("cards")
)]
fn greets_by_name(attempt: &Attempt) {
    assert!(attempt.file("card.txt").contains("Ada"), "no name");
    assert_eq!(attempt.output(), "done");
    assert_eq!((attempt.skills(), attempt.tools()), (vec!["greeter"], vec!["Skill"]));
    attempt.judge("Is kind");
    attempt.snapshot_file("card.txt");
}

mod nested {
    const PROMPT: &str = "Greet again";

    #[skilltest::skill_eval(skill = "greeter", prompt = PROMPT)]
    async fn awaits(attempt: &skilltest::Attempt) -> std::io::Result<()> {
        // This needs a runtime with a timer.
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        let card = std::fs::read_to_string(attempt.workspace().join("card.txt"))?;
        assert_eq!(card, "Hello, you!\n");
        Ok(())
    }
}

#[skill_eval(
    skill = "greeter",
    prompt = "Send a card",
    replies("Bob"),
    user = "Terse",
    user_turns = 2,
    fake("mail", when = "-q", stderr = "no queue", exit_code = 3),
    fake("mail", stdout = "sent")
)]
fn asks_first(attempt: &Attempt) {
    let first = attempt.after_turn(1);
    assert!(first.output() == "Whom?" && first.calls_to("mail").is_empty() && !first.used("skill"));
    first.judge("Asks");
    assert_eq!((attempt.user_turns(), attempt.output()), (2, "no queue 3 sent"));
    assert_eq!(attempt.calls_to("mail"), [vec!["-q"], vec!["-s", "Hi Bob"]]);
}

#[skill_eval(skill = "greeter", prompt = "Greet later", skip = "asserts nothing")]
fn later(_: &Attempt) {}

#[skill_eval(skill = "greeter", prompt = "Greet")]
#[cfg(any())]
fn never(_: &Missing) {}
