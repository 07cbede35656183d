//! The harness as nextest starts it: once to list the tests, and then once for each.

use std::fs::{File, FileTimes};
use std::process::Stdio;
use std::time::UNIX_EPOCH;

use insta::assert_snapshot;

use crate::support::{Output, assert_contains, wait_until};
use crate::user::{User, shown, trials};

trials![
    all_processes_share_one_run_folder,
    a_test_reads_no_skill_but_its_own,
    a_skip_is_listed_as_ignored_and_fails_when_forced,
    a_listed_name_that_is_gone_is_no_pass,
    a_name_that_is_taken_is_no_pass,
    a_killed_test_is_an_error_of_the_run,
];

fn under_nextest(user: User) -> User {
    user.with(|project| project.env("NEXTEST", "1").env("NEXTEST_RUN_ID", "a1b2"))
}

fn list(user: &User, flags: &str) -> Vec<String> {
    let listing = user.test(&format!("--list --format terse {flags}")).exits(0).stdout;
    listing.lines().map(|line| line.strip_suffix(": test").unwrap().to_owned()).collect()
}

fn run(user: &User, name: &str) -> Output {
    user.test(&format!("--exact {name} --nocapture"))
}

fn all_processes_share_one_run_folder() {
    let user = under_nextest(User::new());
    let (mut names, ignored) = (list(&user, ""), list(&user, "--ignored"));
    assert_eq!(ignored, ["greeter::eval::later"]);
    names.retain(|name| !ignored.contains(name));
    let outputs = std::thread::scope(|scope| {
        let user = &user;
        let start = |name| scope.spawn(move || run(user, name).exits(0).says("1 passed"));
        let running = Vec::from_iter(names.iter().map(String::as_str).map(start));
        Vec::from_iter(running.into_iter().map(|test| test.join().unwrap()))
    });
    for output in &outputs {
        assert_eq!(output.folder, user.project.root.join("target/skilltest/a1b2"));
    }
    assert_eq!(outputs[0].records().len(), 6);
    assert_contains(
        &outputs[0].read("report.html"),
        "<h1>6 passed, 0 failed, 0 errors, 0 skipped</h1>",
    );
}

/// Otherwise a run's time would grow with the square of the number of skills.
fn a_test_reads_no_skill_but_its_own() {
    let user = under_nextest(User::new()).with(|project| project.skill("skills/other"));
    let checks = r#""checks": ["contains 'done'"]"#;
    user.project.write(
        "skills/greeter/evals/more-evals.json",
        format!(r#"[{{"id": 2, "skill": "greeter", "prompt": "Hi", {checks}}}]"#),
    );
    let other = File::open(user.project.root.join("skills/other/SKILL.md")).unwrap();
    let was_read = || {
        let accessed = other.metadata().unwrap().accessed().unwrap();
        other.set_times(FileTimes::new().set_accessed(UNIX_EPOCH)).unwrap();
        accessed != UNIX_EPOCH
    };
    was_read();
    let names = list(&user, "");
    assert!(was_read(), "the listing reads every skill");
    for name in
        names.iter().filter(|name| name.starts_with("greeter::") && !name.ends_with("later"))
    {
        run(&user, name).exits(0);
        assert!(!was_read(), "{name} has searched the project");
    }
}

fn a_skip_is_listed_as_ignored_and_fails_when_forced() {
    let user = under_nextest(User::new());
    user.project.write("skilltest.yaml", "");
    let names = list(&user, "");
    assert_eq!((names.len(), &names), (7, &list(&user, "--ignored")));
    let forced = user.test("--exact greeter::eval::1 --nocapture --ignored").exits(101);
    assert_snapshot!("forced", forced.shown());
    assert!(user.project.calls().is_empty());
}

fn a_listed_name_that_is_gone_is_no_pass() {
    let user = under_nextest(User::new());
    let name = list(&user, "").into_iter().find(|name| name.contains("hello")).unwrap();
    std::fs::remove_file(user.project.root.join("skills/greeter/evals/triggers.json")).unwrap();
    assert_snapshot!(run(&user, &name).exits(2).shown(), @"
    --- stderr ---
    error: `greeter::trigger::hello-2cf24d` was listed, and is gone now
       = did its file change during the run?
    ");
}

fn a_name_that_is_taken_is_no_pass() {
    let user = under_nextest(User::new());
    user.project.edit("skills/greeter/evals/evals.json", "\"id\": 1", "\"id\": \"later\"");
    let name = list(&user, "").into_iter().find(|name| name.contains("::load::")).unwrap();
    assert_snapshot!(shown(run(&user, &name).exits(101)));
}

fn a_killed_test_is_an_error_of_the_run() {
    let user = under_nextest(User::new()).with(|project| project.agent("init; sleep 600"));
    let mut command = user.command("--exact greeter::eval::1 --nocapture");
    let mut test = command.stdout(Stdio::null()).spawn().unwrap();
    wait_until("the agent has started", || user.project.outside.join("calls").exists());
    test.kill().unwrap();
    test.wait().unwrap();
    user.project
        .skilltest("report target/skilltest/a1b2")
        .exits(3)
        .says("the test was started, and never finished");
}
