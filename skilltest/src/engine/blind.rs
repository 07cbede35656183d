//! The blind comparison of a case's attempts with those on its baseline.

use super::obtain::Ready;
use super::scope::Scope;
use super::turn;
use crate::attempt::{FileEntry, Preference};
use crate::check::prefer;
use crate::files::digest;
use crate::model::{Cost, Meter, Work};
use crate::problem::{Problem, Result};
use crate::recording::{RecordedPreference, Recording};
use crate::run::{Record, RunFolder};
use crate::settings::{RecordingMode, Settings};
use crate::suite::Test;

/// Pairs the attempts by their numbers, and adds the judge's preferences to `record`.
pub(super) fn compare(
    scope: Scope<'_>,
    new: Vec<Option<Ready>>,
    old: &[Option<Ready>],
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

/// How often the judge has yet to be asked about the two.
pub(super) fn calls_needed(
    new: &Recording,
    old: &Recording,
    test: &Test,
    settings: &Settings,
) -> usize {
    if have_same_output(new, old) {
        return 0;
    }
    let known = recorded(new, old, test, settings).map(|at| &new.preferences[at].preference);
    known.unwrap_or(&Preference::default()).orders_left()
}

fn have_same_output(new: &Recording, old: &Recording) -> bool {
    let [new, old] = [new, old].map(|recording| {
        let files = recording.files.outputs();
        let files = files.map(|(path, change)| (path, change.entry().map(FileEntry::digest)));
        (&recording.transcript.output, Vec::from_iter(files))
    });
    new == old
}

/// Which of the preferences in `new` answers today's question. It may lack its second order.
fn recorded(new: &Recording, old: &Recording, test: &Test, settings: &Settings) -> Option<usize> {
    let against = old.identity();
    let fitting = new.preferences.iter().enumerate().filter(|(_, recorded)| {
        recorded.against == against
            && recorded.background == background(test).map(digest)
            && recorded.is_by_chosen_judge(settings)
    });
    fitting.min_by_key(|(_, recorded)| recorded.preference.orders_left()).map(|(at, _)| at)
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
    let (Scope { test, context, .. }, other) = (scope, &old.stored.recording);
    if have_same_output(&new.stored.recording, other) {
        return Ok(Preference::of_equals());
    }
    let is_open = calls_needed(&new.stored.recording, other, test, &context.settings) > 0;
    let _turn = is_open.then(|| turn::for_verdicts(scope, &mut new.stored));
    let mut place = recorded(&new.stored.recording, other, test, &context.settings);
    if let Some(at) = place {
        *saved += new.stored.recording.preferences[at].cost_usd.into();
    }
    loop {
        match place.map(|at| &new.stored.recording.preferences[at].preference) {
            Some(whole) if whole.orders_left() == 0 => return Ok(whole.clone()),
            _ => place = Some(ask(scope, new, old, place, spent, run)?),
        }
    }
}

/// Asks about one order, and saves the answer at once, so that a failure of the other does not waste
/// it. Returns its place among the recorded preferences, where it extends the one at `begun`.
fn ask(
    scope: Scope<'_>,
    new: &mut Ready,
    old: &Ready,
    begun: Option<usize>,
    spent: &mut Cost,
    run: &RunFolder,
) -> Result<usize> {
    let Scope { test, context, .. } = scope;
    if context.settings.run.recordings == RecordingMode::Replay {
        return Err(Problem::new("no comparison of these outputs is recorded")
            .note(scope.hint("record it", RecordingMode::Auto)));
    }
    let judge = context.judge(None)?;
    let ((name, model), recorded) = (judge.identity(), &mut new.stored.recording.preferences);
    // Two orders say something only if one judge has seen both.
    let earlier = begun.map(|at| recorded.remove(at));
    let earlier = earlier.filter(|earlier| (earlier.judge, &earlier.model) == (name, &model));
    let (so_far, paid) = earlier.map_or((Preference::default(), Some(0.0)), |earlier| {
        (earlier.preference, earlier.cost_usd)
    });
    let send = |meter: &Meter<'_>| {
        prefer(&judge, [&new.attempt, &old.attempt], so_far, background(test), &new.folder, meter)
    };
    let (preference, cost) =
        context.budget(&run.path).spend(Work::Judge, judge.estimate(), send)?;
    *spent += cost;
    let place = recorded.len();
    recorded.push(RecordedPreference {
        against: old.stored.recording.identity(),
        background: background(test).map(digest),
        preference: preference?,
        judge: name,
        model,
        cost_usd: paid.zip(cost.dollars()).map(|(first, second)| first + second),
    });
    new.stored.is_unsaved = true;
    new.stored.save(&new.folder, &new.attempt.inputs, context.project()).map(|()| place)
}
