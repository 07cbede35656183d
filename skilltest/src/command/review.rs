//! `skilltest review`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use clap::Args;

use super::exit::Exit;
use super::terminal;
use crate::problem::{Problem, Result};
use crate::review::{Review, ReviewServer};
use crate::run::RunFolder;
use crate::settings::Sources;

/// The program that opens an address in the user's browser.
const OPENER: &str = if cfg!(windows) {
    "explorer"
} else if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

#[derive(Args)]
pub(super) struct ReviewCommand {
    /// The folder of a run [default: the latest]
    run: Option<PathBuf>,
    /// The port on 127.0.0.1, if it must be known in advance
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

impl ReviewCommand {
    pub fn execute(&self, sources: &Sources) -> Result<Exit> {
        let settings = sources.load()?;
        let project = &settings.project;
        let run = self
            .run
            .clone()
            .or_else(|| settings.run.output.clone())
            .or_else(|| RunFolder::all(project).into_iter().next());
        let run = run.ok_or_else(|| {
            Problem::new("there is no run to review")
                .note("make one with `skilltest run`, or name its folder")
        })?;
        let (review, server) = (Review::open(&run, sources)?, ReviewServer::bind(self.port)?);
        terminal::line(format_args!(
            "reviewing {} at\n{}\nCtrl-C stops it.",
            project.show_from_here(&run),
            server.address()
        ));
        if let Some(browser) =
            project.environment.get("BROWSER").or(std::io::stdout().is_terminal().then_some(OPENER))
        {
            // The address has been printed, so it does not matter if there is no browser to start.
            let _ = Command::new(browser)
                .arg(server.address())
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
        }
        server.serve(&review);
        Ok(Exit::Passed)
    }
}
