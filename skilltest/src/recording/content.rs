//! An attempt as it is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::answers::{PaidAnswer, identity_of};
use super::confinement::Confinement;
use super::fingerprint::Fingerprint;
use super::large::Storage;
use super::old_formats::Converted;
use super::reads::Reads;
use super::{file, large, old_formats};
use crate::agent::profile;
use crate::attempt::{
    Attempt, Changes, Checkpoint, FileEntry, Inputs, ProgramUse, SetupChanges, Transcript,
    WorkspaceState,
};
use crate::files::InnerPath;
use crate::mask::Masked;
use crate::model::is_same_model;
use crate::problem::{Location, Problem, Result};
use crate::settings::{AgentName, Provider, Settings};
use crate::suite::{Rule, Skill};
use crate::workspace::Host;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recording {
    pub test: String,
    pub recorded_at: String,
    /// A random id for this attempt, so that a tally counts it only once.
    pub id: String,
    /// The edits despite which the recording was kept. With any, the current skill is unmeasured.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub kept_over: BTreeSet<String>,
    /// `None` if no agent ran, as when an existing document is graded.
    pub agent: Option<AgentName>,
    /// The model that the user asked for. The transcript has the one that answered.
    pub model: Option<String>,
    /// The provider that the user asked for, if the agent uses that setting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) provider: Option<Provider>,
    pub fingerprint: Fingerprint,
    /// The inputs that the attempt depends on. `None` if `converted` from a format without them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Reads>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub converted: Option<Converted>,
    /// What each command in `before` that uses `$SUITE_DIR` read in that folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before_reads: Vec<Reads>,
    /// A hash of each environment variable that could affect the agent. `None` if unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) variables: Option<BTreeMap<String, String>>,
    /// The settings that can affect the agent's behaviour.
    pub settings: json::Map<String, json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confinement: Option<Confinement>,
    pub prompt: String,
    #[serde(default, skip_serializing_if = "SetupChanges::is_empty")]
    #[serde(rename = "groundwork")]
    pub setup: SetupChanges,
    pub transcript: Transcript,
    pub files: Changes,
    #[serde(default, skip_serializing_if = "WorkspaceState::is_empty")]
    pub state: WorkspaceState,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    checkpoints: Vec<Checkpoint>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub real_results: Vec<RealResult>,
    #[serde(default, skip_serializing_if = "ProgramUse::is_empty")]
    pub programs: ProgramUse,
    /// A hash of the input files that the judge is shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged_inputs: Option<String>,
    /// The judge's answers about this attempt, where they are stored with it, as in a run folder.
    /// The project keeps them in the [`Store`](super::Store) instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<PaidAnswer>,
    /// The folder of the large files that this recording refers to.
    #[serde(skip)]
    large_files: PathBuf,
}

/// The result of a rule that was decided in the live workspace, since a recording lacks its
/// evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RealResult {
    /// The rule in words, for people who review the recording.
    pub check: String,
    /// The hash of the rule.
    pub rule: String,
    /// `None` if the rule could not be decided in the live workspace either.
    pub passed: Option<bool>,
    pub evidence: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credit: Option<f64>,
    /// What the rule's command read in `$SUITE_DIR`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Reads>,
}

impl Recording {
    pub fn of(
        test: String,
        attempt: &Masked<Attempt>,
        agent: Option<AgentName>,
        model: Option<&str>,
        fingerprint: Fingerprint,
        settings: &Settings,
    ) -> Self {
        Self {
            test,
            recorded_at: format!("{:.0}", jiff::Timestamp::now()),
            agent,
            model: agent.and(model).map(str::to_owned),
            provider: provider(agent, settings),
            fingerprint,
            kept_over: BTreeSet::new(),
            reads: None,
            converted: None,
            confinement: None,
            id: format!("{:08x}", fastrand::u32(..)),
            before_reads: Vec::new(),
            variables: agent
                .map(|agent| profile(agent).noticed_variables(settings, &attempt.inputs)),
            judged_inputs: None,
            large_files: PathBuf::new(),
            settings: agent
                .map(|agent| profile(agent).noticed_settings(settings))
                .unwrap_or_default(),
            prompt: attempt.prompt.clone(),
            setup: attempt.inputs.setup.clone(),
            transcript: attempt.transcript.clone(),
            files: attempt.changes.clone(),
            state: attempt.state.clone(),
            real_results: Vec::new(),
            programs: ProgramUse::default(),
            checkpoints: attempt.checkpoints.clone(),
            answers: Vec::new(),
        }
    }

    pub fn with_programs(self, programs: ProgramUse) -> Self {
        Self { programs, ..self }
    }

