//! Runs a check's command. It may run what the agent wrote, so it is isolated like the agent.

use super::observation::Observation;
use crate::problem::{Problem, Result};
use crate::settings::Seconds;
use crate::suite::SuiteCommand;
use crate::workspace::{Launch, Workspace, run_command};

/// The shell's statuses for a program that it could not start or find, and its words for that.
const NOT_STARTED: &[i32] = &[126, 127];
const NOT_FOUND: &[&str] =
    &[": not found", ": command not found", ": Permission denied", "': No such file or directory"];

/// The statuses after SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGKILL, SIGSEGV and SIGTERM, and -1 for a
/// signal that ended the shell itself.
const CRASHED: &[i32] = &[132, 134, 135, 136, 137, 139, 143, -1];
const CRASHES: &[&str] =
    &["Segmentation fault", "Segmentation fault (core dumped)", "Aborted", "Aborted (core dumped)"];

pub(super) struct CommandExit {
    status: i32,
    /// The last lines of its stdout, followed by the end of its stderr.
    output: String,
}

pub(super) fn run(
    command: &SuiteCommand,
    workspace: &Workspace,
    timeout: Seconds,
) -> Result<CommandExit> {
    run_command(command, workspace, &[], timeout)
        .map(|(status, output)| CommandExit { status, output })
}

impl CommandExit {
    /// A command that crashed or was not found has decided nothing, unless that is what is `expected`.
    pub fn observe(self, command: &str, expected: i32, negated: bool) -> Result<Observation> {
        let words = format!("it exited with status {}\n{}", self.status, self.output);
        let words = words.trim_end();
        // A pipeline or a `!` hides such a status, so what was printed counts too. A program in the
        // command may have coped with the trouble, and is believed unless its failure is hoped for.
        let hopes_for_failure = negated || command.contains("! ");
        let has_fallback = command
            .split("||")
            .skip(1)
            .any(|rest| !matches!(rest.split_whitespace().next(), Some("exit" | "false")));
        let says = |endings: &[&str]| {
            let mut lines = self
                .output
                .lines()
                .map(str::trim_end)
                .filter(|line| hopes_for_failure || is_the_shells(line));
            !has_fallback
                && lines.any(|line| {
                    endings.iter().any(|end| line.ends_with(end)) && is_about_a_program(line)
                })
        };
        let troubles =
            [(NOT_STARTED, NOT_FOUND, "could not be started"), (CRASHED, CRASHES, "crashed")];
        let has_happened = |(statuses, endings, _): &(&[i32], &[&str], &str)| {
            !statuses.contains(&expected) && (statuses.contains(&self.status) || says(endings))
        };
        match troubles.into_iter().find(has_happened) {
            Some((.., trouble)) => {
                let hint = "a script beside the suite is at `$SUITE_DIR/…`";
                let is_script = self.status == 127
                    && command.contains('.')
                    && !command.contains(SuiteCommand::VARIABLE);
                Err(Problem::new(format!("the check's command {trouble}"))
                    .note(words)
                    .notes(is_script.then(|| hint.to_owned())))
            }
            None => Ok(Observation::so_far(self.status == expected, words)),
        }
    }
}

/// `cat` and `grep` end their complaints about a file with the same words.
fn is_about_a_program(line: &str) -> bool {
    let speaker = line.split(':').next().unwrap_or_default();
    speaker.ends_with("sh") || speaker.ends_with("env") || CRASHES.contains(&line)
}

/// Whether `line` comes from the shell that runs the command, and not from a program in it.
fn is_the_shells(line: &str) -> bool {
    let (shell, _) = Launch::shell("");
    line.starts_with(&format!("{}: ", shell.display())) || CRASHES.contains(&line.trim_end())
}
