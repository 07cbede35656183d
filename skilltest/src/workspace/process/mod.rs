//! Runs a program so that neither it nor its children outlive the timeout, or skilltest itself.

mod input;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
#[cfg(all(unix, not(target_os = "linux")))]
mod strays;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use self::input::Stdin;
use super::folder::Workspace;
use super::network::Network;
use super::sandbox::{Bounds, Process};
use crate::mask::Mask;
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::Seconds;

/// How long a process that was told to stop may take, before we stop waiting for it.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Launch<'a> {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// The working directory.
    pub folder: &'a Path,
    pub stdin: &'a str,
    /// Files that the program must be able to read, wherever they are.
    pub needs: &'a [PathBuf],
    pub timeout: Duration,
    /// Whether to find out if the program leaves a process running, which can take a second.
    pub reports_leftovers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Exited(i32),
    /// We stopped the program, since the reader of its output had seen enough.
    Stopped,
    TimedOut,
    TooMuchOutput,
}

pub(crate) struct Ended {
    pub ending: Ending,
    /// The end of the program's stderr, masked.
    pub stderr: String,
    /// A longer end of stderr, which is for searching and is not shown.
    pub long_stderr: String,
    /// Whether a process that the program started outlived it, and had to be ended.
    pub left_a_process: bool,
}

/// A program that runs beside the agent.
pub(super) struct Peer {
    /// The lines that the program prints.
    pub lines: Receiver<Vec<u8>>,
    input: io::PipeWriter,
    stderr: File,
    secrets: Mask,
    tree: platform::ProcessTree,
}

impl Peer {
    /// Writes `line` to the program's stdin. Errors are ignored, since `lines` shows when the program has ended.
    pub fn send(&mut self, line: &str) {
        let _ = self.input.write_all(format!("{line}\n").as_bytes());
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.tree.child.try_wait(), Ok(None))
    }

    /// Discards the program's further output, so that nobody has to read `lines`.
    pub fn ignore_output(&mut self) {
        self.lines = mpsc::channel().1;
    }

    pub fn stderr(&self) -> String {
        let all = self.stderr.try_clone().and_then(tail).unwrap_or_default();
        last_words(&self.secrets.text(&all)).to_owned()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.tree.stop();
        let _ = wait(&mut self.tree.child, Instant::now() + GRACE);
    }
}

impl Ending {
    /// The exit status of the program called `name`, or the problem that it did not exit by itself.
    pub fn status(self, name: &str, timeout: Seconds) -> Result<i32> {
        let reason = match self {
            Self::Exited(status) => return Ok(status),
            Self::TimedOut => &format!("timed out after {timeout}"),
            Self::TooMuchOutput | Self::Stopped => "printed more than `max_transcript_bytes`",
        };
        Err(Problem::new(format!("`{name}` {reason}")))
    }
}

impl<'a> Launch<'a> {
    /// `program` with no input, in the workspace's own folder and environment.
    pub fn new(
        program: PathBuf,
        arguments: Vec<String>,
        workspace: &'a Workspace,
        timeout: Duration,
    ) -> Self {
        let (environment, folder) = (workspace.environment(&[]), &*workspace.root);
        Self {
            program,
            arguments,
            environment,
            folder,
            stdin: "",
            needs: &[],
            timeout,
            reports_leftovers: false,
        }
    }

    /// The program and arguments that run `command` in the platform's shell.
    pub fn shell(command: &str) -> (PathBuf, Vec<String>) {
        let (shell, flag) = platform::SHELL;
        (shell.into(), vec![flag.to_owned(), command.to_owned()])
    }

    /// Passes each line of stdout to `on_line`, including a last one without a newline. The
    /// workspace's paths are replaced in it, and secrets are not.
    pub fn run(
        &self,
        workspace: &Workspace,
        on_line: impl FnMut(&str) -> ControlFlow<()>,
    ) -> Result<Ended> {
        self.run_with_extension(workspace, &Cell::default(), on_line)
    }

    /// As `run`, but `on_line` can add to the timeout by setting `extension`.
    pub fn run_with_extension(
        &self,
        workspace: &Workspace,
        extension: &Cell<Duration>,
        mut on_line: impl FnMut(&str) -> ControlFlow<()>,
    ) -> Result<Ended> {
        let (paths, stdin) = (&workspace.paths, workspace.scratch.join("stdin"));
        let network = workspace.network()?;
        let mut run = || -> io::Result<Ended> {
            create(&stdin)?.write_all(self.stdin.as_bytes())?;
            let (mut tree, stderr) = self.spawn(Stdin::File(stdin.clone()), workspace, network)?;
            let max_bytes = workspace.host.settings.max_transcript_bytes;
            let ending = self
                .follow(&mut tree.child, max_bytes, extension, |line| on_line(&paths.text(line)))?;
            if !matches!(ending, Ending::Exited(_)) {
                tree.stop();
                wait(&mut tree.child, Instant::now() + GRACE)?;
            }
            let long_stderr = workspace.masked(&tail(stderr)?);
            let left_a_process = tree.left_a_process(&workspace.scratch);
            Ok(Ended {
                ending,
                stderr: last_words(&long_stderr).to_owned(),
                long_stderr,
                left_a_process,
            })
        };
        run().or_cannot("run", &self.program)
    }

