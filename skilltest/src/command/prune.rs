//! `skilltest prune`

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, mem};

use clap::Args;

use super::exit::Exit;
use super::terminal;
use crate::engine::Engine;
use crate::files::disk;
use crate::problem::{OrProblem, Problem, Result, count};
use crate::recording::{ListedTests, set_aside_folders};
use crate::run::{FEEDBACK_FILE, RunFolder};
use crate::settings::{Settings, Sources};
use crate::suite::{Catalogue, Found, Kind};

#[derive(Args)]
pub(super) struct Prune {
    /// Remove them, and free .skilltest too, instead of only listing them
    #[arg(long)]
    delete: bool,
    /// Exit with 1 if there are any, for CI
    #[arg(long, conflicts_with = "delete")]
    check: bool,
}

impl Prune {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        let engine = Engine::new(&sources)?;
        let found = engine.read()?;
        let in_rust = tests_in_rust(&engine);
        if !found.has_evals(&[]) && in_rust.is_none() {
            return Err(engine.catalogue.nothing_found());
        }
        let wider = read_unnarrowed(&engine.settings)?;
        let may_lack_any = found.may_lack_any() || wider.may_lack_any();
        let tests = [found.tests, wider.tests].concat();
        let unused = if may_lack_any {
            BTreeSet::new()
        } else {
            engine.unused_recordings(&tests, in_rust.as_ref())
        };
        if may_lack_any || !unused.is_empty() {
            // A warning may explain why a suite has lost its tests.
            found.warnings.iter().for_each(terminal::warning);
        }
        for file in &unused {
            if self.delete {
                fs::remove_file(file).or_cannot("remove", file)?;
                // Remove the folders that are now empty. `remove_dir` fails on any other.
                file.ancestors().skip(1).take(2).for_each(|folder| drop(fs::remove_dir(folder)));
            }
            terminal::line(engine.project().show_from_here(file));
        }
        let recordings = count(unused.len(), "file");
        terminal::line(match (unused.is_empty(), self.delete) {
            (true, _) => "no recording is known to be unused".to_owned(),
            (false, true) => format!("removed {recordings}"),
            (false, false) => format!("no test uses {recordings}; pass `--delete` to remove them"),
        });
        self.free_private_folder(&engine)?;
        if may_lack_any || tests.iter().any(|test| test.name.kind == Kind::Load) {
            let message = "kept all recordings that may belong to a suite which cannot be read";
            terminal::warning(
                &Problem::new(message).note("`skilltest run --dry-run` says what is wrong"),
            );
        }
        Ok(if self.check && !unused.is_empty() { Exit::Failed } else { Exit::Passed })
    }

    /// Frees `.skilltest`. The latest run stays, and so does any run that has a reviewer's comments.
    fn free_private_folder(&self, engine: &Engine) -> Result<()> {
        let project = engine.project();
        let ours = &RunFolder::usual_places(project)[0];
        let mut runs = Vec::from_iter(
            RunFolder::all(project).into_iter().filter(|run| run.starts_with(ours)).skip(1),
        );
        runs.retain(|run| !run.join(FEEDBACK_FILE).exists());
        let set_aside = set_aside_folders(&engine.context().store);
        if self.delete {
            runs.iter()
                .chain(&set_aside)
                .try_for_each(|folder| fs::remove_dir_all(folder).or_cannot("remove", folder))?;
            // Each run has its own links to the pool's files, so no run loses a file.
            let _ = fs::remove_dir_all(project.file_pool());
        }
        let parts = [
            (!runs.is_empty()).then(|| count(runs.len(), "older run")),
            (!set_aside.is_empty()).then(|| "the replaced recordings".to_owned()),
        ];
        let what = Vec::from_iter(parts.into_iter().flatten()).join(" and ");
        match self.delete {
            _ if what.is_empty() || self.check => {}
            true => terminal::line(format_args!("removed {what} from `.skilltest`")),
            false => terminal::line(format_args!("`--delete` removes {what} from `.skilltest`")),
        }
        Ok(())
    }
}

/// The tests that Cargo lists, if a case in Rust has a recording. Cargo has to build them for that.
fn tests_in_rust(engine: &Engine) -> Option<ListedTests> {
    let (project, store) = (engine.project(), &engine.context().store);
    let skills = disk::paths_in(&project.recordings).ok()?;
    skills
        .iter()
        .filter_map(|skill| skill.file_name()?.to_str())
        .find(|skill| store.has_cases_in_rust(skill))?;
    let list = || {
        let mut cargo = Command::new(project.find_program(Path::new("cargo"))?);
        cargo.args([
            "test",
            "--quiet",
            "--workspace",
            "--all-features",
            "--tests",
            "--",
            "--list",
            "--format",
            "terse",
        ]);
        cargo
            .current_dir(&project.cargo.as_ref()?.root)
            .env("SKILLTEST_TAG", "[]")
            .stderr(Stdio::inherit());
        terminal::aside("asking Cargo for the tests that are written in Rust");
        cargo.output().ok().filter(|output| output.status.success())
    };
    let Some(output) = list() else {
        terminal::warning(&Problem::new(
            "kept the recordings of all cases in Rust, since Cargo could not list the tests",
        ));
        return None;
    };
    Some(ListedTests::of(
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .filter_map(|line| line.strip_suffix(": test")),
    ))
}

/// The tests found without the settings that narrow the search, since tests that are left out still use
/// their recordings. Empty if no such setting is set.
fn read_unnarrowed(settings: &Settings) -> Result<Found> {
    let mut settings = settings.clone();
    let skills = mem::take(&mut settings.discovery.skills);
    let (evals, folder) = (settings.discovery.evals.take(), settings.selection.skills_dir.take());
    if skills.is_empty() && evals.is_none() && folder.is_none() {
        return Ok(Found::default());
    }
    Found::read(&Catalogue::discover(settings.into())?, None)
}
