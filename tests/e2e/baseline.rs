use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::manual::shown;
use crate::support::{Output, Project, copy_tree, files, tool};

/// Signs its answer if the skill says so.
const AGENT: &str = r#"init; skill=.claude/skills/greeter/SKILL.md
[ -f $skill ] && load greeter
if grep -q 'Sign it' $skill 2>/dev/null; then finish "Hello. Yours, Ada"; else finish Hello; fi"#;

const SKILL: &str = "skills/greeter/SKILL.md";

fn project(cases: usize) -> Project {
    let checks = json!([{"type": "output_contains", "value": "Hello"}, {"type": "output_contains", "value": "Yours"}, {"type": "skill_loaded"}]);
    let cases = (1..=cases)
        .map(|id| json!({"id": id, "prompt": format!("Greet guest {id}"), "assertions": checks}));
    let project = Project::new().evals(cases.collect()).agent(AGENT);
    project.edit(SKILL, "Be brief.", "Be brief. Sign it.");
    project
}

fn comparison(output: &Output) -> Value {
    output.json("greeter/summary.json")["summaries"][0]["comparison"].take()
}

#[test]
fn a_helpful_skill_shows_a_gain_and_a_useless_one_does_not() {
    let project = project(6);
    project.skilltest("run --baseline without --dry-run").says("12 attempts");
    let output = project.skilltest("run --workers 1 --baseline without --min-gain 0.5").exits(0);
    assert_snapshot!(output.shown(), @"
    running 7 tests
     passed greeter::eval::1 ([SECONDS] s)
     passed greeter::eval::2 ([SECONDS] s)
     passed greeter::eval::3 ([SECONDS] s)
     passed greeter::eval::4 ([SECONDS] s)
     passed greeter::eval::5 ([SECONDS] s)
     passed greeter::eval::6 ([SECONDS] s)
     passed greeter::gate

    greeter
      against no skill, on 6 cases: better
                       with   without  difference  95% interval
        pass rate      100%       50%        +50%  alike in all cases
        tokens         2100      1050       +1050  alike in all cases
        time          [SECONDS]
        cost        $0.0100   $0.0100     $0.0000  alike in all cases
      passes without the skill, in 6 cases: the output contains `Hello`

    7 passed, 0 failed, 0 errors, 0 skipped
    0 attempts replayed, 12 live (18900 tokens, [SANDBOX]), 0 judged; spent $0.12
    run:    .skilltest/runs/[RUN]
    report: .skilltest/runs/[RUN]/report.html
    ");
    assert_eq!(comparison(&output)["pass_rate"]["mean"], 0.5, "that the skill loads is no gain");
    assert_eq!(output.json("greeter/1/without_skill/grading.json")["summary"]["failed"], 2);
    let benchmark = output.json("greeter/benchmark.json");
    assert_eq!(
        benchmark["run_summary"]["without_skill"]["pass_rate"],
        json!({"mean": 0.5, "stddev": 0.0, "min": 0.5, "max": 0.5})
    );
    assert_eq!(
        [
            &benchmark["run_summary"]["delta"]["pass_rate"],
            &benchmark["run_summary"]["delta"]["tokens"]
        ],
        ["+0.50", "+1050"]
    );
    assert_eq!((benchmark["runs"].as_array().unwrap().len(), project.calls().len()), (12, 12));
    project
        .skilltest("run --baseline without --min-gain 0.6")
        .exits(1)
        .says("6 passed")
        .says("gains 50 points over no skill, and must gain 60");
    project
        .skilltest(&format!("eval {} --baseline without", output.folder.display()))
        .exits(0)
        .says("better");
    project.skilltest("prune").says("no recording is known to be unused");

    project.edit(SKILL, "Sign it.", "");
    project.skilltest("run --mode baseline").says("on 6 cases: no difference in any case");
    assert_eq!(project.calls().len(), 6, "the baseline is paid for once");
}

#[test]
fn the_manual_shows_real_output() {
    let project = project(6).agent(&format!("[ \"$prompt\" = 'Greet guest 6' ] && [ ! -d .claude ] && init && finish Hi && exit; {AGENT}"));
    project
        .skilltest("run --baseline without")
        .says(&shown("95% interval"))
        .says(&shown("passes without"));
}

#[test]
fn few_cases_cannot_tell() {
    project(4)
        .skilltest("run --baseline without")
        .exits(0)
        .says("cannot tell: that takes 5 cases or more");
}

#[test]
fn an_edit_is_compared_with_a_revision_whose_recordings_are_reused() {
    let project = project(5);
    project.run().exits(0);
    project.commit("skills");
    project
        .skilltest("run --baseline HEAD --recordings replay")
        .exits(0)
        .says("no difference in any case");
    assert_eq!(project.calls().len(), 5);

    project.edit(SKILL, "Sign it.", "");
    project.run().exits(1);
    // As in CI, which has only what is committed.
    std::fs::remove_dir_all(project.root.join(".skilltest")).unwrap();
    let project = project.env("CI", "1").env("GIT_DIR", ".git");
    let output = project
        .skilltest("run --baseline HEAD --fail-on-regression")
        .exits(1)
        .says("against `HEAD`, on 5 cases: worse");
    let output = output.says("greeter is significantly worse than `HEAD`, by 33 points");
    assert_eq!(output.json("greeter/benchmark.json")["run_summary"]["delta"]["pass_rate"], "-0.33");
    assert_eq!(project.calls().len(), 5);
    assert_eq!(
        Output::of(&mut project.command("git", "status --short skills")).stdout,
        format!(" M {SKILL}\n")
    );
    project.skilltest(&format!("report {}", output.folder.display())).says("significantly worse");

    project
        .skilltest("run --baseline mian")
        .exits(3)
        .says("the baseline `mian` is not `without`, a folder or a git revision");
}

#[test]
fn a_moved_skill_is_found_by_name_and_a_new_one_compared_with_none() {
    let project = project(1);
    project.commit("skills");
    std::fs::rename(project.root.join("skills"), project.root.join("new")).unwrap();
    project.skilltest("run --baseline HEAD").exits(0).says("against `HEAD`");
    assert_eq!(project.calls().len(), 1, "two arms that are the same are paid for once");
    project.edit("new/greeter/SKILL.md", "name: greeter", "name: welcomer");
    project.skilltest("run --baseline HEAD").says("against no skill, as at `HEAD`");
}

#[test]
fn going_back_to_an_earlier_baseline_costs_nothing() {
    let project =
        project(1).skill("../old/greeter").file("../older/SKILL.md", "---\nname: greeter\n---\n");
    for baseline in ["../old", "../older", "../old"] {
        project.skilltest(&format!("run --baseline {baseline}")).exits(0).says("1 passed");
    }
    assert_eq!(project.calls().len(), 3);
    assert_eq!(
        project.skill("a/greeter").list("--baseline a"),
        ["greeter::eval::1"],
        "a baseline is not itself tested"
    );
}

#[test]
fn a_gate_never_passes_in_silence() {
    let project = project(5);
    project.skilltest("run --min-gain 0.9").exits(0).says("no gate was applied");
    project.skilltest("run --baseline without --output out").exits(0);
    project.skilltest("report out --min-gain 0.9").exits(1);
    let only_loading = project.case(json!([{"type": "skill_loaded"}]));
    only_loading
        .skilltest("run --baseline without --min-gain 0.1")
        .exits(3)
        .says("could not be compared");
}

#[test]
fn a_folder_is_a_baseline_and_so_is_bmads_variant() {
    let project = project(5)
        .skill("../old/skills/greeter")
        .file("../old/skills/greeter/evals/evals.json", "[]");
    for flags in [
        "--baseline ../old",
        "--baseline ../old/skills",
        "--mode variant --variant-path ../old/skills/greeter",
    ] {
        project.skilltest(&format!("run {flags}")).exits(0).says("on 5 cases: better");
    }
    assert_eq!(project.calls().len(), 10);
    assert!(
        !project.read("snapshots/recordings/greeter/eval/1@old_skill.json").contains("evals.json")
    );
    project.skilltest("run --baseline ../home").exits(3).says("has no skill `greeter`");
}

#[test]
fn a_baseline_that_errs_is_no_gain_and_leaves_its_case_undecided() {
    let project = project(1).agent(&format!("[ -d .claude/skills/greeter ] || exit 1; {AGENT}"));
    let output = project
        .skilltest("run --baseline without --snapshots")
        .says("1 case could not be compared");
    assert!(comparison(&output)["pass_rate"].is_null());
    assert_eq!(files(&project.root.join("snapshots/greeter")), ["1.snap.new"]);
    project.skilltest("accept");
    project
        .skilltest("run --baseline without")
        .exits(3)
        .has("eval::1", "error")
        .says("the case passed, but");
}

#[test]
#[ignore = "needs SciPy"]
fn the_statistics_are_scipys() {
    let checks = Vec::from_iter(
        ["a", "b", "c", "d"].map(|letter| json!({"type": "output_contains", "value": letter})),
    );
    let cases =
        (1..=9).map(|id| json!({"id": id, "prompt": format!("{id}"), "assertions": checks}));
    // Uneven, and the same on every machine.
    let agent = r#"init; calls=$(wc -l < "$outside/calls"); [ -d .claude/skills ] && load greeter && calls=$((calls + 2))
cost=0.0$((calls % 7 + 1)); finish "-$(echo -abcd | cut -c1-$((calls * calls % 11 % 4 + 1 + n)))""#;
    let project = Project::new().evals(cases.collect()).agent(agent);
    let output = project.skilltest("run --baseline without --runs 3 --workers 1");
    let script = r#"
import json, sys, numpy as np
from scipy import stats
records = [json.loads(line) for line in open(sys.argv[1] + "/results.jsonl")]
ours = json.load(open(sys.argv[1] + "/greeter/summary.json"))["summaries"][0]["comparison"]
for key, measure in [("pass_rate", lambda a: np.mean([v["passed"] for v in a["verdicts"]])), ("cost_usd", lambda a: a["cost_usd"])]:
    new, old = (np.array([np.mean([measure(a) for a in arm(r)["attempts"]]) for r in records]) for arm in (lambda r: r, lambda r: r["baseline"]))
    side = "greater" if (new - old).mean() > 0 else "less"
    exact = stats.permutation_test((np.round(new - old, 12),), np.mean, permutation_type="samples", alternative=side, n_resamples=np.inf)
    theirs = [new.mean(), old.mean(), *stats.ttest_rel(new, old).confidence_interval(), exact.pvalue]
    np.testing.assert_allclose([ours[key]["new"], ours[key]["old"], *ours[key]["interval"], ours[key]["p"]], theirs, atol=1e-9)
    print(key, "agrees")
"#;
    let mut python = project.command(tool("python/bin/python"), "-c");
    Output::of(python.arg(script).arg(&output.folder))
        .exits(0)
        .says("pass_rate agrees\ncost_usd agrees");
}

#[test]
fn the_old_version_of_a_skill_at_the_root_is_staged_without_its_recordings() {
    let project = Project::empty()
        .agent(r#"init; load greeter; finish "has $(cd .claude/skills/* && echo *).""#)
        .file("SKILL.md", "---\nname: greeter\ndescription: Greets\n---\nBe brief.\n")
        .file("evals/evals.json", r#"[{"prompt": "Hi", "checks": ["contains 'has SKILL.md.'"]}]"#);
    project.run().exits(0);
    project.commit("first");
    copy_tree(&project.root, &project.outside.join("old"));
    for baseline in ["HEAD", "../old"] {
        project.skilltest(&format!("run --baseline {baseline}")).exits(0).says(" 0 live");
    }
    assert_eq!(project.calls().len(), 1);
}
