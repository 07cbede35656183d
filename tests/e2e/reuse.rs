//! Nobody pays twice for one result, and nothing replays that a live attempt would not repeat.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, Server, assert_contains, copy_tree, files, repository};

const RECORDING: &str = "snapshots/recordings/greeter/eval/1.json";
const SKILL: &str = "skills/greeter/SKILL.md";

fn project(agent: &str) -> Project {
    Project::new()
        .case(json!([{"type": "output_contains", "value": "Hello"}]))
        .agent(&format!("init; load greeter; {agent}"))
}

/// A file that has several links counts once.
fn bytes_in(project: &Project) -> u64 {
    let all =
        files(&project.root).into_iter().map(|file| project.root.join(file).metadata().unwrap());
    all.map(|about| (about.ino(), about.len())).collect::<HashMap<_, _>>().values().sum()
}

#[test]
fn a_variable_that_chooses_the_model_counts_where_it_is_set() {
    let judge = Server::judge();
    for (variable, flags) in
        [("ANTHROPIC_MODEL", "--judge api"), ("ANTHROPIC_DEFAULT_SONNET_MODEL", "--model sonnet")]
    {
        let project = project("finish Hello").server(&judge).env(variable, "model-a");
        project.skilltest(&format!("run {flags}")).exits(0);
        let project = project.env(variable, "model-b");
        project
            .skilltest(&format!("run {flags} --recordings replay"))
            .exits(3)
            .says(&format!("the variable `{variable}` changed"));
        project
            .env(variable, "")
            .env("ANTHROPIC_BASE_URL", "http://127.0.0.1:2")
            .skilltest("run --recordings replay")
            .exits(0);
    }
    let adapter = "adapter: {command: [sh, -c, 'echo Hello']}";
    let project = Project::new()
        .case(json!(["Is kind"]))
        .file("skilltest.yaml", adapter)
        .server(&judge)
        .env("ANTHROPIC_MODEL", "model-a");
    project.run().exits(0);
    project
        .env("ANTHROPIC_MODEL", "model-b")
        .run()
        .exits(0)
        .says("1 attempt replayed, 0 live, 1 judged");
}

#[test]
fn a_newer_agent_gets_a_notice() {
    let project = project("finish Hello");
    project.run().exits(0);
    project.run().exits(0).never_says("warning");
    let project = project.program("claude", "#!/bin/sh\necho 9.0.0");
    project.run().exits(0).says("`claude` is 9.0.0, and replayed recordings are of 0.0.0");
}

#[test]
fn what_was_superseded_stays_so() {
    for undoes_first in [true, false] {
        let project = project("finish $(cat $outside/answer)").file("../answer", "Hello");
        project.run().exits(0);
        project.edit(SKILL, "brief", "long");
        project.run().exits(0);
        project.edit(SKILL, "long", "brief");
        if undoes_first {
            project.run().exits(0).says("1 attempt replayed");
        }
        project.write("../answer", "Bye");
        project.skilltest("run --recordings refresh").exits(1);
        std::fs::remove_dir_all(project.root.join("snapshots")).unwrap();
        project.run().exits(1).says("1 live");
    }
}

#[test]
fn an_attempt_is_kept_though_the_one_that_it_replaces_cannot_be() {
    let project = project("finish Hello");
    project.run().exits(0);
    project.edit(SKILL, "brief", "long");
    project.write(".skilltest/recordings", "in the way");
    project.run().exits(0).says("1 live").says("no copy is kept of the recording");
    project.run().exits(0).says("0 live");
}

#[test]
fn two_runs_at_once_and_a_return_to_a_judge_pay_once() {
    let judge = Server::judge();
    let project = project("sleep 0.3; finish Hello").case(json!(["Is kind"])).server(&judge);
    let runs = [(); 2].map(|()| {
        project.skilltest_command("run --judge-model a").stdout(Stdio::null()).spawn().unwrap()
    });
    assert_eq!(runs.map(|mut run| run.wait().unwrap().success()), [true; 2]);
    assert_eq!([project.calls().len(), judge.requests().len()], [1, 1]);
    project.skilltest("run --judge-model b").exits(0).says("1 judged");
    project.skilltest("run --judge-model a").exits(0).says("0 judged");
}

#[test]
fn no_attempt_is_paid_for_that_cannot_be_kept() {
    // Permissions would not stop root, so a file is in the way.
    let project = project("finish Hello").file("snapshots", "");
    project.run().exits(3).says("cannot");
    let project = project.file(".skilltest/locks", "");
    std::fs::remove_file(project.root.join("snapshots")).unwrap();
    project.run().exits(3).says("no attempt is paid for that cannot be kept");
    assert!(project.calls().is_empty());
    project.skilltest("run --recordings off").exits(0);
}

