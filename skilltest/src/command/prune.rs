//! `skilltest prune`

use std::collections::BTreeSet;
use std::{fs, mem};

use clap::Args;

use super::exit::Exit;
use super::terminal;
use crate::engine::Engine;
use crate::problem::{OrProblem, Problem, Result, count};
use crate::settings::{Settings, Sources};
use crate::suite::{Catalogue, Found, Kind};

#[derive(Args)]
pub(super) struct Prune {
    /// Remove them, instead of only listing them
    #[arg(long)]
    delete: bool,
}

impl Prune {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        let engine = Engine::new(&sources)?;
        let found = engine.read()?;
        if !found.has_evals(&[]) {
            return Err(engine.catalogue.nothing_found());
        }
        let wider = read_unnarrowed(&engine.settings)?;
        let may_lack_any = found.may_lack_any() || wider.may_lack_any();
        let tests = [found.tests, wider.tests].concat();
        let unused = if may_lack_any { BTreeSet::new() } else { engine.unused_recordings(&tests) };
        if may_lack_any || !unused.is_empty() {
            // One of them may say why a suite has lost its tests.
            found.warnings.iter().for_each(terminal::warning);
        }
        for file in &unused {
            if self.delete {
                fs::remove_file(file).or_cannot("remove", file)?;
                // Removing a folder fails unless it is empty, which is the rule that we want.
                file.ancestors().skip(1).take(2).for_each(|folder| drop(fs::remove_dir(folder)));
            }
            terminal::line(engine.project().show_from_here(file));
        }
        if self.delete {
            // Each run has links of its own to these, so none loses a file.
            let _ = fs::remove_dir_all(engine.project().file_pool());
        }
        let recordings = count(unused.len(), "file");
        terminal::line(match (unused.is_empty(), self.delete) {
            (true, _) => "no recording is known to be unused".to_owned(),
            (false, true) => format!("removed {recordings}"),
            (false, false) => format!("no test uses {recordings}; pass `--delete` to remove them"),
        });
        if may_lack_any || tests.iter().any(|test| test.name.kind == Kind::Load) {
            let message = "kept all recordings that may belong to a suite which cannot be read";
            terminal::warning(
                &Problem::new(message).note("`skilltest run --dry-run` says what is wrong"),
            );
        }
        Ok(Exit::Passed)
    }
}

/// A test that `settings` leave out of the search still uses its recordings. Empty if they leave out none.
fn read_unnarrowed(settings: &Settings) -> Result<Found> {
    let mut settings = settings.clone();
    let skills = mem::take(&mut settings.discovery.skills);
    let (evals, folder) = (settings.discovery.evals.take(), settings.selection.skills_dir.take());
    if skills.is_empty() && evals.is_none() && folder.is_none() {
        return Ok(Found::default());
    }
    Found::read(&Catalogue::discover(settings.into())?, None)
}
