//! One test's part of the page.

use std::path::Path;

use askama::Template;

use super::attempt::AttemptView;
use super::html::{diff, percent, prose, render};
use super::size_budget::SizeBudget;
use crate::attempt::Preference;
use crate::check::SnapshotState;
use crate::problem::shorten;
use crate::run::{AttemptRecord, BaselineRecord, BehaviourChange, Record, Status};
use crate::statistics::mean;

#[derive(Template)]
#[template(path = "test.html")]
struct TestView<'a> {
    record: &'a Record,
    /// The word for its outcome, which is also the class that colours it.
    outcome: String,
    prompt: String,
    /// Without the snapshot's diff, which is shown in colour.
    message: String,
    snapshot: String,
    effect: Option<Effect>,
    /// What else differs from the baseline.
    details: Vec<String>,
    rounds: Vec<Round<'a>>,
    /// Markup of our own, to end with.
    ending: &'a str,
}

/// An attempt, and the one of the same number on the baseline.
struct Round<'a> {
    attempts: Vec<AttemptView<'a>>,
    preference: Option<&'a Preference>,
}

/// What the skill, or its edit, does for this case.
struct Effect {
    tone: Status,
    words: String,
}

/// With no `run`, it has only what the record says.
pub(super) fn html(
    record: &Record,
    run: Option<&Path>,
    mut room: SizeBudget,
    ending: &str,
) -> String {
    let full_diff = record.snapshot.as_ref().map_or("", |snapshot| snapshot.diff.trim_end());
    let mut message = record.message.clone();
    if !full_diff.is_empty() {
        message = message.replace(&format!("\n   = {}", full_diff.replace('\n', "\n     ")), "");
    }
    render(&TestView {
        record,
        outcome: outcome(record),
        prompt: room.take_some(record.prompt.as_deref().unwrap_or_default(), 20_000),
        message: room.take_some(&message, 20_000),
        snapshot: room.take_some(full_diff, 50_000),
        effect: record
            .baseline
            .as_ref()
            .filter(|_| record.trigger.is_none())
            .map(|baseline| Effect::of(record, baseline)),
        details: BehaviourChange::of_record(record)
            .map(|change| change.details())
            .unwrap_or_default(),
        rounds: run.map(|run| rounds(record, run, &mut room)).unwrap_or_default(),
        ending,
    })
}

/// A test that fails only for its snapshot asks for a look, and says nothing against the skill.
fn outcome(record: &Record) -> String {
    let is_only_snapshot = record.effective_status() == Status::Failed
        && (record.has_passed_checks() || record.is_failure_expected);
    match record.snapshot.as_ref().filter(|_| is_only_snapshot).map(|snapshot| snapshot.state) {
        Some(SnapshotState::New | SnapshotState::Changed) => "review".to_owned(),
        Some(SnapshotState::Updated) => "accepted".to_owned(),
        _ => record.word(),
    }
}

/// The attempt that explains the outcome comes first.
fn rounds<'a>(record: &'a Record, run: &Path, room: &mut SizeBudget) -> Vec<Round<'a>> {
    let (own, old) = (&record.attempts, record.baseline_attempts());
    let representative = record.representative_attempt().map(|attempt| attempt.number);
    let mut positions = Vec::from_iter(0..own.len().max(old.len()));
    positions.sort_by_key(|at| own.get(*at).map(|attempt| attempt.number) != representative);
    let names = match &record.baseline {
        None => [String::new(), String::new()],
        Some(baseline) if baseline.is_without() => {
            [" with the skill".to_owned(), " without the skill".to_owned()]
        }
        Some(baseline) => [" as the skill is now".to_owned(), format!(" on {}", baseline.against)],
    };
    // A trigger that passed has nothing to explain.
    let is_read =
        *room == SizeBudget::ENDLESS || record.status != Status::Passed || record.trigger.is_none();
    let (mut left, mut rounds) = (own.len() + old.len(), Vec::new());
    for at in positions {
        let mut view = |(attempt, name): (&'a AttemptRecord, &String)| {
            let mut view = AttemptView::new(format!("Attempt {}{name}", attempt.number), attempt);
            view.is_open = rounds.is_empty();
            left -= 1;
            if is_read { room.lend((left + 1).min(3), |room| view.read(run, room)) } else { view }
        };
        let attempts = [own.get(at), old.get(at)]
            .into_iter()
            .zip(&names)
            .filter_map(|(attempt, name)| Some(view((attempt?, name))))
            .collect();
        rounds.push(Round {
            attempts,
            preference: record
                .baseline
                .as_ref()
                .and_then(|baseline| baseline.preferences.get(at)?.as_ref()),
        });
    }
    rounds
}

impl Effect {
    fn of(record: &Record, baseline: &BaselineRecord) -> Self {
        let score = |attempts: &[AttemptRecord]| {
            mean(attempts.iter().filter_map(|attempt| baseline.score(attempt)))
        };
        let Some((new, old)) = score(&record.attempts).zip(score(&baseline.attempts)) else {
            return Self { tone: Status::Skipped, words: "not compared".to_owned() };
        };
        let (tone, word) = match (new - old, baseline.is_without()) {
            (1e-9.., true) => (Status::Passed, "the skill helped"),
            (1e-9.., false) => (Status::Passed, "better"),
            (..-1e-9, true) => (Status::Failed, "the skill hurt"),
            (..-1e-9, false) => (Status::Failed, "worse"),
            _ => (Status::Skipped, "no difference"),
        };
        Self { tone, words: format!("{word}: {:.0}% against {:.0}%", 100.0 * new, 100.0 * old) }
    }
}
