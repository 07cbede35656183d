//! Runs a skill's lint test.

use crate::check::{LintFindings, Verdict, lint_skill};
use crate::problem::Problem;
use crate::run::AttemptRecord;
use crate::suite::{Catalogue, Skill};

pub(crate) fn run(skill: &Skill, catalogue: &Catalogue) -> AttemptRecord {
    let LintFindings { errors, warnings } = lint_skill(
        skill,
        &catalogue.neighbours(skill),
        &catalogue.settings.linting,
        catalogue.project(),
    );
    let verdict = |Problem { message, location, notes }| {
        let excerpt = location.as_ref().and_then(|at| at.excerpt.clone());
        let evidence = Vec::from_iter(excerpt.into_iter().chain(notes)).join("\n");
        Verdict { text: message, evidence, location: location.map(|at| *at), ..Verdict::default() }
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
