//! Finds a tree's orphans by a variable that they inherit. Only Linux lets the supervisor adopt them.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::workspace::network::unguessable;

const VARIABLE: &str = "PROCESS_TREE_OF_SKILLTEST";

pub(super) struct Strays {
    mark: String,
}

impl Strays {
    pub fn mark(command: &mut Command) -> Self {
        let value = unguessable();
        command.env(VARIABLE, &value);
        Self { mark: format!("{VARIABLE}={value}") }
    }

    /// Kills each process that has the variable, and returns whether there was one.
    pub fn end(&self) -> bool {
        let listing = Command::new("/bin/ps").args(["-xEww", "-o", "pid=,command="]).output();
        let listing = listing.map(|listing| listing.stdout).unwrap_or_default();
        let listing = String::from_utf8_lossy(&listing);
        let marked = listing.lines().filter(|line| line.contains(&self.mark));
        let ids =
            marked.filter_map(|line| Pid::from_raw(line.split_whitespace().next()?.parse().ok()?));
        ids.filter(|id| kill_process(*id, Signal::KILL).is_ok()).count() > 0
    }
}
