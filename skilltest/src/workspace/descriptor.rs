//! Hands an open file to a child process, besides its standard streams.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};

/// Lets the child of `command` inherit `file`, under the same descriptor number as in this process.
#[expect(unsafe_code)]
pub(super) fn pass_on(command: &mut Command, file: OwnedFd) {
    // SAFETY: the closure makes one system call. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
}
