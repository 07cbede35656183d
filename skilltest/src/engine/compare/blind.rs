//! The blind comparison of a case's attempts with those on its baseline.

use std::sync::Arc;

use crate::attempt::{FileEntry, Preference};
use crate::check::{Judge, prefer};
use crate::engine::ask::{KeyedQuestion, Questions};
use crate::engine::obtain::attempt::ObtainedAttempt;
use crate::engine::scope::Scope;
use crate::files::digest;
use crate::model::{Cost, Meter};
use crate::problem::{Problem, Result};
use crate::recording::{PaidAnswer, Recording, preference_key};
use crate::run::{Record, RunFolder};
use crate::suite::Test;

/// Pairs the attempts by their numbers, and adds the judge's preferences to `record`.
pub(crate) fn add_preferences(
    scope: Scope<'_>,
    new: Vec<Option<ObtainedAttempt>>,
    old: &[Option<ObtainedAttempt>],
    record: &mut Record,
    run: &RunFolder,
) {
    let Record { baseline: Some(baseline), spent, saved, .. } = record else { return };
    for (new, old) in new.into_iter().zip(old) {
        let found = match (new, old) {
            (Some(mut new), Some(old)) => preference(scope, &mut new, old, [spent, saved], run),
            _ => Err(Problem::new("an attempt ended in an error, so it has no output to compare")),
        };
        baseline
            .preferences
            .push(found.map_err(|problem| baseline.uncompared = Some(problem)).ok());
    }
}

/// How many judge calls the comparison still needs. `new.answers` must already be loaded.
pub(crate) fn calls_needed(new: &Recording, old: &Recording, scope: Scope<'_>) -> usize {
    let is_known = |orders: &usize| {
        questions([new, old], *orders, scope.test, &|_| true)
            .open(&new.answers, scope.context)
            .is_empty()
    };
    match have_same_output(new, old) {
        true => 0,
        false => Preference::ORDERS - (1..=Preference::ORDERS).rfind(is_known).unwrap_or(0),
    }
}

fn have_same_output(new: &Recording, old: &Recording) -> bool {
    let [new, old] = [new, old].map(|recording| {
        let files = recording.files.outputs();
        let files = files.map(|(path, change)| (path, change.entry().map(FileEntry::digest)));
        (&recording.transcript.output, Vec::from_iter(files))
    });
    new == old
}

/// The question of which attempt is better, after the judge has seen `pair` in `orders` orders.
fn questions<'a>(
    pair: [&Recording; 2],
    orders: usize,
    test: &Test,
    accepts: &'a dyn Fn(&PaidAnswer) -> bool,
) -> Questions<'a> {
    let [new, old] = pair.map(Recording::identity);
    let key = preference_key([&new, &old], background(test).map(digest).as_deref(), orders);
    let list = vec![KeyedQuestion { keys: vec![key], about: Preference::QUESTION.to_owned() }];
    Questions { list, model: None, accepts }
}

fn background(test: &Test) -> Option<&str> {
    test.case()?.grading.expected_output.as_deref()
}

/// The judge's preference. Each order is stored as its own answer, so that a failure of the second
/// does not waste the first.
fn preference(
    scope: Scope<'_>,
    new: &mut ObtainedAttempt,
    old: &ObtainedAttempt,
    [spent, saved]: [&mut Cost; 2],
    run: &RunFolder,
) -> Result<Preference> {
    if have_same_output(&new.stored.recording, &old.stored.recording) {
        return Ok(Preference::of_equals());
    }
    new.answers.load_others(scope, &mut new.stored.recording.answers);
    let is_whole = calls_needed(&new.stored.recording, &old.stored.recording, scope) == 0;
    // A partial answer is reused only if the current judge gave it, so one judge sees both orders.
    let judge = scope.context.judge(None).ok().map(|judge| judge.identity());
    let accepts =
        |answer: &PaidAnswer| is_whole || judge == Some((answer.judge, answer.model.clone()));
    let (attempt, folder) = (Arc::clone(&new.attempt), new.folder.clone());
    let mut so_far = Preference::default();
    for orders in 1..=Preference::ORDERS {
        let questions =
            questions([&new.stored.recording, &old.stored.recording], orders, scope.test, &accepts);
        let is_open = !questions.open(&new.stored.recording.answers, scope.context).is_empty();
        if is_whole && is_open {
            continue;
        }
        let send = |judge: &Judge, meter: &Meter<'_>, _: &[usize]| {
            vec![prefer(
                judge,
                [&attempt, &old.attempt],
                so_far,
                background(scope.test),
                &folder,
                meter,
            )]
        };
        let unanswered = |_: &[usize]| Problem::new("no comparison of these outputs is recorded");
        let mut answered = new.ask(scope, run, |asker| asker.ask(&questions, unanswered, send));
        *spent += answered.spent.unwrap_or_default();
        *saved += answered.saved;
        so_far = answered.values.remove(0)?;
    }
    Ok(so_far)
}
