//! skill-creator's `benchmark.json`.

use json::{Value, json};

use super::bmad::expectations;
use super::reporter::{Reporter, SkillResults};
use crate::files::disk;
use crate::problem::Result;
use crate::run::{AttemptRecord, Record, RunFolder, RunInfo, Summary};
use crate::statistics::{Rate, deviation, mean};
use crate::suite::Variant;

type Metric = fn(&Sample<'_>) -> Option<f64>;

/// Each measure's name, the number of decimals in its `delta`, and how to compute it.
const MEASURES: [(&str, usize, Metric); 3] = [
    ("pass_rate", 2, |sample| Some(sample.score)),
    ("time_seconds", 1, |sample| Some(sample.attempt.seconds)),
    ("tokens", 0, |sample| Some(sample.attempt.usage?.total() as f64)),
];

struct Sample<'a> {
    record: &'a Record,
    arm: &'a str,
    attempt: &'a AttemptRecord,
    score: f64,
    checks: Rate,
}

pub(super) struct Benchmark;

impl Reporter for Benchmark {
    fn skill(&self, folder: &RunFolder, run: &RunInfo, skill: &SkillResults<'_>) -> Result<()> {
        for summary in &skill.summaries {
            let Some(benchmark) = benchmark(summary, skill.records, run) else { continue };
            let entry = summary.entry.as_ref().map_or(String::new(), |entry| format!("+{entry}"));
            let file = folder.path.join(skill.name).join(format!("benchmark{entry}.json"));
            disk::write_json(&file, &benchmark)?;
        }
        Ok(())
    }
}

/// The benchmark. Its statistics pool all attempts, as skill-creator's do, and `delta` is always new minus old.
fn benchmark(summary: &Summary, records: &[Record], run: &RunInfo) -> Option<Value> {
    let records =
        records.iter().filter(|record| record.entry == summary.entry && record.trigger.is_none());
    let cases: Vec<_> =
        records.filter_map(|record| Some((record, record.baseline.as_ref()?))).collect();
    let (first, baseline) = *cases.first()?;
    let arms = [Variant::CURRENT, &baseline.arm];
    let mut samples = Vec::new();
    for &(record, baseline) in &cases {
        for (arm, attempts) in arms.into_iter().zip([&record.attempts, &baseline.attempts]) {
            samples.extend(attempts.iter().filter_map(|attempt| {
                let checks =
                    Rate::of(baseline.compared_marks(attempt).iter().map(|mark| mark.passed));
                Some(Sample { record, arm, attempt, checks, score: baseline.score(attempt)? })
            }));
        }
    }
    let mut totals = json!({arms[0]: {}, arms[1]: {}, "delta": {}});
    for (name, decimals, measure) in MEASURES {
        let values = arms.map(|arm| {
            Vec::from_iter(samples.iter().filter(|sample| sample.arm == arm).filter_map(measure))
        });
        arms.iter().zip(&values).for_each(|(arm, values)| totals[arm][name] = spread(values));
        let [new, old] = values.map(mean);
        totals["delta"][name] =
            new.zip(old).map(|(new, old)| format!("{:+.decimals$}", new - old)).into();
    }
    let comparison = summary.comparison.as_ref()?;
    Some(json!({
        "metadata": {
            "skill_name": first.skill,
            "skill_path": first.skill_path,
            "executor_model": samples.iter().find_map(|sample| sample.attempt.model.as_ref()),
            "analyzer_model": null,
            "timestamp": run.started_at,
            "evals_run": cases.iter().map(|(record, _)| id(record)).collect::<Value>(),
            "runs_per_configuration": cases.iter().map(|(record, _)| record.runs).max(),
        },
        "runs": samples.iter().map(row).collect::<Value>(),
        "run_summary": totals,
        "notes": ([vec![comparison.headline()], comparison.remarks()].concat()),
    }))
}

fn id(record: &Record) -> Value {
    record.id.parse::<u64>().map_or_else(|_| record.id.as_str().into(), Value::from)
}

fn row(sample: &Sample<'_>) -> Value {
    let Sample { record, arm, attempt, checks, .. } = sample;
    let mut result = json!({
        "passed": checks.hits, "failed": checks.of - checks.hits, "total": checks.of,
        "tool_calls": attempt.tool_calls, "errors": 0,
    });
    for (name, _, measure) in MEASURES {
        result[name] = measure(sample).map(rounded).into();
    }
    result["tokens"] = attempt.usage.map(|usage| usage.total()).into();
    json!({
        "eval_id": id(record),
        "eval_name": record.id,
        "configuration": arm,
        "run_number": attempt.number,
        "result": result,
        "expectations": expectations(attempt),
        "notes": attempt.warnings,
    })
}

fn spread(values: &[f64]) -> Value {
    let [min, max] =
        [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).map(rounded));
    let mean = mean(values.iter().copied()).map(rounded);
    json!({"mean": mean, "stddev": rounded(deviation(values)), "min": min, "max": max})
}

fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}
