//! `skilltest run`

use clap::Args;

use super::batch::run_all;
use super::exit::Exit;
use super::selection::Selection;
use super::{dry_run, forge};
use crate::problem::Result;
use crate::settings::Sources;

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    selection: Selection,
    /// Show what would run live and why, with an estimate of the cost
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    forge: forge::RunFlags,
}

impl Run {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        if self.forge.are_used() {
            return self.forge.execute(sources, &self.selection.filter, self.dry_run);
        }
        let (engine, tests) = self.selection.open(sources)?;
        if self.dry_run {
            return Ok(dry_run::show(&engine, &tests));
        }
        Ok(run_all(&engine, &tests, |_, _| Ok(())))
    }
}
