//! Nobody pays twice for one result.

use std::fs;
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Output, Project, Server, assert_contains, copy_tree, files, wait_until};

/// No two of its answers are alike, so that each needs verdicts of its own.
const AGENT: &str = r#"init; case $prompt in *taxes*) finish no; exit;; esac
load "$(ls .claude/skills)"; echo 'Hello, Ada!' > card.txt; finish "done in $(pwd | tr -dc A-Za-z0-9)""#;
const EVALS: &str = "skills/greeter/evals/evals.json";
const RECORDING: &str = "snapshots/recordings/greeter/eval/1.json";

struct Suite {
    project: Project,
    judge: Server,
}

impl Suite {
    /// Two skills, recorded once.
    fn recorded() -> Self {
        let judge = Server::judge();
        let checks = json!(["Is kind", "Is short", {"type": "file_contains", "path": "card.txt", "value": "Hello"}]);
        let project = Project::new()
            .evals(json!([{"id": 1, "prompt": "Greet Ada", "files": ["names.txt"], "expectations": checks}]))
            .triggers(&[("hello", true), ("taxes", false)])
            .file("skills/greeter/evals/names.txt", "Ada\nBob\n")
            .skill("skills/other")
            .file("skills/other/evals/evals.json", json!([{"id": 1, "prompt": "Other", "expectations": ["Is other"]}]).to_string())
            .file("skills/other/evals/triggers.json", json!([{"query": "other", "should_trigger": true}]).to_string())
            .server(&judge)
            .agent(AGENT);
        let suite = Self { project, judge };
        suite.pays(
            "run",
            &["Greet Ada", "Other", "hello", "hello", "other", "other", "taxes", "taxes"],
            2,
        );
        suite
    }

    /// Runs green, with exactly these calls to the agent and so many to the judge.
    #[track_caller]
    fn pays(&self, arguments: &str, agent: &[&str], judge: usize) -> Output {
        let output = self.project.skilltest(arguments).exits(0);
        let mut calls = self.project.calls();
        calls.sort();
        assert_eq!(
            (calls, self.judge.requests().len()),
            (agent.iter().map(|&c| c.to_owned()).collect(), judge),
            "{}",
            output.text
        );
        output
    }

    /// A checkout elsewhere, on a machine with no agent and no key.
    fn checkout(&self) -> Project {
        let project = Project::empty().env("ANTHROPIC_API_KEY", "");
        for folder in ["skills", "snapshots"] {
            copy_tree(&self.project.root.join(folder), &project.root.join(folder));
        }
        project
    }
}

