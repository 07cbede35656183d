//! The third step: grades one attempt of a case.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::claims::Checklist;
use super::obtain::Ready;
use super::plan::Plan;
use super::rubric::Documents;
use super::scope::Scope;
use super::verdicts::{self, Judged};
use crate::attempt::Attempt;
use crate::check::{
    Finding, RuleChecker, Scorecard, Snapshot, SnapshotDiff, Verdict, passed_without_skill,
    suspect_pass,
};
use crate::files::InnerPath;
use crate::model::Cost;
use crate::problem::{Problem, Result, shorten};
use crate::run::{RunFolder, Stage, TestError};
use crate::settings::RecordingMode;
use crate::suite::{Case, Check, Rubric, Rule, Subject};

const NEEDS_REAL: &str = "only a new attempt can decide this check";

/// The body of a case that is written in Rust.
pub(crate) type Body<'a> = &'a dyn Fn(&Arc<Attempt>) -> BodyResult;

#[derive(Default)]
pub(crate) struct BodyResult {
    /// On its own assertions, if it made any. An error if they read evidence that has a gap.
    pub verdict: Option<Result<Verdict>>,
    /// What it asked us to check.
    pub checks: Vec<Check>,
    pub snapshot_files: Vec<InnerPath>,
}

#[derive(Default)]
pub(super) struct Grade {
    pub verdicts: Vec<Verdict>,
    /// Why checks could not be decided.
    pub errors: Vec<TestError>,
    pub warnings: Vec<String>,
    pub scorecard: Option<Scorecard>,
    /// The file that the scorecard is of.
    pub document: Option<String>,
    pub snapshot: Option<SnapshotDiff>,
    /// `None` if the judge was not asked.
    pub spent: Option<Cost>,
    pub saved: Cost,
}

pub(super) struct Grader<'a> {
    pub case: &'a Case,
    pub body: Option<Body<'a>>,
    pub plan: &'a Plan<'a>,
    pub run: &'a RunFolder,
}

impl Grade {
    /// Takes over what a call to the judge cost and warned of, and returns its findings.
    fn count(&mut self, judged: Judged) -> Vec<Result<Finding>> {
        self.warnings.extend(judged.warnings);
        self.saved += judged.saved;
        if let Some(spent) = judged.spent {
            *self.spent.get_or_insert_default() += spent;
        }
        judged.findings
    }
}

