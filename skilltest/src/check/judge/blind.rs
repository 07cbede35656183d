//! Asks which of two outputs is better, without saying where either comes from.

use std::path::Path;

use json::json;

use super::connection::{Judge, JudgeRequest};
use super::material::Material;
use super::non_text_file::{NonTextFile, attachments};
use super::parts::AttemptParts;
use crate::attempt::{Attempt, Preference, Winner};
use crate::document::json_objects;
use crate::model::Attachment;
use crate::model::Meter;
use crate::problem::{Problem, Result, shorten};

const INSTRUCTIONS: &str = include_str!("blind.txt");
const QUESTION: &str = "The material has ended. Which output is better?";

/// Asks the judge about the two outputs in the next order, and adds its answer to `so_far`.
pub(crate) fn prefer(
    judge: &Judge,
    [skill, baseline]: [&Attempt; 2],
    mut so_far: Preference,
    background: Option<&str>,
    folder: &Path,
    meter: &Meter<'_>,
) -> Result<Preference> {
    let (attempts, owners, place) = match so_far.reasons[..] {
        [] => ([skill, baseline], [Winner::Skill, Winner::Baseline], "A"),
        _ => ([baseline, skill], [Winner::Baseline, Winner::Skill], "B"),
    };
    let log = folder.join(format!("comparison-{place}.jsonl"));
    let (better, reasoning) = ask(judge, attempts, background, &log, meter)?;
    let reason = format!("With the skill's output as {place}: {reasoning}");
    so_far.add(better.map_or(Winner::Neither, |at| owners[at]), reason);
    Ok(so_far)
}

/// The index of the better attempt (`None` for a tie), and the judge's reasoning.
fn ask(
    judge: &Judge,
    attempts: [&Attempt; 2],
    background: Option<&str>,
    log: &Path,
    meter: &Meter<'_>,
) -> Result<(Option<usize>, String)> {
    let secrets = attempts[0].secrets().with(attempts[1].secrets().secrets().iter().cloned());
    let material = Material::of_parts(
        AttemptParts::of_pair(attempts, &judge.host)?,
        background,
        &secrets,
        judge,
    )?;
    let schema = json!({
        "type": "object",
        "properties": {"reasoning": {"type": "string"}, "better": {"type": "string", "enum": ["A", "B", "tie"]}},
        "required": ["reasoning", "better"],
        "additionalProperties": false,
    });
    let request = JudgeRequest {
        material: &material.text(),
        schema: Some(&schema),
        needs_attachments: true,
        ..JudgeRequest::new(INSTRUCTIONS, QUESTION.to_owned(), log, &secrets)
    };
    let files = attachments(&material.exhibits, &[]);
    let is_shown = |exhibit: &&NonTextFile| {
        let is_sent =
            |own: &Attachment| judge.takes(own) && files.iter().any(|file| file.name == own.name);
        exhibit.is_all_text() || exhibit.attachment.as_ref().is_some_and(is_sent)
    };
    if let Some(NonTextFile { path, .. }) = material.exhibits.iter().find(|one| !is_shown(one)) {
        let message = format!("the judge cannot see `{path}`, so it cannot compare the outputs");
        return Err(Problem::new(message));
    }
    let (answer, _) = judge.ask_with(request, files, meter)?;
    let object = json_objects(&answer)
        .into_iter()
        .rfind(|object| object["better"].is_string())
        .unwrap_or_default();
    let better = match object["better"].as_str().map(str::to_uppercase).as_deref() {
        Some("A") => Some(0),
        Some("B") => Some(1),
        Some("TIE") => None,
        _ => {
            return Err(Problem::new("the judge did not say which output is better")
                .note(format!("it said: {}", shorten(&answer, 200))));
        }
    };
    Ok((better, object["reasoning"].as_str().unwrap_or_default().to_owned()))
}
