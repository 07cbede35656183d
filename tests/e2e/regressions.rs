//! Telling a regression from luck, and the one answer that `run`, `diff` and `history` give.

use serde_json::{Value, json};

use crate::changes::{AGENT, record};
use crate::support::{NoisyProject, Project, assert_contains, copy_tree, files, repository};

const GATE: &str = "run --baseline HEAD --fail-on new";
const SKILL: &str = "skills/greeter/SKILL.md";

/// Two cases of two checks, which have always passed.
fn released() -> NoisyProject {
    let mut noisy = NoisyProject::new(&[2, 2]);
    noisy.edit(|_| vec![true, true]);
    noisy.release();
    noisy
}

/// An agent that fails so many `times`, and passes from then on.
fn failing(times: u32) -> String {
    format!(
        "echo >>$outside/n; [ $(wc -l <$outside/n) -le {times} ] && said=no; init; load greeter; finish ${{said:-Hello}}"
    )
}

#[test]
fn a_regression_is_confirmed_on_both_versions_and_only_its_case_is_tried_again() {
    let mut noisy = released();
    noisy.edit(|case| vec![true, case == 1]);
    let output = noisy.gate().exits(1).has("c0", "failed").has("c1", "passed");
    let counts = "the output contains `_1_` (passed 4 of 4 before, 0 of 4 now)";
    assert_contains(&output.text, &format!("regressed: {counts}"));
    assert_contains(
        &output.read("summary.md"),
        &format!("1 regression\n  greeter::eval::c0: {counts}"),
    );
    assert_contains(&output.read("report.html"), "1 regression");
    assert_eq!(output.live_attempts(), 1 + 4 + 3);

    noisy.project.commit("break");
    let recordings = files(&noisy.project.root.join("snapshots/recordings/greeter/eval"));
    assert!(recordings.iter().all(|file| !file.contains('~')), "{recordings:?}");
    let clone = noisy.project.fresh_clone();
    clone.skilltest("run --baseline HEAD~ --fail-on new").exits(1).says(counts).says("0 live");
    clone.skilltest("diff HEAD~ --fail-on new").exits(1).says(counts);
    clone.skilltest("history").says("regressed at").says(counts);
}

#[test]
fn the_old_version_is_paid_for_once() {
    let mut noisy = released();
    noisy.edit(|case| vec![true, case == 1]);
    let first = noisy.gate().exits(1).live_attempts();
    noisy.edit(|case| vec![true, case == 1]);
    let second = noisy.gate().exits(1);
    assert_eq!(second.record("c0")["baseline"]["further"], Value::Null);
    assert!(second.live_attempts() < first);
}

#[test]
fn a_failure_that_does_not_repeat_is_flaky_and_fails_no_run() {
    let mut noisy = released();
    let mut attempts = 0;
    noisy.edit(|case| {
        attempts += 1;
        vec![true, case == 1 || attempts > 1]
    });
    let output =
        noisy.gate().exits(0).says("1 flaky check").says("(1 flaky)").never_says("regression\n");
    assert_contains(&output.read("summary.md"), "1 flaky check\n  greeter::eval::c0");
    noisy.project.skilltest("diff --fail-on new").exits(0).says("0 regressions; 1 flaky check");
}

#[test]
fn a_suspect_that_cannot_be_confirmed_is_neither_green_nor_the_skills_fault() {
    let mut noisy = released();
    noisy.edit(|case| vec![true, case == 1]);
    noisy.project.run().exits(1);
    noisy.project.commit("break");
    let (clone, gate) = (noisy.project.fresh_clone(), "run --baseline HEAD~ --fail-on new");
    clone
        .skilltest(gate)
        .exits(3)
        .says("this may be a regression or luck")
        .says("6 further attempts to confirm, for about $0.0060")
        .says("--filter greeter::eval::c0 --recordings auto");
    clone
        .skilltest("diff HEAD~ --fail-on new")
        .exits(3)
        .says("settle it: skilltest run --baseline");
    noisy
        .project
        .skilltest(&format!("{gate} --dry-run"))
        .says("a possible regression is not confirmed (6 attempts");
    noisy.project.skilltest(&format!("{gate} --budget-usd 0.0025")).exits(3).says("budget");
    assert!(
        noisy.project.skilltest(gate).exits(1).live_attempts() < 6,
        "the attempts so far were lost"
    );
}

