//! Runs a skill's lint test.

use crate::check::{Lint, Verdict, lint_skill};
use crate::problem::Problem;
use crate::run::AttemptRecord;
use crate::suite::{Catalogue, Skill};

pub(super) fn run(skill: &Skill, catalogue: &Catalogue) -> AttemptRecord {
    let Lint { errors, warnings } = lint_skill(
        skill,
        &catalogue.neighbours(skill),
        &catalogue.settings.linting,
        catalogue.project(),
    );
    let verdict = |problem: Problem| Verdict {
        text: problem.message,
        passed: false,
        evidence: problem
            .location
            .as_ref()
            .and_then(|at| at.excerpt.clone())
            .into_iter()
            .chain(problem.notes)
            .collect::<Vec<_>>()
            .join("\n"),
        location: problem.location.map(|at| *at),
        ..Verdict::default()
    };
    let warning = |problem: &Problem| match &problem.location {
        Some(at) => format!("{at}: {}", problem.message),
        None => problem.message.clone(),
    };
    AttemptRecord {
        number: 1,
        verdicts: errors.into_iter().map(verdict).collect(),
        warnings: warnings.iter().map(warning).collect(),
        ..AttemptRecord::default()
    }
}
