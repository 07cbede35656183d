//! Finds the document in an attempt that a rubric compares with the gold document.

use std::collections::BTreeMap;

use super::claims::Claims;
use crate::attempt::{Attempt, Change, FileEntry, Gap};
use crate::check::Briefing;
use crate::document::{ContentKind, Reading};
use crate::files::InnerPath;
use crate::problem::{Problem, Result, list};
use crate::settings::Settings;
use crate::suite::Rubric;

/// The gold document and the generated document that a rubric compares.
pub(crate) struct Documents<'a> {
    rubric: &'a Rubric,
    gold: String,
    generated: String,
    /// The generated document's path. `None` if the agent's last message is graded instead.
    pub path: Option<String>,
}

impl<'a> Documents<'a> {
    pub fn of(rubric: &'a Rubric, attempt: &Attempt, settings: &Settings) -> Result<Self> {
        let read = |(path, change): (&InnerPath, &Change)| {
            let FileEntry::File { content, .. } = change.entry()? else { return None };
            let reading = Reading::of(content, settings.processes.max_unpacked_bytes);
            reading.is_legible().then(|| (path.clone(), reading))
        };
        let readings = BTreeMap::from_iter(attempt.changes.outputs().filter_map(read));
        let written = Vec::from_iter(readings.keys().cloned());
        // If the agent wrote one text file and converted it, as to PDF, grade the text file.
        let texts =
            Vec::from_iter(written.iter().filter(|path| readings[*path].kind == ContentKind::Text));
        let only = texts
            .first()
            .copied()
            .filter(|_| texts.len() == 1)
            .or(written.first().filter(|_| written.len() == 1));
        let path = rubric.criteria.document_among(&written).or(only);
        if path.is_none() && !written.is_empty() {
            return Err(Problem::new(format!("which of {} is the document?", list(&written)))
                .note("name it in `generated_file_patterns`"));
        }
        if let Some((path, why)) =
            path.and_then(|path| Some((path.clone(), readings[path].unread.clone()?)))
        {
            return Err(Gap::Unreadable { path, why }.problem());
        }
        let text = path.map_or(&attempt.transcript.output, |path| &readings[path].text);
        if text.trim().is_empty() {
            return Err(Problem::new("the document is empty, so there is nothing to grade"));
        }
        Ok(Self {
            rubric,
            gold: rubric.read_gold(&settings.project)?,
            generated: text.replace("\r\n", "\n"),
            path: path.map(ToString::to_string),
        })
    }

    pub fn claims(&self) -> Claims<'_> {
        let criteria = &self.rubric.criteria;
        Claims {
            texts: criteria.list.iter().map(|criterion| &*criterion.question).collect(),
            brief: Briefing::Documents { gold: &self.gold, generated: &self.generated },
            model: criteria.judge_model.as_deref(),
            after_turn: None,
        }
    }
}
