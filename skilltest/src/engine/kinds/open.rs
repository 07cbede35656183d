//! A case whose checks are not known in advance. It has one attempt, and a test that is written in
//! Rust asks for one check after another.

use std::slice;
use std::sync::Arc;
use std::time::Instant;

use crate::attempt::Attempt;
use crate::check::{Snapshot, Verdict};
use crate::engine::compare::tallies;
use crate::engine::compare::tallies::KnownAttempts;
use crate::engine::context::Context;
use crate::engine::grade::claims::Checklist;
use crate::engine::grade::grader::{Grade, Grader, checked_nothing};
use crate::engine::obtain::attempt::{AttemptResult, ObtainedAttempt, obtain};
use crate::engine::obtain::replay;
use crate::engine::plan::test_plan::plan;
use crate::engine::runner::Engine;
use crate::engine::scope::Scope;
use crate::files::InnerPath;
use crate::problem::{Problem, Result, escape_for_terminal};
use crate::report::explain;
use crate::run::{AttemptRecord, Record, Source, Status, TRANSCRIPT_FILE};
use crate::settings::Seconds;
use crate::suite::{Check, Test, slug};

#[derive(Clone)]
pub(crate) struct OpenCase<'a> {
    engine: &'a Engine,
    test: Test,
    rerun: String,
    timeout: Seconds,
    started: Instant,
    /// Without its attempt, which is `ungraded` and `grade`.
    record: Record,
    ungraded: AttemptRecord,
    obtained: ObtainedAttempt,
    known: KnownAttempts,
    grade: Grade,
}

impl<'a> OpenCase<'a> {
    /// If there is no attempt to check, the test is over, and this gives what came of it.
    pub fn new(engine: &'a Engine, test: Test, rerun: String) -> Result<Self, Box<Result<Record>>> {
        let (started, run) =
            (Instant::now(), engine.announce(&test).map_err(|problem| Box::new(Err(problem)))?);
        let scope = Scope { test: &test, context: engine.context_of(&test), rerun: Some(&rerun) };
        let end = |record: Record| {
            Box::new(engine.finish(&test, record.concluded(started.elapsed()), &rerun))
        };
        let record = Record { runs: 1, ..scope.blank_record() };

        let plan = plan(scope).map_err(|error| end(record.clone().with_error(error)))?;
        let (action, mut known) = (replay::action(&plan, 1), KnownAttempts::default());
        known.add(1, &action);
        let AttemptResult { record: mut ungraded, obtained, spent, saved } =
            obtain(&plan, 1, action, &[], run);
        let (record, timeout) = (
            Record { spent, saved, secrets: plan.inputs.secrets.clone(), ..record },
            plan.job.timeout,
        );
        let Some(mut obtained) = obtained else { return Err(end(record.with_only(ungraded))) };
        ungraded.warnings.append(&mut obtained.stored.warnings);
        Ok(Self {
            engine,
            test,
            rerun,
            timeout,
            started,
            record,
            ungraded,
            obtained,
            known,
            grade: Grade::default(),
        })
    }

    /// The same attempt as a case of another test, to which it comes free.
    pub fn shared_with(&self, id: String, rerun: String) -> Self {
        let mut case = Self { rerun, started: Instant::now(), ..self.clone() };
        case.test.name.id = id;
        case.record = Record {
            runs: 1,
            saved: case.ungraded.cost_usd.into(),
            secrets: case.record.secrets.clone(),
            ..case.scope().blank_record()
        };
        case.ungraded.source = Source::Replayed;
        case
    }

    /// The same case under the name of the test to which another thread has handed it.
    pub fn handed_to(&self, id: String, rerun: String) -> Self {
        self.engine.folder().into_iter().for_each(|run| run.withdraw(&self.record.name));
        let mut case = Self { rerun, ..self.clone() };
        case.test.name.id.clone_from(&id);
        (case.record.name, case.record.id) = (case.test.name.to_string(), id);
        case
    }

    pub fn test(&self) -> &Test {
        &self.test
    }

    pub fn attempt(&self) -> &Arc<Attempt> {
        &self.obtained.attempt
    }

