//! Grades one attempt of a case.

use std::collections::BTreeMap;

use super::body::{Body, BodyCall};
use super::claims::Checklist;
use super::rubric::Documents;
use super::verdicts;
use super::verdicts::Judged;
use crate::attempt::Attempt;
use crate::check::{
    Finding, RuleChecker, Scorecard, Snapshot, SnapshotDiff, Verdict, suspect_pass,
};
use crate::engine::obtain::attempt::ObtainedAttempt;
use crate::engine::plan::load::required_load;
use crate::engine::plan::thresholds::thresholds_of;
use crate::engine::scope::Scope;
use crate::files::InnerPath;
use crate::model::Cost;
use crate::problem::{Problem, Result, shorten};
use crate::recording::Overruling;
use crate::run::{AttemptRecord, Record, RunFolder, Stage, TestError};
use crate::settings::{RecordingMode, Seconds};
use crate::suite::{Case, Check, Rubric, Rule, Subject, Test};
use crate::tally::{Mark, is_enough};
use crate::workspace::refusal;

const NEEDS_REAL: &str = "only a new attempt can decide this check";

#[derive(Clone, Default)]
pub(crate) struct Grade {
    pub verdicts: Vec<Verdict>,
    /// Results that count in the tally but are not shown: a trigger's, or a required load.
    pub unshown: Vec<Mark>,
    /// `None` if every check must pass.
    min_score: Option<f64>,
    /// Why checks could not be decided.
    pub errors: Vec<TestError>,
    pub warnings: Vec<String>,
    pub scorecard: Option<Scorecard>,
    /// The file that the scorecard grades.
    pub document: Option<String>,
    pub snapshot: Option<SnapshotDiff>,
    /// `None` if the judge was not asked.
    pub spent: Option<Cost>,
    pub saved: Cost,
    is_left_to_insta: bool,
}

pub(crate) struct Grader<'a> {
    pub case: &'a Case,
    pub body: Option<Body<'a>>,
    pub scope: Scope<'a>,
    pub timeout: Seconds,
    /// Whether the test has further attempts, or a baseline.
    pub is_repeated: bool,
    pub run: &'a RunFolder,
}

impl Grade {
    pub fn add_verdict(&mut self, verdict: Option<Result<Verdict>>) {
        match verdict.transpose() {
            Ok(verdict) => self.verdicts.extend(verdict),
            Err(problem) => self.errors.push(Stage::Check.error(problem)),
        }
    }

    /// Fails the attempt if its skill had to load and did not. A successful load is not shown.
    pub fn require_load(&mut self, scope: Scope<'_>, attempt: &Attempt) {
        match required_load(scope, attempt, &self.verdicts) {
            Some(Ok(verdict)) if verdict.passed => self.unshown.push(verdict.mark()),
            verdict => self.add_verdict(verdict),
        }
    }

    /// If the attempt has failed, makes that the error `cause`, which is no fault of the skill.
    fn excuse_failures(&mut self, cause: Problem) {
        if !is_enough(&Vec::from_iter(self.verdicts.iter().map(Verdict::mark)), self.min_score) {
            let failed = self.verdicts.extract_if(.., |verdict| !verdict.passed);
            let notes = Vec::from_iter(failed.map(|verdict| {
                format!(
                    "undecided: {}; seen: {}",
                    shorten(&verdict.text, 200),
                    shorten(&verdict.evidence, 200)
                )
            }));
            self.errors.push(Stage::Agent.error(cause.notes(notes)));
            self.snapshot = None;
        }
    }

    fn has_passed(&self) -> bool {
        self.errors.is_empty()
            && is_enough(&Vec::from_iter(self.verdicts.iter().map(Verdict::mark)), self.min_score)
    }

