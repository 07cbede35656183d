//! Tells the failures that are new although the baseline has them too. Only the skill is old in that
//! arm: it gets today's checks, inputs and other skills, and what is wrong with those is no excuse.

use std::fs;
use std::path::{Path, PathBuf};

use super::claims::Checklist;
use super::context::Context;
use super::scope::Scope;
use crate::recording::{Recording, TestResult, digest_of_named_files};
use crate::run::{Record, rates_of};
use crate::settings::Baseline;
use crate::suite::{Case, Check, Test, Variant, cases_in};

/// Notes which of the checks that fail in `record` are new. `old` is its test on the baseline.
pub(super) fn note(Scope { test, context, .. }: Scope<'_>, record: &mut Record, old: &Test) {
    let mut failing = rates_of(&record.attempts);
    failing.retain(|check| !check.holds());
    let has_failed = !record.has_passed_checks();
    let Some(baseline) = record.baseline.as_mut().filter(|_| !failing.is_empty()) else { return };
    let stored = stored_result(test, old, context).unwrap_or_default();
    let (broken, others): (Vec<String>, Vec<String>) = failing
        .into_iter()
        .map(|rate| rate.check)
        .partition(|check| (stored.passed && has_failed) || stored.holds(check) == Some(true));
    baseline.new_checks = broken;
    if !others.is_empty() {
        baseline.new_checks.extend(new_among(others, old, context));
    }
}

/// What `test` came to in the baseline's own time.
fn stored_result(test: &Test, old: &Test, context: &Context) -> Option<TestResult> {
    Recording::load(&earlier(&context.store.path(test, 1), old, context)?, "").ok()??.result
}

/// Those of `checks` that the baseline's suite did not have, or had with another rule.
fn new_among(mut checks: Vec<String>, test: &Test, context: &Context) -> Vec<String> {
    let (project, baseline) = (context.project(), &context.settings.run.baseline);
    let declaring = project.root.join(test.origin.file());
    let suite = test.suite.as_ref().unwrap_or(&declaring);
    // A revision is sure to have all of its suites. A copy of a skill may have been made without any.
    let keeps_suites = |old: &PathBuf| old.parent().is_some_and(Path::exists);
    let Some(old_suite) = earlier(suite, test, context).filter(keeps_suites) else {
        return if matches!(baseline, Baseline::Revision(_)) { checks } else { Vec::new() };
    };
    let cases = cases_in(&old_suite, project);
    let same = test.case().and_then(|case| {
        let before_renaming = || {
            let today = cases_in(suite, project);
            let is_gone = |old: &Case| today.iter().all(|case| case.id != old.id);
            cases.iter().find(|old| old.prompt() == case.prompt() && is_gone(old))
        };
        Some([case, cases.iter().find(|old| old.id == case.id).or_else(before_renaming)?])
    });
    let Some(both) = same else {
        // A case in Rust cannot be read, so it is the same only if its whole file is.
        let old = earlier(&declaring, test, context).and_then(|old| fs::read(old).ok());
        return if old.is_some() && old == fs::read(&declaring).ok() { Vec::new() } else { checks };
    };
    let [now, then] = both.map(|Case { grading, .. }| Checklist::new(grading, &[], &test.origin));
    let meaning = |check: &Check| {
        let files = check.rule.command().map(digest_of_named_files).unwrap_or_default();
        (check.title(), check.rule.digest_with(check.negated, &files))
    };
    let then = Vec::from_iter(then.checks.iter().map(meaning));
    checks.retain(|failing| {
        now.named().any(|(name, check)| name == *failing && !then.contains(&meaning(check)))
    });
    checks
}

/// Where the baseline would have `file`.
fn earlier(file: &Path, test: &Test, context: &Context) -> Option<PathBuf> {
    let Some(Variant::Old { skill, .. }) = &test.variant else { return None };
    match (file.strip_prefix(&test.skill.folder), &context.settings.run.baseline) {
        (Ok(below), _) => Some(skill.join(below)),
        (_, Baseline::Revision(name)) => {
            Some(context.checkouts.folder(name, file.parent()?)?.join(file.file_name()?))
        }
        (_, Baseline::Folder(copy)) => {
            let (copy, root) = (dunce::canonicalize(copy).ok()?, &context.project().root);
            let in_copy = |path: &Path| Some(copy.join(path.strip_prefix(root).ok()?));
            // Otherwise the folder is no copy of the project, and holds only skills.
            in_copy(file).filter(|_| in_copy(&test.skill.folder).as_ref() == Some(skill))
        }
        _ => None,
    }
}
