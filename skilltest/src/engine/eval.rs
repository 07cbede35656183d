//! Runs an eval case: every check must pass, on enough of its attempts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::attempts::Ready;
use super::runner::Running;
use super::verdicts::Claims;
use crate::attempt::Attempt;
use crate::check::{Briefing, Finding, RuleChecker, Snapshot, Tally, Verdict, suspect_pass};
use crate::document::Origin;
use crate::files::InnerPath;
use crate::problem::Result;
use crate::report::bmad;
use crate::run::{Stage, Status, TestError};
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

/// All that is to be checked of one attempt.
pub(super) struct Checklist<'a> {
    checks: Vec<Check>,
    background: Option<&'a str>,
}

impl<'a> Checklist<'a> {
    /// A description of the result is background, unless there is nothing else to go by.
    pub fn new(case: &'a Case, more: &[Check], origin: &Origin) -> Self {
        let mut checks = [&case.checks[..], more].concat();
        let mut background = case.expected_output.as_deref();
        if let Some(expected) = background.take_if(|_| checks.is_empty()) {
            checks.push(Check::prose(
                format!("The result is as described: {expected}"),
                origin.clone(),
            ));
        }
        Self { checks: [&case.implied[..], &checks].concat(), background }
    }

    /// The turns after which something is checked. The end is always among them.
    fn turns(&self) -> BTreeSet<Option<usize>> {
        self.checks.iter().map(|check| check.after_turn).chain([None]).collect()
    }

    /// What the judge is asked, for each call.
    pub fn claims(&self) -> impl Iterator<Item = Claims<'_>> {
        self.turns().into_iter().map(|turn| self.claims_after(turn))
    }

    fn claims_after(&self, after_turn: Option<usize>) -> Claims<'_> {
        let prose = self
            .checks
            .iter()
            .filter(|check| matches!(check.rule, Rule::Prose) && check.after_turn == after_turn);
        // The description is of the end.
        let brief =
            Briefing::Attempt { background: self.background.filter(|_| after_turn.is_none()) };
        Claims { texts: prose.map(|check| &*check.text).collect(), brief, model: None, after_turn }
    }
}

impl Running<'_> {
    pub(super) fn eval(
        &mut self,
        case: &Case,
        body: Option<Body<'_>>,
    ) -> Result<Status, TestError> {
        // The baseline comes first: the recording that is about to go stale may be the very one
        // that it needs.
        self.compare(case, body)?;
        let tally = self.repeat(
            case,
            body,
            self.project.settings.exact_rates || self.record.baseline.is_some(),
        )?;
        Ok(match tally.reaches_threshold() {
            Some(true) if !self.record.awaits_review() => Status::Passed,
            Some(_) => Status::Failed,
            None => Status::Error,
        })
    }

    /// Makes and grades attempts: all of them, or until more could not make the case pass or fail.
    pub(super) fn repeat(
        &mut self,
        case: &Case,
        body: Option<Body<'_>>,
        makes_all: bool,
    ) -> Result<Tally, TestError> {
        let (plan, slots) = self.runner.plan(self.test)?;
        let needed = case.min_pass_rate.unwrap_or(self.project.settings.min_pass_rate).0;
        self.record.min_pass_rate = Some(needed);
        let mut tally = Tally::new(slots.len() as u32, needed);
        for slot in slots {
            if let Some(mut ready) = self.attempt(&plan, slot) {
                self.current().unused_files = ready.attempt.unused_files(self.test);
                let asked = body.map(|body| body(&ready.attempt)).unwrap_or_default();
                self.grade(case, &mut ready, asked);
                bmad::write_grading(
                    &ready.folder,
                    &case.id,
                    self.record.attempts.last(),
                    &self.project.secrets,
                )
                .map_err(|problem| Stage::Judge.error(problem))?;
            }
            let status = self.current().status();
            tally.add((status != Status::Error).then_some(status == Status::Passed));
            // Where all must pass, more attempts after an error could only buy a failure.
            if !makes_all && (tally.is_settled() || (status == Status::Error && needed == 1.0)) {
                break;
            }
        }
        Ok(tally)
    }

    /// A finding for each check, from the attempt as it stood after that check's turn.
    fn examine(
        &mut self,
        case: &Case,
        checklist: &Checklist<'_>,
        ready: &mut Ready,
    ) -> Vec<Result<Finding>> {
        let timeout = case.timeout.unwrap_or(self.project.settings.timeout);
        let mut findings = BTreeMap::new();
        for turn in checklist.turns() {
            let checks =
                checklist.checks.iter().enumerate().filter(|(_, check)| check.after_turn == turn);
            match ready.attempt.after_turn(turn.unwrap_or(ready.attempt.user_turns())) {
                Ok(attempt) => {
                    let mut judged =
                        self.findings(&checklist.claims_after(turn), ready).into_iter();
                    let examiner =
                        RuleChecker::new(&attempt, &self.test.skill, timeout, self.project);
                    let mut find = |check| {
                        examiner
                            .examine(check)
                            .or_else(|| judged.next())
                            .expect("a finding for each claim")
                    };
                    findings.extend(checks.map(|(position, check)| (position, find(check))));
                }
                Err(problem) => findings.extend(checks.map(|(position, check)| {
                    (position, Err(problem.clone().at(check.origin.location())))
                })),
            }
        }
        findings.into_values().collect()
    }

    fn grade(&mut self, case: &Case, ready: &mut Ready, asked: BodyResult) {
        let checklist = Checklist::new(case, &asked.checks, &self.test.origin);
        let findings = self.examine(case, &checklist, ready);
        let record = self.current();
        record.verdicts.extend(asked.verdict);
        for (check, finding) in checklist.checks.iter().zip(findings) {
            record.warnings.extend(suspect_pass(check, &ready.attempt));
            match finding {
                Ok(finding) => record.verdicts.push(Verdict::new(check, finding)),
                Err(problem) => record.errors.push(Stage::Judge.error(problem)),
            }
        }
        record.errors.dedup();
        if let Some(rubric) = &case.rubric {
            self.score(case, rubric, ready);
        }

        let (record, earlier) =
            self.record.attempts.split_last_mut().expect("an attempt has begun");
        // The snapshot is of the first attempt that did not err.
        let is_first = earlier.iter().all(|attempt| !attempt.errors.is_empty());
        if is_first && case.document.is_none() && record.errors.is_empty() {
            let files = [&case.snapshot_files[..], &asked.snapshot_files].concat();
            let compare = || {
                Snapshot::of(self.test, self.project).compare(
                    &ready.attempt,
                    &record.verdicts,
                    &files,
                )
            };
            match if self.test.variant.is_none() { compare() } else { Ok(None) } {
                Ok(comparison)
                    if record.verdicts.is_empty() && (files.is_empty() || comparison.is_none()) =>
                {
                    let problem = self.test.origin.problem("the case checked nothing");
                    record.errors.push(
                        Stage::Judge
                            .error(problem.note("give it a check, or a snapshot of a file")),
                    );
                }
                Ok(comparison) => self.record.snapshot = comparison,
                Err(problem) => record.errors.push(Stage::Judge.error(problem)),
            }
        }
    }
}
