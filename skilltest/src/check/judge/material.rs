//! What the judge is shown. It is never truncated: material that is too large is an error.

use std::fmt::Write;

use super::question::{Briefing, Question};
use crate::attempt::{Attempt, Detail, Outcome, Step, Transcript};
use crate::files::digest;
use crate::problem::{Problem, Result};
use crate::settings::Mask;

pub(super) struct Material {
    text: String,
    background: Option<String>,
    /// The generated document, if there is one. A pass must quote from it, not from the gold one.
    generated: Option<String>,
    /// `text` with its white space folded, to look quotes up in.
    folded: String,
}

impl Material {
    pub fn gather(question: &Question<'_>, limit: usize, secrets: &Mask) -> Result<Self> {
        let (parts, background) = match question.brief {
            Briefing::Attempt { background } => (parts(question.attempt)?, background),
            Briefing::Documents { gold, generated } => {
                let documents =
                    [("the gold document", gold), ("the generated document", generated)];
                (documents.map(|(title, text)| (title.to_owned(), text.to_owned())).into(), None)
            }
        };
        let size: usize = parts.iter().map(|(_, text)| text.len()).sum();
        if size > limit {
            let message =
                format!("the judge would have to read {size} bytes, and the limit is {limit}");
            let largest = parts.iter().max_by_key(|(_, text)| text.len());
            return Err(Problem::new(message)
                .notes(largest.map(|(title, _)| format!("the largest part is: {title}")))
                .note("raise `max_judge_bytes` if the judge's model can hold that much"));
        }
        let generated =
            matches!(question.brief, Briefing::Documents { .. }).then(|| fold(&parts[1].1));
        // The judge sees masked text, so that is what its quotes come from.
        let masked =
            parts.into_iter().map(|(title, text)| (title, secrets.text(&text).into_owned()));
        Ok(Self { generated, ..Self::new(&Vec::from_iter(masked), background) })
    }

    pub fn new(parts: &[(String, String)], background: Option<&str>) -> Self {
        // The delimiter is a hash of the parts, so the agent cannot forge the end of its own part.
        let marker = &digest(format!("{parts:?}"))[..10];
        let mut text = String::new();
        for (title, part) in parts {
            let _ = write!(text, "<{marker} {title}>\n{}\n</{marker}>\n\n", part.trim_end());
        }
        let background = background.map(str::to_owned);
        Self { folded: fold(&text), text, background, generated: None }
    }

    /// Whether its checks are criteria, which get a score.
    pub fn is_scored(&self) -> bool {
        self.generated.is_some()
    }

    pub fn prompt(&self, claims: &[&str], complaints: &[String]) -> String {
        let mut prompt = format!("# Material\n\n{}", self.text);
        if let Some(background) = &self.background {
            prompt += "# What the author hoped for\n\n";
            let _ =
                write!(prompt, "This is not what happened. Do not quote it.\n\n{background}\n\n");
        }
        prompt += "# Checks\n\n";
        for (number, claim) in (1..).zip(claims) {
            let _ = writeln!(prompt, "{number}. {}", claim.trim().replace('\n', "\n   "));
        }
        if !complaints.is_empty() {
            let complaints = complaints.join("; ");
            let _ = write!(prompt, "\nAn earlier answer could not be used: {complaints}.\n");
        }
        prompt
    }

    /// Whether `quote` is in the material. It may skip text with an ellipsis.
    pub fn contains(&self, quote: &str, passed: bool) -> bool {
        let quote = fold(quote).replace('…', "...");
        let mut pieces = quote.split("...").map(str::trim);
        let source = self.generated.as_deref().filter(|_| passed).unwrap_or(&self.folded);
        pieces.try_fold(source, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    }
}

/// Each part of an attempt, with its title.
fn parts(attempt: &Attempt) -> Result<Vec<(String, String)>> {
    // An agent that prints only text is judged on that. Any other transcript must be complete.
    if attempt.transcript.detail != Detail::Text {
        attempt.transcript.detail.require(Detail::Everything)?;
    }
    let mut parts = vec![("the task".to_owned(), attempt.prompt.clone())];
    for path in attempt.inputs.declared() {
        let title = format!("input file {:?}, as given", path.as_str());
        parts.extend(attempt.inputs.read(path)?.map(|entry| (title, entry.describe())));
    }
    if attempt.transcript.detail == Detail::Text {
        let warning = "The agent's tool calls and commands were not recorded. \
                       Nothing here shows what it did or did not run.";
        parts.push(("what is unknown".to_owned(), warning.to_owned()));
    }
    parts.extend(steps(&attempt.transcript));
    let calls = attempt.transcript.mock_calls.iter();
    parts.extend(calls.map(|call| ("a program that the agent ran".to_owned(), call.join(" "))));
    parts.push(("the agent's final message".to_owned(), attempt.transcript.output.clone()));
    for (path, change) in attempt.changes.iter() {
        let title = format!("file {:?}, {} by the agent", path.as_str(), change.verb());
        parts.push((title, change.entry().map(|entry| entry.describe()).unwrap_or_default()));
    }
    if attempt.changes.iter().next().is_none() {
        let nothing = "The agent created, changed and deleted no files.";
        parts.push(("files".to_owned(), nothing.to_owned()));
    }
    Ok(parts)
}

fn steps(transcript: &Transcript) -> impl Iterator<Item = (String, String)> {
    let steps = match transcript.steps.split_last() {
        Some((Step::Say(last), earlier)) if *last == transcript.output => earlier,
        _ => &transcript.steps,
    };
    (1..).zip(steps.iter().filter(|step| !matches!(step, Step::Turn(_)))).flat_map(|(n, step)| {
        let part = |title: &str, text: &str| (format!("step {n}, {title}"), text.to_owned());
        match step {
            Step::Turn(_) => Vec::new(),
            Step::Say(text) => vec![part("the agent says", text)],
            Step::Invoke(skill) => vec![part("a skill is loaded", skill)],
            Step::Reply(text) => vec![part("the user replies", text)],
            Step::Call(call) => {
                let request = format!("the agent calls the tool {:?}", call.tool);
                let result = match call.outcome {
                    Outcome::Worked => "the tool answers",
                    Outcome::Failed => "the tool fails",
                    Outcome::Denied => "the call is denied",
                    Outcome::Unfinished => "the tool never answers",
                };
                vec![part(&request, &call.input_text()), part(result, &call.output)]
            }
        }
    })
}

fn fold(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
