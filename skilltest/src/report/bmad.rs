//! The files of a run folder that BMad's eval runner defines, with its fields.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::attempt::{Change, FileEntry, Transcript};
use crate::files::disk;
use crate::problem::Result;
use crate::run::{AttemptRecord, Record, Status, TriggerRecord, id};
use crate::settings::Mask;

pub(crate) fn write_metrics<'a>(
    folder: &Path,
    transcript: &Transcript,
    changes: impl Iterator<Item = &'a Change>,
) -> Result<()> {
    let mut tool_calls: BTreeMap<&str, usize> = BTreeMap::new();
    transcript.calls().for_each(|call| *tool_calls.entry(&call.tool).or_default() += 1);
    let size = |change: &Change| match change.entry() {
        Some(FileEntry::File { content, .. }) => content.len(),
        _ => 0,
    };
    let metrics = json!({
        "elapsed_s": (transcript.seconds * 100.0).round() / 100.0,
        "return_code": transcript.status.unwrap_or(-1),
        "total_tool_calls": tool_calls.values().sum::<usize>(),
        "tool_calls": tool_calls,
        "total_steps": transcript.steps.len(),
        "output_chars": changes.map(size).sum::<usize>(),
        "transcript_chars": fs::metadata(folder.join("transcript.jsonl")).map_or(0, |file| file.len()),
        "stderr_tail": transcript.stderr,
        "turns": transcript.turns,
        "usage": transcript.usage,
        "total_tokens": transcript.usage.map(|usage| usage.total()),
        "cost_usd": transcript.cost_usd,
        "denied_tool_calls": transcript.denied().map(|call| &call.tool).collect::<Vec<_>>(),
    });
    disk::create(&folder.join("metrics.json"), format!("{metrics:#}\n"))
}

pub(crate) fn write_grading(
    folder: &Path,
    id: &str,
    attempt: Option<&AttemptRecord>,
    secrets: &Mask,
) -> Result<()> {
    let Some(AttemptRecord { verdicts, errors, .. }) = attempt else { return Ok(()) };
    let (total, passed) =
        (verdicts.len(), verdicts.iter().filter(|verdict| verdict.passed).count());
    let expectations: Value = verdicts
        .iter()
        .map(|v| json!({"text": secrets.text(&v.text), "passed": v.passed, "evidence": secrets.text(&v.evidence)}))
        .collect();
    let grading = json!({
        "eval_id": id,
        "expectations": expectations,
        "summary": {
            "passed": passed,
            "failed": total - passed,
            "total": total,
            // A rate over some of the checks would pass for one over all.
            "pass_rate": (errors.is_empty() && total > 0).then(|| passed as f64 / total as f64),
        },
        "eval_feedback": {"suggestions": [], "overall": ""},
        "errors": errors.iter().map(|error| secrets.text(&error.problem.message)).collect::<Vec<_>>(),
    });
    disk::create(&folder.join("grading.json"), format!("{grading:#}\n"))
}

/// Writes a skill's `triggers-result.json`, which keeps the order of the queries' files.
pub(crate) fn write_triggers(folder: &Path, run_id: &str, records: &[Record]) -> Result<()> {
    let mut queries: Vec<(&Record, &TriggerRecord)> =
        records.iter().filter_map(|record| Some((record, record.trigger.as_ref()?))).collect();
    queries.sort_by_key(|(record, trigger)| (&record.file, trigger.position));
    let Some((first, TriggerRecord { description, .. })) = queries.first() else { return Ok(()) };
    let row = |(record, trigger): &(&Record, &TriggerRecord)| {
        json!({
            "query": record.prompt,
            "should_trigger": trigger.should_trigger,
            "trigger_rate": (trigger.runs > 0).then(|| trigger.rate()),
            "triggers": trigger.triggers,
            "runs": trigger.runs,
            "pass": matches!(record.status, Status::Passed | Status::Failed).then_some(record.status == Status::Passed),
            "errors": record.errors().iter().map(|error| &error.problem.message).collect::<Vec<_>>(),
            "name": record.name,
            "entry": record.entry,
            "file": record.file,
            "position": trigger.position,
        })
    };
    let [passed, failed] = [Status::Passed, Status::Failed]
        .map(|status| queries.iter().filter(|(record, _)| record.status == status).count());
    let mut result = json!({
        "run_id": run_id,
        "completed_at": id::now(),
        "skill_name": first.skill,
        "description": description,
        "isolation": "local",
        "results": null,
        "summary": {"total": queries.len(), "passed": passed, "failed": failed, "unmeasured": queries.len() - passed - failed},
    });
    result["results"] = queries.iter().map(row).collect();
    disk::write_json(&folder.join("triggers-result.json"), &result)
}
