//! A process tree on Unix: a session of its own, under `supervisor.sh`.
//!
//! A session of its own lets us end the tree, but hides it from Ctrl-C and from nextest, and no
//! destructor of ours runs when they end us. The supervisor notices our death instead.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::input::Stdin;
use crate::workspace::descriptor::pass_on;

pub(super) const SHELL: (&str, &str) = ("/bin/sh", "-c");

/// The file in the scratch folder by which the supervisor says that it has ended a leftover process.
const LEFTOVERS: &str = "leftovers";

pub(super) struct ProcessTree {
    pub child: Child,
    #[cfg(not(target_os = "linux"))]
    strays: super::strays::Strays,
}

/// The start of the command line that runs `program` under the supervisor. The supervisor's own stdin
/// is in use, so it opens `input` by a path.
pub(super) fn words(
    program: &Path,
    input: &Stdin,
    scratch: &Path,
    reports_leftovers: bool,
) -> Vec<OsString> {
    let input = match input {
        Stdin::File(path) => path.into(),
        Stdin::Pipe(pipe) => format!("/dev/fd/{}", pipe.as_raw_fd()).into(),
    };
    let leftovers = if reports_leftovers { LEFTOVERS } else { "" };
    let shell = ["/bin/sh", "-c", include_str!("supervisor.sh"), "skilltest"].map(OsString::from);
    shell.into_iter().chain([input, scratch.into(), leftovers.into(), program.into()]).collect()
}

#[expect(unsafe_code)]
fn lead_a_session(command: &mut Command) {
    let lead = || {
        // If an outer sandbox forbids adopting orphans, we rely on the process group alone.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        Ok(rustix::process::setsid().map(drop)?)
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(lead) };
}

impl ProcessTree {
    pub fn spawn(mut command: Command, input: Stdin) -> io::Result<Self> {
        if let Stdin::Pipe(pipe) = input {
            pass_on(&mut command, pipe.into());
        }
        lead_a_session(command.stdin(Stdio::piped()));
        Ok(Self {
            #[cfg(not(target_os = "linux"))]
            strays: super::strays::Strays::mark(&mut command),
            child: command.spawn()?,
        })
    }

    pub fn stop(&mut self) {
        if let Some(lifeline) = &mut self.child.stdin {
            // This fails only if the supervisor has exited, and then there is nothing to stop.
            let _ = lifeline.write_all(b"\n");
        }
    }

    /// Whether the program, which has ended, left a process running.
    pub fn left_a_process(&self, scratch: &Path) -> bool {
        #[cfg(not(target_os = "linux"))]
        if self.strays.end() {
            return true;
        }
        fs::remove_file(scratch.join(LEFTOVERS)).is_ok()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
        #[cfg(not(target_os = "linux"))]
        self.strays.end();
    }
}
