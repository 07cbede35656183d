//! What a test's record keeps of one attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::status::{Status, TestError};
use crate::attempt::{Change, Changes, Detail, FileEntry, Outcome, ToolCall, Transcript};
use crate::check::{Scorecard, Verdict};
use crate::files::InnerPath;
use crate::model::Usage;
use crate::problem::{short_list, shorten};
use crate::recording::Recording;
use crate::tally::{Mark, Tally, has_fatal_failure, is_enough, score};

const LACKED_DESCRIPTION: &str = "the agent listed this skill without its description, as it does when its list of skills is too long; shorten the descriptions, or install fewer skills";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct AttemptRecord {
    /// Counted from 1.
    pub number: u32,
    /// The id of the attempt's recording. `None` if no agent ran, or the attempt did not finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Relative to the run folder. `None` if the attempt never started.
    pub folder: Option<String>,
    /// The place of its recording in a project's folder of recordings, if it is one to commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    pub source: Source,
    pub was_judged_live: bool,
    pub agent: Option<String>,
    pub agent_version: Option<String>,
    pub model: Option<String>,
    pub seconds: f64,
    pub usage: Option<Usage>,
    pub turns: u32,
    pub output: String,
    pub skills_loaded: Vec<String>,
    /// What happened to each file.
    pub files: BTreeMap<String, String>,
    /// A hash of each file that the attempt wrote.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub file_hashes: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub calls_by_tool: BTreeMap<String, usize>,
    pub verdicts: Vec<Verdict>,
    /// The share of the verdicts' weight that had to pass, if not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_score: Option<f64>,
    pub scorecard: Option<Scorecard>,
    /// The file that the scorecard grades.
    pub document: Option<String>,
    /// For a retrieval test, the top-ranked skills and those that the test names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranking: Vec<String>,
    /// For a retrieval test, each expected skill's similarity, or `None` if too many outrank it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub similarities: Vec<Option<f32>>,
    #[serde(rename = "faults")]
    pub errors: Vec<TestError>,
    /// What may explain a failure, such as denied tool calls.
    pub warnings: Vec<String>,
    /// Hints that are shown only when the test fails.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    #[serde(default)]
    pub was_sandboxed: bool,
    /// Whether the agent listed the skill to its model without the description.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacked_description: bool,
    /// The hosts that it reached, and those that it was refused.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub hosts: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub refused_hosts: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Detail::is_everything")]
    pub detail: Detail,
    #[serde(default)]
    pub tool_calls: usize,
    /// What the attempt cost when it was made, without the judge.
    #[serde(default)]
    pub cost_usd: Option<f64>,
    /// The skill's bundled files that the attempt neither read nor ran, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unused_files: Option<Vec<String>>,
    /// The edits despite which the recording was kept. The attempt does not reflect them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept_over: Vec<String>,
    /// Whether the only failure is a snapshot in the Rust body, which cargo-insta will report.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_left_to_insta: bool,
    /// Results that count in the tally but are not shown: a trigger's, or a required load.
    #[serde(skip)]
    pub unshown: Vec<Mark>,
    /// For reporters only, and not stored. `None` if the attempt never started.
    #[serde(skip)]
    pub activity: Option<Activity>,
}

/// What the agent or the script did, in numbers.
#[derive(Clone, Debug)]
pub(crate) struct Activity {
    pub is_finished: bool,
    pub status: Option<i32>,
    pub steps: usize,
    pub denied_tools: Vec<String>,
    pub bytes_written: usize,
    pub stderr: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    #[default]
    Live,
    Replayed,
}

impl AttemptRecord {
    /// `changes` is `None` for an attempt that did not finish.
    pub fn of(transcript: &Transcript, changes: Option<&Changes>) -> Self {
        let files = changes.map_or(Vec::new(), |changes| changes.notable().collect());
        let verbs = files.iter().map(|(path, change)| (path.to_string(), change.verb().to_owned()));
        let size = |change: &Change| change.entry().and_then(FileEntry::size).unwrap_or(0);
        let denial = |call: &ToolCall| {
            format!("the agent was denied `{}`: {}", call.tool, shorten(call.output.trim(), 200))
        };
        let leak = Some(short_list(transcript.masks())).filter(|masks| !masks.is_empty());
        let leak = leak.map(|masks| {
            format!("the attempt holds the value of a secret, which is masked as {masks}")
        });
        let is_protected = |call: &ToolCall| {
            call.file_written().is_some_and(|file| {
                file.split('/').any(|part| part.len() > 2 && part.starts_with('.'))
            })
        };
        let protected = transcript.denied().any(is_protected).then(|| {
            "the setting `write_config` lets the agent write folders such as `.claude`".to_owned()
        });
        let mut calls_by_tool = BTreeMap::new();
        for call in transcript.calls() {
            *calls_by_tool.entry(call.tool.clone()).or_default() += 1;
        }
        Self {
            agent_version: transcript.version.clone(),
            model: transcript.model.clone(),
            seconds: transcript.seconds,
            usage: transcript.usage,
            turns: transcript.turns,
            output: shorten(&transcript.output, 4000),
            skills_loaded: transcript.skills_loaded().into_iter().map(str::to_owned).collect(),
            files: verbs.collect(),
            file_hashes: files
                .iter()
                .filter_map(|(path, change)| Some((path.to_string(), change.entry()?.digest())))
                .collect(),
            calls_by_tool,
            warnings: transcript.denied().map(denial).chain(leak).collect(),
            caveats: transcript
                .caveats
                .iter()
                .cloned()
                .chain(last_failed_command(transcript))
                .chain(protected)
                .chain(transcript.lacked_description.then(|| LACKED_DESCRIPTION.to_owned()))
                .collect(),
            was_sandboxed: transcript.was_sandboxed,
            lacked_description: transcript.lacked_description,
            hosts: transcript.hosts.clone(),
            refused_hosts: transcript.refused_hosts.clone(),
            detail: transcript.detail,
            tool_calls: transcript.calls().count(),
            cost_usd: transcript.cost_usd,
            activity: Some(Activity {
                is_finished: changes.is_some(),
                status: transcript.status,
                steps: transcript.steps.len(),
                denied_tools: transcript.denied().map(|call| call.tool.clone()).collect(),
                bytes_written: files.iter().map(|(_, change)| size(change)).sum(),
                stderr: transcript.stderr.clone(),
            }),
            ..Self::default()
        }
    }

