//! Gets a finding for each prose check: from the recording where it can, else from the judge.

use super::attempts::Ready;
use super::runner::Running;
use crate::check::{Briefing, Finding, Judge, Question};
use crate::model::{Cost, Estimate, Work};
use crate::problem::{Problem, Result, list, shorten};
use crate::recording::{RecordedVerdict, Recording};
use crate::run::Source;
use crate::settings::{Project, RecordingMode};

/// The prose checks of a case, and what else the judge is told.
pub(super) struct Claims<'a> {
    pub texts: Vec<&'a str>,
    pub brief: Briefing<'a>,
    /// The judge's model, where the suite names one.
    pub model: Option<&'a str>,
    /// The user turn up to which the judge sees the attempt, if not the last.
    pub after_turn: Option<usize>,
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

    /// Whether `verdict` answers a call of the same kind.
    fn replace(&self, verdict: &RecordedVerdict) -> bool {
        verdict.after_turn == self.after_turn
            && verdict.score.is_some() == matches!(self.brief, Briefing::Documents { .. })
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
                && v.after_turn == self.after_turn
                && v.background == background
                && v.would_win(project.settings.judge_votes.0)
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
            answers = self
                .ask(claims, &open, ready)
                .unwrap_or_else(|problem| vec![Err(problem); open.len()]);
        }
        if answers.iter().any(Result::is_ok) {
            verdicts.extend(answers.iter().flatten().cloned());
            // This drops the verdicts of checks that have since been edited or removed. But a recording
            // that goes by content serves other tests too, with their own checks.
            let Recording { agent, verdicts: stored, .. } = &ready.stored.recording;
            let is_kept = |other: &&RecordedVerdict| {
                !verdicts.contains(other) && (agent.is_none() || !claims.replace(other))
            };
            let others: Vec<_> = stored.iter().filter(is_kept).cloned().collect();
            verdicts.extend(others);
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
                votes: verdict.votes,
            })
        };
        let findings: Vec<Result<Finding>> = claims.texts.iter().map(finding).collect();
        self.current().warnings.extend(claims.texts.iter().zip(&findings).filter_map(disagreement));
        findings
    }

    fn ask(
        &mut self,
        claims: &Claims<'_>,
        open: &[&str],
        ready: &Ready,
    ) -> Result<Vec<Result<RecordedVerdict>>> {
        let (project, settings) = (self.project, &self.project.settings);
        let attempt =
            ready.attempt.after_turn(claims.after_turn.unwrap_or(ready.attempt.user_turns()))?;
        let question = &Question { attempt: &attempt, brief: claims.brief, claims: open.to_vec() };
        let unrecorded = || {
            let claims = shorten(&list(&question.claims), 300);
            Problem::new(format!("no verdict is recorded for {claims}"))
                .note("the check is new, or its text or the judge changed")
        };
        if settings.recordings == RecordingMode::Replay {
            return Err(unrecorded().note(self.runner.hint("record it", "auto")));
        }
        let is_replayed = self.current().source == Source::Replayed;
        let judge = claims.judge(project).map_err(|no_judge| match is_replayed {
            true => unrecorded().note(no_judge.message).notes(no_judge.notes),
            false => no_judge,
        })?;
        let (name, model) = judge.identity();
        let estimate = Estimate::for_judge(&judge, settings);
        let reservation = self.folder.ledger().reserve(Work::Judge, estimate, settings)?;
        let mut cost = Cost::default();
        let findings = judge.grade(question, &ready.folder, project, &mut cost);
        self.record.spent += cost;
        self.current().was_judged_live = true;
        reservation.pay(cost)?;

        let verdict = |(text, finding): (&&str, Result<Finding>)| {
            finding.map(|Finding { passed, evidence, quote, score, votes }| RecordedVerdict {
                check: project.secrets.text(text).into_owned(),
                background: question.brief.digest(),
                after_turn: claims.after_turn,
                passed,
                evidence,
                quote,
                score,
                votes,
                judge: name,
                model: model.clone(),
                cost_usd: (cost.unpriced == 0).then(|| cost.usd / question.claims.len() as f64),
            })
        };
        Ok(question.claims.iter().zip(findings).map(verdict).collect())
    }
}

fn disagreement((claim, finding): (&&str, &Result<Finding>)) -> Option<String> {
    let finding = finding.as_ref().ok()?;
    let votes = finding.votes.filter(|votes| votes.hits < votes.of)?;
    let outcome = if finding.passed { "passed" } else { "failed" };
    Some(format!(
        "the judge was divided: `{}` {outcome} by {} votes to {}",
        shorten(claim, 200),
        votes.hits,
        votes.of - votes.hits
    ))
}
