//! Keeps a test's result in its recording, where `diff` and `history` find it.

use std::borrow::Cow;
use std::sync::Arc;

use super::claims::Checklist;
use super::context::Context;
use super::plan::plan;
use super::scope::Scope;
use super::trigger::is_hit;
use super::turn;
use crate::attempt::Inputs;
use crate::check::RuleChecker;
use crate::problem::Result;
use crate::recording::{CheckRate, Recording, Storage, TestResult};
use crate::run::Record;
use crate::settings::RecordingMode;
use crate::suite::{Check, Rule, Task, Test};

/// A recording of format 1 is left alone, until it has to be written anyway.
pub(super) fn store(Scope { test, context, .. }: Scope<'_>, record: &Record) -> Result<()> {
    let Some(first) =
        record.attempts.iter().find(|attempt| attempt.number == 1 && attempt.agent.is_some())
    else {
        return Ok(());
    };
    let may_write =
        matches!(context.settings.run.recordings, RecordingMode::Auto | RecordingMode::Refresh)
            && context.regrade.is_none();
    let is_its_own = test.variant.is_none() && test.shared_as().is_none();
    let is_left_alone =
        first.is_from_format_1 && !first.was_judged_live && first.recorded_result.is_none();
    if !may_write
        || !is_its_own
        || is_left_alone
        || !record.status.is_decided()
        || !first.errors.is_empty()
    {
        return Ok(());
    }
    let (project, path) = (context.project(), context.store.path(test, 1));
    let result = Some(record.clone().masked().result());
    if result == first.recorded_result {
        return Ok(());
    }
    let _turn = turn::wait(&path, project)?;
    let Some(mut recording) = Recording::load(&path, &project.show(&path))? else { return Ok(()) };
    recording.result = result;
    recording.save(&path, Storage::Project(&Inputs::default())).map(drop)
}

/// A recording from before results were kept is given the one that today's checks come to.
pub(crate) fn with_result<'r>(
    recording: &'r Recording,
    test: &Test,
    context: &Context,
) -> Cow<'r, Recording> {
    let mut recording = Cow::Borrowed(recording);
    if recording.result.is_none() {
        recording.to_mut().result = result_by_todays_checks(&recording, test, context);
    }
    recording
}

/// It runs no command and asks no judge, and leaves out the checks that would need one.
fn result_by_todays_checks(
    recording: &Recording,
    test: &Test,
    context: &Context,
) -> Option<TestResult> {
    if let Task::Trigger(trigger) = &test.task {
        let is_hit =
            is_hit(&recording.transcript, trigger, &test.skill, &context.catalogue).ok()?;
        return Some(TestResult::of_trigger(
            trigger.should_trigger,
            is_hit == trigger.should_trigger,
        ));
    }
    let (plan, mut recording) =
        (plan(Scope { test, context, rerun: None }).ok()?, recording.clone());
    let is_whole = recording.fetch(&plan.inputs).is_ok();
    let attempt = Arc::new(recording.attempt(&plan.inputs));
    let decide = |(name, check): (String, &Check)| {
        let passed = if matches!(check.rule, Rule::Prose) {
            recording
                .verdicts
                .iter()
                .find(|verdict| {
                    verdict.is_on(&check.text) && verdict.after_turn == check.after_turn
                })?
                .passed
        } else {
            let attempt = attempt
                .after_turn(check.after_turn)
                .ok()
                .filter(|_| is_whole && check.rule.command().is_none())?;
            RuleChecker::new(&attempt, &test.skill, plan.job.timeout, &context.host)
                .examine(check, &recording.real_results, "")?
                .ok()?
                .passed
        };
        Some(CheckRate::once(name, passed))
    };
    let checklist = Checklist::new(&test.case()?.grading, &[], &test.origin);
    let checks = Vec::from_iter(
        checklist.named().filter(|(_, check)| !check.weight.is_bonus()).filter_map(decide),
    );
    Some(TestResult { passed: checks.iter().all(CheckRate::holds), checks })
}
