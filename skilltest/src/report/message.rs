//! The words for a test that did not pass: what was expected, what was seen, and what to do next.

use std::path::Path;

use crate::attempt::Detail;
use crate::check::{SnapshotDiff, SnapshotState};
use crate::problem::{Location, Problem, count, list, shorten};
use crate::run::{AttemptRecord, Record, Source, Status, TRANSCRIPT_FILE, TriggerRecord};
use crate::settings::{Frontend, Project};

/// Empty for a test that passed. `rerun` is the command that runs this test alone.
pub(crate) fn explain(record: &Record, folder: &Path, rerun: &str, project: &Project) -> String {
    if !matches!(record.status, Status::Failed | Status::Error) {
        return String::new();
    }
    // Where only the snapshot is wrong, an attempt that was allowed to fail is beside the point.
    let telling = if record.awaits_review() && record.has_passed_checks() {
        record.attempts.iter().find(|attempt| attempt.status() == Status::Passed)
    } else {
        record.telling_attempt()
    };
    let mut problems: Vec<(String, Problem)> = Vec::new();
    let mut fail = |problem| problems.push(("failed".to_owned(), problem));
    if let (Some(trigger), Status::Failed) = (&record.trigger, record.status) {
        fail(wrong_rate(record, trigger, telling));
    }
    for verdict in
        telling.iter().flat_map(|attempt| &attempt.verdicts).filter(|verdict| !verdict.passed)
    {
        let source = if verdict.judged { "judge" } else { "seen" };
        fail(stated(&verdict.text, verdict.location.as_ref()).notes(
            (!verdict.evidence.is_empty()).then(|| format!("{source}: {}", verdict.evidence)),
        ));
    }
    if let Some(snapshot) = record.snapshot.as_ref().filter(|_| record.awaits_review()) {
        let is_alone = record.has_passed_checks();
        problems.push(("review".to_owned(), review(snapshot, is_alone, project.frontend)));
    }
    problems.extend(
        record
            .errors()
            .iter()
            .map(|error| (format!("error ({})", error.stage), error.problem.clone())),
    );

    if let Some((_, last)) = problems.last_mut() {
        last.notes.extend(record.repeats());
        last.notes.extend(
            telling.map(|attempt| notes(record, attempt, folder, project)).unwrap_or_default(),
        );
        last.notes.push(format!("rerun: {rerun}"));
    }
    let problems: Vec<String> =
        problems.iter().map(|(label, problem)| format!("{label}: {problem}")).collect();
    problems.join("\n")
}

fn wrong_rate(
    record: &Record,
    trigger: &TriggerRecord,
    attempt: Option<&AttemptRecord>,
) -> Problem {
    let (should, bound) =
        if trigger.should_trigger { ("should", "at least") } else { ("should not", "under") };
    let query = shorten(record.prompt.as_deref().unwrap_or_default(), 200);
    let others: Vec<&String> = attempt
        .iter()
        .flat_map(|a| &a.skills_loaded)
        .filter(|skill| *skill != record.staged_name())
        .collect();
    let said = attempt.filter(|attempt| trigger.should_trigger && !attempt.output.is_empty());
    stated(&format!("`{query}` {should} load the skill"), trigger.location.as_ref())
        .note(format!(
            "seen: it did in {} of {}, and the rate must be {bound} {}",
            trigger.triggers,
            count(trigger.runs as usize, "attempt"),
            trigger.threshold
        ))
        .notes((!others.is_empty()).then(|| format!("the agent loaded {}", list(others))))
        .notes(
            said.map(|attempt| format!("the agent said: {}", shorten(attempt.output.trim(), 200))),
        )
}

fn notes(
    record: &Record,
    attempt: &AttemptRecord,
    folder: &Path,
    project: &Project,
) -> Vec<String> {
    let mut notes = [&attempt.warnings[..], &attempt.caveats].concat();
    if attempt.agent.is_none() {
        notes.extend(
            (!attempt.ranking.is_empty())
                .then(|| format!("ranking:\n{}", attempt.ranking.join("\n"))),
        );
        return notes;
    }
    let passed = attempt.verdicts.iter().filter(|verdict| verdict.passed).count();
    if passed < attempt.verdicts.len() {
        if !attempt.skills_loaded.contains(&record.skill) && attempt.detail >= Detail::Loads {
            notes.push("the agent never loaded the skill".to_owned());
        }
        notes.push(format!("{passed} of {} passed", count(attempt.verdicts.len(), "check")));
    }
    if attempt.source == Source::Replayed && attempt.errors.is_empty() {
        notes.push(
            "this attempt was replayed; with `recordings` at `refresh` the agent tries anew"
                .to_owned(),
        );
    }
    let transcript =
        attempt.folder.as_ref().map(|attempt| folder.join(attempt).join(TRANSCRIPT_FILE));
    notes.extend(
        transcript.map(|transcript| format!("transcript: {}", project.show_from_here(&transcript))),
    );
    notes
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
    let problem = Problem::new(match snapshot.state {
        SnapshotState::New if is_alone => {
            format!("nothing failed; the new snapshot `{}` only awaits review", snapshot.file)
        }
        SnapshotState::New => format!("the new snapshot `{}` awaits review", snapshot.file),
        _ => format!("the snapshot `{}` has changed", snapshot.file),
    });
    // Under Cargo, insta has printed the diff.
    problem.notes((frontend == Frontend::Command).then(|| snapshot.diff.clone())).note(next)
}
