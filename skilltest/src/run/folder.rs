//! The run folder. Many processes may add to it, and it is whole after each test.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::record::VERSION;
use super::replay::ATTEMPT_FILE;
use super::{Record, Totals, bmad, id};
use crate::attempt::{Recording, Sandbox};
use crate::disk;
use crate::inner_path::InnerPath;
use crate::problem::{Location, OrProblem, Problem, Result};
use crate::settings::Project;
use crate::suite::Kind;

pub(crate) struct RunFolder {
    pub path: PathBuf,
}

/// `run.json`. It keeps BMad's fields; those for one skill or file are null if the run has several.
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
    /// What confined the processes of this run.
    #[serde(default)]
    pub sandbox: String,
    pub totals: Totals,
}

impl RunFolder {
    /// Creates the folder of this run, or joins it if another process of the run has.
    pub fn open(project: &Project) -> Result<Self> {
        let run_id = id::of_run(project);
        let mut path = match &project.settings.output {
            Some(output) => output.clone(),
            None => default_parent(project)?.join(&run_id),
        };
        loop {
            let _lock = disk::lock(&path)?;
            let file = path.join("run.json");
            if !file.exists() {
                let info = RunInfo {
                    version: VERSION,
                    run_id,
                    started_at: id::now(),
                    project_root: project.root.clone(),
                    isolation: "local".to_owned(),
                    sandbox: Sandbox::describe(project).unwrap_or_default(),
                    ..RunInfo::default()
                };
                disk::write(&path.join("results.jsonl"), "")?;
                disk::write_json(&file, &info)?;
                return Ok(Self { path });
            }
            if matches!(disk::read_json::<RunInfo>(&file), Ok(Some(info)) if info.run_id == run_id)
            {
                return Ok(Self { path });
            }
            path.push(&run_id);
        }
    }

    /// The records of the run in `folder`. Where a test ran again, the last counts.
    pub fn records(folder: &Path) -> Result<Vec<Record>> {
        let file = folder.join("results.jsonl");
        let text = std::fs::read_to_string(&file)
            .or_cannot("read", &file)
            .map_err(|p| p.note("name the folder of a run"))?;
        let mut records = BTreeMap::new();
        // A line without its end is what a killed run was writing.
        for (number, line) in
            (1..).zip(text.split_inclusive('\n')).filter(|(_, line)| line.ends_with('\n'))
        {
            let here = |message: String| {
                Problem::new(message).at(Location::line(file.display().to_string(), number))
            };
            let value: serde_json::Value =
                serde_json::from_str(line).map_err(|e| here(format!("damaged record: {e}")))?;
            if value["version"].as_u64() > Some(VERSION.into()) {
                return Err(
                    here("a newer skilltest made this run".to_owned()).note("update skilltest")
                );
            }
            let record: Record =
                serde_json::from_value(value).map_err(|e| here(format!("damaged record: {e}")))?;
            records.insert(record.name.clone(), record);
        }
        Ok(records.into_values().collect())
    }

    pub fn info(folder: &Path) -> Result<RunInfo> {
        let missing = || Problem::new(format!("there is no `run.json` in `{}`", folder.display()));
        disk::read_json(&folder.join("run.json"))?.ok_or_else(missing)
    }

    /// The first attempt of a test in the run at `folder`, if it finished.
    pub fn first_attempt(folder: &Path, record: &Record) -> Result<Option<Recording>> {
        let Some(attempt) = record.attempts.first().and_then(|attempt| attempt.folder.as_deref())
        else {
            return Ok(None);
        };
        let path = InnerPath::parse(attempt)?.under(folder).join(ATTEMPT_FILE);
        Recording::load(&path, &path.display().to_string())
    }

    pub(super) fn ledger(&self) -> Ledger<'_> {
        Ledger::of(&self.path)
    }

    /// Adds a finished test. Returns the run so far, and a lock under which it stays that way.
    pub fn add(&self, record: &Record, description: &str) -> Result<(RunInfo, File)> {
        let lock = disk::lock(&self.path)?;
        let results = self.path.join("results.jsonl");
        let append = || {
            let line = serde_json::to_string(record)? + "\n";
            OpenOptions::new().append(true).create(true).open(&results)?.write_all(line.as_bytes())
        };
        append().or_cannot("write", &results)?;

        let file = self.path.join("run.json");
        let mut info: RunInfo = disk::read_json(&file)?.unwrap_or_default();
        info.add(record);
        disk::write_json(&file, &info)?;
        if let Some(trigger) = &record.trigger {
            bmad::add_trigger(&self.path, &info.run_id, description, record, trigger)?;
        }
        Ok((info, lock))
    }
}

impl RunInfo {
    fn add(&mut self, record: &Record) {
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
            let parts = [&attempt.agent, &attempt.agent_version, &attempt.model];
            let agent = parts.into_iter().flatten().cloned().collect::<Vec<_>>().join(" ");
            if !agent.is_empty() && !self.agents.contains(&agent) {
                self.agents.push(agent);
            }
        }
        self.totals.add(record);
    }
}

fn default_parent(project: &Project) -> Result<PathBuf> {
    project.cargo_runs().map_or_else(|| Ok(project.private_dir()?.join("runs")), Ok)
}
