//! A process tree on Windows: a job object, which ends its processes when our handle to it closes.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::process::{Child, Command};

use win32job::{ExtendedLimitInfo, Job};

use super::input::Stdin;

pub(super) const SHELL: (&str, &str) = ("powershell.exe", "-Command");

pub(super) struct ProcessTree {
    pub child: Child,
    job: Option<Job>,
}

pub(super) fn words(
    program: &Path,
    _: &Stdin,
    _scratch: &Path,
    _reports_leftovers: bool,
) -> Vec<OsString> {
    vec![program.into()]
}

impl ProcessTree {
    pub fn spawn(mut command: Command, input: Stdin) -> io::Result<Self> {
        match input {
            Stdin::File(path) => command.stdin(File::open(path)?),
            Stdin::Pipe(pipe) => command.stdin(pipe),
        };
        let mut limits = ExtendedLimitInfo::new();
        limits.limit_kill_on_job_close();
        let job = Job::create_with_limit_info(&limits).map_err(io::Error::other)?;
        let mut tree = Self { child: command.spawn()?, job: None };
        job.assign_process(tree.child.as_raw_handle() as isize).map_err(io::Error::other)?;
        tree.job = Some(job);
        Ok(tree)
    }

    /// Whether the program, which has ended, left a process running.
    pub fn left_a_process(&self, _scratch: &Path) -> bool {
        self.job
            .as_ref()
            .and_then(|job| job.query_process_id_list().ok())
            .is_some_and(|ids| ids.iter().any(|id| *id != self.child.id() as usize))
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
