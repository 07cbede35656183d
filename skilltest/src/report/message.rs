//! The message of a test that did not pass: what was expected, what was seen, and what to do next.

use std::path::Path;

use regex::Regex;

use crate::attempt::Detail;
use crate::check::{SnapshotDiff, SnapshotState, Verdict};
use crate::problem::{Location, Problem, count, list, shorten};
use crate::run::{AttemptRecord, Record, Source, Stage, Status, TRANSCRIPT_FILE, TriggerRecord};
use crate::settings::{Frontend, Project, RecordingMode, Settings};
use crate::suite::Kind;
use crate::tally::{CheckChange, Trend};

/// Empty for a test that passed. `rerun` is the command that runs this test alone.
pub(crate) fn explain(record: &Record, folder: &Path, rerun: &str, settings: &Settings) -> String {
    let project = &settings.project;
    if !matches!(record.status, Status::Failed | Status::Error) {
        return String::new();
    }
    // If only the snapshot is wrong, show a passing attempt: a failure that was tolerated is not the cause.
    let attempt = if record.awaits_review() && record.has_passed_checks() {
        record.attempts.iter().find(|attempt| attempt.status() == Status::Passed)
    } else {
        record.representative_attempt()
    };
    let mut problems: Vec<(String, Problem)> = Vec::new();
    if record.is_unexpected_pass {
        let problem = Problem::new("it is marked `expect_failure`, and it passed")
            .at(Location::file(&record.file));
        return format!(
            "failed: {}",
            problem.note("remove the mark").note(format!("rerun: {rerun}"))
        );
    }
    problems.extend(
        record
            .known_failure
            .as_ref()
            .map(|reason| ("known failure".to_owned(), Problem::new(reason))),
    );
    problems.extend(check_changes(record));
    if let (Some(trigger), Status::Failed) = (&record.trigger, record.status) {
        problems.push(("failed".to_owned(), wrong_rate(record, trigger, attempt)));
    }
    let verdicts = attempt.map_or(&[][..], |attempt| &attempt.verdicts);
    for verdict in verdicts.iter().filter(|verdict| !verdict.passed) {
        let Verdict { text, evidence, location, .. } = verdict;
        let expected = expectation(text, record.kind);
        let source = if verdict.judged { "judge" } else { "seen" };
        let evidence = verdict
            .persons_word()
            .into_iter()
            .chain((!evidence.is_empty()).then(|| format!("{source}: {evidence}")));
        let label = if verdict.is_bonus() { "missed (bonus)" } else { "failed" };
        problems.push((label.to_owned(), stated(&expected, location.as_ref()).notes(evidence)));
    }
    if let Some(snapshot) = record.snapshot.as_ref().filter(|_| record.awaits_review()) {
        let is_alone = record.has_passed_checks();
        problems.push(("review".to_owned(), review(snapshot, is_alone, project.frontend)));
    }
    for error in record.errors() {
        // An error in the comparison comes first, since it leaves open whether the failures are only luck.
        let at = if error.stage == Stage::Comparison { 0 } else { problems.len() };
        problems.insert(at, (format!("error ({})", error.stage), error.problem.clone()));
    }

    if let Some((_, last)) = problems.last_mut() {
        last.notes.extend(record.repeats());
        if let Some(attempt) = attempt {
            last.notes.extend(notes(record, attempt, folder, project));
        }
        // A failure is recorded, so `rerun` alone would only replay it.
        let is_recorded = settings.run.recordings != RecordingMode::Off
            && attempt.is_some_and(|attempt| attempt.agent.is_some());
        if is_recorded
            && record.status == Status::Failed
            && !(record.awaits_review() && record.has_passed_checks())
        {
            last.notes.push(format!(
                "try again: {}",
                with_mode(rerun, RecordingMode::Refresh, project.frontend)
            ));
        }
        last.notes.push(format!("rerun: {rerun}"));
    }
    Vec::from_iter(problems.iter().map(|(label, problem)| format!("{label}: {problem}"))).join("\n")
}

/// The checks that have done worse than on an earlier version, each with its label.
fn check_changes(record: &Record) -> Vec<(String, Problem)> {
    let mut changes = record.check_changes();
    changes.retain(|_| record.baseline.as_ref().is_some_and(|baseline| !baseline.is_without()));
    changes.sort_by_key(|check| check.trend);
    let problem = |check: CheckChange| {
        let label = match check.trend {
            Trend::Regressed => "regressed",
            Trend::Unconfirmed => "not confirmed",
            Trend::Flaky => "flaky",
            Trend::New | Trend::Fixed | Trend::MaybeFixed | Trend::Same => return None,
        };
        Some((
            label.to_owned(),
            Problem::new(format!("{} ({})", shorten(&check.title, 200), check.counts())),
        ))
    };
    changes.into_iter().filter_map(problem).collect()
}

