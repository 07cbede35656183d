//! `skilltest accept`

use clap::Args;

use super::exit::Exit;
use super::terminal;
use crate::check::Snapshot;
use crate::problem::Result;
use crate::settings::Project;

#[derive(Args)]
pub(super) struct Accept {
    /// Only those of tests whose name contains this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

impl Accept {
    pub fn execute(&self, project: &Project) -> Result<Exit> {
        let accepted = Snapshot::accept(project, self.filter.as_deref().unwrap_or_default())?;
        if accepted.is_empty() {
            terminal::line("no snapshot awaits review");
        }
        for snapshot in accepted {
            terminal::line(format!("accepted {}", project.show_from_here(&snapshot)));
        }
        Ok(Exit::Passed)
    }
}
