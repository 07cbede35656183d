//! Public repositories as they are, against counts that were made without skilltest.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::support::{Output, Project, copy_tree, corpus};

fn list(repository: &str) -> (Project, Output, Vec<Value>) {
    let project = Project::empty().env("SKILLTEST_LINT", "on");
    copy_tree(&corpus().join(repository), &project.root);
    let output = project.skilltest("list --json").never_says("panicked");
    let rows = output.stdout.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    (project, output, rows)
}

/// The files for which the corpus's table leaves out lists such as `expect_tools`, with all their checks.
const FURTHER_CHECKS: &[(&str, &str)] = &[
    ("omniverse-realtime-viewer/evals/evals.json", "88"),
    ("csharp-scripts/eval.yaml", "7"),
    ("evals/output-quality-eval.json", "49"),
];

#[test]
#[ignore = "needs the corpus"]
fn real_suites_give_the_right_counts_and_owners() {
    let table = fs::read_to_string(corpus().join("EXPECTED.tsv")).unwrap();
    let mut repositories = BTreeMap::new();
    let (mut owned, mut missed) = (0, Vec::new());
    for line in table.lines().skip(1) {
        let [path, owner, kind, cases, checks, positives] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let (repository, file) = path.split_once('/').unwrap();
        let (project, output, rows) =
            &*repositories.entry(repository).or_insert_with(|| list(repository));
        let tests: Vec<&Value> =
            rows.iter().filter(|row| row["file"] == file && row["kind"] != "load").collect();
        let is_named = output.text.contains(&format!(" {file}"));
        if owner == "-" || kind == "other" {
            let is_results = file.contains("report") || file.contains("schema.json");
            assert!(
                if is_results { tests.is_empty() } else { is_named || !tests.is_empty() },
                "{path}\n{}",
                output.text
            );
            continue;
        }

        // A skill's lint test tells which folder its name stands for.
        let skill_file =
            project.root.join(owner[repository.len()..].trim_start_matches('/')).join("SKILL.md");
        let lint = rows
            .iter()
            .find(|row| {
                row["kind"] == "lint"
                    && project.root.join(row["file"].as_str().unwrap()) == skill_file
            })
            .unwrap();
        let wanted = if kind == "trigger" { "trigger" } else { "eval" };
        let counts = [
            tests
                .iter()
                .filter(|test| test["kind"] == wanted && test["skill"] == lint["skill"])
                .count(),
            tests.iter().map(|test| test["checks"].as_u64().unwrap_or(0) as usize).sum(),
            tests.iter().filter(|test| test["should_trigger"] == true).count(),
        ];
        owned += 1;
        let checks = FURTHER_CHECKS
            .iter()
            .find(|(end, _)| path.ends_with(end))
            .map_or(checks, |(_, checks)| checks);
        if counts != [cases, checks, positives].map(|count| count.parse::<usize>().unwrap())
            || tests.len() != counts[0]
        {
            missed.push(format!(
                "{line}: read {counts:?} in {} tests{}",
                tests.len(),
                if is_named { "" } else { ", IN SILENCE" }
            ));
        }
    }
    println!("{} of {owned} files are exact\n{}", owned - missed.len(), missed.join("\n"));
    assert!(missed.len() * 50 <= owned && missed.iter().all(|miss| !miss.contains("IN SILENCE")));
    for (project, ..) in repositories.values() {
        project.skilltest("run --filter ::lint").never_says("panicked").says(" 0 errors");
    }
}
