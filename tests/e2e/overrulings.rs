//! A person's verdict in place of the judge's.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{Project, Server, assert_contains};

const OVERRULE: &str = "overrule eval::1 --check kind --pass --reason 'Brief is kind here'";

fn harsh() -> Server {
    Server::start(|request| request.grade(|_| false))
}

fn project(server: &Server) -> Project {
    let agent = "init; load greeter; finish \"$(sed -n '$p' .claude/skills/greeter/SKILL.md)\"";
    let project = Project::new()
        .server(server)
        .agent(agent)
        .case(json!(["Is kind", {"type": "skill_loaded"}]));
    project.run().exits(1);
    project
}

#[test]
fn it_holds_in_a_fresh_clone_and_is_always_shown_as_a_persons() {
    let server = harsh();
    let project = project(&server);
    project.skilltest(OVERRULE).exits(0).says("commit snapshots/overrulings/greeter/");
    project.commit("overruled");
    let output = project.fresh_clone().run().exits(0).says("a person overruled 1 verdict");
    for text in ["report.html", "summary.md", "junit.xml", "greeter/1/grading.json"]
        .map(|file| output.read(file))
        .iter()
        .chain([&output.text])
    {
        assert_contains(text, "a person overruled the judge, so it passes: Brief is kind here");
    }
}

#[test]
fn it_lapses_when_the_attempt_or_the_check_changes() {
    let server = harsh();
    for (file, old, new) in [
        ("skills/greeter/SKILL.md", "Be brief", "Be short"),
        ("skills/greeter/evals/evals.json", "Is kind", "Is very kind"),
    ] {
        let project = project(&server);
        project.skilltest(OVERRULE).exits(0);
        project.run().exits(0);
        project.edit(file, old, new);
        project.run().exits(1).never_says("a person");
    }
}

#[test]
fn a_skipped_case_has_no_verdict_to_overrule() {
    let server = harsh();
    let project = project(&server);
    project.edit("skills/greeter/evals/evals.json", r#""prompt""#, r#""skip": "slow", "prompt""#);
    project.skilltest(OVERRULE).exits(2).says("is skipped, so it has no verdict").says("slow");
}

#[test]
fn it_needs_a_judged_check_and_a_reason() {
    let server = harsh();
    let project = project(&server);
    project
        .skilltest("overrule eval::1 --check loaded --fail --reason no")
        .exits(2)
        .says("is not decided by the judge");
    project.skilltest("overrule eval::1 --check kind --pass").exits(2).says("--reason");
    project
        .skilltest("overrule eval::1 --check kind --pass --reason ' '")
        .exits(2)
        .says("needs a reason");
    project
        .skilltest("overrule eval::1 --check tall --pass --reason no")
        .exits(2)
        .says("there are `Is kind`");
    assert!(!project.root.join("snapshots/overrulings").exists());
}

#[test]
fn the_doctor_tests_a_judge_on_what_people_have_decided() {
    let server = harsh();
    let project = project(&server);
    project.skilltest(OVERRULE).exits(0);
    project.calls();
    project
        .skilltest("doctor --judge")
        .says("on 1 check that people have decided in this project\nfalse fail Is kind")
        .says("false fails: 1 of 1");
    assert_eq!(project.calls(), [""; 0]);
}

#[test]
fn one_verdict_is_asked_again_and_stored_without_the_agent() {
    let is_mild = Arc::new(AtomicBool::new(false));
    let mood = Arc::clone(&is_mild);
    let server = Server::start(move |request| {
        request.grade(|check| check != "Is kind" || mood.load(Ordering::Relaxed))
    });
    let project = project(&server).case(json!(["Is kind", "Is short"]));
    project.run().exits(1);
    project.calls();
    is_mild.store(true, Ordering::Relaxed);
    project
        .skilltest("overrule eval::1 --check kind --ask-again")
        .exits(0)
        .says("said that it fails, and now says that it passes");
    assert_eq!(
        (server.requests().last().unwrap().checks(), project.calls()),
        (vec!["Is kind".to_owned()], vec![])
    );
    project.skilltest("run --recordings replay").exits(0);
}
