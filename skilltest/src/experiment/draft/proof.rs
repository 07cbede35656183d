//! Finds out what drafted cases show about their skill.

use super::proposal::{CheckEffect, ProposedCase};
use crate::engine::{Engine, in_parallel};
use crate::problem::{Problem, Result, count};
use crate::run::Record;
use crate::suite::{Test, Variant};

/// Runs `tests` with the skill and without it, and notes how each check of `cases` did. Returns
/// the errors, each kind once.
pub(super) fn try_checks(
    cases: &mut [ProposedCase],
    tests: &[Test],
    engine: &Engine,
    say: &dyn Fn(&str),
) -> Result<Vec<Problem>> {
    let try_all = |tests: &[Test], arm: &str| -> Result<Vec<Record>> {
        let mut records = Vec::new();
        in_parallel(
            engine.settings.run.workers,
            tests,
            |test| engine.try_out(test),
            |test, record| {
                records.push(record?);
                say(&format!(
                    "tried `{}` {arm} the skill ({} of {})",
                    test.name.id,
                    records.len(),
                    tests.len()
                ));
                Ok(())
            },
        )?;
        Ok(records)
    };
    let with = try_all(tests, "with")?;
    let without =
        try_all(&Vec::from_iter(tests.iter().map(|test| test.on(Variant::Without))), "without")?;
    for test in tests {
        let (Some(case), name) = (test.case(), test.name.to_string()) else { continue };
        let Some(proposed) = cases.iter_mut().find(|proposed| proposed.id == case.id) else {
            continue;
        };
        let [new, old] = [&with, &without]
            .map(|records| records.iter().find(|record| record.name == name)?.tally.as_ref());
        let Some((old, new)) = old.zip(new) else { continue };
        let changes = engine.compare(Some(old), new, Some(test)).checks;
        for (check, own) in case.grading.checks.iter().zip(&mut proposed.checks) {
            own.trial = changes
                .iter()
                .find(|change| change.title == check.title() && change.old.of > 0)
                .cloned();
        }
    }
    let mut errors: Vec<Problem> = Vec::new();
    for (records, arm) in [(&with, "with"), (&without, "without")] {
        for (record, problem) in
            records.iter().filter_map(|record| Some((record, Record::first_problem(record)?)))
        {
            if errors.iter().all(|known| known.message != problem.message) {
                errors.push(problem.note(format!("in `{}`, {arm} the skill", record.name)));
            }
        }
    }
    Ok(errors)
}

pub(super) fn summary(cases: &[ProposedCase]) -> String {
    let all =
        Vec::from_iter(cases.iter().flat_map(|case| &case.checks).map(|check| check.effect()));
    let of = |kinds: &[CheckEffect]| all.iter().filter(|effect| kinds.contains(effect)).count();
    let (telling, weak, failing) = (
        of(&[CheckEffect::OnlyWithSkill]),
        of(&[CheckEffect::EitherWay]),
        of(&[CheckEffect::OnlyWithout, CheckEffect::Never]),
    );
    let untried = match of(&[CheckEffect::Untried]) {
        0 => String::new(),
        untried => format!(", and {untried} could not be tried"),
    };
    format!(
        "Of {}, {telling} passed only with the skill, {weak} passed either way, {failing} failed{untried}. These marks rest on few attempts, and may be luck.",
        count(all.len(), "check")
    )
}
