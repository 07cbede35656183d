use serde_json::json;

use crate::support::{Project, assert_contains, files};

fn project() -> Project {
    Project::new()
        .case(json!([{"type": "file_exists", "path": "card.txt"}]))
        .agent("init; load greeter; echo hi > card.txt; finish done")
}

#[test]
fn it_holds_bmads_files_with_their_fields() {
    let project = project();
    let output = project.run().exits(0);
    assert!(output.folder.parent().unwrap().ends_with(".skilltest/runs"));
    let expected = [
        "artifacts/card.txt",
        "attempt.json",
        "grading.json",
        "metrics.json",
        "prompt.txt",
        "transcript.jsonl",
    ];
    assert_eq!(files(&output.folder.join("greeter/1")), expected);
    assert_eq!(output.read("greeter/1/prompt.txt"), "Greet Ada");
    for (file, fields) in [
        (
            "run.json",
            "version run_id skill_name skill_path project_root evals_file isolation started_at eval_count",
        ),
        (
            "greeter/1/metrics.json",
            "elapsed_s return_code tool_calls total_tool_calls total_steps output_chars transcript_chars stderr_tail",
        ),
        ("greeter/1/grading.json", "eval_id expectations summary eval_feedback"),
    ] {
        fields
            .split(' ')
            .for_each(|field| assert!(!output.json(file)[field].is_null(), "{field} in {file}"));
    }
    assert_eq!(output.record("eval::1")["source"], "live");
}

#[test]
fn a_second_run_goes_into_a_subfolder() {
    let project = project();
    let first = project.skilltest("run --output out").exits(0);
    let before = first.read("results.jsonl");
    let second = project.skilltest("run --output out").exits(0);
    assert_eq!(second.folder.parent().unwrap(), first.folder);
    assert_eq!(first.read("results.jsonl"), before);
}

#[test]
fn the_report_has_totals_evidence_and_no_markup_but_ours() {
    let project = project()
        .evals(json!([{"id": 1, "prompt": "<script>p</script>", "expectations": [{"type": "output_contains", "value": "<b>"}]}]))
        .triggers(&[("hello", true)])
        .agent("init; load greeter; touch '<img src=x>#.txt'; finish '<script>alert(1)</script>'");
    let report = project.run().exits(1).read("report.html");
    assert_contains(&report, "<h1>1 passed, 1 failed, 0 errors, 0 skipped</h1>");
    assert_contains(&report, "alert(1)");
    assert!(
        report.matches("<script").count() == 1
            && !report.contains("<img")
            && !report.contains("/artifacts/"),
        "{report}"
    );
}
