//! Finds the document in an attempt that a rubric compares with its gold one.

use super::claims::Claims;
use crate::attempt::Attempt;
use crate::check::Briefing;
use crate::problem::{Problem, Result, list};
use crate::settings::Project;
use crate::suite::Rubric;

/// The two documents of a comparison.
pub(super) struct Documents<'a> {
    rubric: &'a Rubric,
    gold: String,
    generated: String,
    /// `None` if the agent wrote no such file, and its last message stands in.
    pub path: Option<String>,
}

impl<'a> Documents<'a> {
    pub fn of(rubric: &'a Rubric, attempt: &Attempt, project: &Project) -> Result<Self> {
        let written: Vec<_> = attempt.changes.texts().map(|(path, _)| path.clone()).collect();
        let only = written.first().filter(|_| written.len() == 1);
        let path = rubric.criteria.document_among(&written).or(only);
        if path.is_none() && !written.is_empty() {
            return Err(Problem::new(format!("which of {} is the document?", list(&written)))
                .note("name it in `generated_file_patterns`"));
        }
        let file = attempt.changes.texts().find(|(written, _)| Some(*written) == path);
        let text = file.map_or(&*attempt.transcript.output, |(_, text)| text);
        if text.trim().is_empty() {
            return Err(Problem::new("the document is empty, so there is nothing to grade"));
        }
        Ok(Self {
            rubric,
            gold: rubric.read_gold(project)?,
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
