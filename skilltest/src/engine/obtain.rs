//! The second step: gets one attempt, live or replayed, and keeps its evidence in the run folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::claims::Checklist;
use super::plan::Plan;
use super::replay::{self, Action};
use super::scope::Scope;
use super::stored::Stored;
use super::{cautions, health, turn, user};
use crate::agent::{Aborted, Agent, LiveAttempt, profile};
use crate::attempt::{Attempt, Inputs, stream};
use crate::check::{Judge, JudgeRequest, RuleChecker, unused_files};
use crate::files::{InnerPath, disk};
use crate::model::{Cost, Meter, Work};
use crate::problem::{Problem, Result, list, shorten};
use crate::recording::{Reads, Recording, pool_of, write_shared};
use crate::run::{
    AttemptRecord, RunFolder, Source, Stage, TRANSCRIPT_FILE, TestError, UNFINISHED_FILE,
};
use crate::settings::{AgentName, Project, RecordingMode};
use crate::suite::{McpServer, MockBody, Subject};
use crate::workspace::{Workspace, prepare_workspace, record_programs, run_script_test};

pub(super) struct Obtained {
    /// All but the verdicts.
    pub record: AttemptRecord,
    /// `None` if there is nothing to grade. The record then has the error.
    pub ready: Option<Ready>,
    pub spent: Cost,
    pub saved: Cost,
}

/// An attempt that can be graded.
#[derive(Clone)]
pub(super) struct Ready {
    pub attempt: Arc<Attempt>,
    pub stored: Stored,
    pub source: Source,
    /// Its folder in the run.
    pub folder: PathBuf,
}

/// What came of an attempt that was started.
struct Made {
    source: Source,
    agent: Option<AgentName>,
    spent: Cost,
    result: Result<(Attempt, Stored), Box<Aborted>>,
}

/// `earlier` are the test's attempts so far.
pub(super) fn obtain(
    plan: &Plan<'_>,
    number: u32,
    action: Action,
    earlier: &[AttemptRecord],
    run: &RunFolder,
) -> Obtained {
    let name = plan.folder_of(number);
    let folder = run.path.join(&name);
    let (action, _turn) = match action {
        Action::Live { .. } if turn::is_needed(plan) => {
            match turn::for_attempt(plan, number, run) {
                Ok((action, turn)) => (action, Some(turn)),
                Err(problem) => (Action::Impossible(problem), None),
            }
        }
        action => (action, None),
    };
    let mut spent = Cost::default();
    let made = match action {
        Action::Replay(stored) => replay(plan, *stored, &folder).map_err(agent_error),
        Action::Live { why, earlier_cost } => {
            let make = || {
                let prepared = prepare(plan, &why, earlier, run)?;
                live(plan, number, prepared, earlier_cost, &folder, run).map_err(agent_error)
            };
            persevere(plan, run, &mut spent, make)
        }
        Action::Local => local(plan, &folder).map_err(|problem| Stage::Staging.error(problem)),
        Action::Impossible(problem) => Err(agent_error(problem)),
    };
    let Made { source, agent, result, .. } = match made {
        Ok(made) => made,
        Err(error) => {
            let record = AttemptRecord { number, errors: vec![error], ..AttemptRecord::default() };
            return Obtained { record, ready: None, spent, saved: Cost::default() };
        }
    };
    let (record, ready) = match result {
        Ok((attempt, stored)) => {
            let ready = Ready { attempt: Arc::new(attempt), stored, source, folder };
            let mut record =
                AttemptRecord::of(&ready.attempt.transcript, Some(&ready.attempt.changes));
            record.caveats.extend(cautions::of(plan));
            let lacked_plugin =
                plan.inputs.plugin.as_ref().filter(|_| ready.stored.recording.reads.is_none());
            record.warnings.extend(lacked_plugin.map(|plugin| {
                format!(
                    "its recording is of format 1, and was made without the plugin `{}`",
                    plugin.name
                )
            }));
            record.recorded_result.clone_from(&ready.stored.recording.result);
            record.note_kept(&ready.stored.recording.kept_over);
            record.unused_files = unused_files(
                &ready.attempt,
                ready.stored.recording.reads.as_ref(),
                plan.scope.test,
            );
            plan.scope.context.versions.note(
                source,
                &ready.stored.recording,
                plan.scope.context.agent(),
                &plan.scope.context.settings,
            );
            (record, keep(plan, number, ready, run))
        }
        Err(aborted) => {
            // Only the report wants this, and the error that it has already says more than another would.
            let masked = plan.scope.context.project().secrets.data(&aborted.transcript);
            let _ = disk::write_json(
                &run.path.join(&name).join(UNFINISHED_FILE),
                masked.as_ref().unwrap_or(&aborted.transcript),
            );
            (AttemptRecord::of(&aborted.transcript, None), Err(aborted.problem))
        }
    };
    let saved = if source == Source::Replayed { record.cost_usd.into() } else { Cost::default() };
    let errors = Vec::from_iter(ready.as_ref().err().cloned().map(agent_error));
    let agent = agent.map(|agent| agent.to_string());
    let record = AttemptRecord { number, folder: Some(name), source, agent, errors, ..record };
    Obtained { record, ready: ready.ok(), spent, saved }
}

