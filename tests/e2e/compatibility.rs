//! What users stored with an earlier release still opens. Each folder in `tests/fixtures` is a
//! project as a release left it, after a run with the fake agent. Never change them.

use crate::support::{Project, assert_contains, copy_tree, repository};

#[test]
fn recordings_snapshots_and_run_folders_of_the_first_format_open() {
    const TOTALS: &str = "3 passed, 1 failed, 0 errors";
    let project = Project::empty().env("SKILLTEST_LINT", "on");
    copy_tree(&repository().join("tests/fixtures/format-1"), &project.root);
    let replayed = project
        .skilltest("run --recordings replay")
        .exits(1)
        .says(TOTALS)
        .says("5 attempts replayed");
    assert_eq!(replayed.record("eval::card")["snapshot"]["state"], "matched");
    project.skilltest("eval run").exits(1).says("2 passed, 1 failed, 0 errors");
    for arguments in ["report run", "report run --output merged"] {
        let page = project
            .skilltest(arguments)
            .exits(1)
            .says(TOTALS)
            .never_says("missing")
            .read("report.html");
        assert_contains(&page, "<code>card.txt</code> <small>created");
    }
}

/// All six of these passed when they were recorded in format 1, and only `sound` rightly so.
#[test]
fn the_first_format_replays_as_it_did_but_for_verdicts_that_were_wrong() {
    let project = Project::empty();
    copy_tree(&repository().join("tests/fixtures/format-1-gaps"), &project.root);
    let replayed = project.skilltest("run --recordings replay");
    let line = |name| {
        let record = replayed.record(name);
        format!(
            "{name}: {}\n",
            record["message"].as_str().and_then(|text| text.lines().next()).unwrap_or("passed")
        )
    };
    insta::assert_snapshot!(["leak", "commit", "refusal", "outage", "picture", "sound"].map(line).concat(), @"
    leak: error (check): a secret is masked as `[ANTHROPIC_API_KEY]`
    commit: error (check): the recording is too old to hold what the agent did to git
    refusal: failed: expected that the tool `Deploy` is used
    outage: error (agent): the recording is stale: a subagent could not reach its model
    picture: error (judge): no verdict is recorded for `The chart has a legend`
    sound: passed
    ");
    assert_eq!(replayed.record("sound")["snapshot"]["state"], "matched");
}

#[test]
fn recordings_baselines_overrulings_snapshots_and_run_folders_of_the_second_format_open() {
    const TOTALS: &str = "6 passed, 1 failed, 0 errors";
    let project = Project::empty().env("SKILLTEST_LINT", "on");
    copy_tree(&repository().join("tests/fixtures/format-2"), &project.root);

    let replayed = project
        .skilltest("run --recordings replay --baseline without --blind-comparison")
        .exits(1)
        .says(TOTALS)
        .says("14 attempts replayed, 0 live, 0 judged")
        .says("a person overruled 1 verdict")
        .says("blind comparison: 5 wins, 0 ties, 0 losses");
    assert_eq!(replayed.record("eval::card")["snapshot"]["state"], "matched");
    project.skilltest("eval run").exits(1).says("5 passed, 1 failed, 0 errors");
    for arguments in ["report run", "report run --output merged"] {
        let page = project.skilltest(arguments).exits(1).says(TOTALS).read("report.html");
        assert_contains(&page, "<code>card.txt</code> <small>created");
    }

    project.write("skills/greeter/evals/guests.txt", "Alan");
    project.skilltest("run --recordings replay").has("eval::prepared", "error");
}
