//! The blind comparison of a skill's output with its baseline's.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Answer, Project, Request, Server};

const RUN: &str = "run --baseline without --blind-comparison";

fn project(server: &Server) -> Project {
    let agent = r#"init; if [ -d .claude/skills/greeter ]; then load greeter; finish "Hello, $prompt"; else finish "Hello, plain"; fi"#;
    let case = |prompt| json!({"id": prompt, "prompt": prompt, "checks": ["contains 'Hello'"]});
    Project::new().server(server).agent(agent).evals(json!([
        case("warm"),
        case("rude"),
        case("plain")
    ]))
}

fn better(place: &str) -> Answer {
    Answer::Text(json!({"reasoning": "As scripted.", "better": place}).to_string())
}

/// Likes warm words best, and rude ones least.
fn fair(request: &Request) -> Answer {
    let text = request.text();
    let (first, second) = text.split_once("output A").unwrap().1.split_once("output B").unwrap();
    better(if first.contains("warm") || second.contains("rude") { "A" } else { "B" })
}

/// Fair, but for its second answer.
fn refusing_the_second_order() -> Server {
    let asked = AtomicUsize::new(0);
    Server::start(move |request| match asked.fetch_add(1, Ordering::Relaxed) {
        1 => Answer::text("I would rather not say."),
        _ => fair(request),
    })
}

#[test]
fn wins_ties_and_losses_are_recorded_and_the_judge_cannot_tell_which_had_the_skill() {
    let server = Server::start(fair);
    let project = project(&server);
    project.skilltest(&format!("{RUN} --dry-run")).says("6 attempts and 6 judge calls");
    project.skilltest(RUN).exits(0).says("blind comparison: 1 win, 1 tie, 1 loss");
    let requests = server.requests();
    assert_eq!(requests.len(), 4);
    assert!(requests.iter().all(|request| {
        !["skill", "greeter", "baseline"]
            .iter()
            .any(|word| request.body.to_string().to_lowercase().contains(word))
    }));
    project.commit("compared");
    project.fresh_clone().skilltest(RUN).exits(0).says("1 win, 1 tie, 1 loss");
}

#[test]
fn a_judge_that_always_prefers_the_first_gives_only_ties() {
    let server = Server::start(|_| better("A"));
    project(&server).skilltest(RUN).exits(0).says("0 wins, 3 ties, 0 losses");
}

#[test]
fn an_answer_that_says_neither_is_no_tie() {
    let server = Server::start(|_| Answer::text("Both are lovely."));
    project(&server)
        .skilltest(RUN)
        .exits(3)
        .says("0 wins, 1 tie, 0 losses")
        .says("did not say which output is better");
}

#[test]
fn the_first_order_is_not_paid_for_again_when_the_second_has_failed() {
    let server = refusing_the_second_order();
    let (project, run) = (project(&server), format!("{RUN} --filter warm"));
    project.skilltest(&run).exits(3).says("0 wins, 0 ties, 0 losses");
    project.skilltest(&format!("{run} --recordings replay")).exits(3);
    project.skilltest(&format!("{run} --dry-run")).says("1 judge call");
    project.skilltest(&run).exits(0).says("1 win, 0 ties");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_file_that_the_judge_cannot_see_costs_no_request() {
    let server = Server::start(fair);
    let agent = r"init; [ -d .claude/skills/greeter ] && printf '\0\1\2' >data.bin; finish Hello";
    project(&server).agent(agent).skilltest(RUN).exits(3).says("cannot see `A/data.bin`");
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn an_attempt_that_errs_does_not_shift_the_pairs() {
    let server = Server::start(fair);
    let agent = r#"init; [ -d .claude/skills/greeter ] || { finish Hello; exit; }
[ -e $outside/once ] || { touch $outside/once; exit 1; }; load greeter; finish "Hello, warm""#;
    let project = project(&server).agent(agent);
    let output = project.skilltest(&format!("{RUN} --filter warm --runs 2")).exits(3);
    let preferences = &output.record("warm")["baseline"]["preferences"];
    assert_eq!((&preferences[0], &preferences[1]["winner"]), (&json!(null), &json!("skill")));
}

#[test]
fn a_pair_whose_baseline_has_crashed_is_an_error() {
    let server = Server::start(fair);
    let agent = r#"init; [ -e $outside/once ] || { touch $outside/once; exit 1; }
[ -d .claude/skills/greeter ] && load greeter; finish "Hello, warm""#;
    let (project, run) = (project(&server).agent(agent), format!("{RUN} --filter warm --runs 2"));
    project.skilltest(&run).exits(3).says("it has no output to compare");
    project.skilltest(&run).exits(0).says("2 ties");
}

#[test]
fn one_judges_half_does_not_hide_anothers_whole() {
    let server = refusing_the_second_order();
    let (project, run) = (project(&server), format!("{RUN} --filter warm"));
    project.skilltest(&format!("{run} --judge-model haiku")).exits(3);
    project.skilltest(&format!("{run} --judge-model sonnet")).exits(0);
    project.skilltest(&format!("{run} --recordings replay")).exits(0).says("1 win");
}
