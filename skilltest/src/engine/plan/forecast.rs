//! Predicts what running a test would take, without running it.

use super::baseline::{baseline_of, confirms_failures};
use super::cautions;
use super::cost::{Need, calls_for_a_verdict, claims_of};
use super::schedule::Schedule;
use super::test_plan::{Plan, plan_for_forecast};
use super::thresholds::thresholds_of;
use crate::attempt::Preference;
use crate::engine::compare::old_suite::OldSide;
use crate::engine::compare::tallies::KnownAttempts;
use crate::engine::compare::{blind, tallies};
use crate::engine::context::Context;
use crate::engine::grade::claims::{Checklist, has_majority};
use crate::engine::grade::rubric::Documents;
use crate::engine::grade::trigger::is_hit;
use crate::engine::kinds::any::reason_to_skip;
use crate::engine::obtain::replay::Action;
use crate::engine::scope::Scope;
use crate::problem::{Problem, Result, count};
use crate::recording::Recording;
use crate::settings::RecordingMode;
use crate::suite::{Case, Task, Test};
use crate::tally::{Tally, compare};

pub(crate) enum Forecast {
    /// Why the test is skipped, and what it would need if the only reason is a missing agent.
    Skipped(Problem, Option<Need>),
    Error(Problem),
    Replayed,
    /// The test needs no agent. Whether it needs the judge is known only once it has run.
    Local {
        may_need_judge: bool,
    },
    Live(Need),
}

pub(crate) fn forecast(test: &Test, context: &Context) -> Forecast {
    if let Some(reason) = reason_to_skip(test, context) {
        let lacks_agent =
            test.needs_agent() && context.agent().is_err_and(|problem| problem == reason);
        return Forecast::Skipped(
            reason,
            lacks_agent.then(|| need_of_all_arms(test, context).ok()).flatten(),
        );
    }
    match &test.task {
        Task::Load(problem) => Forecast::Error(problem.clone()),
        _ if !test.needs_agent() => Forecast::Local { may_need_judge: !claims_of(test).is_empty() },
        _ => match need_of_all_arms(test, context) {
            Ok(Need { attempts: 0, judge_calls: 0, .. }) => Forecast::Replayed,
            need => need
                .and_then(|need| check_means(need, context))
                .map_or_else(Forecast::Error, Forecast::Live),
        },
    }
}

/// Fails if `need` cannot be met: the run only replays, or the agent or the judge is missing.
fn check_means(need: Need, context: &Context) -> Result<Need> {
    let with_why =
        |problem: Problem| Problem::new(format!("{}, and {}", need.why, problem.message));
    if context.settings.run.recordings == RecordingMode::Replay {
        return Err(with_why(Problem::new("`recordings` is `replay`")));
    }
    (need.attempts > 0).then(|| context.agent()).transpose().map_err(with_why)?;
    (need.judge_calls > 0).then(|| context.judge(None)).transpose().map_err(with_why)?;
    Ok(need)
}

fn need_of_all_arms(test: &Test, context: &Context) -> Result<Need> {
    let scope = Scope { test, context, rerun: None };
    let (mut need, new) = need_of(scope)?;
    let confirms = confirms_failures(test, &context.settings.run);
    need.may_confirm = confirms && need.attempts > 0;
    let thresholds = thresholds_of(Some(test), &context.settings.run);
    let new_tally = stored_tally(scope, &new).filter(|_| confirms && need.attempts == 0);
    let is_failing = new_tally.as_ref().is_some_and(|tally| !tally.passes(thresholds));
    let Some(baseline) =
        baseline_of(test, context)?.filter(|_| test.case().is_some() || is_failing)
    else {
        return Ok(need);
    };

    let old_scope = Scope { test: &baseline.test, ..scope };
    let (more, old) = need_of(old_scope)?;
    need += &Need { why: format!("for the baseline, {}", more.why), ..more };
    let calls = |pair: (&Option<Recording>, &Option<Recording>)| match pair {
        _ if !context.settings.run.blind_comparison || test.case().is_none() => 0,
        (Some(new), Some(old)) => blind::calls_needed(new, old, scope),
        _ => Preference::ORDERS,
    };
    let judge_calls = new.iter().zip(&old).map(calls).sum::<usize>() as u32;
    need +=
        &Need { why: "no blind comparison is recorded".to_owned(), judge_calls, ..Need::default() };

    match new_tally.filter(|_| is_failing).map(|new| (stored_tally(old_scope, &old), new)) {
        Some((Some(old), new)) => {
            let old = OldSide::of(old_scope).applied_to(&old, &new);
            let attempts = compare(Some(&old), &new, thresholds, &|| context.count_tests())
                .attempts_to_confirm;
            let why = "a possible regression is not confirmed".to_owned();
            need += &Need { why, ..Need::of_attempts(attempts, test, &context.settings) };
        }
        Some((None, _)) => need.may_confirm = true,
        None => {}
    }
    Ok(need)
}

