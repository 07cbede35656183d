//! `skilltest accept`

use clap::Args;

use super::exit::Exit;
use super::selection::Filter;
use super::terminal;
use crate::check::Snapshot;
use crate::engine::Engine;
use crate::problem::{Problem, Result, count};
use crate::settings::Sources;
use crate::suite::Test;

#[derive(Args)]
pub(super) struct Accept {
    #[command(flatten)]
    filter: Filter,
    /// Instead, keep the recordings that edits to files have made stale; they then say so
    #[arg(long)]
    stale: bool,
}

impl Accept {
    pub fn execute(&self, sources: Sources) -> Result<Exit> {
        if self.stale { self.keep_stale(sources) } else { self.accept_snapshots(&sources) }
    }

    fn keep_stale(&self, mut sources: Sources) -> Result<Exit> {
        sources.flags.extend(
            [("keep_stale", "true"), ("refuse_kept", "false"), ("recordings", "replay")]
                .map(|(key, value)| (key, value.to_owned())),
        );
        let engine = Engine::new(&sources)?;
        let tests = self.filter.apply(engine.read()?.tests, Test::needs_agent)?;
        let (mut kept, mut refused) = (0, 0);
        for outcome in tests.iter().flat_map(|test| engine.keep_stale(test)) {
            match outcome {
                Ok(file) => {
                    kept += 1;
                    terminal::line(format!("kept {}", engine.project().show_from_here(&file)));
                }
                Err(why) => {
                    refused += 1;
                    terminal::warning(&Problem {
                        message: format!("not kept: {}", why.message),
                        notes: Vec::new(),
                        ..why
                    });
                }
            }
        }
        terminal::line(match kept {
            0 => "no recording was kept".to_owned(),
            _ => format!(
                "marked {} as kept over an edit, and not measured",
                count(kept, "recording")
            ),
        });
        Ok(if refused > 0 { Exit::Untested } else { Exit::Passed })
    }

    fn accept_snapshots(&self, sources: &Sources) -> Result<Exit> {
        let settings = sources.load()?;
        let accepted = Snapshot::accept(&sources.snapshot_folders(&settings.project)?, |name| {
            self.filter.allows(name)
        })?;
        if accepted.is_empty() {
            terminal::line("no snapshot awaits review");
        }
        for snapshot in accepted {
            terminal::line(format!("accepted {}", settings.project.show_from_here(&snapshot)));
        }
        Ok(Exit::Passed)
    }
}
