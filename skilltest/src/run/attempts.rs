//! Gets a test its attempts, and keeps the evidence of each in the run folder.

use std::path::PathBuf;
use std::sync::Arc;

use super::{AttemptRecord, Fault, Running, Stage, bmad};
use crate::attempt::{Attempt, Failure, Inputs, Job, Sign, Transcript, Workspace};
use crate::disk;
use crate::problem::shorten;

/// Which of a test's attempts this is.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub number: u32,
    pub of: u32,
}

impl Turn {
    pub fn all(of: u32) -> impl Iterator<Item = Self> {
        (1..=of).map(move |number| Self { number, of })
    }
}

impl Running<'_> {
    pub(super) fn inputs(&self) -> Result<Arc<Inputs>, Fault> {
        self.runner
            .stager()
            .plan(self.test)
            .map(Arc::new)
            .map_err(|problem| Stage::Staging.fault(problem))
    }

    /// Adds the attempt to the record, and returns it unless it erred.
    pub(super) fn attempt(
        &mut self,
        job: &Job<'_>,
        inputs: &Arc<Inputs>,
        turn: Turn,
    ) -> Option<Attempt> {
        self.record.attempts.push(AttemptRecord::default());
        self.live(job, inputs, turn).map_err(|fault| self.current().faults.push(fault)).ok()
    }

    /// The record of the latest attempt.
    pub(super) fn current(&mut self) -> &mut AttemptRecord {
        self.record.attempts.last_mut().expect("an attempt has begun")
    }

    /// The attempt's folder, from the run's.
    fn folder_name(&self, turn: Turn) -> String {
        let case = format!("{}/{}", self.test.name.skill, self.test.name.id);
        if turn.of == 1 { case } else { format!("{case}/run-{}", turn.number) }
    }

    pub(super) fn folder_of(&self, turn: Turn) -> PathBuf {
        self.folder.path.join(self.folder_name(turn))
    }

    fn live(&mut self, job: &Job<'_>, inputs: &Arc<Inputs>, turn: Turn) -> Result<Attempt, Fault> {
        let (staging, agent_stage) =
            (|problem| Stage::Staging.fault(problem), |problem| Stage::Agent.fault(problem));
        let agent = self.runner.agent().map_err(agent_stage)?;
        let ledger = self.folder.ledger();
        // If this very test has shown that the agent is dead, saying so again adds nothing.
        ledger.check_agent_lives().map_err(|problem| {
            self.record.faults().first().map_or(agent_stage(problem), |&f| f.clone())
        })?;
        let workspace = Workspace::new(self.project).map_err(staging)?;
        inputs.write(&workspace.root).map_err(staging)?;

        let folder = self.begin(job.prompt, turn)?;
        self.current().agent = Some(agent.name.to_string());
        let result = Attempt::make(
            agent,
            job,
            inputs,
            &workspace,
            &folder.join("transcript.jsonl"),
            self.project,
        );
        let (transcript, sign) = match &result {
            Ok(attempt) => (&attempt.transcript, Sign::Answered),
            Err(failure) => (&failure.transcript, failure.sign),
        };
        self.record.spent += transcript.cost_usd.into();
        let problem = result.as_ref().err().map(|failure| &failure.problem);
        ledger.note_health(&self.record.name, sign, problem).map_err(agent_stage)?;
        match result {
            Ok(attempt) => self.keep(&attempt.transcript, Some(&attempt), turn).map(|()| attempt),
            Err(failure) => {
                let Failure { problem, transcript, .. } = *failure;
                self.keep(&transcript, None, turn)?;
                Err(agent_stage(problem))
            }
        }
    }

    fn begin(&mut self, prompt: &str, turn: Turn) -> Result<PathBuf, Fault> {
        let folder = self.folder_of(turn);
        disk::write(&folder.join("prompt.txt"), &*self.project.secrets.text(prompt))
            .map_err(|p| Stage::Staging.fault(p))?;
        self.current().folder = Some(self.folder_name(turn));
        Ok(folder)
    }

    fn keep(
        &mut self,
        transcript: &Transcript,
        attempt: Option<&Attempt>,
        turn: Turn,
    ) -> Result<(), Fault> {
        let folder = self.folder_of(turn);
        let changes = || attempt.into_iter().flat_map(|attempt| attempt.changes.notable());
        let record = self.current();
        record.agent_version.clone_from(&transcript.version);
        record.model.clone_from(&transcript.model);
        record.seconds = transcript.seconds;
        record.usage = transcript.usage;
        record.output = shorten(&transcript.output, 4000);
        record.skills_loaded = transcript.skills_loaded().into_iter().map(str::to_owned).collect();
        record.files =
            changes().map(|(path, change)| (path.to_string(), change.verb().to_owned())).collect();
        record.warnings.extend(transcript.denied().map(|call| {
            format!("the agent was denied `{}`: {}", call.tool, shorten(call.output.trim(), 200))
        }));

        let artifacts = folder.join("artifacts");
        let is_eval = self.record.trigger.is_none();
        let write = || {
            if is_eval {
                disk::empty_folder(&artifacts)?;
            }
            changes().try_for_each(|(path, change)| {
                change.entry().map_or(Ok(()), |entry| entry.write(&artifacts, path))
            })?;
            bmad::write_metrics(&folder, transcript, changes().map(|(_, change)| change))
        };
        write().map_err(|problem| Stage::Agent.fault(problem))
    }
}
