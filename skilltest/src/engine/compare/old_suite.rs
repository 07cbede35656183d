//! Decides which failing checks the baseline can excuse. The baseline runs the old skill with the
//! current checks and inputs, so a fault in those is new even if the baseline fails too.

use std::fs;
use std::path::{Path, PathBuf};

use once_cell::sync::OnceCell;

use crate::engine::context::Context;
use crate::engine::grade::claims::Checklist;
use crate::engine::plan::thresholds::thresholds_of;
use crate::engine::scope::Scope;
use crate::settings::{Baseline, RecordingMode};
use crate::suite::{Case, Task, Test, Variant, tasks_in};
use crate::tally::{Tally, Thresholds};

/// The test's definition and results as the baseline's commit or folder has them.
pub(crate) struct OldSide<'a> {
    /// The test on the baseline.
    scope: Scope<'a>,
    /// The test's tally in the baseline's commit.
    pub committed: Option<Tally>,
    /// The test as the baseline's suite has it. `None` if the whole test is new.
    earlier: OnceCell<Option<Test>>,
}

impl<'a> OldSide<'a> {
    pub fn of(scope: Scope<'a>) -> Self {
        let is_recorded = scope.context.settings.run.recordings != RecordingMode::Off;
        let committed = scope.context.store.committed_tally(scope.test).filter(|_| is_recorded);
        Self { scope, committed, earlier: OnceCell::new() }
    }

    /// The baseline's `tally`, without the checks whose failures in `new` it cannot excuse.
    pub fn applied_to(&self, tally: &Tally, new: &Tally) -> Tally {
        let stands_for = self.committed.as_ref().map(|committed| committed.skill_version.clone());
        let mut tally = Tally { stands_for, ..tally.clone() };
        let is_same_model =
            self.committed.as_ref().is_some_and(|committed| committed.model == tally.model);
        let has_higher_bar =
            !new.passes(self.thresholds(self.scope.test)) && self.has_higher_bar(&tally);
        tally.checks.retain(|check| {
            let is_failing = new.results_of(check).is_some_and(|now| !now.rate().is_full());
            let is_new = || match self
                .committed
                .as_ref()
                .and_then(|committed| committed.results_of(check))
            {
                // The old skill passed this check then and fails it now, so the test has changed.
                Some(then) => is_same_model && then.rate().is_full() && check.rate().hits == 0,
                None => self.is_added(&check.key),
            };
            !(is_failing && (has_higher_bar || is_new()))
        });
        tally
    }

    /// Whether the old skill's `tally` passes by the baseline's thresholds, but fails by the
    /// current ones.
    fn has_higher_bar(&self, tally: &Tally) -> bool {
        !tally.passes(self.thresholds(self.scope.test))
            && self.earlier().is_some_and(|earlier| tally.passes(self.thresholds(earlier)))
    }

    /// Whether the check with this `key` is not in the baseline's suite.
    fn is_added(&self, key: &str) -> bool {
        let has_check = |test: &Test| {
            let checklist =
                test.case().map(|case| Checklist::new(&case.grading, &[], &test.origin));
            checklist.is_some_and(|list| list.checks.iter().any(|check| check.key() == key))
        };
        self.earlier().is_none_or(|earlier| has_check(self.scope.test) && !has_check(earlier))
    }

    fn earlier(&self) -> Option<&Test> {
        let read = || Some(Test { task: earlier_task(self.scope)?, ..self.scope.test.clone() });
        self.earlier.get_or_init(read).as_ref()
    }

    fn thresholds(&self, test: &Test) -> Thresholds {
        thresholds_of(Some(test), &self.scope.context.settings.run)
    }
}

/// The test's task in the baseline's suite. `None` if that suite lacks the test.
fn earlier_task(Scope { test, context, .. }: Scope<'_>) -> Option<Task> {
    let (project, baseline) = (context.project(), &context.settings.run.baseline);
    let declaring = project.root.join(test.origin.file());
    let suite = test.suite.as_ref().unwrap_or(&declaring);
    let is_revision =
        matches!((baseline, &test.variant), (Baseline::Revision(_), Some(Variant::Old { .. })));
    // If the suite's folder is missing, the test is new in a revision. But a copied skill may just
    // lack its suites, so there we assume that the test is unchanged.
    let keeps_suites = |old: &PathBuf| old.parent().is_some_and(Path::exists);
    let Some(old_suite) = earlier(suite, test, context).filter(keeps_suites) else {
        return (!is_revision).then(|| test.task.clone());
    };
    let old_tasks = tasks_in(&old_suite, project);
    if let Task::Trigger(now) = &test.task {
        let is_same = |task: &Task| matches!(task, Task::Trigger(old) if (&old.query, old.should_trigger) == (&now.query, now.should_trigger));
        return old_tasks.into_iter().find(is_same);
    }
    let same = same_case(test.case()?, &old_tasks, || tasks_in(suite, project));
    same.cloned().map(Task::Eval).or_else(|| {
        // A case in Rust cannot be parsed, so it counts as unchanged only if its whole file is.
        let old = fs::read(earlier(&declaring, test, context)?).ok()?;
        (old == fs::read(&declaring).ok()?).then(|| test.task.clone())
    })
}

/// The case in `old` with the id of `case`, or else a renamed one: the same prompt, and an id that
/// is not in `today`.
fn same_case<'t>(
    case: &Case,
    old: &'t [Task],
    today: impl FnOnce() -> Vec<Task>,
) -> Option<&'t Case> {
    let cases = || old.iter().filter_map(Task::case);
    cases().find(|old| old.id == case.id).or_else(|| {
        let today = today();
        let is_gone =
            |old: &Case| today.iter().filter_map(Task::case).all(|case| case.id != old.id);
        cases().find(|old| old.prompt() == case.prompt() && is_gone(old))
    })
}

/// The path that `file` has in the baseline, whether or not it exists there.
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
            // Use this path only if the folder is a copy of the whole project.
            in_copy(file).filter(|_| in_copy(&test.skill.folder).as_ref() == Some(skill))
        }
        _ => None,
    }
}