    pub fn of_recording(Recording { transcript, files, .. }: &Recording) -> Self {
        Self { output: transcript.output.clone(), ..Self::of(transcript, Some(files)) }
    }

    pub fn note_kept(&mut self, edits: &BTreeSet<String>) {
        self.kept_over = edits.iter().cloned().collect();
        self.warnings.extend(self.kept_notice());
    }

    pub fn kept_notice(&self) -> Option<String> {
        let edits = shorten(&self.kept_over.join(", "), 300);
        (!edits.is_empty())
            .then(|| format!("not measured: the recording was kept over an edit ({edits})"))
    }

    /// A line for each check that a person has decided.
    pub fn persons_words(&self) -> impl Iterator<Item = String> {
        self.verdicts.iter().filter_map(|verdict| {
            Some(format!("`{}`: {}", shorten(&verdict.text, 200), verdict.persons_word()?))
        })
    }

    /// The agent with its version and model, as far as they are known.
    pub fn agent_in_full(&self) -> String {
        let parts = [&self.agent, &self.agent_version, &self.model];
        Vec::from_iter(parts.into_iter().flatten().map(String::as_str)).join(" ")
    }

    pub fn folder_in(&self, run: &Path) -> Option<PathBuf> {
        Some(InnerPath::parse(self.folder.as_deref()?).ok()?.under(run))
    }

    /// A failed check makes the attempt fail, even if another check could not be decided. A low
    /// score does not, since that other check might have raised it.
    pub fn status(&self) -> Status {
        match self.errors.is_empty() {
            true if is_enough(&self.marks(), self.min_score) => Status::Passed,
            false if !has_fatal_failure(&self.marks(), self.min_score) => Status::Error,
            _ => Status::Failed,
        }
    }

    pub fn marks(&self) -> Vec<Mark> {
        self.verdicts.iter().map(Verdict::mark).collect()
    }

    /// The marks that the test's tally counts for this attempt.
    pub fn counted_marks(&self) -> Vec<Mark> {
        [self.marks(), self.unshown.clone()].concat()
    }

    /// The attempt's score and the score that it needed, as a sentence, if it was scored.
    pub fn score_in_words(&self) -> Option<String> {
        let [score, least] =
            [score(&self.marks())?, self.min_score?].map(|share| (1000.0 * share).round() / 10.0);
        self.errors.is_empty().then(|| format!("the score is {score}%, and {least}% is needed"))
    }
}

/// A tally of the verdicts of `attempts` alone, without any stored results for `version`.
pub(crate) fn tally_of(attempts: &[AttemptRecord], version: &str) -> Tally {
    let mut tally = Tally { skill_version: version.to_owned(), ..Tally::default() };
    attempts.iter().for_each(|attempt| tally.add("", &attempt.marks()));
    tally
}

/// The last command or script that the agent ran in vain, with the end of its output.
fn last_failed_command(transcript: &Transcript) -> Option<String> {
    const SHOWN_LINES: usize = 10;
    let is_command =
        |call: &&ToolCall| transcript.turns > 0 && (call.is("shell") || call.tool == "run_skill");
    let call = transcript
        .calls()
        .filter(is_command)
        .filter(|call| call.outcome == Outcome::Failed)
        .last()?;
    let command = call.argument_text("command").unwrap_or_else(|| call.input.to_string());
    let lines =
        Vec::from_iter(call.output.trim().lines().map(|line| format!("\n{}", shorten(line, 200))));
    let output = lines[lines.len().saturating_sub(SHOWN_LINES)..].concat();
    Some(format!("the agent's last failed command: {}{output}", shorten(&command, 300)))
}
