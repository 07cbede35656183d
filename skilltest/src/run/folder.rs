//! The run folder. Many processes may add to it, and it is consistent after each test.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::mem;
use std::path::{Path, PathBuf};

use super::id;
use super::info::RunInfo;
use super::record::{AttemptRecord, Record, Status, VERSION};
use super::totals::Totals;
use crate::attempt::Inputs;
use crate::files::{digest, disk};
use crate::mask::Masked;
use crate::problem::{Location, OrProblem, Problem, Result};
use crate::recording::Recording;
use crate::settings::{PRIVATE_DIR, Project, Settings};

/// The recording of an attempt in a run folder.
pub(crate) const ATTEMPT_FILE: &str = "attempt.json";
pub(crate) const TRANSCRIPT_FILE: &str = "transcript.jsonl";
/// The transcript of an attempt that did not finish, and so has no recording.
pub(crate) const UNFINISHED_FILE: &str = "unfinished.json";
/// A reviewer's comments on the run.
pub(crate) const FEEDBACK_FILE: &str = "feedback.json";

const WORKING: &str = ".working";

pub(crate) struct RunFolder {
    pub path: PathBuf,
}

impl RunFolder {
    /// Creates the folder of this run, or joins it if another process of the run has.
    pub fn open(settings: &Settings, left_out: Option<Problem>) -> Result<Self> {
        Self::open_as(
            &RunInfo { left_out, ..RunInfo::new(id::of_run(&settings.project), settings) },
            settings,
        )
    }

    pub fn open_as(info: &RunInfo, settings: &Settings) -> Result<Self> {
        let mut path = match &settings.run.output {
            Some(output) => output.clone(),
            None => default_parent(&settings.project)?.join(&info.run_id),
        };
        loop {
            let _lock = disk::lock(&path)?;
            let file = path.join("run.json");
            if !file.exists() {
                disk::write(&path.join("results.jsonl"), "")?;
                disk::write_json(&file, info)?;
                return Ok(Self { path });
            }
            if Self::info(&path).is_ok_and(|theirs| theirs.run_id == info.run_id) {
                return Ok(Self { path });
            }
            path.push(&info.run_id);
        }
    }

    /// The records of the run in `folder`. Where a test ran again, the last counts.
    pub fn records(folder: &Path) -> Result<Vec<Record>> {
        let file = folder.join("results.jsonl");
        let text = fs::read_to_string(&file).or_cannot("read", &file);
        let text = text.map_err(|problem| problem.note("name the folder of a run"))?;
        let mut records = BTreeMap::new();
        // A killed run may leave a last line without its newline, which is incomplete.
        let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        for (number, line) in (1..).zip(lines) {
            let at = || Location::line(file.display().to_string(), number);
            let damaged =
                |why: &dyn Display| Problem::new(format!("damaged record: {why}")).at(at());
            let value: json::Value = json::from_str(line).map_err(|e| damaged(&e))?;
            if value["version"].as_u64() > Some(VERSION.into()) {
                let problem = Problem::new("a newer skilltest made this run");
                return Err(problem.at(at()).note("update skilltest"));
            }
            let record: Record = json::from_value(value).map_err(|e| damaged(&e))?;
            if !has_a_safe_name(&record) {
                return Err(damaged(&format!("`{}` is no skill's name", record.skill)));
            }
            records.insert(record.name.clone(), record);
        }
        Ok(records.into_values().collect())
    }

    /// As `records`, with those of the tests that were killed.
    pub fn all_records(folder: &Path) -> Result<Vec<Record>> {
        let killed =
            working_files(folder, "started").filter_map(|file| disk::read_json(&file).ok()?);
        let all = killed.filter(has_a_safe_name).chain(Self::records(folder)?);
        let by_name = BTreeMap::from_iter(all.map(|record| (record.name.clone(), record)));
        Ok(by_name.into_values().collect())
    }

    /// The runs in the usual places that have results, latest first.
    pub fn all(project: &Project) -> Vec<PathBuf> {
        let runs = Self::usual_places(project)
            .into_iter()
            .flat_map(|parent| parent.read_dir().into_iter().flatten().flatten());
        let written = |run: fs::DirEntry| {
            let results = fs::metadata(run.path().join("results.jsonl"))
                .ok()
                .filter(|results| results.len() > 0)?;
            Some((Reverse(results.modified().ok()?), run.path()))
        };
        BTreeSet::from_iter(runs.filter_map(written)).into_iter().map(|(_, run)| run).collect()
    }

    /// The folders that get one run after another, unless `output` is set. The command's comes first.
    pub fn usual_places(project: &Project) -> Vec<PathBuf> {
        let target =
            project.cargo.as_ref().map_or(&project.root, |cargo| &cargo.root).join("target");
        let target = project.environment.get("CARGO_TARGET_DIR").map_or(target, PathBuf::from);
        let ours = [project.root.join(PRIVATE_DIR).join("runs"), target.join("skilltest")];
        ours.into_iter().chain(project.command_runs.clone()).collect()
    }

    pub fn is_run(folder: &Path) -> bool {
        ["run.json", "results.jsonl"].iter().all(|file| folder.join(file).is_file())
    }

    pub fn info(folder: &Path) -> Result<RunInfo> {
        let missing = || Problem::new(format!("there is no `run.json` in `{}`", folder.display()));
        disk::read_json(&folder.join("run.json"))?.ok_or_else(missing)
    }

    /// The first attempt of a test in the run at `folder`, if it finished.
    pub fn first_attempt(folder: &Path, record: &Record) -> Result<Option<Recording>> {
        record.attempts.first().map_or(Ok(None), |attempt| Self::attempt(folder, attempt))
    }

