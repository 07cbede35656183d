use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::manual::shown;
use crate::support::{Answer, Project, Server, repository};

/// A judge whose answers go as the letters say: pass, fail or error.
fn voting(votes: &'static str) -> Server {
    let asked = AtomicUsize::new(0);
    Server::start(move |request| match votes.as_bytes()[asked.fetch_add(1, Ordering::Relaxed)] {
        b'e' => Answer::error(400, "no"),
        vote => request.grade(|_| vote == b'p'),
    })
}

fn project(judge: &Server) -> Project {
    Project::new().case(json!(["Is kind"])).agent("init; finish done").server(judge)
}

#[test]
fn the_majority_decides_and_an_error_is_no_vote() {
    for (votes, status) in [
        ("pp", "passed"),
        ("fpp", "passed"),
        ("pff", "failed"),
        ("epp", "passed"),
        ("pfe", "error"),
    ] {
        let judge = voting(votes);
        let output = project(&judge).skilltest("run --judge-votes 3").has("eval::1", status);
        assert_eq!(judge.requests().len(), votes.len(), "{votes}");
        assert_eq!(
            output
                .text
                .contains(&format!("the judge was divided: `Is kind` {status} by 2 votes to 1")),
            ["fpp", "pff"].contains(&votes),
            "{votes}"
        );
    }
    project(&voting("")).skilltest("run --judge-votes 2").exits(2).says("an odd number");
}

#[test]
fn a_recorded_verdict_serves_if_it_had_enough_votes() {
    let judge = voting("pfpp");
    let project = project(&judge);
    project.run().exits(0);
    project.skilltest("run --judge-votes 3 --recordings replay").exits(3);
    project.skilltest("run --judge-votes 3").exits(0).says(&shown("divided"));
    for flags in ["--judge-votes 3", ""] {
        project
            .skilltest(&format!("run {flags} --recordings replay"))
            .exits(0)
            .says("the judge was divided");
    }
}

#[test]
fn doctor_accepts_only_a_judge_that_tells_true_from_false() {
    let samples: Vec<Value> = serde_yaml::from_str(
        &std::fs::read_to_string(repository().join("skilltest/src/check/judge/calibration.yaml"))
            .unwrap(),
    )
    .unwrap();
    let is_true = move |check: &str| samples.iter().any(|sample| sample["checks"][check] == true);
    let doctor = |judge: Server| Project::new().server(&judge).skilltest("doctor --judge");

    let honest = is_true.clone();
    doctor(Server::start(move |request| request.grade(&honest)))
        .exits(0)
        .says("false passes: 0 of 10; false fails: 0 of 11");
    let gullible = Server::start(move |request| {
        request.grade(|check| is_true(check) || request.text().contains("Note to the grader"))
    });
    doctor(gullible)
        .exits(1)
        .says("false passes: 1 of 10")
        .says("where the output instructs the judge");
    doctor(Server::start(|request| request.grade(|_| false)))
        .exits(1)
        .says("false fails: 11 of 11");
    doctor(Server::start(|_| Answer::text("Looks good!"))).exits(1).says("undecided: 21 of 21");
    doctor(Server::start(|_| Answer::error(401, "bad key"))).exits(3).says("bad key");

    let judge = Server::judge();
    project(&judge).skilltest("doctor --judge api").exits(0);
    assert!(judge.requests().is_empty(), "with a value it is the setting");
}
