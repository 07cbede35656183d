//! The example skills in `skills/`, tested as a user would test their own.

use skilltest::{Attempt, skill_eval};

fn main() -> std::process::ExitCode {
    skilltest::main()
}

#[skill_eval(
    skill = "release-notes",
    prompt = "Create release notes. We added dark mode. We fixed a crash in search."
)]
fn groups_by_kind(attempt: &Attempt) {
    let notes = attempt.file("NOTES.md").to_lowercase();
    let (added, fixed) = notes.split_once("## fixed").expect("a section for fixes");
    assert!(added.contains("dark mode") && fixed.contains("search"));
    attempt.judge("NOTES.md mentions dark mode");
    attempt.snapshot_file("NOTES.md");
}