fn replay(plan: &Plan<'_>, stored: Stored, folder: &Path) -> Result<Made> {
    let (attempt, agent) = (stored.recording.attempt(&plan.inputs), stored.recording.agent);
    begin(&attempt.prompt, folder, plan.scope.context.project())?;
    disk::create(&folder.join(TRANSCRIPT_FILE), stream::of(&attempt.transcript))?;
    Ok(Made {
        source: Source::Replayed,
        agent,
        spent: Cost::default(),
        result: Ok((attempt, stored)),
    })
}

/// Runs a script or reads a document, and finds the verdicts that the same result was given before.
fn local(plan: &Plan<'_>, folder: &Path) -> Result<Made> {
    let Plan { scope: Scope { test, context, .. }, job, inputs, .. } = plan;
    let (project, mode) = (context.project(), context.settings.run.recordings);
    let (attempt, workspace) = match test.case().map(|case| &case.subject) {
        Some(Subject::Script(script)) => {
            let (attempt, workspace) = run_script_test(
                script,
                job.mocks,
                job.timeout,
                &test.skill,
                inputs,
                &context.host,
            )?;
            (attempt, Some(workspace))
        }
        Some(Subject::Document(document)) => {
            let document = document.as_ref().map_err(Problem::clone)?;
            let text = project.secrets.text(&project.read_text(document)?).into_owned();
            let name =
                InnerPath::parse(&document.file_name().unwrap_or_default().to_string_lossy())?;
            let mut attempt = Attempt::of_files("", "", [(name, text)]);
            attempt.note_masks(project.secrets.placeholders());
            (attempt, None)
        }
        Some(Subject::Agent(_)) | None => unreachable!("no plan makes an agent's attempt locally"),
    };
    let mut recording = recording_of(&attempt, None, workspace, plan);
    recording.fingerprint = recording.fingerprint.with_files(job, inputs)?;
    recording.fingerprint.forget_undeclared(inputs);
    let path = context.store.path_by_content(test, &recording);
    if matches!(mode, RecordingMode::Auto | RecordingMode::Replay)
        && let Some(earlier) = Recording::load(&path, &project.show(&path))?
    {
        recording.verdicts = earlier.verdicts;
    }
    begin(&attempt.prompt, folder, project)?;
    disk::create(
        &folder.join(TRANSCRIPT_FILE),
        &*project.secrets.text(&stream::of(&attempt.transcript)),
    )?;
    let stored = Stored::new(recording, (mode != RecordingMode::Off).then_some(path), false);
    Ok(Made {
        source: Source::Live,
        agent: None,
        spent: Cost::default(),
        result: Ok((attempt, stored)),
    })
}

