//! The sandbox on Linux: bubblewrap where a trial start works, and otherwise Landlock.

mod bubblewrap;
mod landlock;
mod namespace;

use std::io;
use std::path::PathBuf;
use std::process::Command;

pub(crate) use self::namespace::Namespace;
use super::rules::{Process, Rules};
use crate::problem::{Problem, Result};
use crate::settings::Project;

#[derive(Clone)]
pub(crate) enum Mechanism {
    /// Holds the path of `bwrap`.
    Bubblewrap(PathBuf),
    /// Holds why bubblewrap cannot be used, and how to fix that.
    Landlock(Problem),
}

impl Mechanism {
    pub fn find(project: &Project) -> Result<Self> {
        match bubblewrap::find(project) {
            Ok(program) => Ok(Self::Bubblewrap(program)),
            Err(why) if landlock::works() => Ok(Self::Landlock(why)),
            Err(Problem { message, notes, .. }) => Err(Problem::new(format!(
                "this kernel has no Landlock or an old one, and {message}"
            ))
            .notes(notes)),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock(_) => "Landlock",
        }
    }

    /// What this mechanism cannot give an attempt, and how to fix that.
    pub fn shortcomings(&self) -> Option<Problem> {
        let Self::Landlock(Problem { message, notes, .. }) = self else { return None };
        let sockets = if landlock::hides_sockets() { "" } else { " and Unix sockets" };
        let message = format!(
            "attempts cannot write `/tmp` or `/dev/shm`, and can reach this machine's servers{sockets}, since {message}"
        );
        Some(Problem::new(message).notes(notes.clone()))
    }

    pub fn has_private_tmp(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    /// A new network for the processes of one attempt.
    pub fn namespace(&self) -> io::Result<Option<Namespace>> {
        match self {
            Self::Bubblewrap(program) => Namespace::new(program).map(Some),
            Self::Landlock(_) => Ok(None),
        }
    }

    /// Root could read the disks in `/dev`, and `/run` has the sockets of the system and of Docker.
    pub(super) fn hidden_folders(&self) -> &'static [&'static str] {
        &["/tmp", "/dev", "/run"]
    }

    pub(super) fn confine<T: Send>(
        &self,
        process: &Process<'_>,
        rules: &Rules<'_>,
        namespace: Option<&Namespace>,
        spawn: impl FnOnce(Command) -> io::Result<T> + Send,
    ) -> io::Result<T> {
        match self {
            Self::Bubblewrap(program) => {
                spawn(bubblewrap::command(program, process, rules, namespace)?)
            }
            Self::Landlock(_) => landlock::confine(rules, || spawn(process.command())),
        }
    }
}
