//! An attempt as it is stored, with the verdicts that it has been given.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use json::json;
use serde::{Deserialize, Serialize};

use super::file;
use super::fingerprint::Fingerprint;
use super::format_1::{infer_gaps, was_blind};
use super::format_2::digest_of_named_files;
use super::large::{self, Storage};
use super::reads::Reads;
use super::result::TestResult;
use crate::agent::profile;
use crate::attempt::Groundwork;
use crate::attempt::{
    Attempt, Changes, Checkpoint, FileEntry, Inputs, Preference, ProgramUse, Transcript,
    WorkspaceState,
};
use crate::files::{InnerPath, digest};
use crate::mask::Masked;
use crate::model::{MODEL_VARIABLES, is_same_model};
use crate::problem::Result;
use crate::settings::{
    AgentName, JudgeName, Provider, Settings, is_same_value, portable_variables,
};
use crate::statistics::Rate;
use crate::suite::{Rule, Skill};
use crate::workspace::Host;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recording {
    pub test: String,
    pub recorded_at: String,
    /// What its test came to. Only a test's first attempt has it, and older recordings do not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<TestResult>,
    /// The edits that it was kept over. If there are any, the skill as it is has not been measured.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub kept_over: BTreeSet<String>,
    /// `None` for a document that was written elsewhere.
    pub agent: Option<AgentName>,
    /// The model that the user asked for. The transcript has the one that answered.
    pub model: Option<String>,
    /// The provider that the user asked for, if the agent uses that setting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) provider: Option<Provider>,
    pub fingerprint: Fingerprint,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Reads>,
    /// What each command in `before` that gets `$SUITE_DIR` has read there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before_reads: Vec<Reads>,
    /// A hash of each variable that the agent could notice. Format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) variables: Option<BTreeMap<String, String>>,
    /// The settings that can affect the agent's behaviour.
    pub settings: json::Map<String, json::Value>,
    pub prompt: String,
    #[serde(default, skip_serializing_if = "Groundwork::is_empty")]
    pub groundwork: Groundwork,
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
    /// A hash of the inputs that the verdicts go by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judged_inputs: Option<String>,
    pub verdicts: Vec<RecordedVerdict>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preferences: Vec<RecordedPreference>,
    /// Where the files are that it refers to.
    #[serde(skip)]
    large_files: PathBuf,
}

/// The result of a rule that needed more than can be stored, from the agent's real workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RealResult {
    /// The rule in words, for whoever reviews the recording.
    pub check: String,
    /// The hash of the rule.
    pub rule: String,
    /// `None` if it could not be decided there either.
    pub passed: Option<bool>,
    pub evidence: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credit: Option<f64>,
    /// What its command read in `$SUITE_DIR`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Reads>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedVerdict {
    pub check: String,
    /// A hash of the check's own text, if `check` has a placeholder in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmasked_hash: Option<String>,
    /// A hash of what else the judge was told, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_turn: Option<usize>,
    pub passed: bool,
    pub evidence: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub votes: Option<Rate>,
    pub judge: JudgeName,
    pub model: Option<String>,
    /// A hash of each variable that could choose the judge's model. Format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<BTreeMap<String, String>>,
    /// This verdict's share of the cost of the call to the judge.
    pub cost_usd: Option<f64>,
}

/// How the judge compared an attempt with one on the baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedPreference {
    /// The identity of that other attempt.
    pub against: String,
    /// A hash of what else the judge was told, if anything.
    pub background: Option<String>,
    #[serde(flatten)]
    pub preference: Preference,
    pub judge: JudgeName,
    pub model: Option<String>,
    pub cost_usd: Option<f64>,
}

impl Recording {
    pub fn of(
        test: String,
        attempt: &Masked<Attempt>,
        agent: Option<AgentName>,
        fingerprint: Fingerprint,
        settings: &Settings,
    ) -> Self {
        Self {
            test,
            recorded_at: format!("{:.0}", jiff::Timestamp::now()),
            agent,
            model: agent.and(settings.agents.model.clone()),
            provider: provider(agent, settings),
            fingerprint,
            kept_over: BTreeSet::new(),
            reads: None,
            before_reads: Vec::new(),
            variables: agent
                .map(|agent| profile(agent).noticed_variables(settings, &attempt.inputs)),
            judged_inputs: None,
            large_files: PathBuf::new(),
            settings: agent
                .map(|agent| profile(agent).noticed_settings(settings))
                .unwrap_or_default(),
            prompt: attempt.prompt.clone(),
            groundwork: attempt.inputs.groundwork.clone(),
            transcript: attempt.transcript.clone(),
            files: attempt.changes.clone(),
            state: attempt.state.clone(),
            real_results: Vec::new(),
            programs: ProgramUse::default(),
            checkpoints: attempt.checkpoints.clone(),
            verdicts: Vec::new(),
            preferences: Vec::new(),
            result: None,
        }
    }

    pub fn with_programs(self, programs: ProgramUse) -> Self {
        Self { programs, ..self }
    }

    /// `None` if there is no such file. `name` is the file as messages show it. Its large files are left
    /// where they are until `fetch`.
    pub fn load(path: &Path, name: &str) -> Result<Option<Self>> {
        let recording = file::bytes(path)?.map(|bytes| Self::parse(&bytes, name)).transpose()?;
        Ok(recording.map(|recording| Self { large_files: large::folder_of(path), ..recording }))
    }