    /// Returns the attempt that was `obtained` with this grade, and adds the cost and the snapshot to its
    /// test's `record`.
    pub fn complete(mut self, obtained: AttemptRecord, record: &mut Record) -> AttemptRecord {
        if !obtained.refused_hosts.is_empty() {
            self.excuse_failures(refusal("the attempt", &obtained.refused_hosts));
        }
        record.spent += self.spent.unwrap_or_default();
        record.saved += self.saved;
        record.snapshot = record.snapshot.take().or(self.snapshot);
        AttemptRecord {
            unshown: self.unshown,
            was_judged_live: self.spent.is_some(),
            verdicts: self.verdicts,
            min_score: self.min_score,
            scorecard: self.scorecard,
            document: self.document,
            errors: obtained.errors.into_iter().chain(self.errors).collect(),
            warnings: [obtained.warnings, self.warnings].concat(),
            is_left_to_insta: self.is_left_to_insta,
            ..obtained
        }
    }

    /// Adds the cost and the warnings of a call to the judge, and returns its findings.
    fn count(&mut self, Judged { answered, warnings }: Judged) -> Vec<Result<Finding>> {
        self.warnings.extend(warnings);
        self.saved += answered.saved;
        if let Some(spent) = answered.spent {
            *self.spent.get_or_insert_default() += spent;
        }
        answered.values
    }
}

