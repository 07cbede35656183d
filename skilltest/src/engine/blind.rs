//! The blind comparison of a case's attempts with those on its baseline.

use super::obtain::Ready;
use super::scope::Scope;
use super::turn;
use crate::attempt::{FileEntry, Preference, Winner};
use crate::check::prefer;
use crate::files::digest;
use crate::model::{Cost, Meter, Work};
use crate::problem::{Problem, Result};
use crate::recording::{RecordedPreference, Recording};
use crate::run::{Record, RunFolder};
use crate::settings::{RecordingMode, Settings};
use crate::suite::Test;

/// Pairs the attempts in their order, and adds the judge's preferences to `record`.
pub(super) fn compare(
    scope: Scope<'_>,
    new: Vec<Ready>,
    old: &[Ready],
    record: &mut Record,
    run: &RunFolder,
) {
    let Record { baseline: Some(baseline), spent, saved, .. } = record else { return };
    for (mut new, old) in new.into_iter().zip(old) {
        match preference(scope, &mut new, old, [spent, saved], run) {
            Ok(preference) => baseline.preferences.push(preference),
            Err(problem) => baseline.uncompared = Some(problem),
        }
    }
}

/// The preference that is known without asking the judge, and what it once cost.
pub(super) fn known(
    new: &Recording,
    old: &Recording,
    test: &Test,
    settings: &Settings,
) -> Option<(Preference, Option<f64>)> {
    let delivered = |recording: &Recording| {
        let files = recording
            .files
            .outputs()
            .map(|(path, change)| (path.clone(), change.entry().map(FileEntry::digest)));
        (recording.transcript.output.clone(), Vec::from_iter(files))
    };
    if delivered(new) == delivered(old) {
        return Some((
            Preference {
                winner: Winner::Neither,
                reasons: vec!["The two outputs are the same.".to_owned()],
            },
            Some(0.0),
        ));
    }
    let (against, judging) = (old.identity(), &settings.judging);
    let fits = |recorded: &&RecordedPreference| {
        recorded.against == against
            && recorded.background == background(test).map(digest)
            && judging.judge.is_none_or(|judge| judge == recorded.judge)
            && (judging.judge_model.is_none() || judging.judge_model == recorded.model)
    };
    new.preferences
        .iter()
        .find(fits)
        .map(|recorded| (recorded.preference.clone(), recorded.cost_usd))
}

fn background(test: &Test) -> Option<&str> {
    test.case()?.grading.expected_output.as_deref()
}

fn preference(
    scope: Scope<'_>,
    new: &mut Ready,
    old: &Ready,
    [spent, saved]: [&mut Cost; 2],
    run: &RunFolder,
) -> Result<Preference> {
    let Scope { test, context, .. } = scope;
    let known =
        |new: &Ready| known(&new.stored.recording, &old.stored.recording, test, &context.settings);
    let _turn = known(new).is_none().then(|| turn::for_verdicts(scope, &mut new.stored));
    if let Some((preference, usd)) = known(new) {
        *saved += usd.into();
        return Ok(preference);
    }
    if context.settings.run.recordings == RecordingMode::Replay {
        return Err(Problem::new("no comparison of these outputs is recorded")
            .note(scope.hint("record it", RecordingMode::Auto)));
    }
    let judge = context.judge(None)?;
    let ask = |meter: &Meter<'_>| {
        prefer(&judge, [&new.attempt, &old.attempt], background(test), &new.folder, meter)
    };
    let (preference, cost) = context.budget(&run.path).spend(Work::Judge, judge.estimate(), ask)?;
    *spent += cost;
    let (preference, (judge, model)) = (preference?, judge.identity());
    new.stored.recording.preferences.push(RecordedPreference {
        against: old.stored.recording.identity(),
        background: background(test).map(digest),
        preference: preference.clone(),
        judge,
        model,
        cost_usd: cost.dollars(),
    });
    new.stored.is_unsaved = true;
    new.stored.save(&new.folder, &new.attempt.inputs, context.project()).map(|()| preference)
}
