//! A process tree on Unix: a group of its own, led by `supervisor.sh`.
//!
//! A group of its own lets us end the tree, but hides it from Ctrl-C and from nextest, and no
//! destructor of ours runs when they end us. The supervisor notices our death instead.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

pub(super) const SHELL: (&str, &str) = ("/bin/sh", "-c");

pub(super) struct ProcessTree {
    pub child: Child,
}

pub(super) fn command(program: &Path, stdin: &Path, scratch: &Path) -> io::Result<Command> {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", include_str!("supervisor.sh"), "skilltest"])
        .args([stdin, scratch, program]);
    command.stdin(Stdio::piped()).process_group(0);
    #[cfg(target_os = "linux")]
    adopt_orphans(&mut command);
    Ok(command)
}

/// A command, and the ends at which to write to it and to read from it. The supervisor's stdin is
/// taken, so one socket serves as the program's stdin and stdout.
pub(super) fn duplex(
    program: &Path,
    scratch: &Path,
) -> io::Result<(Command, UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = command(program, Path::new(""), scratch)?;
    command.stdout(OwnedFd::from(theirs));
    Ok((command, ours.try_clone()?, ours))
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn adopt_orphans(command: &mut Command) {
    let become_subreaper = || {
        // If an outer sandbox forbids this, we rely on the process group alone.
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        Ok(())
    };
    // SAFETY: the closure makes two system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(become_subreaper) };
}

impl ProcessTree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        Ok(Self { child: command.spawn()? })
    }

    pub fn stop(&mut self) {
        if let Some(lifeline) = &mut self.child.stdin {
            // This fails only if the supervisor has exited, and then there is nothing to stop.
            let _ = lifeline.write_all(b"\n");
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
