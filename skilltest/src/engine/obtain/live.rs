//! An attempt that is paid for. Whatever can refuse it is asked before anything is spent.

use std::path::Path;
use std::sync::Arc;

use super::outcome::{AttemptOutcome, begin, recording_of};
use super::stored::StoredAttempt;
use super::{health, user};
use crate::agent::{Aborted, Agent, LiveAttempt, profile};
use crate::attempt::Inputs;
use crate::check::{Judge, JudgeRequest};
use crate::engine::grade::claims::Checklist;
use crate::engine::plan::cautions;
use crate::engine::plan::test_plan::Plan;
use crate::engine::scope::Scope;
use crate::model::{Cost, Meter, Work};
use crate::problem::{Problem, Result, list, shorten};
use crate::recording::Recording;
use crate::run::{AttemptRecord, RunFolder, Source, Stage, TRANSCRIPT_FILE, TestError};
use crate::settings::RecordingMode;
use crate::suite::{McpServer, MockBody};
use crate::workspace::{Workspace, check_runnable, prepare_workspace, record_programs};

/// All that a live attempt needs before anything is spent.
pub(crate) struct Prepared<'a> {
    agent: &'a Agent,
    /// Plays the user or a mocked tool, if the case has one to play.
    judge: Option<Judge>,
    workspace: Workspace,
    /// The plan's, with what the commands in `before` have made.
    inputs: Arc<Inputs>,
}

/// Makes an attempt again if an outage ends it. `spent` gets what all tries have cost.
pub(crate) fn retry_outages(
    plan: &Plan<'_>,
    run: &RunFolder,
    spent: &mut Cost,
    make: impl Fn() -> Result<AttemptOutcome, TestError>,
) -> Result<AttemptOutcome, TestError> {
    fn aborted(made: &Result<AttemptOutcome, TestError>) -> Option<&Aborted> {
        made.as_ref().ok()?.result.as_ref().err().map(Box::as_ref)
    }
    let Scope { test, context, .. } = plan.scope;
    let Ok(agent) = context.agent() else { return make() };
    let traffic = agent.traffic(&context.budget(&run.path), plan.job.model);
    let made =
        Agent::retry_outages(traffic, || make().inspect(|made| *spent += made.spent), aborted);
    if made.is_ok() {
        // This only spares other tests a wait, which is not worth an attempt that has been paid for.
        let _ = health::note(&test.name, run, aborted(&made));
    }
    made
}

pub(crate) fn prepare<'a>(
    plan: &Plan<'a>,
    why: &Problem,
    earlier: &[AttemptRecord],
    run: &RunFolder,
) -> Result<Prepared<'a>, TestError> {
    let Plan { scope: Scope { test, context, .. }, job, inputs, .. } = plan;
    let agent = context.agent().map_err(|no_agent| match context.has_recording(test) {
        true => Stage::Agent.error(why.clone().note(no_agent.message).notes(no_agent.notes)),
        false => Stage::Agent.error(no_agent),
    })?;
    if !job.conversation.is_empty() && !agent.converses() {
        let problem =
            Problem::new(format!("the agent `{}` cannot be given a second user turn", agent.name));
        return Err(Stage::Agent
            .error(problem.notes(profile(agent.name).conversation_hint.map(str::to_owned))));
    }
    if let Some(server) =
        inputs.servers.first().filter(|_| profile(agent.name).quirks.mcp_prefix.is_none())
    {
        return Err(Stage::Agent.error(Problem::new(format!(
            "the agent `{}` cannot be given the MCP server `{}`",
            agent.name, server.name
        ))));
    }
    let mut answers =
        inputs.servers.iter().flat_map(McpServer::tools).flat_map(|tool| &tool.answers);
    let has_role = job.conversation.user.is_some()
        || answers.any(|answer| matches!(answer.body, MockBody::Played { .. }));
    let judge = has_role.then(|| context.judge(None)).transpose();
    let judge = judge.map_err(|problem| {
        Stage::Judge.error(problem.note("the judge's model plays the user, or a mocked tool"))
    })?;
    // If this very test has shown that the agent is dead, its own error says so already.
    let own_error = || earlier.iter().flat_map(|attempt| &attempt.errors).next().cloned();
    health::check(&test.name, run)
        .map_err(|dead| own_error().unwrap_or(Stage::Agent.error(dead)))?;
    let checklist = test.case().map(|case| Checklist::new(&case.grading, &[], &test.origin));
    let claims =
        checklist.iter().flat_map(Checklist::claims).filter(|claims| !claims.texts.is_empty());
    let has_rubric = test.case().is_some_and(|case| case.grading.rubric.is_some());
    let models = claims.map(|claims| claims.model).chain((has_role || has_rubric).then_some(None));
    for judge in models.filter_map(|model| context.judge(model).ok()) {
        health::check_judge(&judge, &context.budget(&run.path))
            .map_err(|dead| Stage::Judge.error(dead))?;
    }
    // With every file masked, the recording would be of no use.
    plan.git_failure
        .clone()
        .map_or(Ok(()), Err)
        .map_err(|problem| Stage::Staging.error(problem))?;
    if agent.program().is_some() {
        context.host.check_confinement().map_err(|problem| Stage::Staging.error(problem))?;
    }
    context.tell_of_sandbox(run);
    cautions::of(plan).iter().for_each(|caution| context.caution(test, caution));
    let staged = Workspace::new(&context.host)
        .and_then(|workspace| prepare_workspace(workspace, inputs, job.mocks, job.timeout));
    let (workspace, inputs) = staged.map_err(|problem| Stage::Staging.error(problem))?;
    for command in test.check_commands() {
        check_runnable(command, &workspace)
            .map_err(|problem| Stage::Check.error(problem.at(test.origin.location())))?;
    }
    Ok(Prepared { agent, judge, workspace, inputs })
}

