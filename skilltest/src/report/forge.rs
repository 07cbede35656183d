//! Forge's output files, derived from a record and its attempt.

use std::path::Path;

use askama::Template;
use json::{Value, json};

use super::page::{STYLE, render};
use crate::attempt::Step;
use crate::check::Scorecard;
use crate::files::{InnerPath, disk};
use crate::model::Usage;
use crate::problem::{OrProblem, Result};
use crate::recording::Recording;
use crate::run::Record;
use crate::suite::document_name;

#[derive(Template)]
#[template(path = "scorecard_page.html")]
struct ScorecardPage<'a> {
    scorecard: &'a Scorecard,
}

/// Writes what `forge test-skill run` would: the agent's files, and `trace.json`.
pub(crate) fn export_outputs(record: &Record, attempt: &Recording, folder: &Path) -> Result<()> {
    let mut files = Vec::new();
    for (path, change) in attempt.files.outputs() {
        let Some(entry) = change.entry() else { continue };
        entry.write(folder, path)?;
        files.push(path.as_str());
    }
    let (document, output) = (document_name(&record.skill), &attempt.transcript.output);
    if !files.iter().any(|file| file.eq_ignore_ascii_case(document)) && !output.trim().is_empty() {
        disk::write(&folder.join(document), output)?;
        files.push(document);
    }
    let mut trace = trace(record, attempt);
    trace["files"] = files.into();
    disk::write_json(&folder.join("trace.json"), &trace)
}

/// Removes our previous export from `folder`, so that it is not mistaken for this run's output.
pub(crate) fn remove_outputs(folder: &Path) -> Result<()> {
    let trace: Value =
        disk::read_json(&folder.join("trace.json")).ok().flatten().unwrap_or_default();
    let Some(files) = trace["files"].as_array() else { return Ok(()) };
    remove(folder, files.iter().filter_map(Value::as_str).chain(["trace.json"]))
}

pub(crate) fn remove_scorecard(folder: &Path) -> Result<()> {
    let is_ours = matches!(disk::read_json::<Scorecard>(&folder.join("results.json")), Ok(Some(_)));
    remove(folder, ["results.json", "report.html"].into_iter().filter(|_| is_ours))
}

fn remove<'a>(folder: &Path, files: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut files = files
        .filter_map(|file| InnerPath::parse(file).ok())
        .map(|file| file.under(folder))
        .filter(|file| file.is_file() || file.is_symlink());
    files.try_for_each(|file| std::fs::remove_file(&file).or_cannot("remove", &file))
}

/// Writes what `forge test-skill eval` would: `results.json` and `report.html`.
pub(crate) fn export_scorecard(scorecard: &Scorecard, folder: &Path) -> Result<()> {
    disk::write_json(&folder.join("results.json"), scorecard)?;
    disk::write(&folder.join("report.html"), render(&ScorecardPage { scorecard }))
}

pub(super) fn trace(record: &Record, attempt: &Recording) -> Value {
    let transcript = &attempt.transcript;
    let turns = transcript.steps.chunk_by(|_, next| !matches!(next, Step::Turn(_)));
    let turns = turns.filter_map(|steps| match steps {
        [Step::Turn(usage), rest @ ..] => Some((usage, rest)),
        _ => None,
    });
    let entry = |(iteration, (usage, steps)): (u32, (&Option<Usage>, &[Step]))| {
        let (mut text, mut calls) = (Vec::new(), Vec::new());
        for step in steps {
            match step {
                Step::Say(said) => text.push(said),
                Step::Call(call) => calls.push(json!({"name": call.tool, "input": call.input})),
                _ => {}
            }
        }
        json!({
            "iteration": iteration,
            "stop_reason": if calls.is_empty() { "end_turn" } else { "tool_use" },
            "text": text,
            "tool_calls": calls,
            "input_tokens": usage.map(Usage::all_input),
            "output_tokens": usage.map(|usage| usage.output_tokens),
        })
    };
    json!({
        "ticket_key": record.ticket.as_ref().map(|ticket| &ticket.key),
        "skill": record.skill,
        "model": transcript.model,
        "elapsed_seconds": (transcript.seconds * 10.0).round() / 10.0,
        "iterations": transcript.turns,
        "total_input_tokens": transcript.usage.map(Usage::all_input),
        "total_output_tokens": transcript.usage.map(|usage| usage.output_tokens),
        "trace": (1..).zip(turns).map(entry).collect::<Value>(),
    })
}