/// The stored tally of the version on which `recordings` were made, if there is one.
fn stored_tally(scope: Scope<'_>, recordings: &[Option<Recording>]) -> Option<Tally> {
    let ids = (1..)
        .zip(recordings)
        .filter_map(|(number, recording)| Some((number, recording.as_ref()?.id.clone())));
    tallies::find(
        scope,
        &KnownAttempts { fresh: ids.collect(), stale: Vec::new() },
        &mut Vec::new(),
    )
}

/// What one arm needs, assuming that every live attempt has the expected result. Also returns each
/// attempt's recording, if it has one, with the judge's answers.
fn need_of(scope: Scope<'_>) -> Result<(Need, Vec<Option<Recording>>)> {
    let Scope { test, context, .. } = scope;
    let plan = plan_for_forecast(scope).map_err(|error| error.problem)?;
    let schedule = Schedule::of(&plan);
    let cautions = cautions::of(&plan);
    // Count all of a case's attempts: stopping early needs grading, which may run commands.
    let schedule = if test.case().is_some() { schedule.without_stopping() } else { schedule };
    let mut actions = Vec::new();
    schedule.follow(|_, action| {
        let hit = match (&test.task, &action) {
            (Task::Trigger(trigger), Action::Replay(stored)) => {
                is_hit(&stored.recording.transcript, trigger, &test.skill, &context.catalogue).ok()
            }
            (Task::Trigger(trigger), _) => Some(trigger.should_trigger),
            _ => Some(true),
        };
        actions.push(action);
        hit
    });

    let mut need =
        Need { cautions, spare_attempts: plan.runs - actions.len() as u32, ..Need::default() };
    let mut recordings = Vec::new();
    for action in actions {
        let recording = match action {
            Action::Impossible(problem) => return Err(problem),
            Action::Local => continue,
            Action::Replay(mut stored) => {
                let place = stored.answer_place(scope);
                place.load(scope, &mut stored.recording.answers)?;
                place.load_others(scope, &mut stored.recording.answers);
                Some(stored.recording)
            }
            Action::Live { why, .. } => {
                (need.attempts, need.why) = (need.attempts + 1, why.message);
                None
            }
        };
        let open = open_claims(&plan, recording.as_ref())?;
        need.judge_calls += open.len() as u32 * calls_for_a_verdict(&context.settings);
        let open: usize = open.iter().sum();
        if open > 0 && need.why.is_empty() {
            need.why = format!("no verdict is recorded for {}", count(open, "check"));
        }
        recordings.push(recording);
    }
    Ok((need, recordings))
}

/// The number of claims in each judge call that an attempt still needs.
fn open_claims(plan: &Plan<'_>, recording: Option<&Recording>) -> Result<Vec<usize>> {
    let Scope { test, context, .. } = plan.scope;
    let Some((Case { grading, .. }, recording)) = test.case().zip(recording) else {
        return Ok(claims_of(test));
    };
    let checklist = Checklist::new(grading, &[], &test.origin);
    let documents =
        |rubric| Documents::of(rubric, &recording.attempt(&plan.inputs), &context.settings);
    let documents = grading.rubric.as_ref().map(documents).transpose()?;
    let (identity, accepts) = (recording.identity(), has_majority(&context.settings));
    let calls = checklist.claims().chain(documents.as_ref().map(Documents::claims));
    let open = calls.map(|claims| {
        claims
            .questions(&identity, &context.project().secrets, &accepts)
            .open(&recording.answers, context)
            .len()
    });
    Ok(open.filter(|claims| *claims > 0).collect())
}
