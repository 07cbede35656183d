//! Asks the judge several times, and goes by the majority.

use std::path::Path;

use super::{Judge, Question};
use crate::check::Finding;
use crate::check::rate::Tally;
use crate::model::Cost;
use crate::problem::Result;
use crate::settings::Project;
use crate::statistics::Rate;

impl Judge {
    /// One finding for each claim. A claim is asked no more once its majority is certain.
    pub fn grade(
        &self,
        question: &Question<'_>,
        folder: &Path,
        project: &Project,
        cost: &mut Cost,
    ) -> Vec<Result<Finding>> {
        let votes = project.settings.judge_votes.0;
        let mut ballots = vec![(Tally::new(votes, 0.5), Vec::new()); question.claims.len()];
        for vote in 0..votes {
            let open = ballots
                .iter_mut()
                .zip(&question.claims)
                .filter(|((tally, _), _)| !tally.is_settled());
            let (ballots, claims): (Vec<_>, Vec<&str>) = open.unzip();
            if claims.is_empty() {
                break;
            }
            let findings =
                self.grade_once(&Question { claims, ..*question }, vote, folder, project, cost);
            for ((tally, answers), finding) in ballots.into_iter().zip(findings) {
                tally.add(finding.as_ref().ok().map(|finding| finding.passed));
                answers.push(finding);
            }
        }
        ballots.into_iter().map(|(tally, answers)| majority(tally, answers)).collect()
    }
}

/// An answer that erred is no vote, and is the result if it could have changed the outcome.
fn majority(tally: Tally, answers: Vec<Result<Finding>>) -> Result<Finding> {
    let verdict = |answer: &Result<Finding>| answer.as_ref().ok().map(|finding| finding.passed);
    let outcome = tally.reaches_threshold();
    let votes = Rate::of(answers.iter().filter_map(verdict).map(|passed| Some(passed) == outcome));
    let winner = answers.into_iter().find(|answer| verdict(answer) == outcome);
    winner
        .expect("only an error leaves the outcome open")
        .map(|finding| Finding { votes: (votes.of > 1).then_some(votes), ..finding })
}
