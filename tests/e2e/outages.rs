//! Overload, rate limits and the budget, while a run is under way.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::real_agents::{Tools, with_agents};
use crate::real_claude::{steps, with_claude};
use crate::support::{Answer, Project, Request, Server};

const WAITING: &str = "waiting, for up to 300 s, and slowing down: ";

fn cases(count: usize, checks: Value) -> Project {
    let case = |n| json!({"id": n, "prompt": format!("case {n}"), "expectations": checks});
    Project::new().without_loads().evals((0..count).map(case).collect())
}

fn done() -> Value {
    json!([{"type": "output_equals", "value": "Done."}])
}

fn builtin(project: Project, server: &Server) -> Project {
    project.server(server).env("SKILLTEST_AGENT", "builtin")
}

/// Two turns for an agent, and a pass from a judge.
fn work(request: &Request) -> Answer {
    let call = match request.body["stream"] == true {
        true => Tools::of(request).shell("ls"),
        false => ("skill", json!({"name": "greeter"})),
    };
    if request.checks().is_empty() { steps(request, &[call]) } else { request.grade(|_| true) }
}

/// It works for that many requests, and then gives only `status` for that many seconds.
fn outage(after: usize, status: u16, seconds: u64) -> Server {
    let (asked, start) = (AtomicUsize::new(0), OnceLock::new());
    Server::start(move |request| {
        let is_out = asked.fetch_add(1, Relaxed) >= after
            && start.get_or_init(Instant::now).elapsed().as_secs() < seconds;
        if is_out { Answer::busy(status) } else { work(request) }
    })
}

#[test]
fn an_outage_loses_no_test_and_is_no_part_of_the_timeout() {
    for status in [529, 500] {
        let server = outage(9, status, 3);
        let output =
            builtin(cases(12, json!(["Is kind"])), &server).skilltest("run --timeout 2.5").exits(0);
        // Each of the 36 answers is paid for once.
        let output = output.says("12 passed").says("spent $0.09");
        assert_eq!(
            output.text.matches(&format!("{WAITING}the model API answered {status}")).count(),
            1
        );
    }
}

#[test]
#[ignore = "takes over a minute, and needs Claude Code"]
fn a_minute_of_overload_in_mid_run_loses_no_test() {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let server = outage(100, 529, 60);
            builtin(cases(200, json!(["Is kind"])), &server)
                .run()
                .exits(0)
                .says("200 passed")
                .says("spent $1.50");
        });
        let server = outage(5, 529, 60);
        let output = with_claude(cases(8, done()), &server).skilltest("run --timeout 55").exits(0);
        output
            .says("8 passed")
            .says(&format!("{WAITING}the agent's model API answered 529"))
            .says("spent $0.08");
    });
}

#[test]
#[ignore = "takes over half a minute"]
fn thirty_two_workers_pass_at_five_requests_a_second() {
    let answered = Mutex::new(VecDeque::<Instant>::new());
    let server = Server::start(move |request| {
        let mut answered = answered.lock().unwrap();
        answered.retain(|at| at.elapsed() < Duration::from_secs(1));
        if answered.len() == 5 {
            return Answer::busy(429);
        }
        answered.push_back(Instant::now());
        work(request)
    });
    builtin(cases(80, done()), &server).skilltest("run --workers 32").exits(0).says("80 passed");
    let requests = server.requests().len();
    assert!(requests < 2 * 160, "{requests} requests were made for 160 answers");
}

#[test]
fn the_processes_of_one_run_share_a_pause() {
    let pause_ends = OnceLock::new();
    let server = Server::start(move |request| {
        match pause_ends.set(Instant::now() + Duration::from_secs(2)) {
            Ok(()) => Answer::Raw(429, Some(("retry-after", "2")), "{}".into()),
            Err(_) if Instant::now() < *pause_ends.get().unwrap() => Answer::text("Too early."),
            Err(_) => work(request),
        }
    });
    let project = builtin(cases(2, done()), &server).env("SKILLTEST_RUN_ID", "shared");
    let mut first = project
        .skilltest_command("run --eval-ids 0")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(first.stderr.take().unwrap()));
    assert!(said.any(|line| line.unwrap().starts_with(WAITING)));
    project.skilltest("run --eval-ids 1").exits(0).never_says(WAITING);
    assert!(first.wait().unwrap().success());
}

