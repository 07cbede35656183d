//! Runs an eval case: every check must pass on every attempt.

use std::sync::Arc;

use super::attempts::Turn;
use super::{AttemptRecord, Fault, Running, Stage, Status, bmad};
use crate::attempt::{Attempt, Job, Purpose};
use crate::check::{Examiner, Finding, Question, Snapshot, Verdict};
use crate::inner_path::InnerPath;
use crate::problem::{Problem, Result};
use crate::suite::{Case, Check, Rule};

/// The body of a case that is written in Rust.
pub(crate) type Body<'a> = &'a dyn Fn(&Arc<Attempt>) -> BodyResult;

#[derive(Default)]
pub(crate) struct BodyResult {
    /// On its own assertions, if it made any.
    pub verdict: Option<Verdict>,
    /// What it asked us to check.
    pub checks: Vec<Check>,
    pub snapshot_files: Vec<InnerPath>,
}

impl Running<'_> {
    pub(super) fn eval(&mut self, case: &Case, body: Option<Body<'_>>) -> Result<Status, Fault> {
        let settings = &self.project.settings;
        let inputs = self.inputs()?;
        let job = Job {
            prompt: &case.prompt,
            purpose: Purpose::Eval { skill: &self.test.skill },
            model: settings.model.as_deref(),
            timeout: case.timeout.unwrap_or(settings.timeout),
        };
        for turn in Turn::all(case.runs.or(settings.runs.map(u32::from)).unwrap_or(1)) {
            if let Some(attempt) = self.attempt(&job, &inputs, turn).map(Arc::new) {
                let asked = body.map(|body| body(&attempt)).unwrap_or_default();
                self.grade(case, &attempt, asked, turn);
                let folder = self.folder_of(turn);
                bmad::write_grading(
                    &folder,
                    &case.id,
                    self.record.attempts.last(),
                    &self.project.secrets,
                )
                .map_err(|problem| Stage::Judge.fault(problem))?;
            }
            if self.current().status() != Status::Passed && !settings.exact_rates {
                break;
            }
        }
        let worst =
            self.record.attempts.iter().map(AttemptRecord::status).min().unwrap_or(Status::Error);
        Ok(if worst == Status::Passed && self.record.awaits_review() {
            Status::Failed
        } else {
            worst
        })
    }

    fn grade(&mut self, case: &Case, attempt: &Attempt, asked: BodyResult, turn: Turn) {
        let mut checks = [&case.checks[..], &asked.checks].concat();
        let mut background = case.expected_output.as_deref();
        if let Some(expected) = background.take_if(|_| checks.is_empty()) {
            checks.push(Check::prose(
                format!("The result is as described: {expected}"),
                self.test.origin.clone(),
            ));
        }

        let claims = checks
            .iter()
            .filter(|check| matches!(check.rule, Rule::Prose))
            .map(|check| &*check.text)
            .collect();
        let mut judged = self.judge(&Question { attempt, background, claims }, turn).into_iter();
        let timeout = case.timeout.unwrap_or(self.project.settings.timeout);
        let examiner = Examiner::new(attempt, &self.test.skill, timeout, self.project);
        let record = self.record.attempts.last_mut().expect("an attempt has begun");
        record.verdicts.extend(asked.verdict);
        for check in &checks {
            match examiner
                .examine(check)
                .or_else(|| judged.next())
                .expect("a finding for each claim")
            {
                Ok(finding) => record.verdicts.push(Verdict::new(check, finding)),
                Err(problem) => record.faults.push(Stage::Judge.fault(problem)),
            }
        }
        record.faults.dedup();

        if turn.number == 1 && record.faults.is_empty() {
            let files = [&case.snapshot_files[..], &asked.snapshot_files].concat();
            match Snapshot::of(self.test, self.project).compare(attempt, &record.verdicts, &files) {
                Ok(comparison)
                    if record.verdicts.is_empty() && (files.is_empty() || comparison.is_none()) =>
                {
                    let problem = self.test.origin.problem("the case checked nothing");
                    record.faults.push(
                        Stage::Judge
                            .fault(problem.note("give it a check, or a snapshot of a file")),
                    );
                }
                Ok(comparison) => self.record.snapshot = comparison,
                Err(problem) => record.faults.push(Stage::Judge.fault(problem)),
            }
        }
    }

    fn judge(&mut self, question: &Question<'_>, turn: Turn) -> Vec<Result<Finding>> {
        if question.claims.is_empty() {
            return Vec::new();
        }
        let folder = self.folder_of(turn);
        match self.runner.judge() {
            Ok(judge) => judge.grade(question, &folder, self.project, &mut self.record.spent),
            Err(problem) => vec![Err::<_, Problem>(problem); question.claims.len()],
        }
    }
}