    /// Reads a recording, but not its large files (see `fetch`). `None` if there is no such file.
    /// `name` is the file as messages show it.
    pub fn load(path: &Path, name: &str) -> Result<Option<Self>> {
        let recording = file::bytes(path)?.map(|bytes| Self::parse(&bytes, name)).transpose()?;
        Ok(recording.map(|recording| recording.stored_at(path)))
    }

    /// Says where the recording's file is, so that its large files can be fetched.
    pub fn stored_at(self, path: &Path) -> Self {
        Self { large_files: large::folder_of(path), ..self }
    }

    /// Parses a recording that has no path, so its large files cannot be fetched.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let damaged = |error| {
            Problem::new(format!("the recording is damaged: {error}")).at(Location::file(name))
        };
        let (version, mut content) = file::parse(bytes, name)?;
        if version < file::VERSION {
            content = old_formats::convert(version, content).map_err(damaged)?;
        }
        json::from_value(content).map_err(damaged)
    }

    /// A hash of the task and of what the agent did. Verdicts and overrulings are keyed by it.
    pub fn identity(&self) -> String {
        identity_of(&self.prompt, self.judged_inputs.as_deref(), &self.transcript, &self.files)
    }

    /// Reads the large files that this recording refers to.
    pub fn fetch(&mut self, inputs: &Inputs) -> Result<()> {
        let folder = self.large_files.clone();
        self.entries_mut().try_for_each(|entry| large::fetch(entry, &folder, inputs))
    }

    /// The paths of the large files that this recording refers to.
    pub(super) fn stored_files(&mut self) -> Vec<PathBuf> {
        let folder = self.large_files.clone();
        self.entries_mut().filter_map(|entry| large::file_of(entry, &folder)).collect()
    }

    fn entries_mut(&mut self) -> impl Iterator<Item = &mut FileEntry> {
        let of_turns = self.checkpoints.iter_mut().map(|checkpoint| &mut checkpoint.files);
        let of_calls = self
            .programs
            .calls
            .iter_mut()
            .flat_map(|call| [&mut call.edits, &mut call.effects, &mut call.meanwhile]);
        [&mut self.files, &mut self.setup.files]
            .into_iter()
            .chain(of_turns)
            .chain(of_calls)
            .flat_map(Changes::entries_mut)
    }

    /// Writes the recording, with large files in a folder beside it. Returns the JSON's size.
    pub fn save(&self, path: &Path, storage: Storage<'_>) -> Result<usize> {
        let (mut slim, folder) = (self.clone(), large::folder_of(path));
        let is_read = |path: &InnerPath| self.reads.as_ref().is_none_or(|reads| reads.has(path));
        slim.entries_mut().try_for_each(|entry| {
            large::store_externally(entry, &folder, &self.large_files, storage, is_read)
        })?;
        file::write(&slim, path)
    }

    pub fn attempt(&self, inputs: &Arc<Inputs>) -> Attempt {
        Attempt {
            prompt: self.prompt.clone(),
            inputs: inputs.after(&self.setup),
            transcript: self.transcript.clone(),
            changes: self.files.clone(),
            state: self.state.clone(),
            checkpoints: self.checkpoints.clone(),
        }
    }

    /// Whether `model`, however it is spelled, is the model that was asked for or that answered.
    pub fn is_of_model(&self, model: &str, settings: &Settings) -> bool {
        let mut names = self.model.iter().chain(&self.transcript.model);
        names.any(|name| is_same_model(model, name, &settings.project.environment))
    }

    /// Whether the recording has the model and provider that are asked for now. Unlike in
    /// `staleness`, an unset value matches only a recording for which it was unset too.
    pub fn was_asked_for(&self, model: Option<&str>, settings: &Settings) -> bool {
        model.map_or(self.model.is_none(), |model| self.is_of_model(model, settings))
            && self.provider == provider(self.agent, settings)
    }
}

fn provider(agent: Option<AgentName>, settings: &Settings) -> Option<Provider> {
    settings.api.provider.filter(|_| agent.is_some_and(|agent| profile(agent).uses_provider))
}

impl RealResult {
    /// Whether this is the result of `rule`, and the files it read in `$SUITE_DIR` are unchanged.
    pub fn is_of(&self, rule: &Rule, negated: bool, skill: &Skill, host: &Host) -> bool {
        let Some((reads, command)) = self.reads.as_ref().zip(rule.command()) else {
            return self.rule == old_formats::digest_without_reads(rule, negated);
        };
        self.rule == rule.digest(negated)
            && reads.edits_in_suite(command, skill, host).is_ok_and(|edits| edits.is_empty())
    }
}
