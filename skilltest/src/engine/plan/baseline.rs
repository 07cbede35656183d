//! Finds the version of a skill that its cases are compared with.

use std::path::{Path, PathBuf};

use crate::engine::context::Context;
use crate::problem::{Problem, Result};
use crate::settings::{Baseline, FailOn, RunSettings};
use crate::suite::{Skill, Task, Test, Variant};

/// Whether `test` is a case that runs on the baseline in every run, even if it passes.
pub(crate) fn has_baseline(test: &Test, run: &RunSettings) -> bool {
    let is_case = test.case().is_some_and(|case| {
        let runs_once = case.grading.body.as_ref().is_some_and(|body| body.runs_once);
        case.needs_agent() && case.grading.has_checks() && !runs_once
    });
    // A group of skills has no versions, so it can only be left out or run on another model.
    let is_comparable = !test.skill.is_absent()
        || (test.skill.is_group()
            && matches!(run.baseline, Baseline::Without | Baseline::Model(_)));
    run.baseline != Baseline::None && is_comparable && is_case && test.variant.is_none()
}

/// A test as it runs on the baseline.
pub(crate) struct BaselineTest {
    pub test: Test,
    /// What the baseline is, in words.
    pub against: String,
}

/// Whether a failure of `test` fails the run only once it is confirmed as a regression.
pub(crate) fn confirms_failures(test: &Test, run: &RunSettings) -> bool {
    let is_comparable = match test.task {
        Task::Trigger(_) => test.variant.is_none(),
        _ => has_baseline(test, run),
    };
    // Only an earlier version can excuse a failure, and the no-skill baseline is not one.
    let is_earlier = !matches!(run.baseline, Baseline::None | Baseline::Without);
    run.fail_on == FailOn::New
        && is_earlier
        && is_comparable
        && !test.skill.is_absent()
        && !test.is_expected_to_fail()
}

/// `test` as it runs on the baseline, if it has one. A trigger has one only to confirm a failure.
pub(crate) fn baseline_of(test: &Test, context: &Context) -> Result<Option<BaselineTest>> {
    let run = &context.settings.run;
    let (variant, against) = match &run.baseline {
        _ if !has_baseline(test, run) && !confirms_failures(test, run) => return Ok(None),
        Baseline::None | Baseline::Without => (Variant::Without, "no skill".to_owned()),
        Baseline::Model(model) => (Variant::Model(model.clone()), format!("the model `{model}`")),
        Baseline::Folder(folder) => (
            Variant::Old { skill: version_in(folder, &test.skill, context)?, recordings: None },
            format!("`{}`", context.project().show(folder)),
        ),
        Baseline::Revision(name) => {
            match context.checkouts.variant(name, &test.skill, context.project())? {
                Variant::Without if test.case().is_none() => return Ok(None),
                Variant::Without => (Variant::Without, format!("no skill, as at `{name}`")),
                old => (old, format!("`{name}`")),
            }
        }
    };
    Ok(Some(BaselineTest { test: test.on(variant), against }))
}

/// Finds the old `skill` in `folder`: a copy of the project, a folder of skills, or one skill.
fn version_in(folder: &Path, skill: &Skill, context: &Context) -> Result<PathBuf> {
    let below = [
        skill.folder.strip_prefix(&context.project().root).ok(),
        skill.folder.file_name().map(Path::new),
    ];
    let is_meant = |old: &Skill| {
        old.name == skill.name
            || context.catalogue.chosen().filter(|other| other.folder != old.folder).count() == 1
    };
    let places =
        below.into_iter().flatten().map(|below| folder.join(below)).chain([folder.to_owned()]);
    let mut versions = places
        .filter_map(|place| Skill::in_folder(&dunce::canonicalize(place).ok()?, context.project()));
    versions.find(is_meant).map(|old| old.folder).ok_or_else(|| {
        Problem::new(format!(
            "the baseline `{}` has no skill `{}`",
            context.project().show(folder),
            skill.name
        ))
        .note("to compare one skill, give its path")
    })
}
