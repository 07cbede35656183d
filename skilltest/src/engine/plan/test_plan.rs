//! What a case or a trigger needs: its inputs, its job, and how many attempts must pass.

use std::path::PathBuf;
use std::sync::Arc;

use super::baseline::has_baseline;
use super::load::is_preloaded;
use super::thresholds::thresholds_of;
use crate::agent::{Job, Purpose};
use crate::attempt::Inputs;
use crate::engine::context::Context;
use crate::engine::scope::Scope;
use crate::problem::{Problem, Result};
use crate::recording::{CurrentInputs, Fingerprint, StagedNow};
use crate::run::{Stage, TestError};
use crate::suite::{Task, Test, Variant};
use crate::tally::Thresholds;
use crate::workspace::{Repeater, secrets_of};

pub(crate) struct Plan<'a> {
    pub scope: Scope<'a>,
    pub job: Job<'a>,
    pub inputs: Arc<Inputs>,
    pub fingerprint: Fingerprint,
    /// The most attempts to make.
    pub runs: u32,
    /// The share of attempts that must be hits: passes of a case, or loads of a trigger's skill.
    pub threshold: f64,
    /// Why git could not tell which of the inputs are private.
    pub git_failure: Option<Problem>,
}

pub(crate) fn plan(scope: Scope<'_>) -> Result<Plan<'_>, TestError> {
    let mut plan = plan_for_forecast(scope)?;
    let Scope { test, context, .. } = scope;
    let found = secrets_of(test, &plan.inputs, context.secrets(), &context.host);
    Arc::make_mut(&mut plan.inputs).secrets = found.mask;
    Ok(Plan { git_failure: found.git_failure, ..plan })
}

/// A plan without the slow search for secrets. Nothing would be masked, so never run it.
pub(crate) fn plan_for_forecast(scope: Scope<'_>) -> Result<Plan<'_>, TestError> {
    let Scope { test, context, .. } = scope;
    if let Some(problem) = test.blocker() {
        return Err(Stage::Load.error(problem));
    }
    let (run, staging) = (&context.settings.run, |problem| Stage::Staging.error(problem));
    let (runs, usual_runs, threshold) = match &test.task {
        Task::Eval(case) => (case.runs, 1, thresholds_of(Some(test), run).min_pass_rate),
        Task::Trigger(trigger) => {
            (trigger.runs, 3, trigger.threshold.unwrap_or(run.trigger_threshold).0)
        }
        Task::Load(_) | Task::Retrieval(_) | Task::Lint | Task::Gate => {
            unreachable!("only cases and triggers make attempts")
        }
    };
    // Fail before paying for an attempt if the gold document is missing.
    if let Some(rubric) = test.case().and_then(|case| case.grading.rubric.as_ref()) {
        rubric.read_gold(context.project()).map_err(staging)?;
    }
    let inputs = Arc::new(inputs_of(test, context).map_err(staging)?);
    let invokes_skill = is_preloaded(test, &inputs, &context.settings);
    let job = Job { invokes_skill, ..job(test, context) };
    let fingerprint = Fingerprint::of(&job, &inputs);

    let regraded = context.overrides.regrade.as_ref().and_then(|run| run.runs(test));
    let runs = regraded.or(runs).or(run.runs.map(u32::from)).unwrap_or(usual_runs);
    let runs = if test.needs_agent() { runs } else { 1 };
    Ok(Plan { scope, job, inputs, fingerprint, runs, threshold, git_failure: None })
}

/// The files to stage. An old version of a skill gets the current git-ignored files, as after
/// `git checkout`, or it might fail for lack of a `.env` and so excuse a regression.
fn inputs_of(test: &Test, context: &Context) -> Result<Inputs> {
    let mut inputs = context.stager().plan(test)?;
    if let Some(Variant::Old { .. }) = test.variant {
        let today = context.stager().plan(&Test { variant: None, ..test.clone() })?;
        for path in context.host.ignored(&today).local_only(&today) {
            inputs.files.entry(path.clone()).or_insert_with(|| today.files[path].clone());
        }
    }
    Ok(inputs)
}

fn job<'a>(test: &'a Test, context: &'a Context) -> Job<'a> {
    let (settings, skill) = (&context.settings, &*test.skill);
    let (purpose, timeout) = match &test.task {
        Task::Trigger(trigger) => (Purpose::Trigger { skill }, trigger.timeout),
        _ => (Purpose::Eval { skill }, test.case().and_then(|case| case.timeout)),
    };
    let prompt = test.prompt().unwrap_or_default();
    let model = match &test.variant {
        Some(Variant::Model(model)) => Some(&**model),
        _ => settings.agents.model.as_deref(),
    };
    let is_negative = matches!(&test.task, Task::Trigger(trigger) if !trigger.should_trigger);
    let job = Job {
        enough_turns: settings.agents.max_negative_turns.filter(|_| is_negative),
        retriever: settings.selection.skills_use_vector_search.then_some(&context.retriever),
        ..Job::new(prompt, purpose, model, timeout.unwrap_or(settings.run.timeout))
    };
    let Some(case) = test.case() else { return job };
    Job {
        conversation: case.conversation(),
        system: case.agent_task().and_then(|task| task.system.as_deref()),
        mocks: &case.environment.mocks,
        mounts: case.environment.mounts.as_ref(),
        ..job
    }
}

impl Plan<'_> {
    pub fn current_inputs(&self) -> CurrentInputs<'_> {
        let Scope { test, context, .. } = self.scope;
        let staged = StagedNow { inputs: &self.inputs, skill: &test.skill, host: &context.host };
        CurrentInputs {
            fingerprint: &self.fingerprint,
            job: &self.job,
            staged,
            settings: &context.settings,
        }
    }

    /// Repeats recorded calls of the user's programs. `inputs` include what `before` has made.
    pub fn repeater<'r>(&'r self, inputs: &'r Inputs) -> Repeater<'r> {
        let Context { host, settings, .. } = self.scope.context;
        Repeater {
            inputs,
            mocks: self.job.mocks,
            host,
            timeout: self.job.timeout,
            redactions: &settings.snapshot.redactions,
        }
    }

    pub fn thresholds(&self) -> Thresholds {
        thresholds_of(Some(self.scope.test), &self.scope.context.settings.run)
    }

    /// The path of the recording of attempt `number`. Attempts beyond `runs` only confirm a
    /// regression.
    pub fn path_of(&self, number: u32) -> PathBuf {
        let Scope { test, context, .. } = self.scope;
        if number <= self.runs {
            context.store.path(test, number)
        } else {
            context.store.path_of_further(test, number)
        }
    }

    /// The folder of attempt `number`, relative to the run folder.
    pub fn folder_of(&self, number: u32) -> String {
        let Test { name, variant, .. } = self.scope.test;
        let current = || {
            has_baseline(self.scope.test, &self.scope.context.settings.run)
                .then(|| Variant::CURRENT.to_owned())
        };
        let arm = variant.as_ref().map(Variant::name).or_else(current);
        let run = (self.runs > 1 || number > 1).then(|| format!("run-{number}"));
        let parts =
            [Some(name.skill.clone()), Some(name.file_stem()), name.entry.clone(), arm, run];
        Vec::from_iter(parts.into_iter().flatten()).join("/")
    }
}
