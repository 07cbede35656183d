//! Grades an attempt's document against its gold one.

use super::attempts::Ready;
use super::runner::Running;
use super::verdicts::Claims;
use crate::attempt::Attempt;
use crate::check::{Briefing, Scorecard};
use crate::document::read_text;
use crate::problem::{Problem, Result, list};
use crate::run::Stage;
use crate::settings::Project;
use crate::suite::{Case, Rubric};

/// The two documents of a comparison.
pub(super) struct Documents<'a> {
    rubric: &'a Rubric,
    gold: String,
    generated: String,
    /// `None` if the agent wrote no such file, and its last message stands in.
    path: Option<String>,
}

impl<'a> Documents<'a> {
    pub fn of(rubric: &'a Rubric, attempt: &Attempt, project: &Project) -> Result<Self> {
        let written: Vec<_> = attempt.changes.texts().map(|(path, _)| path.clone()).collect();
        let path = rubric
            .criteria
            .document_among(&written)
            .or(written.first().filter(|_| written.len() == 1));
        if path.is_none() && !written.is_empty() {
            return Err(Problem::new(format!("which of {} is the document?", list(&written)))
                .note("name it in `generated_file_patterns`"));
        }
        let text = attempt
            .changes
            .texts()
            .find(|(written, _)| Some(*written) == path)
            .map(|(_, text)| text);
        if text.unwrap_or(&attempt.transcript.output).trim().is_empty() {
            return Err(Problem::new("the document is empty, so there is nothing to grade"));
        }
        Ok(Self {
            rubric,
            gold: read_gold(rubric, project)?,
            generated: text.unwrap_or(&attempt.transcript.output).replace("\r\n", "\n"),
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

pub(super) fn read_gold(rubric: &Rubric, project: &Project) -> Result<String> {
    let gold =
        read_text(&rubric.gold, &project.show(&rubric.gold), project.settings.max_file_bytes);
    gold.map_err(|problem| problem.note("this is the case's gold document"))
}

impl Running<'_> {
    /// A criterion that the judge could not decide is an error, and never a score of 0.
    pub(super) fn score(&mut self, case: &Case, rubric: &Rubric, ready: &mut Ready) {
        let project = self.project;
        let scorecard = Documents::of(rubric, &ready.attempt, project).and_then(|documents| {
            let findings =
                self.findings(&documents.claims(), ready).into_iter().collect::<Result<_>>()?;
            let generated = match (&case.document, &documents.path) {
                (Some(Ok(given)), _) => project.show(given),
                (_, Some(path)) => project.show(&ready.folder.join("artifacts").join(path)),
                (_, None) => "the agent's last message".to_owned(),
            };
            self.current().document = documents.path;
            Ok(Scorecard::new(&rubric.criteria, findings, generated, project.show(&rubric.gold)))
        });
        let record = self.current();
        match scorecard {
            Ok(scorecard) => {
                record.verdicts.push(scorecard.verdict(&rubric.criteria));
                record.scorecard = Some(scorecard);
            }
            Err(problem) => record.errors.push(Stage::Judge.error(problem)),
        }
    }
}
