//! Runs a skill's lint test.

use super::runner::Running;
use crate::check::{Lint, Verdict};
use crate::problem::Problem;
use crate::run::{AttemptRecord, Status};
use crate::settings::LintMode;

impl Running<'_> {
    pub(super) fn lint(&mut self) -> Status {
        let Lint { mut errors, mut warnings } = Lint::of(
            &self.test.skill,
            &self.runner.catalogue.neighbours(&self.test.skill),
            self.project,
        );
        if self.project.settings.lint == LintMode::Strict {
            errors.append(&mut warnings);
        }
        let verdict = |problem: Problem| Verdict {
            text: problem.message,
            passed: false,
            evidence: problem
                .location
                .iter()
                .filter_map(|at| at.excerpt.clone())
                .chain(problem.notes)
                .collect::<Vec<_>>()
                .join("\n"),
            location: problem.location.map(|at| *at),
            ..Verdict::default()
        };
        let warning = |problem: &Problem| {
            problem
                .location
                .iter()
                .fold(problem.message.clone(), |message, at| format!("{at}: {message}"))
        };
        let record = AttemptRecord {
            number: 1,
            verdicts: errors.into_iter().map(verdict).collect(),
            warnings: warnings.iter().map(warning).collect(),
            ..AttemptRecord::default()
        };
        let status = record.status();
        self.record.attempts.push(record);
        status
    }
}