/// All that a live attempt needs before anything is spent.
struct Prepared<'a> {
    agent: &'a Agent,
    /// Plays the user or a mocked tool, if the case has one to play.
    judge: Option<Judge>,
    workspace: Workspace,
    /// The plan's, with what the commands in `before` have made.
    inputs: Arc<Inputs>,
}

/// Makes an attempt again if an outage ends it. `spent` gets what all tries have cost.
fn persevere(
    plan: &Plan<'_>,
    run: &RunFolder,
    spent: &mut Cost,
    make: impl Fn() -> Result<Made, TestError>,
) -> Result<Made, TestError> {
    fn aborted(made: &Result<Made, TestError>) -> Option<&Aborted> {
        made.as_ref().ok()?.result.as_ref().err().map(Box::as_ref)
    }
    let Scope { test, context, .. } = plan.scope;
    let Ok(agent) = context.agent() else { return make() };
    let traffic = agent.traffic(&context.budget(&run.path), plan.job.model);
    let made = Agent::persevere(traffic, || make().inspect(|made| *spent += made.spent), aborted);
    if made.is_ok() {
        health::note(&test.name, run, aborted(&made)).map_err(agent_error)?;
    }
    made
}

fn prepare<'a>(
    plan: &Plan<'a>,
    why: &Problem,
    earlier: &[AttemptRecord],
    run: &RunFolder,
) -> Result<Prepared<'a>, TestError> {
    let Plan { scope: Scope { test, context, .. }, job, inputs, .. } = plan;
    let agent = context.agent().map_err(|no_agent| match context.has_recording(test) {
        true => agent_error(why.clone().note(no_agent.message).notes(no_agent.notes)),
        false => agent_error(no_agent),
    })?;
    if !job.conversation.is_empty() && !agent.converses() {
        let problem =
            Problem::new(format!("the agent `{}` cannot be given a second user turn", agent.name));
        return Err(agent_error(
            problem.notes(profile(agent.name).conversation_hint.map(str::to_owned)),
        ));
    }
    if let Some(server) =
        inputs.servers.first().filter(|_| profile(agent.name).quirks.mcp_prefix.is_none())
    {
        return Err(agent_error(Problem::new(format!(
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
    health::check(&test.name, run).map_err(|dead| own_error().unwrap_or(agent_error(dead)))?;
    let checklist = test.case().map(|case| Checklist::new(&case.grading, &[], &test.origin));
    let claims =
        checklist.iter().flat_map(Checklist::claims).filter(|claims| !claims.texts.is_empty());
    let has_rubric = test.case().is_some_and(|case| case.grading.rubric.is_some());
    let models = claims.map(|claims| claims.model).chain((has_role || has_rubric).then_some(None));
    for judge in models.filter_map(|model| context.judge(model).ok()) {
        health::check_judge(&judge, &context.budget(&run.path))
            .map_err(|dead| Stage::Judge.error(dead))?;
    }
    context.tell_of_sandbox(run);
    cautions::of(plan).iter().for_each(|caution| context.caution(test, caution));
    let staged = Workspace::new(&context.host)
        .and_then(|workspace| prepare_workspace(workspace, inputs, job.mocks, job.timeout));
    let (workspace, inputs) = staged.map_err(|problem| Stage::Staging.error(problem))?;
    Ok(Prepared { agent, judge, workspace, inputs })
}

fn live(
    plan: &Plan<'_>,
    number: u32,
    prepared: Prepared<'_>,
    earlier_cost: Option<f64>,
    folder: &Path,
    run: &RunFolder,
) -> Result<Made> {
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
                .ask(JudgeRequest::new(system, prompt, &folder.join("servers.jsonl")), meter)
                .map_err(|problem| problem.note("the judge's model was playing a mocked tool"))
        };
        begin(job.prompt, folder, context.project())?;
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
        let home = is_recorded.then(|| context.store.path(test, number));
        let warnings = warning
            .into_iter()
            .chain(lacking_elsewhere(&recording, plan).filter(|_| is_recorded))
            .collect();
        (attempt, Stored { warnings, ..Stored::new(recording, home, true) })
    });
    Ok(Made { source: Source::Live, agent: Some(agent.name), spent, result })
}

/// The rules that need the real `workspace` are decided now, so that grading never does.
fn recording_of(
    attempt: &Attempt,
    agent: Option<AgentName>,
    workspace: Option<Workspace>,
    plan: &Plan<'_>,
) -> Recording {
    let Plan { scope: Scope { test, context, .. }, job, fingerprint, .. } = plan;
    let mut recording = Recording::of(
        test.name.to_string(),
        attempt,
        agent,
        fingerprint.clone(),
        &context.settings,
    );
    let mut accesses = workspace.as_ref().and_then(|workspace| workspace.tracker.accesses());
    // Without these results the checks end in an error, but the attempt that was paid for is kept.
    if let Some((case, Ok(workspace))) =
        test.case().and_then(|case| Some((case, workspace?.vacated())))
    {
        let checker = RuleChecker::new(attempt, &test.skill, job.timeout, &context.host);
        recording.real_results = checker.real_results(&case.grading.checks, &workspace);
        if !recording.real_results.is_empty() {
            accesses = workspace.tracker.accesses();
        }
    }
    // Every input has been read for staging, so neither can fail.
    recording.reads =
        Reads::of(attempt, accesses.as_ref(), job.purpose, plan.present().staged).ok();
    recording.judged_inputs = plan.present().judged_inputs().ok().flatten();
    recording
}

/// A warning about the files that the attempt read and that git ignores.
fn lacking_elsewhere(recording: &Recording, plan: &Plan<'_>) -> Option<String> {
    let (reads, project) = (recording.reads.as_ref()?, plan.scope.context.project());
    let read =
        plan.scope.context.host.ignored(&plan.inputs).into_iter().filter(|path| reads.has(path));
    let files = list(
        read.filter_map(|path| plan.inputs.files[path].original()).map(|file| project.show(file)),
    );
    (!files.is_empty()).then(|| format!("the attempt depends on {}, which git ignores; where that is missing, as in CI, its recording is stale", shorten(&files, 300)))
}

fn begin(prompt: &str, folder: &Path, project: &Project) -> Result<()> {
    disk::empty_folder(folder)?;
    disk::create(&folder.join("prompt.txt"), &*project.secrets.text(prompt))
}

/// The recording is saved first, since it is what was paid for.
fn keep(plan: &Plan<'_>, number: u32, mut ready: Ready, run: &RunFolder) -> Result<Ready> {
    let (Scope { test, context, .. }, project) = (plan.scope, plan.scope.context.project());
    let is_new = ready.stored.is_unsaved && ready.stored.home.is_some();
    if is_new && context.settings.run.recordings == RecordingMode::Auto {
        context.store.set_aside(test, number, project)?;
    }
    ready.stored.save(&ready.folder, &plan.inputs, project)?;
    // What this recording supersedes must not come back once it is gone.
    if is_new && test.variant.is_none() {
        replay::forget_superseded(plan, number);
    }
    turn::note_attempt(plan, number, run)?;
    if test.case().is_some() {
        let artifacts = ready.folder.join("artifacts");
        disk::empty_folder(&artifacts)?;
        for (path, change) in ready.attempt.changes.iter() {
            change
                .entry()
                .map_or(Ok(()), |entry| write_shared(entry, &artifacts, path, &pool_of(project)))?;
        }
        let diff = ready.attempt.diff()?;
        if !diff.is_empty() {
            disk::create(&ready.folder.join("changes.diff"), &*project.secrets.text(&diff))?;
        }
    }
    Ok(ready)
}

fn agent_error(problem: Problem) -> TestError {
    Stage::Agent.error(problem)
}
