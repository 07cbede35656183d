//! Runs a suite's command in a workspace.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::folder::Workspace;
use super::host::Host;
use super::network::refusal;
use super::process::Launch;
use super::tracker::CommandAccesses;
use crate::files::{disk, slashed};
use crate::problem::{OrProblem, Problem, Result, shorten};
use crate::settings::Seconds;
use crate::suite::{Interpreter, SuiteCommand};

/// How programs reach the network from behind a proxy.
pub(crate) const NETWORK: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

/// The most of a command's stdout that a check can look at.
const MAX_STDOUT: usize = 1 << 20;

pub(crate) struct CommandExit {
    pub status: i32,
    /// The command's stdout. `None` if it was too long to keep.
    pub stdout: Option<String>,
    /// The last lines of the command's stdout, followed by the end of its stderr.
    pub ending: String,
    pub stderr: String,
    pub suite_access: SuiteAccess,
    pub accesses: CommandAccesses,
}

/// How a command gets the suite's folder.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SuiteAccess {
    /// The command gets the folder itself. It runs again on every replay, so its reads do not matter.
    Direct,
    /// The command gets a copy in which its reads are tracked, since its result is going to be recorded.
    Tracked,
}

/// Why a suite's command is run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CommandUse {
    Before,
    Check(SuiteAccess),
}

pub(crate) fn run_command(
    command: &SuiteCommand,
    stdin: &str,
    workspace: &Workspace,
    purpose: CommandUse,
    timeout: Seconds,
) -> Result<CommandExit> {
    const SHOWN_LINES: usize = 10;
    let (variables, access) = match purpose {
        CommandUse::Before => (NETWORK, SuiteAccess::Tracked),
        CommandUse::Check(access) => (&[][..], access),
    };
    let (program, arguments) = command_line(command, workspace)?;
    let (mut environment, mut needs) = (workspace.environment(variables), Vec::new());
    let copy = if access == SuiteAccess::Tracked {
        workspace.host.copy_suite(command, &workspace.scratch)?
    } else {
        None
    };
    if let Some(copy) = &copy {
        environment.insert(SuiteCommand::VARIABLE.to_owned(), copy.path.display().to_string());
    } else if command.uses_folder() {
        environment.insert(SuiteCommand::VARIABLE.to_owned(), command.folder.display().to_string());
        // Each entry is allowed on its own, since the sandbox never opens a hidden folder as a whole.
        needs.extend(disk::paths_in(&command.folder)?);
    }
    let reports_leftovers = purpose == CommandUse::Before;
    let launch = Launch {
        environment,
        stdin,
        needs: &needs,
        reports_leftovers,
        ..Launch::new(program, arguments, workspace, timeout.0)
    };

    let (mut lines, mut stdout) = (VecDeque::new(), Some(String::new()));
    let ended = launch.run(workspace, |line| {
        if lines.len() == SHOWN_LINES {
            lines.pop_front();
        }
        lines.push_back(shorten(line, 200));
        stdout = stdout.take().map(|all| all + line + "\n").filter(|all| all.len() <= MAX_STDOUT);
        ControlFlow::Continue(())
    })?;
    lines.push_back(ended.stderr.clone());
    let (status, name) =
        (ended.ending.status(&command.text, timeout)?, shorten(&command.text, 200));
    let ending = Vec::from(lines).join("\n").trim().to_owned();
    let refused = workspace.network()?.take_log().refused;
    if status != 0 && !refused.is_empty() {
        return Err(
            refusal(&format!("`{name}`"), &refused).notes((!ending.is_empty()).then_some(ending))
        );
    } else if status == 0 && reports_leftovers && ended.left_a_process {
        return Err(Problem::new(format!(
            "`{name}` left a process running, which would not outlive it"
        ))
        .note("start a server with `services: [{command, port}]`"));
    }
    let accesses = CommandAccesses {
        in_workspace: workspace.tracker.accesses(),
        in_suite_folder: copy.and_then(|copy| copy.tracker.accesses()),
    };
    Ok(CommandExit { status, stdout, ending, stderr: ended.stderr, suite_access: access, accesses })
}

/// Fails for a check's command that can never decide anything, since its shell cannot parse it or it
/// names a file that is not beside the suite. This runs nothing of the command.
pub(crate) fn check_runnable(command: &SuiteCommand, workspace: &Workspace) -> Result<()> {
    if let Some(path) = command.missing_path() {
        return Err(Problem::new(format!("the suite's folder has no `{path}`"))
            .note(format!("`$SUITE_DIR` is `{}`", workspace.host.project.show(&command.folder)))
            .note("a command reaches only what is in that folder, or what a link there leads to"));
    }
    let is_shell = match command.interpreter {
        Interpreter::Shell => cfg!(unix),
        Interpreter::Bash | Interpreter::BashOnOutput => true,
        Interpreter::Python | Interpreter::PythonExpression => false,
    };
    if !is_shell {
        return Ok(());
    }
    let (shell, arguments) = command_line(command, workspace)?;
    let mut parser = Command::new(&shell);
    parser.env_clear().arg("-n").args(arguments).stdin(Stdio::null());
    let parsed = parser.output().or_cannot("run", &shell)?;
    if parsed.status.success() {
        return Ok(());
    }
    Err(Problem::new(format!("`{}` cannot parse the check's command", shell.display()))
        .note(String::from_utf8_lossy(&parsed.stderr).trim())
        .note("for bash's own syntax, write `bash -c '…'`"))
}

fn command_line(command: &SuiteCommand, workspace: &Workspace) -> Result<(PathBuf, Vec<String>)> {
    let Host { settings, project, .. } = &*workspace.host;
    let python = settings.python.as_deref().unwrap_or(Path::new("python3"));
    let (name, flags) = match command.interpreter {
        Interpreter::Shell => return Ok(Launch::shell(&command.text)),
        Interpreter::Bash | Interpreter::BashOnOutput => (Path::new("bash"), &["-c"][..]),
        // Without `-I`, a file of the agent's could take the place of a module.
        Interpreter::Python => (python, &["-I", "-c"][..]),
        Interpreter::PythonExpression => (python, &["-I", "-c", include_str!("expression.py")][..]),
    };
    let program = project.find_program(name).ok_or_else(|| {
        Problem::new(format!("this needs `{}`, which is not on `PATH`", name.display()))
    })?;
    let text = command.text.replace(SuiteCommand::WORKSPACE, &slashed(&workspace.root));
    Ok((program, flags.iter().map(|&flag| flag.to_owned()).chain([text]).collect()))
}
