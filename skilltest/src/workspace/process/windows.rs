//! A process tree on Windows: a job object, which ends its processes when our handle to it closes.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{Child, Command};

use win32job::{ExtendedLimitInfo, Job};

pub(super) const SHELL: (&str, &str) = ("powershell.exe", "-Command");

pub(super) struct ProcessTree {
    pub child: Child,
    job: Option<Job>,
}

pub(super) fn command(program: &Path, stdin: &Path, _scratch: &Path) -> io::Result<Command> {
    let mut command = Command::new(program);
    command.stdin(File::open(stdin)?);
    Ok(command)
}

/// A command, and the ends at which to write to it and to read from it.
pub(super) fn duplex(
    program: &Path,
    _scratch: &Path,
) -> io::Result<(Command, io::PipeWriter, io::PipeReader)> {
    let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
    let mut command = Command::new(program);
    command.stdin(stdin).stdout(stdout);
    Ok((command, input, output))
}

impl ProcessTree {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let mut limits = ExtendedLimitInfo::new();
        limits.limit_kill_on_job_close();
        let job = Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
        let mut tree = Self { child: command.spawn()?, job: None };
        job.assign_process(tree.child.as_raw_handle() as isize).map_err(io::Error::other)?;
        tree.job = Some(job);
        Ok(tree)
    }

    pub fn stop(&mut self) {
        self.job = None;
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.stop();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