#[test]
fn a_trigger_that_stops_loading_is_confirmed_like_a_check() {
    let agent = "init; grep -q cards .claude/skills/greeter/SKILL.md && load greeter; finish Hello";
    let project = Project::new().agent(agent).triggers(&[("Write a card", true)]);
    project.edit(SKILL, "what a greeter does", "cards");
    project.run().exits(0);
    project.commit("first");
    project.edit(SKILL, "cards", "cards and notes");
    assert_eq!(project.skilltest(GATE).exits(0).live_attempts(), 2);
    project.edit(SKILL, "cards and ", "");
    project
        .skilltest(GATE)
        .exits(1)
        .says("regressed: the skill is loaded (passed 3 of 3 before, 0 of 3 now)");
    project.skilltest("diff --fail-on new").exits(1).says("1 regression");
}

#[test]
fn trying_again_forgets_no_failure() {
    let project = Project::new().agent(&failing(2)).case(json!(["contains 'Hello'"]));
    project.run().exits(1);
    project.skilltest("run --recordings refresh").exits(1);
    project.skilltest("run --recordings refresh").exits(0).says("flaky: 1 of 3").says("(1 flaky)");
    project.commit("first");
    project.fresh_clone().run().exits(0).says("flaky: 1 of 3").says("0 live");
    project.edit(SKILL, "brief", "short");
    project.run().exits(0).never_says("flaky");
}

#[test]
fn a_fix_is_claimed_only_on_as_much_evidence_as_a_regression() {
    let mut noisy = NoisyProject::new(&[1]);
    noisy.edit(|_| vec![false]);
    noisy.release();
    noisy.edit(|_| vec![true]);
    noisy.gate().exits(0).says("1 check perhaps fixed, not confirmed");
    noisy.project.skilltest(&format!("{GATE} --runs 6")).exits(0).says("1 check fixed");
}

#[test]
fn a_new_model_is_compared_with_the_old_one_and_is_named_in_failures() {
    let agent = r#"case "$*" in *new-model*) model=new-model said=no;; *) model=old-model said=Hello;; esac
        init | sed "s/claude-opus-5-6/$model/"; load greeter; finish $said"#;
    let case = |id| json!({"id": id, "prompt": id, "checks": ["contains 'Hello'"]});
    let project = Project::new().agent(agent).evals(json!([case("a"), case("b")]));
    project.skilltest("run --model old-model").exits(0);
    project.commit("first");
    project
        .skilltest(
            "run greeter::eval::a --model new-model --baseline model:old-model --fail-on new",
        )
        .exits(1)
        .says("regressed: contains 'Hello'")
        .says("model: new-model")
        .says("against the model `old-model`");
    project.skilltest("diff --fail-on new").exits(1).says("model: `old-model` → `new-model`");
    project.run().says("its recordings mix models: `new-model` in 1 test, `old-model` in 1 test");
}

#[test]
fn a_matrix_reuses_the_recordings_of_a_model_however_it_is_spelled() {
    let project = Project::new().agent(AGENT).case(json!(["contains 'brief'"]));
    project.skilltest("run --model opus").exits(0);
    project.write("skilltest.yaml", "matrix: [{model: claude-opus-5-6}, {model: haiku}]");
    project.run().exits(0).says("1 attempt replayed, 1 live");
}

#[test]
fn a_mutant_is_not_noticed_by_a_failure_that_is_luck() {
    let second_fails = "echo >>$outside/n; [ $(wc -l <$outside/n) = 2 ] && said=no; init; load greeter; finish ${said:-Hello}";
    let project = Project::new().agent(second_fails).case(json!(["contains 'Hello'"]));
    project.edit(SKILL, "Be brief.", "## Tone\nBe brief.");
    project.skilltest("mutate").exits(1).says("0 noticed, 1 missed");
}

#[test]
fn a_score_that_is_still_enough_passes_run_and_diff_alike() {
    let case = json!([{"id": 1, "prompt": "Hi", "min_score": 0.5, "checks": ["contains 'Hello'", "contains 'you'"]}]);
    let project = Project::new().agent(AGENT).evals(case);
    record(&project, "Hello you");
    project.commit("first");
    record(&project, "Hello");
    project.skilltest(GATE).exits(0);
    project.skilltest("diff --fail-on new").exits(0);
}