    pub fn attempt(folder: &Path, attempt: &AttemptRecord) -> Result<Option<Recording>> {
        let Some(folder) = attempt.folder_in(folder) else { return Ok(None) };
        let path = folder.join(ATTEMPT_FILE);
        Self::recording(&path, &path.display().to_string())
    }

    /// A recording in a run folder, with its large files.
    pub fn recording(path: &Path, name: &str) -> Result<Option<Recording>> {
        let mut recording = Recording::load(path, name)?;
        recording.iter_mut().try_for_each(|recording| recording.fetch(&Inputs::default()))?;
        Ok(recording)
    }

    /// As `records`, for the cases and triggers of one skill, and without reading the others.
    pub fn records_of(&self, skill: &str) -> Result<Vec<Record>> {
        let file = self.path.join("results.jsonl");
        let read = || -> io::Result<Vec<Record>> {
            let (mut results, mut records) = (BufReader::new(File::open(&file)?), BTreeMap::new());
            for offset in fs::read_to_string(self.working_file(skill, "offsets"))?.lines() {
                let mut line = String::new();
                results.seek(SeekFrom::Start(offset.parse().map_err(io::Error::other)?))?;
                results.read_line(&mut line)?;
                let record: Record = json::from_str(&line)?;
                records.insert(record.name.clone(), record);
            }
            Ok(records.into_values().collect())
        };
        read().or_cannot("read", &file)
    }

    /// A file that the run's processes share while it lasts.
    pub fn working_file(&self, name: &str, extension: &str) -> PathBuf {
        self.path.join(WORKING).join(format!("{name}.{extension}"))
    }

    pub fn remove_working_files(&self, extension: &str) {
        working_files(&self.path, extension).for_each(|file| drop(fs::remove_file(file)));
    }

    /// Stores a placeholder record, which is reported if the test is killed before it is added.
    pub fn announce(&self, record: &Masked<Record>) -> Result<()> {
        disk::write_json(&self.working_file(&digest(&record.name), "started"), &**record)
    }

    /// Removes the placeholder of the test `name`.
    pub fn withdraw(&self, name: &str) {
        let _ = fs::remove_file(self.working_file(&digest(name), "started"));
    }

    /// Gives `record` the bill of its test's earlier tries in this run, and keeps the bill for the next try.
    pub fn carry_bill(&self, record: &mut Record) -> Result<()> {
        let file = self.working_file(&digest(&record.name), "tried");
        record.earlier_tries = disk::read_json(&file)?;
        if record.status == Status::Passed {
            Ok(())
        } else {
            disk::write_json(&file, &Totals::paid_for(record))
        }
    }

    /// The copy of a tally that this run has changed. `path` is relative to the project's folder of tallies.
    pub fn tally_file(folder: &Path, path: &Path) -> PathBuf {
        folder.join("@tallies").join(path)
    }

    /// Marks this process as running until `mark_end`, so that a kill can be detected later.
    pub fn mark_start(&self) -> Result<()> {
        disk::create(&self.mark(), "")
    }

    /// Whether this process has marked its start, and not its end.
    pub fn is_open(&self) -> bool {
        self.mark().exists()
    }

    fn mark(&self) -> PathBuf {
        self.working_file(&std::process::id().to_string(), "open")
    }

    pub fn mark_end(&self) -> Result<()> {
        let mark = self.mark();
        if mark.exists() { fs::remove_file(&mark).or_cannot("remove", &mark) } else { Ok(()) }
    }

    /// Whether a process of the run in `folder` never finished, or its records are truncated.
    pub(super) fn was_cut_short(folder: &Path) -> bool {
        let lines = fs::read(folder.join("results.jsonl"))
            .map_or(0, |bytes| memchr::memchr_iter(b'\n', &bytes).count());
        working_files(folder, "open").next().is_some()
            || Self::info(folder).is_ok_and(|run| run.totals.tests() > lines)
    }

    /// Adds a finished test. Returns the run so far, and the lock that keeps it from changing.
    pub fn add(&self, record: &Masked<Record>) -> Result<(RunInfo, File)> {
        let results = self.path.join("results.jsonl");
        let line = json::to_string(&**record).or_cannot("write", &results)? + "\n";
        let lock = disk::lock(&self.path)?;
        let offset = disk::append(&results, &line)?;
        if record.is_summarised() {
            disk::append(&self.working_file(&record.skill, "offsets"), &format!("{offset}\n"))?;
        }
        self.withdraw(&record.name);
        // A test that ran again must not count twice, so then all are counted anew.
        let all = record.earlier_tries.as_ref().map(|_| Self::records(&self.path)).transpose()?;
        let add = |info: &mut RunInfo| {
            match &all {
                Some(all) => *info = mem::take(info).with_only(all),
                None => info.add(record),
            }
            info.clone()
        };
        let info = disk::update_json(&self.path.join("run.json"), add)?;
        Ok((info, lock))
    }
}

fn working_files(folder: &Path, extension: &str) -> impl Iterator<Item = PathBuf> {
    let files = disk::paths_in(&folder.join(WORKING)).unwrap_or_default();
    files.into_iter().filter(move |file| file.extension() == Some(extension.as_ref()))
}

fn default_parent(project: &Project) -> Result<PathBuf> {
    project
        .cargo_runs
        .clone()
        .or(project.command_runs.clone())
        .map_or_else(|| Ok(project.private_dir()?.join("runs")), Ok)
}

/// The skill's name is used as a folder's, so it must not lead out of the run folder.
fn has_a_safe_name(record: &Record) -> bool {
    !record.skill.contains(['/', '\\', ':']) && !record.skill.starts_with('.')
}