#[test]
fn an_unchanged_rerun_calls_nothing() {
    let output = Suite::recorded()
        .pays("run", &[], 0)
        .says("8 attempts replayed, 0 live, 0 judged; spent $0.00, saved $0.0");
    assert_eq!(output.record("greeter::eval::1")["source"], "replayed");
    assert_eq!(output.read("greeter/1/artifacts/card.txt"), "Hello, Ada!\n");
    assert_contains(&output.read("greeter/1/transcript.jsonl"), r#""name":"Skill""#);
}

#[test]
fn an_edit_reruns_only_what_it_can_change() {
    let suite = Suite::recorded();
    let edit = |path, from, to| suite.project.edit(path, from, to);
    edit("skills/greeter/SKILL.md", "Be brief", "Be kind");
    suite.pays("run", &["Greet Ada"], 1);
    edit("skills/greeter/SKILL.md", "Does what", "Just what");
    suite.pays("run", &["Greet Ada", "hello", "hello", "taxes", "taxes"], 1);
    edit("skills/greeter/evals/names.txt", "Bob", "Cy");
    // The agent never read it, but the judge did.
    suite.pays("run", &[], 1);
    edit(EVALS, "Greet Ada", "Greet Cy");
    suite.pays("run", &["Greet Cy"], 1);
    edit(EVALS, "Is short", "Is brief");
    suite.pays("run", &[], 1);
    edit(EVALS, "\"Hello\"", "\"Ada\"");
    suite.pays("run", &[], 0);
    edit(EVALS, "\"id\": 1", "\"id\": 2");
    suite.pays("run --timeout 99 --workers 1", &[], 0);
    suite.pays("run --recordings replay", &[], 0);
}

#[test]
fn only_the_edited_check_is_judged_again() {
    let suite = Suite::recorded();
    suite.project.edit(EVALS, "Is short", "Is brief");
    suite.project.run().exits(0);
    assert_eq!(suite.judge.requests()[0].checks(), ["Is brief"]);
    assert!(!suite.project.read(RECORDING).contains("Is short"));
}

#[test]
fn agent_model_and_judge_count_only_where_they_are_set() {
    let suite = Suite::recorded();
    let run = |flags: &str| format!("run skills/greeter --mode artifact {flags}");
    suite.pays(&run("--agent claude --model claude-opus-5-6 --judge api"), &[], 0);
    suite.pays(&run("--judge-model other"), &[], 1);
    suite.pays(&run("--model other"), &["Greet Ada"], 1);
    suite.pays(&run(""), &[], 0);
    suite.pays(&run("--allowed-tools WebFetch"), &["Greet Ada"], 1);
    suite
        .project
        .skilltest(&run("--agent builtin --recordings replay"))
        .exits(3)
        .says("the agent is `builtin`, and was `claude`");
}

#[test]
fn refresh_records_anew_and_off_touches_nothing() {
    let suite = Suite::recorded();
    suite.project.write(RECORDING, "damaged");
    suite.pays("run skills/greeter --mode artifact --recordings off", &["Greet Ada"], 1);
    assert_eq!(suite.project.read(RECORDING), "damaged");
    suite.pays("run skills/greeter --mode artifact --recordings refresh", &["Greet Ada"], 1);
    suite.pays("run", &[], 0);
}

#[test]
fn replay_names_what_changed_and_the_command_that_records_it() {
    let mut suite = Suite::recorded();
    suite.project.edit("skills/greeter/SKILL.md", "Be brief", "Be kind");
    suite.project.edit("skills/other/evals/evals.json", "Is other", "Is new");
    suite.project = suite.project.env("CI", "true").triggers(&[("hello again", true)]);
    suite.project = suite.project.env("SKILLTEST_WORKERS", "1");
    let command = "run --exact --filter greeter::eval::1 --recordings auto";
    let output = suite.project.run().exits(3).says(&format!("record it: skilltest {command}"));
    assert_snapshot!(output.shown(), @"
    running 4 tests
      error greeter::eval::1
      error greeter::trigger::hello-again-3908c5
      error other::eval::1 (replayed)
     passed other::trigger::other-d9298a (replayed)

    ---- greeter::trigger::hello-again-3908c5 ----
    error (agent): there is no recording
      --> snapshots/recordings/greeter/trigger/hello-again-3908c5.json
       = record it: skilltest run --exact --filter greeter::trigger::hello-again-3908c5 --recordings auto
    error (agent): there is no recording
      --> snapshots/recordings/greeter/trigger/hello-again-3908c5~2.json
       = record it: skilltest run --exact --filter greeter::trigger::hello-again-3908c5 --recordings auto
       = rerun: skilltest run --exact --filter greeter::trigger::hello-again-3908c5

    ---- other::eval::1 ----
    error (judge): no verdict is recorded for `Is new`
       = undecided: Is new
       = the check is new, or its text or the judge changed
       = record it: skilltest run --exact --filter other::eval::1 --recordings auto
       = transcript: .skilltest/runs/[RUN]/other/1/transcript.jsonl
       = rerun: skilltest run --exact --filter other::eval::1

    ---- greeter::eval::1 ----
    error (agent): the recording is stale: `SKILL.md` changed
      --> snapshots/recordings/greeter/eval/1.json
       = record it: skilltest run --exact --filter greeter::eval::1 --recordings auto
       = rerun: skilltest run --exact --filter greeter::eval::1

    other
      triggers: recall 1 of 1 (21% to 100%), precision 1 of 1 (21% to 100%)

    1 passed, 0 failed, 3 errors, 0 skipped
    3 attempts replayed, 0 live, 0 judged; spent $0.00, saved $0.0200
    run:    .skilltest/runs/[RUN]
    report: .skilltest/runs/[RUN]/report.html
    ");
    assert!(!output.read("results.jsonl").contains("{rerun}"));
    suite.pays(command, &["Greet Ada"], 1);
}

#[test]
fn another_machine_replays_a_crlf_checkout() {
    let project = Suite::recorded().checkout();
    for file in files(&project.root) {
        project.write(&file, project.read(&file).replace('\n', "\r\n"));
    }
    project.run().exits(0).says("5 passed");
    project.edit("skills/greeter/SKILL.md", "Be brief", "Be kind");
    project.write(
        "skills/other/evals/triggers.json",
        json!([{"query": "new", "should_trigger": true}]).to_string(),
    );
    project
        .run()
        .exits(3)
        .has("greeter::eval::1", "error")
        .says("`SKILL.md` changed")
        .has("other::trigger", "skipped");
}

#[test]
fn binary_files_and_executable_bits_survive_and_commands_are_not_repeated() {
    let check = json!({"type": "command", "command": r#"./run.sh && [ "$(printf '\377\001')" = "$(cat data.bin)" ] && [ -f "$(cat where)" ]"#});
    let project = Project::new().case(json!([check])).agent(
        r#"init; call Bash "{\"command\":\"touch $outside/again\"}"; printf '\377\001' > data.bin; echo "$PWD/data.bin" > where
        printf '#!/bin/sh\ntrue\n' > run.sh; chmod +x run.sh; mkdir node_modules; echo BULK > node_modules/a; finish done"#,
    );
    project.run().exits(0);
    project.skilltest("run --recordings replay").exits(0);
    let recording = project.read(RECORDING);
    assert_contains(&recording, "\"#!/bin/sh\",\n");
    assert!(!recording.contains("BULK") && !project.outside.join("again").exists());
}

#[test]
fn a_damaged_or_newer_recording_is_an_error() {
    let suite = Suite::recorded();
    let whole = suite.project.read(RECORDING);
    for (text, message) in [
        (whole[..whole.len() / 2].to_owned(), "the recording is damaged: EOF"),
        (String::new(), "the recording is damaged"),
        (whole.replace("Hello, Ada!", "Hello, Bob!"), "its checksum does not match"),
        (whole.replacen("\"version\": 3", "\"version\": 99", 1), "has format 99"),
    ] {
        suite.project.write(RECORDING, text);
        suite.project.run().exits(3).says(message).says(RECORDING).says("4 passed");
        assert!(suite.project.calls().is_empty());
    }
}

#[test]
fn errors_are_not_recorded_and_failures_are() {
    let project =
        Project::new().case(json!([{"type": "file_exists", "path": "a"}])).agent("init; exit 1");
    project.run().exits(3);
    assert!(!project.root.join("snapshots").exists());
    let project = project.agent("init; for f in $(yes | head -20 | grep -n y); do yes | head -c 60000 > $f; done; finish done");
    project.run().exits(1).says("is over 1 MiB");
    project.calls();
    project.run().exits(1).says("this attempt was replayed");
    assert!(project.calls().is_empty());
}

#[test]
fn an_attempt_outlives_its_judges_failure() {
    let judge = Server::start(|_| crate::support::Answer::error(500, "down"));
    let project = Project::new().case(json!(["Is kind"])).server(&judge).agent(AGENT);
    project.run().exits(3);
    project.calls();
    let judge = Server::judge();
    Suite { project: project.server(&judge), judge }.pays("run", &[], 1);
}

#[test]
fn a_trigger_stops_when_settled_unless_rates_are_to_be_exact() {
    let suite = Suite::recorded();
    suite.pays("run skills/greeter --exact-rates", &["hello", "taxes"], 0);
    fs::remove_file(
        suite.project.root.join("snapshots/recordings/greeter/trigger/hello-2cf24d.json"),
    )
    .unwrap();
    suite.pays("run", &[], 0);
}

#[test]
fn a_finished_run_is_graded_again_without_the_agent() {
    let suite = Suite::recorded();
    let first = suite.pays(
        "run skills/greeter --recordings off --output first --runs 2",
        &["Greet Ada", "Greet Ada", "hello", "taxes", "taxes"],
        2,
    );
    let before = first.read("results.jsonl");
    suite.pays("eval first", &[], 0).says("3 passed");
    suite.project.edit("skills/greeter/SKILL.md", "Be brief", "Be kind");
    suite.project.edit(EVALS, "Is short", "Is brief");
    suite.pays("eval first", &[], 2).says("since this attempt was made, `SKILL.md` changed");
    suite.pays("eval first", &[], 0);
    suite.project.edit(EVALS, "\"Hello\"", "\"Bye\"");
    suite.project.skilltest("eval first").exits(1).says("rerun: skilltest eval first --exact");
    assert_eq!(first.read("results.jsonl"), before);
    suite.project.skilltest("eval skills").exits(2).says("name the folder of a run");
}

#[test]
fn a_dry_run_says_what_would_run_and_why() {
    let suite = Suite::recorded();
    suite.project.edit("skills/greeter/SKILL.md", "Does what", "Just what");
    suite.project.edit("skills/other/evals/evals.json", "Is other", "Is new");
    let runs = files(&suite.project.root).len();
    assert_snapshot!(suite.pays("run --dry-run", &[], 0).shown(), @"
       live greeter::eval::1: the recording is stale: `SKILL.md` changed (1 attempt and 1 judge call; $0.0125)
       live greeter::trigger::hello-2cf24d: the recording is stale: the frontmatter of `SKILL.md` changed (2 to 3 attempts and 0 judge calls; $0.0100)
       live greeter::trigger::taxes-c06dc8: the recording is stale: the frontmatter of `SKILL.md` changed (2 to 3 attempts and 0 judge calls; $0.0200)
       live other::eval::1: no verdict is recorded for 1 check (0 attempts and 1 judge call; $0.0025)
     replay other::trigger::other-d9298a

    1 test would replay; the rest need 5 to 7 attempts and 2 judge calls
    estimate: $0.0450, from earlier recordings; the budget is $10.00
    ");
    assert_eq!(files(&suite.project.root).len(), runs);
    Project::new()
        .triggers(&[("a", true)])
        .agent(AGENT)
        .skilltest("run --dry-run --model acme")
        .says("estimate: an unknown amount, since `prices` lacks the model");
}

#[test]
fn prune_previews_and_keeps_what_it_cannot_see() {
    let suite = Suite::recorded();
    let project = suite
        .project
        .triggers(&[("hello", true)])
        .file("snapshots/recordings/greeter/rust/case.json", "{}");
    project.write("skills/other/evals/evals.json", "broken");
    let kept = || files(&project.root.join("snapshots/recordings"));
    let before = kept();
    project.skilltest("prune").exits(0).says("no test uses 3 files");
    assert_eq!(kept(), before);
    project.skilltest("prune --delete").exits(0).says("removed 3 files");
    assert_eq!(
        kept(),
        before.into_iter().filter(|file| !file.contains("taxes")).collect::<Vec<_>>()
    );
}

#[test]
fn prune_keeps_what_a_narrower_search_or_a_broken_shared_suite_hides() {
    let case = |skill| json!({"id": skill, "skill": skill, "prompt": "Hi", "checks": ["contains 'Hello'"]});
    let project =
        Project::new().skill("skills/mailer").agent(AGENT).case(json!(["contains 'Hello'"]));
    project.write("evals/evals.json", json!([case("greeter"), case("mailer")]).to_string());
    project.run().says("3 live");
    project.skilltest("prune --skills skills/mailer").says("no recording is known to be unused");
    project.write("evals/evals.json", "[{");
    project.skilltest("prune").says("no recording is known to be unused");
}

#[test]
fn prune_keeps_what_a_broken_file_of_any_name_may_hold() {
    for (file, suite) in [
        ("smoke.json", json!([{"id": 1, "prompt": "Hi", "checks": ["contains 'done'"]}])),
        ("triggers.json", json!([{"query": "Mail Bob", "expect": "mailer"}])),
    ] {
        let file = format!("skills/greeter/evals/{file}");
        let project = Project::new().skill("skills/mailer").case(json!(["contains 'done'"]));
        let project = project
            .without_loads()
            .agent("init; load mailer; finish done")
            .file(&file, suite.to_string());
        project.run().exits(0);
        project.write(&file, suite.to_string().trim_end_matches(']'));
        project.skilltest("prune").says("no recording is known to be unused").says("kept all");
        std::fs::remove_file(project.root.join(file)).unwrap();
        project.skilltest("prune").says("no test uses");
    }
}

#[test]
fn a_judges_short_name_finds_the_verdicts_of_the_model_that_it_means() {
    let suite = Suite::recorded();
    suite.pays("run --judge-model sonnet", &[], 0);
    suite.pays("run --judge-model haiku", &[], 2);
}

#[test]
fn a_dry_run_counts_the_judges_votes() {
    let suite = Suite::recorded();
    suite.project.skilltest("run --dry-run --judge-votes 3").says("0 attempts and 4 judge calls");
    suite.pays("run --judge-votes 3", &[], 4);
}

#[test]
fn a_killed_run_leaves_whole_recordings_and_the_next_does_the_rest() {
    const CASES: usize = 24;
    let case = |n| json!({"id": n, "prompt": format!("case {n}"), "expectations": [{"type": "file_exists", "path": "big"}]});
    let project = Project::new()
        .evals((0..CASES).map(case).collect())
        .agent("init; yes \"$prompt\" | head -n 5000 > big; finish done");
    let folder = project.root.join("snapshots/recordings/greeter/eval");
    let recorded =
        || files(&folder).into_iter().filter(|file| file.ends_with(".json")).collect::<Vec<_>>();
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..4 {
        let before = recorded().len();
        let mut run =
            project.skilltest_command("run --workers 2").stdout(Stdio::null()).spawn().unwrap();
        wait_until("it has recorded something", || recorded().len() > before || before == CASES);
        std::thread::sleep(std::time::Duration::from_micros(rng.u64(..30_000)));
        run.kill().unwrap();
        run.wait().unwrap();
        project
            .skilltest("run --recordings replay")
            .says(&format!("{} passed, 0 failed", recorded().len()))
            .never_says("damaged");
    }
    let left = CASES - recorded().len();
    project.run().exits(0).says(&format!(" replayed, {left} live"));
}