    /// Its large files cannot be fetched.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let (version, mut recording) = file::parse::<Self>(bytes, name)?;
        recording.reads =
            recording.reads.map(|reads| if bytes.is_ascii() { reads } else { reads.composed() });
        if version == 1 {
            let mut attempt = recording.attempt(&Arc::default());
            infer_gaps(&mut attempt, recording.agent);
            recording.verdicts.retain(|verdict| {
                verdict.judge != JudgeName::Api || !was_blind(&verdict.check, &attempt)
            });
            recording.transcript = attempt.transcript;
        }
        Ok(recording)
    }

    /// A hash of what was asked and done, which a person's verdict or a comparison is about.
    pub fn identity(&self) -> String {
        let files =
            self.files.iter().map(|(path, change)| (path, change.entry().map(FileEntry::digest)));
        let Transcript { steps, output, .. } = &self.transcript;
        digest(
            json!([self.prompt, self.judged_inputs, steps, output, Vec::from_iter(files)])
                .to_string(),
        )
    }

    /// Reads the large files that it refers to.
    pub fn fetch(&mut self, inputs: &Inputs) -> Result<()> {
        let folder = self.large_files.clone();
        self.entries_mut().try_for_each(|entry| large::fetch(entry, &folder, inputs))
    }

    /// The files beside it that it refers to.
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
        [&mut self.files, &mut self.groundwork.files]
            .into_iter()
            .chain(of_turns)
            .chain(of_calls)
            .flat_map(Changes::entries_mut)
    }

    /// Returns the size of the JSON. Large and binary files go into a folder beside it.
    pub fn save(&self, path: &Path, storage: Storage<'_>) -> Result<usize> {
        let (mut slim, folder) = (self.clone(), large::folder_of(path));
        let is_read = |path: &InnerPath| self.reads.as_ref().is_none_or(|reads| reads.has(path));
        slim.entries_mut().try_for_each(|entry| {
            large::put_away(entry, &folder, &self.large_files, storage, is_read)
        })?;
        file::write(&slim, path)
    }

    pub fn attempt(&self, inputs: &Arc<Inputs>) -> Attempt {
        Attempt {
            prompt: self.prompt.clone(),
            inputs: inputs.after(&self.groundwork),
            transcript: self.transcript.clone(),
            changes: self.files.clone(),
            state: self.state.clone(),
            checkpoints: self.checkpoints.clone(),
        }
    }

    /// Whether its attempt was first stored in format 1.
    pub fn is_from_format_1(&self) -> bool {
        self.reads.is_none()
    }

    /// Whether its model and provider are exactly those in `settings`. This is stricter than
    /// `staleness`, for which an unset value matches any.
    pub fn was_asked_for_by(&self, settings: &Settings) -> bool {
        self.model == settings.agents.model && self.provider == provider(self.agent, settings)
    }
}

/// The variables that decide which model a `judge` is, where the settings do not.
pub(crate) fn judges_variables(judge: JudgeName, settings: &Settings) -> BTreeMap<String, String> {
    match judge {
        JudgeName::Agent => profile(settings.agents.agent.unwrap_or(AgentName::DEFAULT))
            .own_variables(&settings.project),
        JudgeName::Api if settings.judging.judge_model.is_some() => BTreeMap::new(),
        JudgeName::Api => portable_variables(MODEL_VARIABLES.iter().copied(), &settings.project),
    }
}

/// Whether a recorded judge and its model are the ones that the user has set, as far as they have.
fn is_chosen_judge(
    (judge, recorded): (JudgeName, &Option<String>),
    model: Option<&str>,
    settings: &Settings,
) -> bool {
    let is_recorded = |asked: &str| {
        recorded
            .as_ref()
            .is_some_and(|own| is_same_model(asked, own, &settings.project.environment))
    };
    settings.judging.judge.is_none_or(|chosen| chosen == judge) && model.is_none_or(is_recorded)
}

fn provider(agent: Option<AgentName>, settings: &Settings) -> Option<Provider> {
    settings.api.provider.filter(|_| agent.is_some_and(|agent| profile(agent).uses_provider))
}

impl RealResult {
    /// Whether it is the result of this rule, with the files in `$SUITE_DIR` as they are now.
    pub fn is_of(&self, rule: &Rule, negated: bool, skill: &Skill, host: &Host) -> bool {
        let Some((reads, command)) = self.reads.as_ref().zip(rule.command()) else {
            let named_files = rule.command().map(digest_of_named_files).unwrap_or_default();
            return self.rule == rule.digest_with(negated, &named_files);
        };
        self.rule == rule.digest(negated)
            && reads.edits_in_suite(command, skill, host).is_ok_and(|edits| edits.is_empty())
    }
}

impl RecordedPreference {
    pub fn is_by_chosen_judge(&self, settings: &Settings) -> bool {
        is_chosen_judge(
            (self.judge, &self.model),
            settings.judging.judge_model.as_deref(),
            settings,
        )
    }
}

impl RecordedVerdict {
    pub fn is_on(&self, check: &str) -> bool {
        self.unmasked_hash.as_ref().map_or(self.check == check, |hash| *hash == digest(check))
    }

    pub fn is_on_claim_of(&self, other: &Self) -> bool {
        (&self.check, &self.background, self.after_turn)
            == (&other.check, &other.background, other.after_turn)
    }

    /// Whether enough answers agreed to be the majority of `votes`.
    pub fn would_win(&self, votes: u32) -> bool {
        2 * self.votes.map_or(1, |agreed| agreed.hits) > votes
    }

    /// Whether its judge is the one that the user has set, as far as they have set one.
    pub fn is_by(&self, model: Option<&str>, settings: &Settings) -> bool {
        let is_set_alike = |recorded: &BTreeMap<String, String>| {
            judges_variables(self.judge, settings)
                .iter()
                .all(|(name, hash)| is_same_value(recorded.get(name), hash))
        };
        is_chosen_judge((self.judge, &self.model), model, settings)
            && self.variables.as_ref().is_none_or(is_set_alike)
    }
}