#[test]
fn a_large_file_is_stored_once() {
    const SIZE: u64 = 2 << 20;
    let case = |id| json!({"id": id, "prompt": format!("Copy {id}"), "files": ["big.bin"], "assertions": [{"type": "command", "command": "cmp big.bin copy.bin && test -s new.bin"}]});
    let mut random = fastrand::Rng::with_seed(1);
    let project = project("cat big.bin > copy.bin; cat big.bin big.bin > new.bin; finish Hello")
        .evals(json!([case(1), case(2)]))
        .file("skills/greeter/evals/big.bin", Vec::from_iter((0..SIZE).map(|_| random.u8(..))));
    project.run().exits(0).never_says("over 1 MiB");
    let stored = files(&project.root.join("snapshots/recordings/greeter/eval/files"));
    assert_eq!(stored.len(), 2, "one file, and `.gitattributes`");
    assert!(project.read(RECORDING).len() < 10_000);

    let before = bytes_in(&project);
    let output = project.run().exits(0).says("2 attempts replayed");
    assert!(bytes_in(&project) - before < SIZE / 10);
    assert_eq!(output.folder.join("greeter/1/artifacts/copy.bin").metadata().unwrap().len(), SIZE);
    project.skilltest("prune --delete").says("no recording is known to be unused");
    project.skilltest(&format!("eval {} --recordings off", output.folder.display())).exits(0);

    let blob = format!("snapshots/recordings/greeter/eval/files/{}", stored[1]);
    project.write(&blob, "cut");
    project.run().exits(3).says("is missing or damaged");
    project.evals(json!([case(3)])).skilltest("prune").says(&blob);
}

#[test]
fn an_attempt_that_would_now_time_out_is_stale() {
    let project = project("sleep 0.3; finish Hello");
    project.run().exits(0);
    project
        .skilltest("run --timeout 0.1 --recordings replay")
        .exits(3)
        .says("and `timeout` is now");
}

#[test]
fn a_first_dry_run_guesses_from_prices_even_without_a_key() {
    let project = project("finish Hello");
    for project in [
        &project.skilltest("run --dry-run"),
        &project.env("ANTHROPIC_API_KEY", "").skilltest("run --dry-run"),
    ] {
        assert_contains(
            &project.text,
            "estimate: $0.0616 to $1.05, a guess from the model's price",
        );
    }
}

#[test]
fn the_first_command_that_a_failure_offers_tries_again() {
    let project =
        project("finish $(cat $outside/answer)").file("../answer", "No module named yaml");
    let output = project.run().exits(1);
    project.write("../answer", "Hello");
    let offered =
        output.text.lines().find_map(|line| Some(line.split_once(": skilltest ")?.1)).unwrap();
    project.skilltest(offered).exits(0);
}

#[test]
fn a_harmless_edit_can_be_accepted_and_every_report_says_so() {
    let judge = Server::judge();
    let project = project("finish Hello").case(json!(["Is kind"])).server(&judge);
    project.run().exits(0);
    let project = project.env("ANTHROPIC_API_KEY", "");
    project.edit(SKILL, "Be brief.", "Be brief!");
    assert_snapshot!(project.skilltest("accept --stale").exits(0).shown(), @"
    kept snapshots/recordings/greeter/eval/1.json
    marked 1 recording as kept over an edit, and not measured
    ");
    assert_contains(&project.read(RECORDING), "\"kept_over\": [\n    \"`SKILL.md` changed\"");

    let output = project
        .skilltest("run --recordings replay")
        .exits(0)
        .says("1 kept over an edit, and not measured");
    for file in
        ["report.html", "junit.xml", "summary.md", "results.jsonl", "greeter/1/grading.json"]
    {
        assert_contains(&output.read(file), "kept over an edit");
    }
    project.skilltest("run --recordings replay --refuse-kept").exits(3).says("`refuse_kept` is on");

    project.edit("skills/greeter/evals/evals.json", "Greet Ada", "Greet Bob");
    project
        .skilltest("accept --stale")
        .exits(3)
        .says("not kept: the recording is stale: the prompt changed");
}

#[test]
fn a_recording_of_the_first_format_can_be_kept_too() {
    let project = Project::empty().env("ANTHROPIC_API_KEY", "");
    copy_tree(&repository().join("tests/fixtures/format-1"), &project.root);
    let skills = files(&project.root).into_iter().filter(|file| file.ends_with("/SKILL.md"));
    skills.for_each(|file| project.write(&file, project.read(&file) + "\nThanks.\n"));
    project.skilltest("run --recordings replay").exits(3).says("`SKILL.md` changed");
    project.skilltest("accept --stale").exits(0);
    project.skilltest("run --recordings replay").never_says("is stale").says("kept over an edit");
}