#[test]
fn failing_without_the_skill_too_excuses_nothing() {
    let project = Project::new().agent(AGENT).case(json!(["contains 'Hello'"]));
    project.skilltest("run --baseline without --fail-on new").exits(1).never_says("known");
}

#[test]
fn a_bonus_does_not_count_in_the_gain() {
    let bonus = |word| json!({"type": "output_contains", "value": word, "weight": 0});
    let project = Project::new().agent(AGENT).case(json!([
        "contains 'brief'",
        bonus("x"),
        bonus("y"),
        bonus("z")
    ]));
    project.skilltest("run --baseline without --min-gain 0.9").exits(0).says("+100%");
}

#[test]
fn thresholds_change_no_file_and_a_new_check_changes_only_the_tally() {
    let project = Project::new().agent(AGENT).case(json!(["contains 'brief'", "contains 'long'"]));
    project.run().exits(1);
    project.commit("first");
    project.skilltest("run --min-score 0.5").exits(0);
    assert_eq!(project.shell("git status --short").stdout, "");

    let project = project.case(json!(["contains 'brief'", "contains 'Be'"]));
    project.run().exits(0);
    let changed = project.shell("git status --short snapshots").stdout;
    assert_eq!(changed, " M snapshots/tallies/greeter/eval/1.json\n");
}

#[test]
fn run_diff_and_history_agree_on_random_histories() {
    let mut outcomes = Vec::new();
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut noisy = NoisyProject::new(&[2, 2]);
        let min_score = if seed == 0 { "0.5" } else { "1" };
        noisy.project.write("skilltest.yaml", format!("min_score: {min_score}"));
        noisy.edit(|_| vec![true, true]);
        noisy.release();
        for step in 0..5 {
            let rates = [[(); 2]; 2]
                .map(|case| case.map(|()| [1.0, 1.0, 1.0, 0.6, 0.0][random.usize(..5)]));
            noisy.edit(|case| rates[case].map(|rate| random.f64() < rate).into());
            // An author may commit without confirming anything.
            let live = if random.u8(..3) == 0 {
                drop(noisy.project.run());
                None
            } else {
                Some(noisy.gate().code)
            };
            noisy.project.commit("edit");

            let clone = noisy.project.fresh_clone();
            let run = clone.skilltest("run --baseline HEAD~ --fail-on new");
            let diff = clone.skilltest("diff HEAD~ --fail-on new");
            let history = clone.skilltest("history --json").stdout;
            let gates = Vec::from_iter(history.lines().map(|line| {
                let timeline: Value = serde_json::from_str(line).unwrap();
                timeline["points"].as_array().unwrap().last().unwrap()["gate"].clone()
            }));
            let has = |gate: &str| gates.contains(&json!(gate));
            let by_history = if has("fails") { 1 } else { 3 * i32::from(has("unconfirmed")) };
            let codes = [run.code, diff.code, by_history, live.unwrap_or(run.code)];
            assert_eq!(
                codes, [run.code; 4],
                "seed {seed}, step {step}\n{}\n{}\n{history}",
                run.text, diff.text
            );
            outcomes.push(run.code);
        }
    }
    assert!([0, 1, 3].iter().all(|code| outcomes.contains(code)), "{outcomes:?}");
}

#[test]
fn history_reads_a_repository_that_spans_all_formats() {
    let project = Project::empty().agent("init; load greeter; finish nothing");
    for fixture in ["format-1", "format-2"] {
        copy_tree(&repository().join("tests/fixtures").join(fixture), &project.root);
        project.commit(fixture);
    }
    project.skilltest("run greeter::eval::card --recordings refresh").exits(1);
    project.commit("format-3");
    let history = project.skilltest("history --json --filter eval::card").exits(0).stdout;
    let points = serde_json::from_str::<Value>(&history).unwrap()["points"].take();
    let points =
        points.as_array().unwrap().iter().map(|point| json!([point["subject"], point["passed"]]));
    assert_eq!(
        Value::from_iter(points),
        json!([["format-1", null], ["format-2", true], ["format-3", false]])
    );
}
