//! The line below a run's output that says how far it is and what it has cost.

use std::io::{IsTerminal, Write};

use super::terminal;
use crate::problem::count;
use crate::run::Totals;

pub(super) struct Progress {
    tests: usize,
    /// Files and pipes get plain lines alone.
    is_shown: bool,
    /// Of the line, if it is there now.
    width: usize,
}

impl Progress {
    pub fn start(tests: usize) -> Self {
        terminal::line(format_args!("running {}", count(tests, "test")));
        let mut progress = Self { tests, is_shown: std::io::stdout().is_terminal(), width: 0 };
        progress.advance(&Totals::default());
        progress
    }

    pub fn advance(&mut self, totals: &Totals) {
        const CELLS: usize = 12;
        let done = "=".repeat(CELLS * totals.tests() / self.tests.max(1));
        let line = format!(
            "[{done:<CELLS$}] {}/{}, {} not passed, spent {}",
            totals.tests(),
            self.tests,
            totals.failed + totals.errors,
            totals.spent
        );
        self.width = line.len();
        self.print(&line);
    }

    /// With spaces, which unlike an escape sequence work on every terminal.
    pub fn clear(&mut self) {
        let blank = " ".repeat(std::mem::take(&mut self.width));
        self.print(&format!("\r{blank}\r"));
    }

    fn print(&self, text: &str) {
        if self.is_shown {
            let mut stdout = std::io::stdout();
            let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        }
    }
}
