//! Runs git commands and reads git objects.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{io, thread};

use crate::problem::{OrProblem, Problem, Result};

pub(crate) fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    // In a git hook these are set, and would make git take `folder` for the repository's root.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command.args(arguments).current_dir(folder).stdin(Stdio::null());
    command
}

/// Runs the git `command` and returns its trimmed stdout.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().or_cannot("run", Path::new("git"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(Problem::new(format!("git: {}", text(&output.stderr))))
    }
}

/// Calls `read` on the content of each git object in `hashes`, using a single git process.
pub(crate) fn read_all<T>(
    folder: &Path,
    hashes: &[&str],
    read: impl Fn(&[u8]) -> T,
) -> Result<Vec<T>> {
    let read_all = || -> io::Result<Vec<T>> {
        let mut command = command(folder, &["cat-file", "--batch", "--buffer"]);
        let mut git =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (Some(mut stdin), Some(stdout)) = (git.stdin.take(), git.stdout.take()) else {
            unreachable!("both are piped")
        };
        let requests = String::from_iter(hashes.iter().flat_map(|hash| [*hash, "\n"]));
        thread::spawn(move || stdin.write_all(requests.as_bytes()));
        let (mut stdout, mut content) = (BufReader::with_capacity(1 << 16, stdout), Vec::new());
        let next = |hash: &&str| {
            let mut header = String::new();
            stdout.read_line(&mut header)?;
            let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
            let size =
                size.ok_or_else(|| io::Error::other(format!("the object {hash} is missing")))?;
            content.resize(size + 1, 0);
            stdout.read_exact(&mut content).map(|()| read(&content[..size]))
        };
        let all = hashes.iter().map(next).collect();
        drop(stdout);
        git.wait().and(all)
    };
    read_all().or_cannot("read the git repository of", folder)
}
