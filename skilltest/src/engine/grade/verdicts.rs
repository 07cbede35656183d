//! Gets a finding for each prose check: a stored one where there is one, or else from the judge.

use std::sync::Arc;

use super::claims::{Claims, has_majority};
use crate::check::{Finding, Judge, Question, judge_claims};
use crate::engine::ask::Answered;
use crate::engine::obtain::attempt::ObtainedAttempt;
use crate::engine::scope::Scope;
use crate::model::Meter;
use crate::problem::{Problem, Result, short_list, shorten};
use crate::run::RunFolder;

pub(crate) struct Judged {
    pub answered: Answered<Finding>,
    pub warnings: Vec<String>,
}

pub(crate) fn judge(
    claims: &Claims<'_>,
    obtained: &mut ObtainedAttempt,
    scope: Scope<'_>,
    run: &RunFolder,
) -> Judged {
    let (attempt, folder) = (Arc::clone(&obtained.attempt), obtained.folder.clone());
    let accepts = has_majority(&scope.context.settings);
    let questions = claims.questions(&obtained.answers.subject, attempt.secrets(), &accepts);
    let texts = |open: &[usize]| Vec::from_iter(open.iter().map(|at| claims.texts[*at]));
    let unanswered = |open: &[usize]| {
        Problem::new(format!("no verdict is recorded for {}", short_list(texts(open))))
            .note("the check is new, or its text or the judge changed")
    };
    let send = |judge: &Judge, meter: &Meter<'_>, open: &[usize]| match attempt
        .after_turn(claims.after_turn)
    {
        Ok(attempt) => {
            let question = Question { attempt: &attempt, brief: claims.brief, claims: texts(open) };
            let findings = judge_claims(judge, &question, &folder, meter).into_iter();
            findings.map(|finding| finding.map_err(Problem::from)).collect()
        }
        Err(problem) => vec![Err(problem); open.len()],
    };
    let answered = obtained.ask(scope, run, |asker| asker.ask(&questions, unanswered, send));
    let warnings = claims.texts.iter().zip(&answered.values).filter_map(disagreement).collect();
    Judged { answered, warnings }
}

fn disagreement((claim, finding): (&&str, &Result<Finding>)) -> Option<String> {
    let finding = finding.as_ref().ok()?;
    let votes = finding.votes.filter(|votes| votes.hits < votes.of)?;
    let outcome = if finding.passed { "passed" } else { "failed" };
    let (claim, won, lost) = (shorten(claim, 200), votes.hits, votes.of - votes.hits);
    Some(format!("the judge was divided: `{claim}` {outcome} by {won} votes to {lost}"))
}
