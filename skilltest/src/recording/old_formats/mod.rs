//! Converts recordings of formats 1 and 2 as they are read. No other module knows those formats.
//!
//! Both kept the judge's answers in the recording, and format 2 kept the test's result there too.

mod gaps;
mod staged_files;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use json::{Map, Value, json};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use self::gaps::{infer_gaps, was_blind};
use self::staged_files::StagedFiles;
use super::answers::{PaidAnswer, identity_of, preference_key, verdict_key};
use super::file;
use super::fingerprint::{Fingerprint, preparation};
use crate::agent::{Job, profile};
use crate::attempt::{Attempt, Changes, Inputs, Preference, Transcript};
use crate::files::digest;
use crate::problem::Result;
use crate::settings::{AgentName, JudgeName};
use crate::statistics::Rate;
use crate::suite::{Rule, Weight, digest_of_named_files};
use crate::tally::{Mark, Tally};

/// Marks a recording as converted from an old format, and holds what it has instead of `reads`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Converted {
    /// The hashes of all staged files. Only format 1 has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    staged: Option<StagedFiles>,
}

/// The parts of an old recording that have to be converted.
#[derive(Deserialize)]
struct OldRecording {
    agent: Option<AgentName>,
    fingerprint: StagedFiles,
    reads: Option<Value>,
    prompt: String,
    transcript: Transcript,
    files: Changes,
    judged_inputs: Option<String>,
    verdicts: Vec<OldVerdict>,
    #[serde(default)]
    preferences: Vec<OldPreference>,
}

#[derive(Deserialize)]
struct OldVerdict {
    check: String,
    background: Option<String>,
    after_turn: Option<usize>,
    votes: Option<Rate>,
    judge: JudgeName,
    model: Option<String>,
    variables: Option<BTreeMap<String, String>>,
    cost_usd: Option<f64>,
    #[serde(flatten)]
    finding: Map<String, Value>,
}

#[derive(Deserialize)]
struct OldPreference {
    against: String,
    background: Option<String>,
    #[serde(flatten)]
    preference: Preference,
    judge: JudgeName,
    model: Option<String>,
    cost_usd: Option<f64>,
}

/// Converts the `content` of a recording from format `version` to format 3.
pub(super) fn convert(version: u64, mut content: Value) -> json::Result<Value> {
    let mut old = OldRecording::deserialize(&content)?;
    content["id"] = attempt_id(&content).into();
    if version == 1 {
        let (changes, transcript) = (old.files.clone(), old.transcript);
        let mut attempt = Attempt::new(&old.prompt, &Arc::default(), transcript, changes);
        infer_gaps(&mut attempt, old.agent);
        old.verdicts.retain(|verdict| {
            verdict.judge != JudgeName::Api || !was_blind(&verdict.check, &attempt)
        });
        old.transcript = attempt.transcript;
        content["transcript"] = json!(old.transcript);
    }
    if let Some(reads) = &old.reads {
        // File names are compared in Unicode NFC, which the old formats did not use.
        content["reads"] = json::from_str(&reads.to_string().nfc().collect::<String>())?;
    }
    content["converted"] =
        json!(Converted { staged: old.reads.is_none().then_some(old.fingerprint) });
    let identity =
        identity_of(&old.prompt, old.judged_inputs.as_deref(), &old.transcript, &old.files);
    let preferences = old.preferences.into_iter().map(|preference| preference.convert(&identity));
    content["answers"] =
        json!(Vec::from_iter(convert_verdicts(old.verdicts, &identity).chain(preferences)));
    Ok(content)
}

/// An id for an old recording, which has none: a hash of its time and its transcript.
fn attempt_id(content: &Value) -> String {
    digest(format!("{} {}", content["recorded_at"], content["transcript"]))[..8].to_owned()
}

fn convert_verdicts(verdicts: Vec<OldVerdict>, identity: &str) -> impl Iterator<Item = PaidAnswer> {
    let share = 1.0 / verdicts.len() as f64;
    verdicts.into_iter().map(move |mut old| {
        old.finding.extend(old.votes.map(|votes| ("votes".to_owned(), json!(votes))));
        PaidAnswer {
            key: verdict_key(identity, &old.check, old.background.as_deref(), old.after_turn),
            about: old.check,
            answer: old.finding.into(),
            judge: old.judge,
            model: old.model,
            variables: old.variables,
            cost_usd: old.cost_usd,
            calls: share * f64::from(old.votes.map_or(1, |votes| votes.of)),
        }
    })
}

impl OldPreference {
    fn convert(self, identity: &str) -> PaidAnswer {
        let orders = self.preference.reasons.len();
        PaidAnswer {
            about: Preference::QUESTION.to_owned(),
            key: preference_key([identity, &self.against], self.background.as_deref(), orders),
            answer: json!(self.preference),
            judge: self.judge,
            model: self.model,
            variables: None,
            cost_usd: self.cost_usd,
            calls: orders as f64,
        }
    }
}