impl Grader<'_> {
    /// Grades the attempt. `is_first` marks the first one without errors, which alone gets a
    /// snapshot.
    pub fn grade(&self, obtained: &mut ObtainedAttempt, is_first: bool) -> Grade {
        let (Case { grading, subject, .. }, test) = (self.case, self.scope.test);
        let call = BodyCall {
            attempt: &obtained.attempt,
            is_baseline: test.variant.is_some(),
            is_repeated: self.is_repeated,
        };
        let asked = self.body.map(|body| body(call)).unwrap_or_default();
        let min_score = thresholds_of(Some(test), &self.scope.context.settings.run).min_score;
        let mut grade = Grade { min_score, ..Grade::default() };
        grade.add_verdict(asked.verdict);
        let has_body_passed = grade.has_passed();

        let checklist = Checklist::new(grading, &asked.checks, &test.origin);
        self.decide(&checklist, obtained, &mut grade);
        if let Some(rubric) = &grading.rubric
            && let Err(problem) = self.score(rubric, obtained, &mut grade)
        {
            grade.errors.push(Stage::Judge.error(problem));
        }
        // A failed body stopped halfway, so its snapshot would lack what it asks for later.
        if is_first
            && has_body_passed
            && grade.errors.is_empty()
            && !matches!(subject, Subject::Document(_))
        {
            let files = [&grading.snapshot_files[..], &asked.snapshot_files].concat();
            let is_usual =
                grading.body.as_ref().is_none_or(|body| body.has_snapshot && !asked.uses_insta);
            match self.snapshot(&obtained.attempt, &grade.verdicts, &files, is_usual) {
                Ok(snapshot) => grade.snapshot = snapshot,
                Err(problem) => grade.errors.push(Stage::Check.error(problem)),
            }
        }
        // Add this verdict after the snapshot, which already lists the loaded skills.
        if !asked.has_examined_loads {
            grade.require_load(self.scope, &obtained.attempt);
        }
        grade.is_left_to_insta = asked.is_left_to_insta
            && grade.errors.is_empty()
            && grade.verdicts.iter().filter(|verdict| !verdict.passed).count() == 1;
        grade.warnings.append(&mut obtained.stored.warnings);
        grade
    }

    /// Adds a verdict or an error for each check to `grade`.
    pub fn decide(
        &self,
        checklist: &Checklist<'_>,
        obtained: &mut ObtainedAttempt,
        grade: &mut Grade,
    ) {
        let (Scope { test, context, .. }, mut undecided) = (self.scope, Vec::new());
        let findings = self.examine(checklist, obtained, grade);
        for (check, finding) in checklist.checks.iter().zip(findings) {
            match finding.and_then(|finding| {
                self.verdict(check, finding, checklist, &obtained.answers.subject)
            }) {
                Ok(verdict) => {
                    let doubt =
                        || suspect_pass(check, &obtained.attempt, &test.skill, &context.host);
                    grade.warnings.extend(verdict.passed.then(doubt).flatten());
                    grade.verdicts.push(verdict);
                }
                Err(problem) => undecided.push((check, problem)),
            }
        }
        grade.errors.extend(once_each(undecided));
    }

    /// The verdict for `finding`, with any person's overruling for the attempt with this
    /// `identity`.
    fn verdict(
        &self,
        check: &Check,
        finding: Finding,
        checklist: &Checklist<'_>,
        identity: &str,
    ) -> Result<Verdict> {
        let (Scope { test, context, .. }, mut verdict) = (self.scope, Verdict::new(check, finding));
        if verdict.judged {
            let key = checklist.claims_after(check.after_turn).key(&check.text, identity);
            if let Some(overruling) = Overruling::find(&test.name.skill, &key, context.project())? {
                verdict.overrule(overruling);
                verdict.location = (!verdict.passed).then(|| check.origin.location());
            }
            verdict.key = Some(key);
        }
        Ok(verdict)
    }

    /// A finding for each check, from the attempt as it stood after that check's turn.
    fn examine(
        &self,
        checklist: &Checklist<'_>,
        obtained: &mut ObtainedAttempt,
        grade: &mut Grade,
    ) -> Vec<Result<Finding>> {
        let Scope { test, context, .. } = self.scope;
        let mut findings = BTreeMap::new();
        for turn in checklist.turns() {
            let checks =
                checklist.checks.iter().enumerate().filter(|(_, check)| check.after_turn == turn);
            match obtained.attempt.after_turn(turn) {
                Ok(attempt) => {
                    let judged = verdicts::judge(
                        &checklist.claims_after(turn),
                        obtained,
                        self.scope,
                        self.run,
                    );
                    let mut judged = grade.count(judged).into_iter();
                    let rules =
                        RuleChecker::new(&attempt, &test.skill, self.timeout, &context.host);
                    let (real, hint) = match attempt.user_turns() == obtained.attempt.user_turns() {
                        true => (
                            &obtained.stored.recording.real_results[..],
                            self.scope.hint(NEEDS_REAL, RecordingMode::Refresh),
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

    /// Grades the document by `rubric`. An undecided criterion is an error, and never a score of 0.
    fn score(
        &self,
        rubric: &Rubric,
        obtained: &mut ObtainedAttempt,
        grade: &mut Grade,
    ) -> Result<()> {
        let project = self.scope.context.project();
        let documents = Documents::of(rubric, &obtained.attempt, &self.scope.context.settings)?;
        let judged = verdicts::judge(&documents.claims(), obtained, self.scope, self.run);
        let findings = grade.count(judged).into_iter().collect::<Result<_>>()?;
        let generated = match (&self.case.subject, &documents.path) {
            (Subject::Document(Ok(given)), _) => project.show(given),
            (_, Some(path)) => project.show(&obtained.folder.join("artifacts").join(path)),
            (_, None) => "the agent's last message".to_owned(),
        };
        let scorecard =
            Scorecard::new(&rubric.criteria, findings, generated, project.show(&rubric.gold));
        grade.verdicts.push(scorecard.verdict(&rubric.criteria));
        (grade.scorecard, grade.document) = (Some(scorecard), documents.path);
        Ok(())
    }

    /// Compares the snapshot, for the current skill only. `is_usual` is false for a Rust case that
    /// opts out or has its own snapshots; it gets a new one only if it asks for `files`.
    fn snapshot(
        &self,
        attempt: &Attempt,
        verdicts: &[Verdict],
        files: &[InnerPath],
        is_usual: bool,
    ) -> Result<Option<SnapshotDiff>> {
        let Scope { test, context, .. } = self.scope;
        let snapshot = Snapshot::of(test, &context.settings.snapshot, context.project());
        let diff = if test.variant.is_none() && (is_usual || !files.is_empty() || snapshot.exists())
        {
            snapshot.compare(attempt, verdicts, files, context.host.settings.max_unpacked_bytes)?
        } else {
            None
        };
        if verdicts.is_empty() && (files.is_empty() || diff.is_none()) {
            return Err(checked_nothing(test));
        }
        Ok(diff)
    }
}

pub(crate) fn checked_nothing(test: &Test) -> Problem {
    test.origin.problem("the case checked nothing").note("give it a check, or a snapshot of a file")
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