pub(crate) fn make(
    plan: &Plan<'_>,
    number: u32,
    prepared: Prepared<'_>,
    earlier_cost: Option<f64>,
    folder: &Path,
    run: &RunFolder,
) -> Result<AttemptOutcome> {
    let Plan { scope: Scope { test, context, .. }, job, .. } = plan;
    let Prepared { agent, judge, workspace, inputs } = prepared;
    let make = |meter: &Meter<'_>| -> Result<_> {
        let player = |user: &_, attempt: &_| match &judge {
            Some(judge) => user::play(judge, user, attempt, folder, meter),
            None => Ok(None),
        };
        let server_player = |system: &str, prompt: String| {
            let judge = judge.as_ref().expect("a case with a played tool has a judge");
            judge
                .ask(
                    JudgeRequest::new(
                        system,
                        prompt,
                        &folder.join("servers.jsonl"),
                        &inputs.secrets,
                    ),
                    meter,
                )
                .map_err(|problem| problem.note("the judge's model was playing a mocked tool"))
        };
        begin(job.prompt, folder, &inputs.secrets)?;
        let attempt = LiveAttempt {
            agent,
            job,
            inputs: &inputs,
            workspace: &workspace,
            log: &folder.join(TRANSCRIPT_FILE),
            meter,
            player: &player,
            server_player: &server_player,
        };
        Ok(attempt.make())
    };
    let work = if test.case().is_some() { Work::Eval } else { Work::Trigger };
    let (result, spent) =
        context.budget(&run.path).spend(work, agent.estimate(earlier_cost), make)?;
    let result = result?;

    let is_recorded = context.settings.run.recordings != RecordingMode::Off;
    let result = result.map(|attempt| {
        let (programs, warning) = record_programs(&attempt, &workspace, &plan.repeater(&inputs));
        let recording =
            recording_of(&attempt, Some(agent.name), Some(workspace), plan).with_programs(programs);
        let home = is_recorded.then(|| plan.path_of(number));
        let warnings = warning
            .into_iter()
            .chain(lacking_elsewhere(&recording, plan).filter(|_| is_recorded))
            .collect();
        (
            attempt.into_inner(),
            StoredAttempt { warnings, ..StoredAttempt::new(recording, home, true) },
        )
    });
    Ok(AttemptOutcome { source: Source::Live, agent: Some(agent.name), spent, result })
}

/// A warning about the files that the attempt read and that git ignores.
fn lacking_elsewhere(recording: &Recording, plan: &Plan<'_>) -> Option<String> {
    let (reads, project) = (recording.reads.as_ref()?, plan.scope.context.project());
    let ignored = plan.scope.context.host.ignored(&plan.inputs).local_only(&plan.inputs);
    let read = ignored.into_iter().filter(|path| reads.has(path));
    let files = list(
        read.filter_map(|path| plan.inputs.files[path].original()).map(|file| project.show(file)),
    );
    (!files.is_empty()).then(|| format!("the attempt depends on {}, which git ignores; where that is missing, as in CI, its recording is stale", shorten(&files, 300)))
}
