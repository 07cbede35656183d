//! Gets a finding for each claim. With several votes, it goes by the majority.

use std::path::Path;

use super::answer;
use super::connection::{Judge, JudgeRequest};
use super::material::Material;
use super::non_text_file::{NonTextFile, attachments, unseen_pages};
use super::question::{Question, Undecided};
use crate::check::verdict::Finding;
use crate::model::Meter;
use crate::problem::{Problem, Result};
use crate::statistics::Rate;
use crate::tally::HitCount;

const INSTRUCTIONS: &str = include_str!("instructions.txt");
const UNKNOWNS: &str = include_str!("unknowns.txt");
const LOOKS: &str = include_str!("looks.txt");
const SCORING: &str = include_str!("scoring.txt");

/// A finding for each claim. Stops asking about a claim once its majority is certain.
pub(crate) fn judge_claims(
    judge: &Judge,
    question: &Question<'_>,
    folder: &Path,
    meter: &Meter<'_>,
) -> Vec<Result<Finding, Undecided>> {
    let votes = judge.settings.judge_votes.0;
    let mut ballots = vec![(HitCount::new(votes, 0.5), Vec::new()); question.claims.len()];
    for vote in 0..votes {
        let open =
            ballots.iter_mut().zip(&question.claims).filter(|((tally, _), _)| !tally.is_settled());
        let (ballots, claims): (Vec<_>, Vec<&str>) = open.unzip();
        if claims.is_empty() {
            break;
        }
        let findings = ask(judge, &Question { claims, ..*question }, vote, folder, meter);
        for ((tally, answers), finding) in ballots.into_iter().zip(findings) {
            tally.add(finding.as_ref().ok().map(|finding| finding.passed));
            answers.push(finding);
        }
    }
    ballots.into_iter().map(|(tally, answers)| majority(tally, answers)).collect()
}

/// The majority's finding. An error is not a vote, but becomes the result if a vote in its place
/// could have changed the outcome.
fn majority(
    tally: HitCount,
    answers: Vec<Result<Finding, Undecided>>,
) -> Result<Finding, Undecided> {
    let verdict =
        |answer: &Result<Finding, Undecided>| answer.as_ref().ok().map(|finding| finding.passed);
    let outcome = tally.reaches_threshold();
    let votes = Rate::of(answers.iter().filter_map(verdict).map(|passed| Some(passed) == outcome));
    let winner = answers.into_iter().find(|answer| verdict(answer) == outcome);
    winner
        .expect("only an error leaves the outcome open")
        .map(|finding| Finding { votes: (votes.of > 1).then_some(votes), ..finding })
}

/// One finding for each claim, in one call. Claims whose answer is unusable are asked again
/// once. Keeps the agent judge's transcripts in `folder`.
fn ask(
    judge: &Judge,
    question: &Question<'_>,
    vote: u32,
    folder: &Path,
    meter: &Meter<'_>,
) -> Vec<Result<Finding, Undecided>> {
    let material = match Material::gather(question, judge) {
        Ok(material) => material,
        Err(problem) => return vec![Err(Undecided::NoAnswer(problem)); question.claims.len()],
    };
    let extras = [
        (material.is_scored(), SCORING),
        (material.has_unknowns, UNKNOWNS),
        (material.has_documents(), LOOKS),
    ];
    let system = &extras
        .iter()
        .filter(|(is_needed, _)| *is_needed)
        .fold(INSTRUCTIONS.to_owned(), |all, (_, more)| all + more);
    let unseen = |claim: &str, is_seen: &dyn Fn(&NonTextFile) -> bool| {
        let mut others = material.exhibits.iter().filter(|exhibit| !is_seen(exhibit));
        others
            .find_map(|exhibit| exhibit.needed_for(claim, &material.exhibits))
            .map(Undecided::NoAnswer)
    };
    // A claim about a file that no model can look at is not worth a request.
    let unasked = |claim: &&str| {
        let hopeless = unseen(claim, &|exhibit| exhibit.attachment.is_some());
        Err(hopeless
            .unwrap_or_else(|| Undecided::Unusable(Problem::new("the judge was not asked"))))
    };
    let mut findings = Vec::from_iter(question.claims.iter().map(unasked));
    let mut complaints: Vec<String> = Vec::new();
    for round in 1..=2 {
        let open = Vec::from_iter(
            (0..findings.len()).filter(|&i| matches!(findings[i], Err(Undecided::Unusable(_)))),
        );
        if open.is_empty() {
            break;
        }
        let claims: Vec<&str> = open.iter().map(|&i| question.claims[i]).collect();
        let request = JudgeRequest {
            system,
            material: &material.text(),
            prompt: material.question(&claims, &complaints),
            schema: Some(&answer::schema(claims.len(), &material)),
            files: Some(question.attempt),
            log: &folder.join(format!("judge-{}.jsonl", 2 * vote + round)),
            needs_attachments: false,
            secrets: question.attempt.secrets(),
        };
        let (answer, seen) =
            match judge.ask_with(request, attachments(&material.exhibits, &claims), meter) {
                Ok(answer) => answer,
                Err(problem) => {
                    open.iter()
                        .for_each(|&i| findings[i] = Err(Undecided::NoAnswer(problem.clone())));
                    break;
                }
            };
        let is_seen = |exhibit: &NonTextFile| {
            exhibit.attachment.as_ref().is_some_and(|file| seen.contains(&file.name))
        };
        let about_looks = answer::about_looks(&answer, claims.len());
        for ((&i, finding), is_about_looks) in
            open.iter().zip(answer::read(&answer, &claims, &material)).zip(about_looks)
        {
            let claim = question.claims[i];
            let unseen_pages = || {
                unseen_pages(claim, &material.exhibits, &is_seen)
                    .filter(|_| is_about_looks)
                    .map(Undecided::NoAnswer)
            };
            findings[i] = match (unseen(claim, &is_seen).or_else(unseen_pages), finding) {
                (Some(unseen), _) => Err(unseen),
                (_, Err(Undecided::Unusable(problem))) => {
                    if !complaints.contains(&problem.message) {
                        complaints.push(problem.message.clone());
                    }
                    let message =
                        format!("the judge's answer was unusable twice: {}", problem.message);
                    Err(Undecided::Unusable(Problem { message, ..problem }))
                }
                (_, finding) => finding,
            };
        }
    }
    findings
}