    /// Starts a program that is talked to line by line. It ends when the result is dropped.
    pub(super) fn start(&self, workspace: &Workspace) -> Result<Peer> {
        let network = workspace.network()?;
        let start = || -> io::Result<Peer> {
            let (theirs, input) = io::pipe()?;
            let (mut tree, stderr) = self.spawn(Stdin::Pipe(theirs), workspace, network)?;
            let output = tree.child.stdout.take().expect("stdout is piped");
            let lines = read_lines(output, workspace.host.settings.max_transcript_bytes);
            Ok(Peer { lines, input, stderr, secrets: workspace.secrets.clone(), tree })
        };
        start().or_cannot("run", &self.program)
    }

    /// Starts the program, and returns its process tree and the file that gets its stderr.
    fn spawn(
        &self,
        input: Stdin,
        workspace: &Workspace,
        network: &Network,
    ) -> io::Result<(platform::ProcessTree, File)> {
        workspace.tracker.note_process();
        let stderr = create(&workspace.scratch.join("stderr"))?;
        let mut words =
            platform::words(&self.program, &input, &workspace.scratch, self.reports_leftovers);
        words.extend(self.arguments.iter().map(Into::into));
        let mut environment = self.environment.clone();
        network.connect(&mut environment);
        let process = Process { words, environment: &environment, folder: self.folder };
        let spawn = |mut command: Command| {
            command.stdout(Stdio::piped()).stderr(stderr.try_clone()?);
            platform::ProcessTree::spawn(command, input)
        };
        let Some(sandbox) = workspace.host.sandbox() else {
            return Ok((spawn(process.command())?, stderr));
        };

        // A variable that names a file is useless unless the sandbox lets the program read that file.
        let values = self.environment.values().map(Path::new);
        let needs = self.needs.iter().chain(workspace.programs.values());
        let named = values.chain(needs.map(PathBuf::as_path));
        let bounds = Bounds {
            scratch: &workspace.scratch,
            namespace: network.namespace.as_ref(),
            ports: network.only_ports(),
            is_proxied: network.is_proxied(),
        };
        Ok((sandbox.confine(&process, &self.program, named, bounds, spawn)?, stderr))
    }

    fn follow(
        &self,
        child: &mut Child,
        max_bytes: u64,
        extension: &Cell<Duration>,
        mut on_line: impl FnMut(&str) -> ControlFlow<()>,
    ) -> io::Result<Ending> {
        const IDLE: Duration = Duration::from_secs(1);
        let planned = Instant::now() + self.timeout;
        let deadline = || planned + extension.get();
        let lines = read_lines(child.stdout.take().expect("stdout is piped"), max_bytes);
        let mut bytes = 0;
        let mut has_exited = false;
        while let Some(left) = deadline().checked_duration_since(Instant::now()) {
            match lines.recv_timeout(left.min(IDLE)) {
                Ok(line) => {
                    bytes += line.len() as u64;
                    if bytes > max_bytes {
                        return Ok(Ending::TooMuchOutput);
                    }
                    let line = String::from_utf8_lossy(&line);
                    if on_line(line.trim_end_matches(['\r', '\n'])).is_break() {
                        return Ok(Ending::Stopped);
                    }
                }
                Err(RecvTimeoutError::Disconnected) => break,
                // The program has exited. One of its children still holds the pipe open, but prints nothing.
                Err(RecvTimeoutError::Timeout) if has_exited => break,
                Err(RecvTimeoutError::Timeout) => has_exited = child.try_wait()?.is_some(),
            }
        }
        let finished = Instant::now() < deadline();
        Ok(wait(child, deadline())?.filter(|_| finished).map_or(Ending::TimedOut, Ending::Exited))
    }
}

/// Replaces the file instead of truncating it, since an earlier process may have left a link there.
fn create(path: &Path) -> io::Result<File> {
    let _ = fs::remove_file(path);
    File::create_new(path)
}

/// Reads on a thread, since no platform-neutral call waits on a pipe with a timeout.
fn read_lines(stdout: impl Read + Send + 'static, max_bytes: u64) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let mut stdout = BufReader::new(stdout.take(max_bytes.saturating_add(1)));
        let mut line = Vec::new();
        while stdout.read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
            // Reading goes on when nobody listens, so that a full pipe cannot block a shutdown.
            let _ = sender.send(std::mem::take(&mut line));
        }
    });
    receiver
}

fn wait(child: &mut Child, deadline: Instant) -> io::Result<Option<i32>> {
    let mut pause = Duration::from_micros(200);
    loop {
        match child.try_wait()? {
            Some(status) => return Ok(Some(status.code().unwrap_or(-1))),
            None if Instant::now() >= deadline => return Ok(None),
            None => thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}

/// The end of `file`. Far more is read than is shown, so that no secret is cut in two before it is masked.
fn tail(mut file: File) -> io::Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(64 << 10)))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// As much of the end of a process's `text` as an error shows.
fn last_words(text: &str) -> &str {
    const CHARS: usize = 2000;
    text.char_indices().nth_back(CHARS - 1).map_or(text, |(start, _)| &text[start..])
}
