//! Runs a suite's shell command in a workspace.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use super::folder::Workspace;
use super::process::Launch;
use crate::problem::{Result, shorten};
use crate::settings::Seconds;
use crate::suite::SuiteCommand;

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

/// Its status, and the last lines of its stdout with the end of its stderr. It gets the user's
/// `variables` besides the usual ones.
pub(crate) fn run_command(
    command: &SuiteCommand,
    workspace: &Workspace,
    variables: &[&str],
    timeout: Seconds,
) -> Result<(i32, String)> {
    const SHOWN_LINES: usize = 10;
    let (program, arguments) = Launch::shell(&command.text);
    let (mut environment, mut needs) = (workspace.environment(variables), Vec::new());
    if command.uses_folder() {
        environment.insert(SuiteCommand::VARIABLE.to_owned(), command.folder.display().to_string());
        // The folder itself may be one that the sandbox never opens as a whole.
        needs.extend(
            command.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()),
        );
    }
    let launch = Launch {
        program,
        arguments,
        environment,
        folder: &workspace.root,
        stdin: "",
        needs: &needs,
        timeout: timeout.0,
    };
    let mut lines = VecDeque::new();
    let ended = launch.run(workspace, |line| {
        if lines.len() == SHOWN_LINES {
            lines.pop_front();
        }
        lines.push_back(shorten(line, 200));
        ControlFlow::Continue(())
    })?;
    lines.push_back(ended.stderr);
    let status = ended.ending.status(&command.text, timeout)?;
    Ok((status, Vec::from(lines).join("\n").trim().to_owned()))
}
