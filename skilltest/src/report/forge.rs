//! Forge's output files, derived from a record and its attempt.

use std::path::Path;

use askama::Template;
use serde_json::{Value, json};

use crate::attempt::{Recording, Step};
use crate::check::Scorecard;
use crate::disk;
use crate::model::Usage;
use crate::problem::{OrProblem, Result};
use crate::run::Record;
use crate::suite::forge::document_name;

#[derive(Template)]
#[template(path = "scorecard_page.html")]
struct Page<'a> {
    scorecard: &'a Scorecard,
}

/// Writes what `forge test-skill run` would: the agent's files, and `trace.json`.
pub(crate) fn export_outputs(record: &Record, attempt: &Recording, folder: &Path) -> Result<()> {
    let outputs =
        || attempt.files.outputs().filter_map(|(path, change)| Some((path, change.entry()?)));
    outputs().try_for_each(|(path, entry)| entry.write(folder, path))?;
    let document = document_name(&record.skill);
    if !outputs().any(|(path, _)| path.as_str() == document)
        && !attempt.transcript.output.trim().is_empty()
    {
        disk::write(&folder.join(document), &attempt.transcript.output)?;
    }
    disk::write_json(&folder.join("trace.json"), &trace(record, attempt))
}

/// Writes what `forge test-skill eval` would: `results.json` and `report.html`.
pub(crate) fn export_scorecard(scorecard: &Scorecard, folder: &Path) -> Result<()> {
    let page = folder.join("report.html");
    disk::write_json(&folder.join("results.json"), scorecard)?;
    disk::write(
        &page,
        Page { scorecard }.render().map_err(std::io::Error::other).or_cannot("write", &page)?,
    )
}

pub(super) fn trace(record: &Record, attempt: &Recording) -> Value {
    let transcript = &attempt.transcript;
    let turns =
        transcript.steps.chunk_by(|_, next| !matches!(next, Step::Turn(_))).filter_map(|steps| {
            match steps {
                [Step::Turn(usage), rest @ ..] => Some((usage, rest)),
                _ => None,
            }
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