impl Grader<'_> {
    /// The snapshot is of the first attempt that did not err, and `is_first` says that none has yet.
    pub fn grade(&self, mut ready: Ready, is_first: bool) -> Grade {
        let Case { grading, subject, .. } = self.case;
        let asked = self.body.map(|body| body(&ready.attempt)).unwrap_or_default();
        let checklist = Checklist::new(grading, &asked.checks, &self.plan.scope.test.origin);
        let (mut grade, Scope { test, context, .. }) = (Grade::default(), self.plan.scope);
        match asked.verdict.transpose() {
            Ok(verdict) => grade.verdicts.extend(verdict),
            Err(problem) => grade.errors.push(Stage::Check.error(problem)),
        }
        let mut undecided = Vec::new();
        for (check, finding) in
            checklist.checks.iter().zip(self.examine(&checklist, &mut ready, &mut grade))
        {
            match finding {
                Ok(finding) => {
                    let doubt = || suspect_pass(check, &ready.attempt, &test.skill, &context.host);
                    grade.warnings.extend(finding.passed.then(doubt).flatten());
                    grade.verdicts.push(Verdict::new(check, finding));
                }
                Err(problem) => undecided.push((check, problem)),
            }
        }
        grade.errors.extend(once_each(undecided));
        if let Some(rubric) = &grading.rubric
            && let Err(problem) = self.score(rubric, &mut ready, &mut grade)
        {
            grade.errors.push(Stage::Judge.error(problem));
        }
        if is_first && grade.errors.is_empty() && !matches!(subject, Subject::Document(_)) {
            let files = [&grading.snapshot_files[..], &asked.snapshot_files].concat();
            match self.snapshot(&ready.attempt, &grade.verdicts, &files) {
                Ok(snapshot) => grade.snapshot = snapshot,
                Err(problem) => grade.errors.push(Stage::Check.error(problem)),
            }
        }
        if grade.errors.is_empty() && grade.verdicts.iter().all(|verdict| verdict.passed) {
            grade.warnings.extend(passed_without_skill(&checklist.checks, &ready.attempt, test));
        }
        grade.warnings.extend(ready.stored.warning);
        grade
    }

    /// A finding for each check, from the attempt as it stood after that check's turn.
    fn examine(
        &self,
        checklist: &Checklist<'_>,
        ready: &mut Ready,
        grade: &mut Grade,
    ) -> Vec<Result<Finding>> {
        let Plan { scope: Scope { test, context, .. }, job, .. } = self.plan;
        let mut findings = BTreeMap::new();
        for turn in checklist.turns() {
            let checks =
                checklist.checks.iter().enumerate().filter(|(_, check)| check.after_turn == turn);
            match ready.attempt.after_turn(turn.unwrap_or(ready.attempt.user_turns())) {
                Ok(attempt) => {
                    let judged =
                        verdicts::judge(&checklist.claims_after(turn), ready, self.plan, self.run);
                    let mut judged = grade.count(judged).into_iter();
                    let rules = RuleChecker::new(&attempt, &test.skill, job.timeout, &context.host);
                    let (real, hint) = match attempt.user_turns() == ready.attempt.user_turns() {
                        true => (
                            &ready.stored.recording.real_results[..],
                            self.plan.scope.hint(NEEDS_REAL, RecordingMode::Refresh),
                        ),
                        false => (
                            &[][..],
                            "such a check can be made only after the last turn".to_owned(),
                        ),
                    };
                    let mut find = |check| {
                        rules
                            .examine(check, real, &hint)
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

    /// A criterion that the judge could not decide is an error, and never a score of 0.
    fn score(&self, rubric: &Rubric, ready: &mut Ready, grade: &mut Grade) -> Result<()> {
        let project = self.plan.scope.context.project();
        let documents = Documents::of(rubric, &ready.attempt, &self.plan.scope.context.settings)?;
        let judged = verdicts::judge(&documents.claims(), ready, self.plan, self.run);
        let findings = grade.count(judged).into_iter().collect::<Result<_>>()?;
        let generated = match (&self.case.subject, &documents.path) {
            (Subject::Document(Ok(given)), _) => project.show(given),
            (_, Some(path)) => project.show(&ready.folder.join("artifacts").join(path)),
            (_, None) => "the agent's last message".to_owned(),
        };
        let scorecard =
            Scorecard::new(&rubric.criteria, findings, generated, project.show(&rubric.gold));
        grade.verdicts.push(scorecard.verdict(&rubric.criteria));
        (grade.scorecard, grade.document) = (Some(scorecard), documents.path);
        Ok(())
    }

    /// Only the skill as it is has a snapshot.
    fn snapshot(
        &self,
        attempt: &Attempt,
        verdicts: &[Verdict],
        files: &[InnerPath],
    ) -> Result<Option<SnapshotDiff>> {
        let Scope { test, context, .. } = self.plan.scope;
        let snapshot = Snapshot::of(test, &context.settings.snapshot, context.project());
        let diff = if test.variant.is_none() {
            snapshot.compare(attempt, verdicts, files, context.host.settings.max_unpacked_bytes)?
        } else {
            None
        };
        if verdicts.is_empty() && (files.is_empty() || diff.is_none()) {
            let problem = test.origin.problem("the case checked nothing");
            return Err(problem.note("give it a check, or a snapshot of a file"));
        }
        Ok(diff)
    }
}

/// One error for each cause, with the checks that it leaves undecided.
fn once_each(undecided: Vec<(&Check, Problem)>) -> Vec<TestError> {
    let mut causes: Vec<(Problem, Vec<&Check>)> = Vec::new();
    for (check, problem) in undecided {
        let is_same =
            |known: &Problem| (&known.message, &known.notes) == (&problem.message, &problem.notes);
        match causes.iter_mut().find(|(known, _)| is_same(known)) {
            Some((_, checks)) => checks.push(check),
            None => causes.push((problem, vec![check])),
        }
    }
    let error = |(problem, checks): (Problem, Vec<&Check>)| {
        let stage = if matches!(checks[0].rule, Rule::Prose) { Stage::Judge } else { Stage::Check };
        let undecided =
            checks.iter().map(|check| format!("undecided: {}", shorten(&check.title(), 200)));
        stage.error(Problem { notes: undecided.chain(problem.notes).collect(), ..problem })
    };
    causes.into_iter().map(error).collect()
}
