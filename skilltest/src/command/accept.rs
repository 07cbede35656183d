//! `skilltest accept`

use std::collections::BTreeSet;

use clap::Args;

use super::exit::Exit;
use super::selection::Filter;
use super::terminal;
use crate::check::Snapshot;
use crate::problem::Result;
use crate::settings::Settings;

#[derive(Args)]
pub(super) struct Accept {
    #[command(flatten)]
    filter: Filter,
}

impl Accept {
    pub fn execute(&self, settings: &Settings) -> Result<Exit> {
        let all = settings.harnesses.iter().chain([settings]);
        let mut accepted = Vec::new();
        for folder in BTreeSet::from_iter(all.map(|settings| &settings.project.snapshots)) {
            accepted.extend(Snapshot::accept(folder, |name| self.filter.allows(name))?);
        }
        if accepted.is_empty() {
            terminal::line("no snapshot awaits review");
        }
        for snapshot in accepted {
            terminal::line(format!("accepted {}", settings.project.show_from_here(&snapshot)));
        }
        Ok(Exit::Passed)
    }
}
