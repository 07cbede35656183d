//! An attempt as titled texts for the judge, with a note on all that is missing from them.

use std::collections::BTreeSet;

use super::non_text_file::NonTextFile;
use crate::attempt::{Attempt, Detail, FileEntry, Gap, Outcome, Step, Transcript, split_stdin};
use crate::document::{ContentKind, Reading, find_labels};
use crate::files::InnerPath;
use crate::problem::Result;
use crate::workspace::{Host, MAX_PAGES};
use std::sync::Arc;

#[derive(Default)]
pub(super) struct AttemptParts {
    pub texts: Vec<(String, String)>,
    pub exhibits: Vec<NonTextFile>,
    /// Whether some evidence is missing or masked, so that the judge may be unable to tell.
    pub has_unknowns: bool,
}

impl AttemptParts {
    pub fn of(attempt: &Attempt, host: &Arc<Host>) -> Result<Self> {
        let Attempt { transcript, changes, state, .. } = attempt;
        let mut parts = Self::of_task(attempt, host)?;
        let hidden_exits = transcript.gaps.get(&Gap::HiddenExits).cloned();
        for gap in transcript.missing_steps(Detail::Everything).chain(hidden_exits) {
            parts.add("what is unknown", warning(&gap).ok_or_else(|| gap.problem())?);
            parts.has_unknowns = true;
        }
        parts.texts.extend(steps(transcript));
        for (words, stdin) in transcript.mock_calls.iter().map(|call| split_stdin(call)) {
            parts.add("a program that the agent ran", &words.join(" "));
            if !stdin.is_empty() {
                parts.add("the input that the agent gave that program", stdin);
            }
        }
        parts.add("the agent's final message", &transcript.output);
        for (path, change) in changes.iter() {
            let title = format!("file {:?}, {} by the agent", path.as_str(), change.verb());
            match change.entry() {
                Some(entry) if state.unkept.contains(path) => {
                    parts.add(&title, &entry.describe());
                    parts.exhibits.push(NonTextFile::unkept(path, entry));
                    parts.has_unknowns = true;
                }
                Some(entry) => parts.add_file(&title, path, entry, host),
                None => parts.add(&title, ""),
            }
        }
        if changes.iter().next().is_none() {
            parts.add("files", "The agent created, changed and deleted no files.");
        }
        for path in &state.outside {
            parts.add(
                "a file that the agent wrote outside its workspace, and that is not shown",
                path,
            );
            parts.has_unknowns = true;
        }
        parts.explain_masks(attempt);
        Ok(parts)
    }

    /// Two attempts' outputs for a blind comparison. Steps would reveal which had the skill.
    pub fn of_pair(attempts: [&Attempt; 2], host: &Arc<Host>) -> Result<Self> {
        let mut parts = Self::of_task(attempts[0], host)?;
        parts.exhibits.clear();
        for (name, attempt) in ["A", "B"].into_iter().zip(attempts) {
            parts.add(&format!("output {name}, its final message"), &attempt.transcript.output);
            for (path, change) in attempt.changes.outputs() {
                let title = format!("output {name}, file {:?}, {}", path.as_str(), change.verb());
                let place = InnerPath::parse(name)?.join(path);
                match change.entry() {
                    Some(entry) => parts.add_file(&title, &place, entry, host),
                    None => parts.add(&title, ""),
                }
            }
        }
        Ok(parts)
    }

    fn of_task(attempt: &Attempt, host: &Arc<Host>) -> Result<Self> {
        let (mut parts, limit) = (Self::default(), host.settings.max_unpacked_bytes);
        parts.add("the task", &attempt.prompt);
        for path in attempt.inputs.declared() {
            let Some(entry) = attempt.shown_input(path, limit)? else { continue };
            let title = format!("input file {:?}, as given", path.as_str());
            parts.add_file(&title, path, &entry, host);
        }
        Ok(parts)
    }

    /// Tells the judge what the placeholders in the other parts mean.
    fn explain_masks(&mut self, attempt: &Attempt) {
        let texts = self.texts.iter().map(|(_, text)| text.as_bytes());
        let in_inputs = texts.flat_map(|text| attempt.secrets().placeholders_in(text));
        let placeholders = BTreeSet::from_iter(in_inputs.chain(attempt.transcript.masks()));
        let placeholders = Vec::from_iter(placeholders).join(" or ");
        if !placeholders.is_empty() {
            let text = format!("Where {placeholders} stands, the real value of a secret stood.");
            self.add("what is masked", &text);
            self.has_unknowns = true;
        }
    }

    fn add(&mut self, title: &str, text: &str) {
        self.texts.push((title.to_owned(), text.to_owned()));
    }

    fn add_file(&mut self, title: &str, path: &InnerPath, entry: &FileEntry, host: &Arc<Host>) {
        let FileEntry::File { content, .. } = entry else {
            if let FileEntry::External(_) = entry {
                self.exhibits.push(NonTextFile::too_large(path));
                self.has_unknowns = true;
            }
            return self.add(title, &entry.describe());
        };
        let reading = Reading::of(content, host.settings.max_unpacked_bytes);
        let text = match reading.kind {
            ContentKind::Document(_) => &find_labels(&reading.with_concealed()).0,
            _ if reading.is_legible() => &reading.text,
            _ => &entry.describe(),
        };
        let Some(exhibit) = NonTextFile::of(path, content, &reading, host) else {
            return self.add(title, text);
        };
        let mut text = text.clone();
        text.extend(
            reading.unknown_values.map(|why| format!("\n(Some values are not given here: {why}.)")),
        );
        if !exhibit.is_all_text() {
            text += "\n(This is not all of the file. Unless it is attached or you open it, you cannot see the rest.)";
        }
        let title = match &exhibit.attachment {
            _ if !exhibit.is_document => title.to_owned(),
            Some(pages) if pages.name != path.as_str() => {
                format!(
                    "{title}; its text only, while {:?} has up to {MAX_PAGES} of its pages",
                    pages.name
                )
            }
            _ => format!("{title}; its text only, without fonts, colours or layout"),
        };
        self.add(&title, &text);
        self.exhibits.push(exhibit);
        self.has_unknowns = true;
    }
}

/// The warning that the judge gets about `gap`. `None` if no claim can be judged with that gap.
fn warning(gap: &Gap) -> Option<&'static str> {
    match gap {
        Gap::TextOnly => Some(
            "The agent's tool calls and commands were not recorded. \
             Nothing here shows what it did or did not run.",
        ),
        Gap::HiddenCalls => Some("What the agent's subagents did was not recorded."),
        Gap::HiddenExits => Some("The exit statuses of the agent's commands were not recorded."),
        _ => None,
    }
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
                    Outcome::Refused => "the call is refused, and nothing runs",
                    Outcome::Unfinished => "the tool never answers",
                };
                vec![part(&request, &call.input_text()), part(result, &call.output)]
            }
        }
    })
}
