//! Gets a test its attempts, live or replayed, and keeps the evidence of each in the run folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::plan::Plan;
use super::replay::{ATTEMPT_FILE, Known, Slot, Stored};
use super::runner::Running;
use super::user;
use crate::agent::{Live, Purpose, Response};
use crate::attempt::{Attempt, Changes, Transcript};
use crate::check::Judge;
use crate::files::disk;
use crate::model::{Estimate, Work};
use crate::problem::{Problem, Result, shorten};
use crate::recording::Recording;
use crate::report::bmad;
use crate::run::{AttemptRecord, Source, Stage, TestError};
use crate::settings::{AgentName, RecordingMode};
use crate::workspace::Workspace;

/// An attempt that is ready to be checked.
pub(super) struct Ready {
    pub attempt: Arc<Attempt>,
    pub stored: Stored,
    /// Its folder in the run.
    pub folder: PathBuf,
}

fn at_agent(problem: Problem) -> TestError {
    Stage::Agent.error(problem)
}

impl Running<'_> {
    /// Adds the attempt to the record, and returns it unless it erred.
    pub(super) fn attempt(&mut self, plan: &Plan<'_>, slot: Slot) -> Option<Ready> {
        self.record.runs = slot.of;
        self.record
            .attempts
            .push(AttemptRecord { number: slot.number, ..AttemptRecord::default() });
        let name = self.runner.folder_of(self.test, &slot);
        let ready = match slot.known {
            Known::Fresh(stored) => self.replay(plan, *stored, name).map_err(at_agent),
            Known::Needed { why, earlier_cost } => self.live(plan, why, earlier_cost, name),
            Known::Free => self.free(plan, name).map_err(|problem| Stage::Staging.error(problem)),
            Known::Lost(problem) => Err(at_agent(problem)),
        };
        let kept =
            ready.and_then(|mut ready| self.keep(&mut ready).map(|()| ready).map_err(at_agent));
        kept.map_err(|error| self.current().errors.push(error)).ok()
    }

    /// The record of the latest attempt.
    pub(super) fn current(&mut self) -> &mut AttemptRecord {
        self.record.attempts.last_mut().expect("an attempt has begun")
    }

    fn replay(&mut self, plan: &Plan<'_>, mut stored: Stored, name: String) -> Result<Ready> {
        let recording = &stored.recording;
        let folder = self.begin(&recording.prompt, name)?;
        disk::create(&folder.join("transcript.jsonl"), recording.transcript.stream())?;
        self.record.saved += recording.transcript.cost_usd.into();
        let record = self.current();
        record.source = Source::Replayed;
        record.agent = recording.agent.map(|agent| agent.to_string());
        record.warnings.extend(stored.warning.take());
        Ok(Ready { attempt: Arc::new(stored.recording.attempt(&plan.inputs)), stored, folder })
    }

    fn free(&mut self, plan: &Plan<'_>, name: String) -> Result<Ready> {
        let (attempt, stored) = self.runner.make_free(self.test, plan)?;
        let folder = self.begin(&attempt.prompt, name)?;
        disk::create(
            &folder.join("transcript.jsonl"),
            &*self.project.secrets.text(&attempt.transcript.stream()),
        )?;
        Ok(Ready { attempt: Arc::new(attempt), stored, folder })
    }

    fn live(
        &mut self,
        plan: &Plan<'_>,
        why: Problem,
        earlier_cost: Option<f64>,
        name: String,
    ) -> Result<Ready, TestError> {
        let (project, ledger) = (self.project, self.folder.ledger());
        let has_recording = self.runner.has_recording(self.test);
        let agent = self.runner.agent().map_err(|no_agent| match has_recording {
            true => at_agent(why.note(no_agent.message).notes(no_agent.notes)),
            false => at_agent(no_agent),
        })?;
        if !plan.job.conversation.is_empty() && !agent.converses() {
            let hint = (agent.name == AgentName::Command)
                .then(|| "give the adapter a `resume` command".to_owned());
            return Err(at_agent(
                Problem::new(format!(
                    "the agent `{}` cannot be given a second user turn",
                    agent.name
                ))
                .notes(hint),
            ));
        }
        let find_judge = |_| Judge::find(project, project.settings.judge_model.as_deref());
        let judge = plan.job.conversation.user.as_ref().map(find_judge).transpose();
        let judge = judge.map_err(|problem| {
            Stage::Judge.error(problem.note("the judge's model plays the user"))
        })?;
        let work = if matches!(plan.job.purpose, Purpose::Trigger { .. }) {
            Work::Trigger
        } else {
            Work::Eval
        };
        let estimate = match agent.priced_model() {
            Some(model) => Estimate::for_model(model, earlier_cost, &project.settings),
            None => earlier_cost.map_or(Estimate::Unknown, Estimate::Dollars),
        };
        // If this very test has shown that the agent is dead, saying so again adds nothing.
        ledger.check_agent_lives(&self.test.name).map_err(|dead| {
            self.record.errors().first().map_or(at_agent(dead), |&own| own.clone())
        })?;
        let stage = || {
            Workspace::new(project).and_then(|mut workspace| {
                workspace.stage(&plan.inputs, plan.job.fakes).map(|()| workspace)
            })
        };
        let workspace = stage().map_err(|problem| Stage::Staging.error(problem))?;
        let reservation = ledger.reserve(work, estimate, &project.settings).map_err(at_agent)?;

        let folder = self.begin(plan.job.prompt, name).map_err(at_agent)?;
        self.current().agent = Some(agent.name.to_string());
        let player = |user: &_, attempt: &_, cost: &mut _| {
            judge
                .as_ref()
                .map_or(Ok(None), |judge| user::play(judge, user, attempt, &folder, project, cost))
        };
        let (job, inputs, log) = (&plan.job, &plan.inputs, &folder.join("transcript.jsonl"));
        let result =
            Live { agent, job, inputs, workspace: &workspace, log, player: &player, project }
                .make();
        let (transcript, response, problem) = match &result {
            Ok(attempt) => (&attempt.transcript, Response::Answered, None),
            Err(aborted) => (&aborted.transcript, aborted.response, Some(&aborted.problem)),
        };
        self.record.spent += transcript.cost_usd.into();
        reservation
            .pay(transcript.cost_usd.into())
            .and(ledger.note_health(&self.test.name, response, problem))
            .map_err(at_agent)?;

        match result {
            Ok(attempt) => {
                let recording = Recording::of(
                    self.record.name.clone(),
                    &attempt,
                    Some(agent.name),
                    plan.fingerprint.clone(),
                    project,
                );
                let number = self.current().number;
                let home = (project.settings.recordings != RecordingMode::Off)
                    .then(|| self.runner.store.path(self.test, number));
                Ok(Ready {
                    attempt: Arc::new(attempt),
                    stored: Stored { recording, home, is_unsaved: true, warning: None },
                    folder,
                })
            }
            Err(aborted) => {
                self.describe(&aborted.transcript, &Changes::default(), &folder)
                    .map_err(at_agent)?;
                Err(at_agent(aborted.problem))
            }
        }
    }

    fn begin(&mut self, prompt: &str, name: String) -> Result<PathBuf> {
        let folder = self.folder.path.join(&name);
        disk::empty_folder(&folder)?;
        disk::create(&folder.join("prompt.txt"), &*self.project.secrets.text(prompt))?;
        self.current().folder = Some(name);
        Ok(folder)
    }

    /// The recording comes first: it is what was paid for.
    fn keep(&mut self, ready: &mut Ready) -> Result<()> {
        if ready.stored.is_unsaved && self.project.settings.recordings == RecordingMode::Auto {
            self.runner.store.set_aside(self.test, self.current().number, self.project)?;
        }
        self.save(ready)?;
        let Attempt { transcript, changes, .. } = &*ready.attempt;
        if self.record.trigger.is_none() {
            let artifacts = ready.folder.join("artifacts");
            disk::empty_folder(&artifacts)?;
            changes.iter().try_for_each(|(path, change)| {
                change.entry().map_or(Ok(()), |entry| entry.write(&artifacts, path))
            })?;
            let diff = ready.attempt.diff()?;
            if !diff.is_empty() {
                disk::create(
                    &ready.folder.join("changes.diff"),
                    &*self.project.secrets.text(&diff),
                )?;
            }
        }
        self.describe(transcript, changes, &ready.folder)
    }

    pub(super) fn save(&mut self, ready: &mut Ready) -> Result<()> {
        const LARGE: usize = 1 << 20;
        let Stored { recording, home, is_unsaved, .. } = &mut ready.stored;
        if let Some(home) = home.as_ref().filter(|_| std::mem::take(is_unsaved)) {
            let size = recording.save(home)?;
            let warning = format!(
                "the recording `{}` is over 1 MiB, which is a lot to commit",
                self.project.show(home)
            );
            if size > LARGE && !self.current().warnings.contains(&warning) {
                self.current().warnings.push(warning);
            }
        }
        recording.save(&ready.folder.join(ATTEMPT_FILE)).map(drop)
    }

    fn describe(
        &mut self,
        transcript: &Transcript,
        changes: &Changes,
        folder: &Path,
    ) -> Result<()> {
        let record = self.current();
        record.agent_version.clone_from(&transcript.version);
        record.model.clone_from(&transcript.model);
        record.seconds = transcript.seconds;
        record.usage = transcript.usage;
        record.turns = transcript.turns;
        (record.was_sandboxed, record.detail) = (transcript.was_sandboxed, transcript.detail);
        (record.tool_calls, record.cost_usd) = (transcript.calls().count(), transcript.cost_usd);
        record.caveats =
            transcript.caveats.iter().cloned().chain(sandbox_hint(transcript)).collect();
        record.output = shorten(&transcript.output, 4000);
        record.skills_loaded = transcript.skills_loaded().into_iter().map(str::to_owned).collect();
        record.files = changes
            .notable()
            .map(|(path, change)| (path.to_string(), change.verb().to_owned()))
            .collect();
        record.warnings.extend(transcript.denied().map(|call| {
            format!("the agent was denied `{}`: {}", call.tool, shorten(call.output.trim(), 200))
        }));
        bmad::write_metrics(folder, transcript, changes.notable().map(|(_, change)| change))
    }
}

fn sandbox_hint(transcript: &Transcript) -> Option<String> {
    let outputs = transcript.calls().map(|call| &call.output).chain([&transcript.stderr]);
    // A hidden folder looks empty to a search for modules.
    const SIGNS: &[&str] = &["ermission denied", "EACCES", "No module named", "Cannot find module"];
    let is_refusal = |line: &&str| SIGNS.iter().any(|response| line.contains(response));
    let refusal = outputs
        .filter(|_| transcript.was_sandboxed)
        .flat_map(|output| output.lines())
        .find(is_refusal)?;
    Some(format!(
        "the sandbox may be behind `{}`; `sandbox_read` and `sandbox_write` open more paths",
        shorten(refusal.trim(), 200)
    ))
}
