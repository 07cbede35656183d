//! The files of a run folder that BMad's eval runner defines, with its fields.

use std::fs;
use std::path::Path;

use json::{Value, json};

use super::reporter::{Reporter, SkillResults};
use crate::check::Verdict;
use crate::files::disk;
use crate::problem::Result;
use crate::run::{
    Activity, AttemptRecord, Record, RunFolder, RunInfo, Status, TRANSCRIPT_FILE, TriggerRecord, id,
};
use crate::tally::score;

pub(super) struct Bmad;

impl Reporter for Bmad {
    fn attempts(&self, run: &RunFolder, record: &Record) -> Result<()> {
        for attempt in record.all_attempts() {
            let Some(folder) = attempt.folder_in(&run.path) else { continue };
            let Some(activity) = &attempt.activity else { continue };
            write_metrics(&folder, attempt, activity)?;
            if let Some(id) = record.case_id.as_ref().filter(|_| activity.is_finished) {
                write_grading(&folder, id, attempt)?;
            }
        }
        Ok(())
    }

    fn skill(&self, folder: &RunFolder, run: &RunInfo, skill: &SkillResults<'_>) -> Result<()> {
        write_triggers(&folder.path.join(skill.name), &run.run_id, skill.records)
    }
}

fn write_metrics(folder: &Path, attempt: &AttemptRecord, activity: &Activity) -> Result<()> {
    let metrics = json!({
        "elapsed_s": (attempt.seconds * 100.0).round() / 100.0,
        "return_code": activity.status.unwrap_or(-1),
        "total_tool_calls": attempt.tool_calls,
        "tool_calls": attempt.calls_by_tool,
        "total_steps": activity.steps,
        "output_chars": activity.bytes_written,
        "transcript_chars": fs::metadata(folder.join(TRANSCRIPT_FILE)).map_or(0, |file| file.len()),
        "stderr_tail": activity.stderr,
        "turns": attempt.turns,
        "usage": attempt.usage,
        "total_tokens": attempt.usage.map(|usage| usage.total()),
        "cost_usd": attempt.cost_usd,
        "denied_tool_calls": activity.denied_tools,
    });
    disk::create(&folder.join("metrics.json"), format!("{metrics:#}\n"))
}

/// An attempt's verdicts, in the form that BMad and skill-creator share.
pub(super) fn expectations(attempt: &AttemptRecord) -> Value {
    let verdicts = attempt.verdicts.iter();
    let evidence = |v: &Verdict| {
        v.persons_word()
            .map_or_else(|| v.evidence.clone(), |word| format!("{word}\nThe judge: {}", v.evidence))
    };
    verdicts.map(|v| json!({"text": v.text, "passed": v.passed, "evidence": evidence(v)})).collect()
}

fn write_grading(folder: &Path, id: &str, attempt: &AttemptRecord) -> Result<()> {
    let AttemptRecord { verdicts, errors, .. } = attempt;
    let total = verdicts.len();
    let passed = verdicts.iter().filter(|verdict| verdict.passed).count();
    let mut grading = json!({
        "eval_id": id,
        "expectations": expectations(attempt),
        "summary": {
            "passed": passed,
            "failed": total - passed,
            "total": total,
            // Null after an error, as a rate over some checks would be mistaken for one over all.
            "pass_rate": score(&attempt.marks()).filter(|_| errors.is_empty()),
        },
        "eval_feedback": {"suggestions": [], "overall": ""},
        "errors": errors.iter().map(|error| &error.problem.message).collect::<Vec<_>>(),
    });
    if let Some(notice) = attempt.kept_notice() {
        grading["eval_feedback"]["overall"] = notice.into();
    }
    disk::create(&folder.join("grading.json"), format!("{grading:#}\n"))
}

/// Writes a skill's `triggers-result.json`, which keeps the order of the queries' files.
fn write_triggers(folder: &Path, run_id: &str, records: &[Record]) -> Result<()> {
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
            "pass": record.status.passed(),
            "errors": record.errors().iter().map(|error| &error.problem.message).collect::<Vec<_>>(),
            "name": record.name,
            "entry": record.entry,
            "file": record.file,
            "position": trigger.position,
        })
    };
    let [passed, failed] = [Status::Passed, Status::Failed]
        .map(|status| queries.iter().filter(|(record, _)| record.status == status).count());
    let (total, unmeasured) = (queries.len(), queries.len() - passed - failed);
    let result = json!({
        "run_id": run_id,
        "completed_at": id::now(),
        "skill_name": first.skill,
        "description": description,
        "isolation": "local",
        "results": queries.iter().map(row).collect::<Value>(),
        "summary": {"total": total, "passed": passed, "failed": failed, "unmeasured": unmeasured},
    });
    disk::write_json(&folder.join("triggers-result.json"), &result)
}
