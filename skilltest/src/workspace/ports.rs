//! Finds out from Linux's `/proc` who listens on this machine's ports. Elsewhere it finds nobody.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use crate::files::disk;

/// How the name of each attempt's folder starts.
pub(super) const SCRATCH_PREFIX: &str = "skilltest-";

/// The port of each listening socket, by the socket's inode.
pub(super) fn listening_sockets() -> BTreeMap<u64, u16> {
    const LISTENING: &str = "0A";
    let socket = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [_, address, _, LISTENING, _, _, _, _, _, inode, ..] => {
            Some((inode.parse().ok()?, u16::from_str_radix(address.rsplit(':').next()?, 16).ok()?))
        }
        _ => None,
    };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .map(|table| fs::read_to_string(table).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(socket).collect()
}

/// Does `work`, and also returns the ports on which other attempts than the one in `scratch` listened meanwhile.
pub(super) fn of_other_attempts<T>(scratch: &Path, work: impl FnOnce() -> T) -> (T, BTreeSet<u16>) {
    let (running, end) = mpsc::channel::<()>();
    let watch = move || {
        let (mut seen, mut ports) = (BTreeSet::new(), BTreeSet::new());
        while end.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
            let mut new = listening_sockets();
            new.retain(|inode, _| seen.insert(*inode));
            if !new.is_empty() {
                ports
                    .extend(sockets_of_other_attempts(scratch).filter_map(|inode| new.get(&inode)));
            }
        }
        ports
    };
    thread::scope(|scope| {
        let (watcher, running) = (scope.spawn(watch), running);
        let result = work();
        drop(running);
        (result, watcher.join().unwrap_or_default())
    })
}

/// The inodes of the sockets of other attempts' processes. A process's home tells which attempt it belongs to.
fn sockets_of_other_attempts(scratch: &Path) -> impl Iterator<Item = u64> {
    let is_of_another = move |process: &Path| {
        let variables = fs::read(process.join("environ")).ok()?;
        let variables = String::from_utf8_lossy(&variables);
        let theirs =
            Path::new(variables.split('\0').find_map(|variable| variable.strip_prefix("HOME="))?)
                .parent()?;
        Some(theirs != scratch && theirs.file_name()?.to_str()?.starts_with(SCRATCH_PREFIX))
    };
    let processes = disk::paths_in(Path::new("/proc")).unwrap_or_default().into_iter();
    let files = processes.filter(move |process| is_of_another(process) == Some(true));
    let files = files.flat_map(|process| disk::paths_in(&process.join("fd")).unwrap_or_default());
    files.filter_map(|file| {
        fs::read_link(file)
            .ok()?
            .to_str()?
            .strip_prefix("socket:[")?
            .strip_suffix(']')?
            .parse()
            .ok()
    })
}
