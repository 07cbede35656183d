//! The judge model's stored answers: verdicts, blind comparisons and drafts.
//!
//! All answers about one subject, such as an attempt, share a file named after the subject's hash.

use std::collections::BTreeMap;
use std::path::Path;

use json::{Value, json};
use serde::{Deserialize, Serialize};

use super::file;
use crate::agent::profile;
use crate::attempt::{Changes, FileEntry, Transcript};
use crate::files::digest;
use crate::model::{MODEL_VARIABLES, is_same_model};
use crate::problem::{Location, Problem, Result};
use crate::settings::{AgentName, JudgeName, Settings, is_same_value, portable_variables};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PaidAnswer {
    /// The question in words, for people who review the file.
    pub about: String,
    /// A hash of the question, with all that the model was shown.
    pub key: String,
    pub answer: Value,
    pub judge: JudgeName,
    pub model: Option<String>,
    /// A hash of each environment variable that could choose the model. `None` if unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<BTreeMap<String, String>>,
    /// This answer's share of the cost, since one call can answer several questions.
    pub cost_usd: Option<f64>,
    /// This answer's share of the calls to the model.
    pub calls: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct AnswerFile {
    /// The name of a test that asked these questions, for people who review the file.
    pub test: String,
    /// Whether the subject is a recorded attempt. If so, the file is useless without that
    /// recording.
    pub has_recording: bool,
    pub answers: Vec<PaidAnswer>,
}

impl AnswerFile {
    /// Empty if there is no such file. `name` is the file as messages show it.
    pub fn read(path: &Path, name: &str) -> Result<Self> {
        let Some(bytes) = file::bytes(path)? else { return Ok(Self::default()) };
        json::from_value(file::parse(&bytes, name)?.1).map_err(|error| {
            Problem::new(format!("the recording is damaged: {error}")).at(Location::file(name))
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        file::write(self, path).map(drop)
    }
}

impl PaidAnswer {
    /// Adds each `older` answer, unless `answers` has one to the same question by the same judge.
    pub fn merge(answers: &mut Vec<Self>, older: impl IntoIterator<Item = Self>) {
        for old in older {
            if !answers.iter().any(|new| {
                (&new.key, new.judge, &new.model, &new.variables)
                    == (&old.key, old.judge, &old.model, &old.variables)
            }) {
                answers.push(old);
            }
        }
    }

    /// Whether this answer's judge matches every judge setting that the user has set. `model` is
    /// the judge model that the suite names, if any.
    pub fn is_by_chosen_judge(&self, model: Option<&str>, settings: &Settings) -> bool {
        let is_own_model = |asked: &str| {
            self.model
                .as_ref()
                .is_some_and(|own| is_same_model(asked, own, &settings.project.environment))
        };
        let is_set_alike = |recorded: &BTreeMap<String, String>| {
            judges_variables(self.judge, settings)
                .iter()
                .all(|(name, hash)| is_same_value(recorded.get(name), hash))
        };
        settings.judging.judge.is_none_or(|chosen| chosen == self.judge)
            && settings.judging.judge_model.as_deref().or(model).is_none_or(is_own_model)
            && self.variables.as_ref().is_none_or(is_set_alike)
    }
}

/// The key of the judge's verdict on a `claim` about the attempt with this `identity`. `briefing`
/// is a hash of what else the judge is told.
pub(crate) fn verdict_key(
    identity: &str,
    claim: &str,
    briefing: Option<&str>,
    after_turn: Option<usize>,
) -> String {
    digest(json!([identity, claim, briefing, after_turn]).to_string())
}

/// The key of a blind comparison of two attempts, after the judge has seen them in `orders` orders.
pub(crate) fn preference_key(
    identities: [&str; 2],
    briefing: Option<&str>,
    orders: usize,
) -> String {
    digest(json!([identities, briefing, orders]).to_string())
}

/// Hashes of the environment variables that choose the model of `judge`, where no setting does.
pub(crate) fn judges_variables(judge: JudgeName, settings: &Settings) -> BTreeMap<String, String> {
    match judge {
        JudgeName::Agent => profile(settings.agents.agent.unwrap_or(AgentName::DEFAULT))
            .own_variables(&settings.project),
        JudgeName::Api if settings.judging.judge_model.is_some() => BTreeMap::new(),
        JudgeName::Api => portable_variables(MODEL_VARIABLES.iter().copied(), &settings.project),
    }
}

/// A hash of all that a judge can see of an attempt. `judged_inputs` is a hash of the case's files.
pub(super) fn identity_of(
    prompt: &str,
    judged_inputs: Option<&str>,
    transcript: &Transcript,
    files: &Changes,
) -> String {
    let files = Vec::from_iter(
        files.iter().map(|(path, change)| (path, change.entry().map(FileEntry::digest))),
    );
    digest(json!([prompt, judged_inputs, transcript.steps, transcript.output, files]).to_string())
}