/// The command `rerun`, with `recordings` set to `mode`.
pub(crate) fn with_mode(rerun: &str, mode: RecordingMode, frontend: Frontend) -> String {
    match frontend {
        Frontend::Cargo => format!("SKILLTEST_RECORDINGS={mode} {rerun}"),
        Frontend::Command => {
            let earlier = Regex::new(r" --recordings[ =]\w+").expect("it is valid");
            format!("{} --recordings {mode}", earlier.replace_all(rerun, ""))
        }
    }
}

fn wrong_rate(
    record: &Record,
    trigger: &TriggerRecord,
    attempt: Option<&AttemptRecord>,
) -> Problem {
    let (should, bound) =
        if trigger.should_trigger { ("should", "at least") } else { ("should not", "under") };
    let query = shorten(record.prompt.as_deref().unwrap_or_default(), 200);
    let TriggerRecord { triggers, runs, threshold, .. } = *trigger;
    let runs = count(runs as usize, "attempt");
    let problem = stated(&format!("`{query}` {should} load the skill"), trigger.location.as_ref())
        .note(format!(
            "seen: it did in {triggers} of {runs}, and the rate must be {bound} {threshold}"
        ));
    let Some(attempt @ AttemptRecord { skills_loaded, .. }) = attempt else { return problem };
    let others = list(skills_loaded.iter().filter(|skill| *skill != record.staged_name()));

    problem
        .notes((!others.is_empty()).then(|| format!("the agent loaded {others}")))
        .notes(answer(attempt).filter(|_| trigger.should_trigger))
}

fn notes(record: &Record, attempt: &AttemptRecord, run: &Path, project: &Project) -> Vec<String> {
    let mut notes = [&attempt.warnings[..], &attempt.caveats].concat();
    if attempt.agent.is_none() {
        if !attempt.ranking.is_empty() {
            notes.push(format!("ranking:\n{}", attempt.ranking.join("\n")));
        }
        return notes;
    }
    let passed = attempt.verdicts.iter().filter(|verdict| verdict.passed).count();
    if passed < attempt.verdicts.len() {
        // Show the agent's answer, since the judge, unlike a rule, may not quote what it saw.
        if attempt.verdicts.iter().any(|verdict| verdict.judged && !verdict.passed) {
            notes.extend(answer(attempt));
        }
        let is_said = attempt.verdicts.iter().any(|v| v.is_about_loading && !v.passed);
        if !attempt.skills_loaded.contains(record.staged_name())
            && attempt.detail >= Detail::Loads
            && !is_said
        {
            notes.push("the agent never loaded the skill".to_owned());
        }
        notes.push(format!("{passed} of {} passed", count(attempt.verdicts.len(), "check")));
        notes.extend(attempt.score_in_words());
    }
    notes.extend(
        attempt
            .model
            .as_ref()
            .filter(|_| attempt.errors.is_empty())
            .map(|model| format!("model: {model}")),
    );
    if attempt.source == Source::Replayed && attempt.errors.is_empty() {
        notes.push("this attempt was replayed".to_owned());
    }
    if let Some(folder) = &attempt.folder {
        let transcript = run.join(folder).join(TRANSCRIPT_FILE);
        notes.push(format!("transcript: {}", project.show_from_here(&transcript)));
    }
    notes
}

fn answer(attempt: &AttemptRecord) -> Option<String> {
    let output = attempt.output.trim();
    (!output.is_empty()).then(|| format!("the agent said: {}", shorten(output, 200)))
}

/// Words `claim` as an expectation, since after "failed" it would read as what happened. The text of a
/// lint or a gate does say what happened, so it stays as it is.
fn expectation(claim: &str, kind: Kind) -> String {
    match kind {
        Kind::Lint | Kind::Gate => claim.to_owned(),
        _ if claim.starts_with(char::is_uppercase) => format!("expected “{claim}”"),
        _ if claim.starts_with("after turn ") => format!("expected {claim}"),
        _ => format!("expected that {claim}"),
    }
}

/// A claim and where it was written. An excerpt would only repeat the claim.
fn stated(claim: &str, location: Option<&Location>) -> Problem {
    let location = location.map(|at| Box::new(Location { excerpt: None, ..at.clone() }));
    Problem { location, ..Problem::new(claim) }
}

fn review(snapshot: &SnapshotDiff, is_alone: bool, frontend: Frontend) -> Problem {
    let next = match frontend {
        Frontend::Cargo => "review it with `cargo insta review`",
        Frontend::Command => "if it is right, run `skilltest accept`",
    };
    let SnapshotDiff { file, state, .. } = snapshot;
    let problem = Problem::new(match state {
        SnapshotState::New if is_alone => {
            format!("nothing failed; the new snapshot `{file}` only awaits review")
        }
        SnapshotState::New => format!("the new snapshot `{file}` awaits review"),
        _ => format!("the snapshot `{file}` has changed"),
    });
    problem.note(&snapshot.diff).note(next)
}
