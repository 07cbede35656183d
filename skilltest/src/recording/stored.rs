//! An attempt as it is stored, with the verdicts that it has been given.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::file;
use super::fingerprint::Fingerprint;
use super::format_1::{infer_gaps, was_blind};
use crate::agent::profile;
use crate::attempt::{
    Attempt, Changes, Checkpoint, Inputs, ProgramUse, Transcript, WorkspaceState,
};
use crate::problem::Result;
use crate::settings::{AgentName, JudgeName, Provider, Settings};
use crate::statistics::Rate;
use crate::suite::Rule;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recording {
    pub test: String,
    pub recorded_at: String,
    /// `None` for a document that was written elsewhere.
    pub agent: Option<AgentName>,
    /// The model that the user asked for. The transcript has the one that answered.
    pub model: Option<String>,
    /// The provider that the user asked for, if the agent uses that setting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) provider: Option<Provider>,
    pub fingerprint: Fingerprint,
    /// The settings that can affect the agent's behaviour.
    pub settings: json::Map<String, json::Value>,
    pub prompt: String,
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
    pub verdicts: Vec<RecordedVerdict>,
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedVerdict {
    pub check: String,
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
    /// This verdict's share of the cost of the call to the judge.
    pub cost_usd: Option<f64>,
}

impl Recording {
    pub fn of(
        test: String,
        attempt: &Attempt,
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
            settings: agent
                .map(|agent| profile(agent).noticed_settings(settings))
                .unwrap_or_default(),
            prompt: settings.project.secrets.text(&attempt.prompt).into_owned(),
            transcript: attempt.transcript.clone(),
            files: attempt.changes.clone(),
            state: attempt.state.clone(),
            real_results: Vec::new(),
            programs: ProgramUse::default(),
            checkpoints: attempt.checkpoints.clone(),
            verdicts: Vec::new(),
        }
    }

    pub fn with_real_results(self, real_results: Vec<RealResult>) -> Self {
        Self { real_results, ..self }
    }

    pub fn with_programs(self, programs: ProgramUse) -> Self {
        Self { programs, ..self }
    }

    /// `None` if there is no such file. `name` is the file as messages show it.
    pub fn load(path: &Path, name: &str) -> Result<Option<Self>> {
        let Some((version, mut recording)) = file::read::<Self>(path, name)? else {
            return Ok(None);
        };
        if version == 1 {
            let mut attempt = recording.attempt(&Arc::default());
            infer_gaps(&mut attempt, recording.agent);
            recording.verdicts.retain(|verdict| {
                verdict.judge != JudgeName::Api || !was_blind(&verdict.check, &attempt)
            });
            recording.transcript = attempt.transcript;
        }
        Ok(Some(recording))
    }

    /// Returns the size of the file.
    pub fn save(&self, path: &Path) -> Result<usize> {
        file::write(self, path)
    }

    pub fn attempt(&self, inputs: &Arc<Inputs>) -> Attempt {
        Attempt {
            prompt: self.prompt.clone(),
            inputs: Arc::clone(inputs),
            transcript: self.transcript.clone(),
            changes: self.files.clone(),
            state: self.state.clone(),
            checkpoints: self.checkpoints.clone(),
        }
    }

    /// Whether its model and provider are exactly those in `settings`. This is stricter than
    /// `staleness`, for which an unset value matches any.
    pub fn was_asked_for_by(&self, settings: &Settings) -> bool {
        self.model == settings.agents.model && self.provider == provider(self.agent, settings)
    }

    /// What has changed since it was made; nothing, if it is fresh. An agent or a model that the
    /// user has not set is taken from the recording, so that a machine without them can replay it.
    pub fn staleness(&self, now: &Fingerprint, skill: &str, settings: &Settings) -> Vec<String> {
        let mut changes = self.fingerprint.changes_to(now, skill);
        let Some(recorded) = self.agent else { return changes };
        if let Some(agent) = settings.agents.agent.filter(|agent| *agent != recorded) {
            changes.push(format!("the agent is `{agent}`, and was `{recorded}`"));
        }
        let answered = self.transcript.model.as_deref();
        let was = self.model.as_deref().or(answered);
        if let Some(model) = settings.agents.model.as_deref()
            && ![was, answered].contains(&Some(model))
        {
            let was = was.unwrap_or("unknown");
            changes.push(format!("the model is `{model}`, and was `{was}`"));
        }
        if let (Some(was), Some(now)) = (self.provider, settings.api.provider)
            && was != now
        {
            changes.push(format!("the provider is `{now}`, and was `{was}`"));
        }
        if now.invokes_skill
            && !self.fingerprint.invokes_skill
            && !self.transcript.has_loaded(skill)
        {
            changes.push("the skill was not invoked by its name, as it must be".to_owned());
        }
        let profile = profile(recorded);
        // Format 1 recorded such attempts.
        changes.extend(
            profile
                .quirks
                .outage(&self.transcript)
                .map(|_| "a subagent could not reach its model".to_owned()),
        );
        if profile.reads_agent_folders && self.fingerprint.agent_folders != now.agent_folders {
            changes.push("a staged file in the agent's own folder changed".to_owned());
        }
        if profile.uses_retrieval && self.fingerprint.selection != now.selection {
            changes.push("the skills or settings that vector search goes by changed".to_owned());
        }
        let noticed = profile.noticed_settings(settings);
        let keys: BTreeSet<&String> = noticed.keys().chain(self.settings.keys()).collect();
        let is_adopted = |key: &str| key == "adapter" && !noticed.contains_key(key);
        for key in keys {
            if noticed.get(key) != self.settings.get(key) && !is_adopted(key) {
                changes.push(format!("the setting `{key}` changed"));
            }
        }
        changes
    }
}

fn provider(agent: Option<AgentName>, settings: &Settings) -> Option<Provider> {
    settings.api.provider.filter(|_| agent.is_some_and(|agent| profile(agent).uses_provider))
}

impl RealResult {
    pub fn is_of(&self, rule: &Rule, negated: bool) -> bool {
        self.rule == rule.digest(negated)
    }
}

impl RecordedVerdict {
    pub fn is_on_claim_of(&self, other: &Self) -> bool {
        (&self.check, &self.background, self.after_turn)
            == (&other.check, &other.background, other.after_turn)
    }

    /// Whether enough answers agreed to be the majority of `votes`.
    pub fn would_win(&self, votes: u32) -> bool {
        2 * self.votes.map_or(1, |agreed| agreed.hits) > votes
    }

    /// Whether its judge is the one that the user has set, as far as they have set one.
    pub fn is_by(&self, judge: Option<JudgeName>, model: Option<&str>) -> bool {
        judge.is_none_or(|judge| judge == self.judge)
            && (model.is_none() || model == self.model.as_deref())
    }
}
