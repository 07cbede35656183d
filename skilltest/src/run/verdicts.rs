//! Gets a finding for each prose check: from the recording where it can, else from the judge.

use super::Running;
use super::attempts::Ready;
use super::budget::{Estimate, Work};
use super::record::Source;
use crate::attempt::{RecordedVerdict, Recording};
use crate::check::{Brief, Finding, Judge, Question};

use crate::model::Cost;
use crate::problem::{Problem, Result, list, shorten};
use crate::settings::{Project, Recordings};

/// The prose checks of a case, and what else the judge is told.
pub(super) struct Claims<'a> {
    pub texts: Vec<&'a str>,
    pub brief: Brief<'a>,
    /// The judge's model, where the suite names one.
    pub model: Option<&'a str>,
}

impl Claims<'_> {
    /// Those that `recording` has no fresh verdict for, once each.
    pub fn open(&self, recording: &Recording, project: &Project) -> Vec<&str> {
        let mut open = Vec::new();
        for &text in &self.texts {
            if self.recorded(text, recording, project).is_none() && !open.contains(&text) {
                open.push(text);
            }
        }
        open
    }

    pub fn judge(&self, project: &Project) -> Result<Judge> {
        Judge::find(project, self.named_model(project))
    }

    fn named_model<'m>(&'m self, project: &'m Project) -> Option<&'m str> {
        project.settings.judge_model.as_deref().or(self.model)
    }

    fn recorded<'r>(
        &self,
        text: &str,
        recording: &'r Recording,
        project: &Project,
    ) -> Option<&'r RecordedVerdict> {
        let (check, background) = (project.secrets.text(text), self.brief.digest());
        recording.verdicts.iter().find(|v| {
            v.check == check
                && v.background == background
                && v.is_by(project.settings.judge, self.named_model(project))
        })
    }
}

impl Running<'_> {
    pub(super) fn findings(
        &mut self,
        claims: &Claims<'_>,
        ready: &mut Ready,
    ) -> Vec<Result<Finding>> {
        let project = self.project;
        let recorded = |text: &&str, ready: &Ready| {
            claims.recorded(text, &ready.stored.recording, project).cloned()
        };
        let mut verdicts: Vec<RecordedVerdict> =
            claims.texts.iter().filter_map(|text| recorded(text, ready)).collect();
        self.record.saved += verdicts.iter().map(|verdict| verdict.cost_usd.into()).sum();

        let open = claims.open(&ready.stored.recording, project);
        let mut answers = Vec::new();
        if !open.is_empty() {
            let question =
                Question { attempt: &ready.attempt, brief: claims.brief, claims: open.clone() };
            answers = self
                .ask(&question, claims.judge(project), ready)
                .unwrap_or_else(|problem| vec![Err(problem); open.len()]);
        }
        if answers.iter().any(Result::is_ok) {
            // This drops the verdicts of checks that have since been edited or removed.
            verdicts.extend(answers.iter().flatten().cloned());
            if ready.stored.recording.agent.is_none() {
                // A recording that goes by content serves other tests too, with their own checks.
                let others: Vec<_> = ready
                    .stored
                    .recording
                    .verdicts
                    .iter()
                    .filter(|other| !verdicts.contains(other))
                    .cloned()
                    .collect();
                verdicts.extend(others);
            }
            ready.stored.recording.verdicts = verdicts;
            ready.stored.is_unsaved = true;
            if let Err(problem) = self.save(ready) {
                answers.fill(Err(problem));
            }
        }
        let finding = |text: &&str| {
            let answer =
                open.iter().position(|asked| asked == text).map(|index| answers[index].clone());
            let verdict = answer
                .or_else(|| recorded(text, ready).map(Ok))
                .expect("a claim is open or recorded")?;
            Ok(Finding {
                passed: verdict.passed,
                evidence: verdict.evidence,
                quote: verdict.quote,
                score: verdict.score,
            })
        };
        claims.texts.iter().map(finding).collect()
    }

    fn ask(
        &mut self,
        question: &Question<'_>,
        judge: Result<Judge>,
        ready: &Ready,
    ) -> Result<Vec<Result<RecordedVerdict>>> {
        let (project, settings) = (self.project, &self.project.settings);
        let unrecorded = || {
            let claims = shorten(&list(&question.claims), 300);
            Problem::new(format!("no verdict is recorded for {claims}"))
                .note("the check is new, or its text or the judge changed")
        };
        if settings.recordings == Recordings::Replay {
            return Err(unrecorded().note(self.runner.hint("record it", "auto")));
        }
        let is_replayed = self.current().source == Source::Replayed;
        let judge = judge.map_err(|no_judge| match is_replayed {
            true => unrecorded().note(no_judge.message).notes(no_judge.notes),
            false => no_judge,
        })?;
        let (name, model) = judge.identity();
        let estimate = judge
            .priced_model()
            .map_or(Estimate::Unknown, |model| Estimate::for_model(model, None, settings));
        let reservation = self.folder.ledger().reserve(Work::Judge, estimate, settings)?;
        let mut cost = Cost::default();
        let findings = judge.grade(question, &ready.folder, project, &mut cost);
        self.record.spent += cost;
        self.current().was_judged_live = true;
        reservation.pay(cost)?;

        let verdict = |(text, finding): (&&str, Result<Finding>)| {
            finding.map(|Finding { passed, evidence, quote, score }| RecordedVerdict {
                check: project.secrets.text(text).into_owned(),
                background: question.brief.digest(),
                passed,
                evidence,
                quote,
                score,
                judge: name,
                model: model.clone(),
                cost_usd: (cost.unpriced == 0).then(|| cost.usd / question.claims.len() as f64),
            })
        };
        Ok(question.claims.iter().zip(findings).map(verdict).collect())
    }
}