/// The tally of the results in an old recording. Format 1 has only the judge's verdicts.
pub(super) fn tally_in(version: u64, bytes: &[u8]) -> Option<Tally> {
    let content = &(version < file::VERSION).then(|| file::parse(bytes, "").ok())??.1;
    let result = content["result"]["checks"].as_array();
    let checks = result.or(content["verdicts"].as_array())?;
    let (id, test) = (attempt_id(content), content["test"].as_str()?.to_owned());
    let model = content["transcript"]["model"].as_str().map(str::to_owned);
    let mut tally = Tally {
        test,
        skill_version: id.clone(),
        model,
        is_partial: result.is_none(),
        ..Tally::default()
    };
    let attempts = checks.iter().filter_map(|check| check["of"].as_u64()).max().unwrap_or(1);
    for position in 0..attempts {
        let mark = |check: &Value| {
            let passes = check["passed"].as_u64().or(check["passed"].as_bool().map(u64::from))?;
            let (key, title) = (String::new(), check["check"].as_str()?.to_owned());
            let mark =
                Mark { key, title, weight: Weight::USUAL, passed: position < passes, credit: None };
            (position < check["of"].as_u64().unwrap_or(1)).then_some(mark)
        };
        tally.add(
            if position == 0 { &id } else { "" },
            &Vec::from_iter(checks.iter().filter_map(mark)),
        );
    }
    Some(tally)
}

/// The hash of a rule whose stored result does not say what its command read in `$SUITE_DIR`.
pub(super) fn digest_without_reads(rule: &Rule, negated: bool) -> String {
    rule.digest_with(negated, &rule.command().map(digest_of_named_files).unwrap_or_default())
}

/// The verdicts that old formats kept for an `attempt` without an agent, in a file named after the
/// attempt's content. `skill_folder` holds the skill's recordings.
pub(crate) fn verdicts_by_content(
    skill_folder: &Path,
    attempt: &Attempt,
    job: &Job<'_>,
    identity: &str,
) -> Result<Vec<PaidAnswer>> {
    let (folder, inputs) = (skill_folder.join("verdicts"), &*attempt.inputs);
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut files = StagedFiles::of(job, inputs)?.files;
    files.retain(|path, _| inputs.declared().any(|declared| declared.as_str().starts_with(path)));
    let mut fingerprint = Converted::fingerprint(&Fingerprint::of(job, inputs), inputs);
    fingerprint.selection = None;
    let mut fingerprint = json!(fingerprint).as_object().cloned().unwrap_or_default();
    fingerprint.shift_insert(1, "files".to_owned(), json!(files));
    let name = digest(json!([fingerprint, attempt.transcript.steps, attempt.changes]).to_string())
        + ".json";
    let Some(bytes) = file::bytes(&folder.join(&name))? else { return Ok(Vec::new()) };
    let verdicts = json::from_value(file::parse(&bytes, &name)?.1["verdicts"].take());
    Ok(convert_verdicts(verdicts.unwrap_or_default(), identity).collect())
}

impl Converted {
    /// `now` as in the old formats, which also hashed the suite files that `before` names.
    pub(super) fn fingerprint(now: &Fingerprint, inputs: &Inputs) -> Fingerprint {
        let mut fingerprint = now.clone();
        fingerprint.preparation = preparation(inputs, digest_of_named_files);
        fingerprint
    }

    /// Says how each staged file has changed since the recording was made.
    /// `show` turns a path in the workspace into the one that messages give.
    pub(super) fn edits(
        &self,
        agent: Option<AgentName>,
        job: &Job<'_>,
        inputs: &Inputs,
        show: impl Fn(&str) -> String,
    ) -> Result<Vec<String>> {
        let Some(staged) = &self.staged else { return Ok(Vec::new()) };
        let now = StagedFiles::of(job, inputs)?;
        let mut edits = staged.edits_to(&now, show);
        if agent.is_some_and(|agent| profile(agent).reads_agent_folders)
            && staged.agent_folders != now.agent_folders
        {
            edits.push("a staged file in the agent's own folder changed".to_owned());
        }
        Ok(edits)
    }

    /// Updates the hashes of the staged files, so that the recording counts as fresh.
    pub(super) fn keep(&mut self, job: &Job<'_>, inputs: &Inputs) -> Result<()> {
        self.staged = self.staged.take().map(|_| StagedFiles::of(job, inputs)).transpose()?;
        Ok(())
    }

    /// Why this version of skilltest would refuse to record the attempt, if it would.
    pub(super) fn flaw(agent: AgentName, transcript: &Transcript) -> Option<String> {
        profile(agent)
            .quirks
            .outage(transcript)
            .map(|_| "a subagent could not reach its model".to_owned())
    }

    /// What a user should know about a replay with these `inputs`.
    pub fn warning(&self, inputs: &Inputs) -> Option<String> {
        let plugin = inputs.plugin.as_ref().filter(|_| self.staged.is_some())?;
        Some(format!(
            "its recording is of format 1, and was made without the plugin `{}`",
            plugin.name
        ))
    }
}
