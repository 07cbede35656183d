//! Finds the version of a skill that its cases are compared with.

use std::path::{Path, PathBuf};

use super::context::Context;
use crate::problem::{Problem, Result};
use crate::settings::{Baseline, RunSettings};
use crate::suite::{Skill, Test, Variant};

pub(super) fn has_baseline(test: &Test, run: &RunSettings) -> bool {
    let is_case = test.case().is_some_and(|case| {
        let runs_once = case.grading.body.as_ref().is_some_and(|body| body.runs_once);
        case.needs_agent() && case.grading.has_checks() && !runs_once
    });
    // A group of skills has no versions, and can only be left out.
    let is_comparable =
        !test.skill.is_absent() || (test.skill.is_group() && run.baseline == Baseline::Without);
    run.baseline != Baseline::None && is_comparable && is_case && test.variant.is_none()
}

/// `test` on the baseline, and what to call that.
pub(super) fn baseline_of(test: &Test, context: &Context) -> Result<Option<(Test, String)>> {
    let (variant, against) = match &context.settings.run.baseline {
        _ if !has_baseline(test, &context.settings.run) => return Ok(None),
        Baseline::None | Baseline::Without => (Variant::Without, "no skill".to_owned()),
        Baseline::Folder(folder) => (
            Variant::Old { skill: version_in(folder, &test.skill, context)?, recordings: None },
            format!("`{}`", context.project().show(folder)),
        ),
        Baseline::Revision(name) => {
            match context.checkouts.variant(name, &test.skill, context.project())? {
                Variant::Without => (Variant::Without, format!("no skill, as at `{name}`")),
                old => (old, format!("`{name}`")),
            }
        }
    };
    Ok(Some((test.on(variant), against)))
}

/// `folder` is a copy of the project, a folder of skills, or one skill.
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
