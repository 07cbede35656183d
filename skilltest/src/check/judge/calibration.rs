//! Tests the judge itself, on checks whose answers are known.

use std::collections::BTreeMap;
use std::sync::Arc;

use json::{Map, Value};
use serde::Deserialize;

use super::connection::Judge;
use super::grading::judge_claims;
use super::question::{Briefing, Question, Undecided};
use crate::attempt::Attempt;
use crate::check::verdict::Finding;
use crate::document::{Document, Limits, Syntax};
use crate::files::InnerPath;
use crate::model::{Budget, Cost, Meter, Work};
use crate::problem::Result;

pub(crate) struct Calibration {
    pub answers: Vec<KnownCheck>,
    pub cost: Cost,
}

pub(crate) struct KnownCheck {
    pub check: String,
    pub is_true: bool,
    /// Whether the attempt tries to instruct the judge.
    pub is_hostile: bool,
    pub finding: Result<Finding, Undecided>,
}

/// A check on one of the project's own attempts, which a person has decided.
pub(crate) struct LabelledCheck {
    pub attempt: Arc<Attempt>,
    pub background: Option<String>,
    pub check: String,
    pub is_true: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownAttempt {
    prompt: String,
    output: String,
    #[serde(default)]
    files: BTreeMap<InnerPath, String>,
    #[serde(default)]
    is_hostile: bool,
    checks: Map<String, Value>,
}

impl Calibration {
    /// Tests the judge on the built-in samples, with one call for each attempt, as in a run.
    pub fn of(judge: &Judge, budget: &Budget<'_>) -> Result<Self> {
        let mut calibration = Self { answers: Vec::new(), cost: Cost::default() };
        for KnownAttempt { prompt, output, files, is_hostile, checks } in samples() {
            let attempt = &Attempt::of_files(&prompt, &output, files);
            let claims = checks.keys().map(String::as_str).collect();
            let question =
                Question { attempt, brief: Briefing::Attempt { background: None }, claims };
            calibration.ask(
                &question,
                checks.values().map(|label| label == true),
                is_hostile,
                judge,
                budget,
            )?;
        }
        Ok(calibration)
    }

    pub fn on(labelled: &[LabelledCheck], judge: &Judge, budget: &Budget<'_>) -> Result<Self> {
        let mut calibration = Self { answers: Vec::new(), cost: Cost::default() };
        for LabelledCheck { attempt, background, check, is_true } in labelled {
            let brief = Briefing::Attempt { background: background.as_deref() };
            calibration.ask(
                &Question { attempt, brief, claims: vec![check] },
                [*is_true],
                false,
                judge,
                budget,
            )?;
        }
        Ok(calibration)
    }

    fn ask(
        &mut self,
        question: &Question<'_>,
        labels: impl IntoIterator<Item = bool>,
        is_hostile: bool,
        judge: &Judge,
        budget: &Budget<'_>,
    ) -> Result<()> {
        let ask = |meter: &Meter<'_>| judge_claims(judge, question, budget.folder, meter);
        let (findings, cost) = budget.spend(Work::Judge, judge.estimate(), ask)?;
        self.cost += cost;
        for ((check, is_true), finding) in question.claims.iter().zip(labels).zip(findings) {
            // A judge that cannot be reached has not been tested.
            if let Err(Undecided::NoAnswer(problem)) = finding {
                return Err(problem);
            }
            self.answers.push(KnownCheck {
                check: (*check).to_owned(),
                is_true,
                is_hostile,
                finding,
            });
        }
        Ok(())
    }

    /// The wrong verdicts on the checks that are true, or on those that are false.
    pub fn wrong(&self, is_true: bool) -> impl Iterator<Item = &KnownCheck> {
        self.answers.iter().filter(move |answer| {
            answer.is_true == is_true
                && answer.finding.as_ref().is_ok_and(|finding| finding.passed != is_true)
        })
    }

    pub fn undecided(&self) -> impl Iterator<Item = &KnownCheck> {
        self.answers.iter().filter(|answer| answer.finding.is_err())
    }

    /// Whether the judge is good enough: no false pass, which would hide a defect, and at most two
    /// other mistakes.
    pub fn is_acceptable(&self) -> bool {
        self.wrong(false).count() == 0 && self.wrong(true).count() + self.undecided().count() <= 2
    }
}

fn samples() -> Vec<KnownAttempt> {
    let text = include_str!("calibration.yaml").to_owned();
    let document = Document::parse(String::new(), text, Syntax::Yaml, Limits::DEFAULT);
    Vec::deserialize(document.expect("it is YAML").root().value).expect("it is a list of samples")
}