    pub fn context(&self) -> &Context {
        self.scope().context
    }

    /// Where the attempt came from and where it is, for whoever looks into a failure.
    pub fn whereabouts(&self) -> String {
        let how = if self.ungraded.source == Source::Replayed { "replayed" } else { "live" };
        let transcript =
            self.engine.project().show_from_here(&self.obtained.folder.join(TRANSCRIPT_FILE));
        let warnings = self
            .ungraded
            .warnings
            .iter()
            .map(|warning| format!("warning: {}\n", escape_for_terminal(warning)));
        let warnings = self.record.secrets.message(&String::from_iter(warnings)).into_inner();
        format!("{warnings}transcript of the {how} attempt: {transcript}")
    }

    pub fn decide(&mut self, check: Check) {
        let Self { engine, test, rerun, timeout, obtained, grade, .. } = self;
        let scope = Scope { test, context: engine.context_of(test), rerun: Some(rerun) };
        let (Some(case), Ok(run)) = (test.case(), engine.folder()) else {
            unreachable!("it has made an attempt")
        };
        let grader = Grader { case, body: None, scope, timeout: *timeout, is_repeated: false, run };
        grader.decide(
            &Checklist::new(&case.grading, slice::from_ref(&check), &test.origin),
            obtained,
            grade,
        );
    }

    /// Each file has a snapshot of its own, since no call is known to be the last.
    pub fn snapshot(&mut self, file: InnerPath) {
        let (Scope { context, .. }, mut test) = (self.scope(), self.test.clone());
        test.name.id = slug(&format!("{}.{file}", test.name.id));
        let snapshot = Snapshot::of(&test, &context.settings.snapshot, context.project());
        match snapshot.compare(
            self.attempt(),
            &[],
            &[file],
            context.host.settings.max_unpacked_bytes,
        ) {
            Ok(diff) if !self.record().awaits_review() => self.grade.snapshot = diff,
            Ok(_) => {}
            Err(problem) => self.add(Err(problem)),
        }
    }

    pub fn add(&mut self, verdict: Result<Verdict>) {
        self.grade.add_verdict(Some(verdict));
    }

    /// Fails the case if its skill had to load and did not.
    pub fn require_load(&mut self) {
        let scope = Scope {
            test: &self.test,
            context: self.engine.context_of(&self.test),
            rerun: Some(&self.rerun),
        };
        self.grade.require_load(scope, &self.obtained.attempt);
    }

    /// Why the test cannot pass any more, if that is so.
    pub fn failure(&self) -> Option<String> {
        let record = Some(self.record())
            .filter(|record| record.status != Status::Passed && !record.is_left_to_insta())?;
        let settings = &self.context().settings;
        Some(explain(&record.masked(), &self.engine.folder().ok()?.path, &self.rerun, settings))
    }

    pub fn close(mut self) -> Result<Record> {
        if self.grade.verdicts.is_empty()
            && self.grade.errors.is_empty()
            && self.grade.snapshot.is_none()
        {
            self.add(Err(checked_nothing(&self.test)));
        }
        let mut record = self.record();
        tallies::count(self.scope(), &self.known, &mut record, self.engine.folder()?);
        self.engine.finish(&self.test, record, &self.rerun)
    }

    /// Reports the attempt and its cost, but no outcome.
    pub fn close_undecided(self, reason: &Problem) -> Result<Record> {
        self.engine.add(Record {
            status: Status::Skipped,
            message: reason.to_string(),
            ..self.record()
        })
    }

    fn record(&self) -> Record {
        let mut record = self.record.clone();
        let attempt = self.grade.clone().complete(self.ungraded.clone(), &mut record);
        record.status = match attempt.status() {
            Status::Passed if record.awaits_review() => Status::Failed,
            status => status,
        };
        record.attempts.push(attempt);
        record.concluded(self.started.elapsed())
    }

    fn scope(&self) -> Scope<'_> {
        Scope {
            test: &self.test,
            context: self.engine.context_of(&self.test),
            rerun: Some(&self.rerun),
        }
    }
}
