//! Runs a case on its skill's baseline too.

mod git;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::eval::Body;
use super::runner::{Runner, Running};
use crate::problem::{Problem, Result};
use crate::run::{BaselineRecord, Stage, TestError};
use crate::settings::Baseline;
use crate::suite::{Case, Skill, Test, Variant};

/// Each skill at the baseline's revision, by its folder.
#[derive(Default)]
pub(super) struct Checkouts(Mutex<HashMap<PathBuf, Result<git::Checkout>>>);

impl Runner {
    pub(super) fn has_baseline(&self, test: &Test) -> bool {
        let is_case = test.case().is_some_and(|case| case.needs_agent() && case.has_checks())
            && !test.skill.is_absent();
        self.project.settings.baseline != Baseline::None && is_case && test.variant.is_none()
    }

    /// `test` on the baseline, and what to call that.
    pub(super) fn baseline(&self, test: &Test) -> Result<Option<(Test, String)>> {
        let (variant, against) = match &self.project.settings.baseline {
            _ if !self.has_baseline(test) => return Ok(None),
            Baseline::None | Baseline::Without => (Variant::Without, "no skill".to_owned()),
            Baseline::Folder(folder) => (
                Variant::Old { skill: self.version_in(folder, &test.skill)?, recordings: None },
                format!("`{}`", self.project.show(folder)),
            ),
            Baseline::Revision(name) => {
                let mut checkouts = self.checkouts.0.lock().unwrap_or_else(PoisonError::into_inner);
                let checkout = checkouts
                    .entry(test.skill.folder.clone())
                    .or_insert_with(|| git::check_out(name, &test.skill, &self.project));
                match checkout.as_ref().map_err(Problem::clone)?.variant.clone() {
                    Variant::Without => (Variant::Without, format!("no skill, as at `{name}`")),
                    old => (old, format!("`{name}`")),
                }
            }
        };
        Ok(Some((test.on(variant), against)))
    }

    /// `folder` is a copy of the project, a folder of skills, or one skill.
    fn version_in(&self, folder: &Path, skill: &Skill) -> Result<PathBuf> {
        let below = [
            skill.folder.strip_prefix(&self.project.root).ok(),
            skill.folder.file_name().map(Path::new),
        ];
        let is_meant = |old: &Skill| {
            old.name == skill.name
                || self.catalogue.chosen().filter(|other| other.folder != old.folder).count() == 1
        };
        let places =
            below.into_iter().flatten().map(|below| folder.join(below)).chain([folder.to_owned()]);
        let mut versions = places
            .filter_map(|place| Skill::in_folder(&dunce::canonicalize(place).ok()?, &self.project));
        versions.find(is_meant).map(|old| old.folder).ok_or_else(|| {
            Problem::new(format!(
                "the baseline `{}` has no skill `{}`",
                self.project.show(folder),
                skill.name
            ))
            .note("to compare one skill, give its path")
        })
    }
}

impl Running<'_> {
    /// What goes wrong with its attempts stays out of the test's own outcome.
    pub(super) fn compare(&mut self, case: &Case, body: Option<Body<'_>>) -> Result<(), TestError> {
        let baseline =
            self.runner.baseline(self.test).map_err(|problem| Stage::Staging.error(problem))?;
        let Some((test, against)) = baseline else { return Ok(()) };
        let mut arm = Running::new(self.runner, &test, self.folder);
        arm.repeat(case, body, true)?;
        self.record.spent += arm.record.spent;
        self.record.saved += arm.record.saved;
        self.record.baseline = Some(BaselineRecord {
            against,
            arm: test.variant.as_ref().map(Variant::name).unwrap_or_default(),
            attempts: arm.record.attempts,
        });
        Ok(())
    }
}
