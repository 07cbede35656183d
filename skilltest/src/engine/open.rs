//! A case whose checks are not known in advance. It has one attempt, and a test that is written in
//! Rust asks for one check after another.

use std::slice;
use std::sync::Arc;
use std::time::Instant;

use super::claims::Checklist;
use super::context::Context;
use super::grade::{Grade, Grader, checked_nothing};
use super::load::missing_load;
use super::obtain::{Obtained, Ready, obtain};
use super::plan::plan;
use super::replay;
use super::runner::Engine;
use super::scope::Scope;
use crate::attempt::Attempt;
use crate::check::{Snapshot, Verdict};
use crate::files::InnerPath;
use crate::problem::{Result, defused};
use crate::report::explain;
use crate::run::{AttemptRecord, Record, Source, Status, TRANSCRIPT_FILE};
use crate::settings::Seconds;
use crate::suite::Check;
use crate::suite::{Test, slug};

#[derive(Clone)]
pub(crate) struct OpenCase<'a> {
    engine: &'a Engine,
    test: Test,
    rerun: String,
    timeout: Seconds,
    started: Instant,
    /// Without its attempt, which is `obtained` and `grade`.
    record: Record,
    obtained: AttemptRecord,
    ready: Ready,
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
        let Obtained { record: mut obtained, ready, spent, saved } =
            obtain(&plan, 1, replay::action(&plan, 1), &[], run);
        let (record, timeout) = (
            Record { spent, saved, secrets: plan.inputs.secrets.clone(), ..record },
            plan.job.timeout,
        );
        let Some(mut ready) = ready else { return Err(end(record.with_only(obtained))) };
        obtained.warnings.append(&mut ready.stored.warnings);
        Ok(Self {
            engine,
            test,
            rerun,
            timeout,
            started,
            record,
            obtained,
            ready,
            grade: Grade::default(),
        })
    }

    /// The same attempt as a case of another test, to which it comes free.
    pub fn shared_with(&self, id: String, rerun: String) -> Self {
        let mut case = Self { rerun, started: Instant::now(), ..self.clone() };
        case.test.name.id = id;
        case.record = Record {
            runs: 1,
            saved: case.obtained.cost_usd.into(),
            secrets: case.record.secrets.clone(),
            ..case.scope().blank_record()
        };
        case.obtained.source = Source::Replayed;
        case
    }

    pub fn test(&self) -> &Test {
        &self.test
    }

    pub fn attempt(&self) -> &Arc<Attempt> {
        &self.ready.attempt
    }

    pub fn context(&self) -> &Context {
        self.scope().context
    }

    /// Where the attempt came from and where it is, for whoever looks into a failure.
    pub fn whereabouts(&self) -> String {
        let how = if self.obtained.source == Source::Replayed { "replayed" } else { "live" };
        let transcript =
            self.engine.project().show_from_here(&self.ready.folder.join(TRANSCRIPT_FILE));
        let warnings =
            self.obtained.warnings.iter().map(|warning| format!("warning: {}\n", defused(warning)));
        let warnings = self.record.secrets.message(&String::from_iter(warnings)).into_inner();
        format!("{warnings}transcript of the {how} attempt: {transcript}")
    }

    pub fn decide(&mut self, check: Check) {
        let Self { engine, test, rerun, timeout, ready, grade, .. } = self;
        let scope = Scope { test, context: engine.context_of(test), rerun: Some(rerun) };
        let (Some(case), Ok(run)) = (test.case(), engine.folder()) else {
            unreachable!("it has made an attempt")
        };
        let grader = Grader { case, body: None, scope, timeout: *timeout, is_repeated: false, run };
        grader.decide(
            &Checklist::new(&case.grading, slice::from_ref(&check), &test.origin),
            ready,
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
        let verdict = missing_load(self.scope(), self.attempt(), &self.grade.verdicts);
        self.grade.add_verdict(verdict);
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
        self.engine.finish(&self.test, self.record(), &self.rerun)
    }

    fn record(&self) -> Record {
        let mut record = self.record.clone();
        record.status = match self.grade.clone().add_to(&mut record, self.obtained.clone()) {
            Status::Passed if record.awaits_review() => Status::Failed,
            status => status,
        };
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
