//! `run.json`: what is known of a run as a whole, kept current test by test.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::collisions::Collisions;
use super::gates::Gates;
use super::id;
use super::record::{Record, VERSION};
use super::totals::Totals;
use crate::problem::Problem;
use crate::settings::{Settings, Shard};
use crate::suite::Kind;

/// It includes BMad's fields. Those that name one skill or file are null if the run has several.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunInfo {
    pub version: u32,
    pub run_id: String,
    pub started_at: String,
    pub project_root: PathBuf,
    pub isolation: String,
    pub skill_name: Option<String>,
    pub skill_path: Option<String>,
    pub evals_file: Option<String>,
    pub eval_count: usize,
    pub query_count: usize,
    /// Each agent that made an attempt, with its version and model.
    pub agents: Vec<String>,
    pub totals: Totals,
    /// What confined the processes of this run.
    #[serde(default)]
    pub sandbox: String,
    #[serde(default)]
    pub gates: Gates,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The parts that a merged run lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// A note on the tests that this way of running cannot run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Problem>,
    /// The totals of each entry of the matrix.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub entries: BTreeMap<String, Totals>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recall: Option<RecallCurve>,
    #[serde(default)]
    pub collisions: Collisions,
}

/// How many of the skills that retrieval tests expect would be selected by similarity alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RecallCurve {
    pub expected: usize,
    /// At the thresholds 0, 0.1 and so on.
    pub selected: [usize; 10],
}

impl RunInfo {
    pub(super) fn new(run_id: String, settings: &Settings) -> Self {
        Self {
            version: VERSION,
            run_id,
            started_at: id::now(),
            project_root: settings.project.root.clone(),
            isolation: "local".to_owned(),
            gates: Gates::of(&settings.run),
            shard: settings.run.shard,
            ..Self::default()
        }
    }

    /// The same run before its first test.
    pub fn emptied(self) -> Self {
        Self {
            version: VERSION,
            run_id: self.run_id,
            started_at: self.started_at,
            project_root: self.project_root,
            isolation: self.isolation,
            sandbox: self.sandbox,
            gates: self.gates,
            shard: self.shard,
            missing: self.missing,
            left_out: self.left_out,
            ..Self::default()
        }
    }

    /// The same run, counted anew from `records`.
    pub(super) fn with_only(self, records: &[Record]) -> Self {
        let mut run = self.emptied();
        records.iter().for_each(|record| run.add(record));
        run
    }

    pub fn add(&mut self, record: &Record) {
        let sole = |field: &mut Option<String>, value: &str, is_first: bool| {
            *field = (is_first || field.as_deref() == Some(value)).then(|| value.to_owned());
        };
        sole(&mut self.skill_name, &record.skill, self.totals.tests() == 0);
        sole(&mut self.skill_path, &record.skill_path, self.totals.tests() == 0);
        if record.kind == Kind::Eval {
            sole(&mut self.evals_file, &record.file, self.eval_count == 0);
            self.eval_count += 1;
        }
        self.query_count += usize::from(record.kind == Kind::Trigger);
        for attempt in &record.attempts {
            let agent = attempt.agent_in_full();
            if !agent.is_empty() && !self.agents.contains(&agent) {
                self.agents.push(agent);
            }
            for similarity in &attempt.similarities {
                self.recall.get_or_insert_default().add(*similarity);
            }
        }
        self.sandbox = record.sandbox.clone().unwrap_or(std::mem::take(&mut self.sandbox));
        self.totals.add(record);
        self.collisions.add(record);
        if let Some(entry) = &record.entry {
            self.entries.entry(entry.clone()).or_default().add(record);
        }
    }
}

impl RecallCurve {
    fn add(&mut self, similarity: Option<f32>) {
        self.expected += 1;
        for (tenths, selected) in (0u8..).zip(&mut self.selected) {
            *selected += usize::from(similarity >= Some(f32::from(tenths) / 10.0));
        }
    }
}
