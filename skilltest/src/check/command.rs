//! Runs a check's command. It may run what the agent wrote, so it is isolated like the agent.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use super::verdict::Finding;
use crate::problem::{Problem, Result, shorten};
use crate::settings::Seconds;
use crate::workspace::{Launch, Workspace};

pub(super) struct CommandExit {
    status: i32,
    /// The last lines of its stdout, followed by the end of its stderr.
    output: String,
}

pub(super) fn run(command: &str, workspace: &Workspace, timeout: Seconds) -> Result<CommandExit> {
    const SHOWN_LINES: usize = 10;
    let (program, arguments) = Launch::shell(command);
    let launch = Launch {
        program,
        arguments,
        environment: workspace.environment(&[]),
        folder: &workspace.root,
        stdin: "",
        needs: &[],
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
    let status = ended.ending.status(command, timeout)?;
    Ok(CommandExit { status, output: Vec::from(lines).join("\n").trim().to_owned() })
}

impl CommandExit {
    pub fn compare(self, expected: i32, negated: bool) -> Result<Finding> {
        let evidence =
            format!("it exited with status {}\n{}", self.status, self.output).trim_end().to_owned();
        // The shell's statuses for a program that it could not find or start.
        if negated && matches!(self.status, 126 | 127) && self.status != expected {
            return Err(Problem::new("the check's command could not be started").note(evidence));
        }
        Ok(Finding::new((self.status == expected) != negated, evidence))
    }
}
