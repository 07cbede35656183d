//! Gets a finding for each prose check: from the recording where it can, else from the judge.

use std::collections::HashMap;

use super::claims::Claims;
use super::obtain::Ready;
use super::scope::Scope;
use super::turn;
use crate::check::{Finding, Question, Undecided, judge_claims};
use crate::files::digest;
use crate::model::{Cost, Meter, Work};
use crate::problem::{Problem, Result, short_list, shorten};
use crate::recording::judges_variables;
use crate::recording::{RecordedVerdict, Recording};
use crate::run::{RunFolder, Source};
use crate::settings::RecordingMode;

#[derive(Default)]
pub(super) struct Judged {
    /// One for each claim.
    pub findings: Vec<Result<Finding>>,
    pub warnings: Vec<String>,
    /// `None` if the judge was not asked.
    pub spent: Option<Cost>,
    pub saved: Cost,
}

/// New verdicts are saved in the attempt's recording at once, since they were paid for.
pub(super) fn judge(
    claims: &Claims<'_>,
    ready: &mut Ready,
    scope: Scope<'_>,
    run: &RunFolder,
) -> Judged {
    let settings = &scope.context.settings;
    let is_open = !claims.open(&ready.stored.recording, settings).is_empty();
    let _turn = is_open.then(|| turn::for_verdicts(scope, &mut ready.stored));
    let recording = &ready.stored.recording;
    let recorded = Vec::from_iter(
        claims.texts.iter().map(|text| claims.recorded(text, recording, settings).cloned()),
    );
    let saved = recorded.iter().flatten().map(|verdict| verdict.cost_usd.into()).sum();
    let open = claims.open(recording, settings);
    let (mut answers, spent) =
        match (!open.is_empty()).then(|| ask(claims, &open, ready, scope, run)) {
            None => (Vec::new(), None),
            Some(Ok((answers, cost))) => (answers, Some(cost)),
            Some(Err(problem)) => (vec![Err(problem); open.len()], None),
        };
    if answers.iter().any(Result::is_ok) {
        let verdicts = recorded.iter().flatten().chain(answers.iter().flatten()).cloned();
        if let Err(problem) = save(verdicts.collect(), claims, ready, scope) {
            answers.fill(Err(problem));
        }
    }

    let answers: HashMap<&str, Result<RecordedVerdict>> = open.into_iter().zip(answers).collect();
    let finding = |(text, recorded): (&&str, Option<RecordedVerdict>)| {
        let RecordedVerdict { passed, evidence, quote, score, votes, .. } =
            recorded.map_or_else(|| answers[text].clone(), Ok)?;
        Ok(Finding { passed, evidence, quote, score, votes, credit: None })
    };
    let findings = Vec::from_iter(claims.texts.iter().zip(recorded).map(finding));
    let warnings = claims.texts.iter().zip(&findings).filter_map(disagreement).collect();
    Judged { findings, warnings, spent, saved }
}

fn ask(
    claims: &Claims<'_>,
    open: &[&str],
    ready: &Ready,
    scope: Scope<'_>,
    run: &RunFolder,
) -> Result<(Vec<Result<RecordedVerdict>>, Cost)> {
    let context = scope.context;
    let attempt = ready.attempt.after_turn(claims.after_turn)?;
    let question = &Question { attempt: &attempt, brief: claims.brief, claims: open.to_vec() };
    let unrecorded = || {
        Problem::new(format!("no verdict is recorded for {}", short_list(open)))
            .note("the check is new, or its text or the judge changed")
    };
    if context.settings.run.recordings == RecordingMode::Replay
        && context.settings.doubted.is_none()
    {
        return Err(unrecorded().note(scope.hint("record it", RecordingMode::Auto)));
    }
    let judge = context.judge(claims.model).map_err(|no_judge| match ready.source {
        Source::Replayed => unrecorded().note(no_judge.message).notes(no_judge.notes),
        Source::Live => no_judge,
    })?;
    context.tell_of(&judge, run);
    let send = |meter: &Meter<'_>| judge_claims(&judge, question, &ready.folder, meter);
    let (findings, cost) = context.budget(&run.path).spend(Work::Judge, judge.estimate(), send)?;

    let (name, model) = judge.identity();
    let verdict = |(text, finding): (&&str, Result<Finding, Undecided>)| {
        let Finding { passed, evidence, quote, score, votes, .. } = finding?;
        let check = attempt.secrets().text(text).into_owned();
        Ok(RecordedVerdict {
            unmasked_hash: (check != *text).then(|| digest(text)),
            check,
            background: claims.brief.digest(),
            after_turn: claims.after_turn,
            passed,
            evidence,
            quote,
            score,
            votes,
            judge: name,
            model: model.clone(),
            variables: Some(judges_variables(name, &context.settings)),
            cost_usd: (cost.unpriced == 0).then(|| cost.usd / open.len() as f64),
        })
    };
    Ok((open.iter().zip(findings).map(verdict).collect(), cost))
}

/// Drops the verdicts of checks that have since been edited or removed, unless other tests may share
/// the recording. Those of another judge stay, since the user may go back to it.
fn save(
    mut verdicts: Vec<RecordedVerdict>,
    claims: &Claims<'_>,
    ready: &mut Ready,
    scope: Scope<'_>,
) -> Result<()> {
    let Recording { agent, verdicts: stored, .. } = &mut ready.stored.recording;
    let is_shared = agent.is_none() || scope.test.shared_as().is_some();
    stored.retain(|old| match verdicts.iter().find(|new| new.is_on_claim_of(old)) {
        Some(new) => {
            (new.judge, &new.model, &new.variables) != (old.judge, &old.model, &old.variables)
        }
        None => is_shared || !claims.replace(old),
    });
    verdicts.append(stored);
    *stored = verdicts;
    ready.stored.is_unsaved = true;
    ready.stored.save(&ready.folder, &ready.attempt.inputs, scope.context.project())
}

fn disagreement((claim, finding): (&&str, &Result<Finding>)) -> Option<String> {
    let finding = finding.as_ref().ok()?;
    let votes = finding.votes.filter(|votes| votes.hits < votes.of)?;
    let outcome = if finding.passed { "passed" } else { "failed" };
    let (claim, won, lost) = (shorten(claim, 200), votes.hits, votes.of - votes.hits);
    Some(format!("the judge was divided: `{claim}` {outcome} by {won} votes to {lost}"))
}