#[test]
fn patience_ends() {
    let server = outage(0, 529, 1000);
    let output = builtin(cases(30, done()), &server).skilltest("run --patience 1").exits(3);
    output
        .says("0 passed, 0 failed, 30 errors")
        .says("raise `patience`")
        .says("the agent is not working");
}

#[test]
fn an_attempt_that_an_outage_ended_is_made_again_and_both_are_billed() {
    let failure = |status| json!({"type": "assistant", "error": "server_error", "api_error_status": status, "message": {"model": "<synthetic>"}});
    let end =
        json!({"type": "result", "is_error": true, "result": "API Error", "total_cost_usd": 0.02});
    let agent = |status, failures| {
        cases(1, done()).agent(&format!(
            "init; load greeter; if [ $(wc -l < \"$outside/calls\") -le {failures} ]; then echo '{}'; echo '{end}'; else finish Done.; fi",
            failure(status)
        ))
    };
    let project = agent(503, 1);
    project.run().exits(0).says("spent $0.03").says(WAITING);
    assert_eq!(project.calls().len(), 2);

    // Tries that cost money are few, and an error that is the request's own gets none.
    for (status, calls) in [(500, 3), (400, 1)] {
        let project = agent(status, 99);
        project.run().exits(3).says("API Error");
        assert_eq!(project.calls().len(), calls);
    }
    let project = agent(503, 99);
    project.skilltest("run --budget-usd 0.03").exits(3).says("would not fit").says("spent $0.02");
}

#[test]
#[ignore = "needs the five agents"]
fn every_agent_gets_through_an_outage_that_it_gives_up_on() {
    let failures = Mutex::new(Vec::new());
    let server = Server::start(move |request| {
        let (agent, mut failures) = (Tools::of(request).0, failures.lock().unwrap());
        failures.push(agent);
        let is_out = failures.iter().filter(|failed| **failed == agent).count() <= 2;
        if is_out { Answer::error(429, "Rate limit reached") } else { work(request) }
    });
    with_agents(cases(1, done()), &server).run().exits(0).says("5 passed");
}

#[test]
fn cases_that_time_out_at_once_do_not_stop_the_others() {
    let case = |n, timeout| json!({"id": n, "prompt": format!("wait {timeout}"), "timeout": timeout, "expectations": done()});
    let evals = (0..6).map(|n| case(n, if n < 4 { 0.2 } else { 60.0 })).collect();
    let project = Project::new()
        .evals(evals)
        .agent("case $prompt in *0.2) sleep 60;; esac; init; finish Done.");
    project.skilltest("run --workers 1").exits(3).says("2 passed, 0 failed, 4 errors");
}

/// The attempts start together, since recordings say that they are cheap. Then the model never stops.
fn assert_overshoots_by_an_answer_for_each_worker(
    project: impl Fn(&Server) -> Project,
    answer_usd: f64,
) {
    const WORKERS: usize = 4;
    let cheap = Server::start(|_| Answer::text("Done."));
    let server = Server::start(|request| {
        std::thread::sleep(Duration::from_millis(20));
        match request.body["stream"] == true {
            true => Answer::Call("Bash", json!({"command": "sleep 0.3"})),
            false => Answer::Call("skill", json!({"name": "greeter"})),
        }
    });
    let project = project(&cheap);
    project.run().exits(0);
    let budget = 10.5 * answer_usd;
    let output = project
        .server(&server)
        .skilltest(&format!("run --recordings refresh --workers {WORKERS} --budget-usd {budget}"));
    let output = output.exits(3).says("stopped: the run has spent its budget");
    let answers = server.requests().len();
    assert!((11..=10 + WORKERS).contains(&answers), "{answers} answers:\n{}", output.text);
}

#[test]
fn the_built_in_agent_stops_at_the_budget() {
    assert_overshoots_by_an_answer_for_each_worker(
        |server| builtin(cases(6, done()), server).without_loads(),
        0.0025,
    );
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_stops_at_the_budget() {
    assert_overshoots_by_an_answer_for_each_worker(
        |server| with_claude(cases(6, done()), server).without_loads(),
        0.005,
    );
}
