//! Asks which of two outputs is better, without saying where either comes from.

use std::path::Path;

use json::json;

use super::connection::{Judge, JudgeRequest};
use super::exhibit::attachments;
use super::material::Material;
use super::parts::AttemptParts;
use crate::attempt::{Attempt, Preference, Winner};
use crate::document::json_objects;
use crate::model::Meter;
use crate::problem::{Problem, Result, shorten};

const INSTRUCTIONS: &str = include_str!("blind.txt");
const QUESTION: &str = "The material has ended. Which output is better?";

/// Judges tend to like a place, so this asks in both orders. If the answers differ, it is a tie.
pub(crate) fn prefer(
    judge: &Judge,
    [skill, baseline]: [&Attempt; 2],
    background: Option<&str>,
    folder: &Path,
    meter: &Meter<'_>,
) -> Result<Preference> {
    let orders = [
        ([skill, baseline], [Winner::Skill, Winner::Baseline], "A"),
        ([baseline, skill], [Winner::Baseline, Winner::Skill], "B"),
    ];
    let (mut winners, mut reasons) = (Vec::new(), Vec::new());
    for (attempts, owners, place) in orders {
        let (better, reasoning) = ask(
            judge,
            attempts,
            background,
            &folder.join(format!("comparison-{place}.jsonl")),
            meter,
        )?;
        winners.push(better.map_or(Winner::Neither, |at| owners[at]));
        reasons.push(format!("With the skill's output as {place}: {reasoning}"));
    }
    Ok(Preference {
        winner: if winners[0] == winners[1] { winners[0] } else { Winner::Neither },
        reasons,
    })
}

/// The place of the better one, and why.
fn ask(
    judge: &Judge,
    attempts: [&Attempt; 2],
    background: Option<&str>,
    log: &Path,
    meter: &Meter<'_>,
) -> Result<(Option<usize>, String)> {
    let material =
        Material::of_parts(AttemptParts::of_pair(attempts, &judge.host)?, background, judge)?;
    let schema = json!({
        "type": "object",
        "properties": {"reasoning": {"type": "string"}, "better": {"type": "string", "enum": ["A", "B", "tie"]}},
        "required": ["reasoning", "better"],
        "additionalProperties": false,
    });
    let request = JudgeRequest {
        material: &material.text(),
        schema: Some(&schema),
        ..JudgeRequest::new(INSTRUCTIONS, QUESTION.to_owned(), log)
    };
    let (answer, seen) = judge.ask_with(request, attachments(&material.exhibits, &[]), meter)?;
    if let Some(unseen) = material
        .exhibits
        .iter()
        .find(|exhibit| !seen.iter().any(|name| name == exhibit.path.as_str()))
    {
        return Err(Problem::new(format!(
            "the judge cannot see `{}`, so it cannot compare the outputs",
            unseen.path
        )));
    }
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
    Ok((
        better,
        judge
            .host
            .project
            .secrets
            .text(object["reasoning"].as_str().unwrap_or_default())
            .into_owned(),
    ))
}
