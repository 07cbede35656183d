//! Hands an open file to a child process, besides its standard streams.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};

/// The child finds `file` under the number that it has here.
#[expect(unsafe_code)]
pub(super) fn pass_on(command: &mut Command, file: OwnedFd) {
    // SAFETY: the closure makes one system call. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
}
