//! Recordings over months in a team: merges, large files, and what piles up.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Project, Server, assert_contains, files};

const AGENT: &str = "init; load greeter; head -c 5000 /dev/urandom > card.bin; finish Hello";

fn size(folder: &Path) -> u64 {
    files(folder).iter().map(|file| fs::metadata(folder.join(file)).unwrap().len()).sum()
}

fn rerecord(cases: usize, times: usize) {
    let judge = Server::judge();
    let case = |id| json!({"id": id, "prompt": format!("Greet {id}"), "checks": ["contains 'Hello'", "Is kind"]});
    let project =
        Project::new().evals(Value::from_iter((0..cases).map(case))).server(&judge).agent(AGENT);
    let record = |version: usize| {
        project.write(
            "skills/greeter/SKILL.md",
            format!("---\nname: greeter\ndescription: Greets\n---\n{version:03}\n"),
        );
        project.run().exits(0);
        (files(&project.root.join("snapshots")).len(), size(&project.root.join("snapshots")))
    };
    let (first, last) = (record(0), Vec::from_iter((1..=times).map(record)).pop().unwrap());
    // An attempt's duration may have a few digits more.
    assert!(
        last.0 == first.0 && last.1 <= first.1 + 20 * cases as u64,
        "{first:?} became {last:?}"
    );
    let set_aside = files(&project.root.join(".skilltest/recordings/greeter/eval"));
    assert_eq!(set_aside.len(), cases * 2 * 5, "five recordings of each case, with their files");

    project
        .skilltest("prune")
        .exits(0)
        .says(&format!("`--delete` removes {times} older runs and the replaced recordings"));
    project.skilltest("prune --delete").exits(0);
    assert_eq!(fs::read_dir(project.root.join(".skilltest/runs")).unwrap().count(), 1);
    assert!(files(&project.root.join(".skilltest/recordings/greeter/eval")).is_empty());
    project.skilltest("run --recordings replay").exits(0);
}

#[test]
fn recording_anew_leaves_nothing_behind() {
    rerecord(2, 8);
}

#[test]
#[ignore = "makes 1,550 attempts"]
fn thirty_recordings_of_fifty_cases_take_the_room_of_one() {
    rerecord(50, 30);
}

#[test]
fn prune_can_fail_ci_on_an_orphan() {
    let project = Project::new().case(json!(["contains 'Hello'"])).agent(AGENT);
    project.run().exits(0);
    project.skilltest("prune --check").exits(0);
    project.edit("skills/greeter/evals/evals.json", "\"id\": 1", "\"id\": 2");
    project.skilltest("prune --check").exits(1).says("greeter/eval/1.json");
}

#[test]
fn after_a_merge_one_run_replaces_every_recording_that_conflicts() {
    let judge = Server::judge();
    let project = Project::new()
        .case(json!(["Is kind"]))
        .server(&judge)
        .agent(AGENT)
        .file(".gitignore", ".skilltest");
    let record = |from: &str, to: &str| {
        project.edit("skills/greeter/SKILL.md", from, to);
        project.run().exits(0);
        project.commit("Edit")
    };
    let base = record("Be brief.", "One\n\n\n\nTwo");
    let theirs = record("One", "First");
    project.shell(&format!("git checkout -q {base}")).exits(0);
    record("Two", "Second");
    project
        .shell(&format!("git -c user.name=t -c user.email=t@example.com merge {theirs}"))
        .exits(1);
    assert_contains(&project.read("snapshots/recordings/greeter/eval/1.json"), "<<<<<<<");

    project.skilltest("run --recordings replay").exits(3).says("merge conflict");
    project.skilltest("run --dry-run").says("the recording is stale: it has a merge conflict");
    project.run().exits(0).says("1 live");
    project.shell("! grep -r '<<<<<<<' snapshots").exits(0);
    project.skilltest("run --recordings replay").exits(0);
}

#[test]
fn a_pointer_of_git_lfs_is_named_and_nothing_is_paid_for() {
    let project = Project::new().case(json!(["contains 'Hello'"])).agent(AGENT);
    project.run().exits(0);
    let stored = files(&project.root)
        .into_iter()
        .rfind(|file| file.starts_with("snapshots") && file.contains("/files/"))
        .unwrap();
    project
        .write(&stored, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5000\n");
    project
        .run()
        .exits(3)
        .says("Git LFS has not fetched")
        .says("git lfs pull")
        .never_says("record it anew");
    assert_eq!(project.calls().len(), 1);
}

#[test]
fn init_has_recordings_folded_and_not_tallies() {
    let project = Project::new();
    project.skilltest("init --no-cargo").exits(0);
    project.commit("Start");
    let attribute = |folder: &str| {
        project.shell(&format!(
            "git check-attr linguist-generated snapshots/{folder}/greeter/eval/1.json"
        ))
    };
    attribute("recordings").says(": set");
    attribute("tallies").says(": unspecified");
}
