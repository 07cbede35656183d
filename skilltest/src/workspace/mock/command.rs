//! Fake commands: shell scripts, first on `PATH`, that log each call and give a fixed answer.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use crate::attempt::FileEntry;
use crate::files::{InnerPath, disk};
use crate::mask::Mask;
use crate::problem::{OrProblem, Problem, Result};
use crate::suite::FakeCommand;

/// A shell runs these itself, and never looks for them on `PATH`.
const BUILT_IN: &[&str] = &[
    "cd", "echo", "eval", "exec", "exit", "export", "false", "kill", "printf", "pwd", "read",
    "test", "true",
];

/// The log's first line. A log without it was removed and begun again, as by an agent that tidies temporary files.
const LOG_START: &str = "calls\n";

pub(super) struct FakeCommands {
    scratch: PathBuf,
    programs: PathBuf,
    log: PathBuf,
}

impl FakeCommands {
    pub fn start(
        fakes: &[&FakeCommand],
        scripts: &BTreeMap<String, String>,
        scratch: &Path,
        home: &Path,
    ) -> Result<Self> {
        // The log is among the temporary files, where even an agent's own sandbox lets it be written.
        let (programs, log) = (scratch.join("bin"), scratch.join("tmp/.fake-calls"));
        if cfg!(windows) {
            let message =
                "fake commands and `programs` need shell scripts, and do not work on Windows";
            return Err(Problem::new(message));
        }
        // A workspace that is handed on to the checks must lose the agent's fakes.
        disk::empty_folder(disk::reject_symlinks(&programs, scratch)?)?;
        for program in BTreeSet::from_iter(
            fakes.iter().map(|fake| &fake.program).chain(scripts.keys()).map(String::as_str),
        ) {
            let name = InnerPath::parse(program).ok().filter(|name| {
                name.as_str() == program && !program.contains('/') && !BUILT_IN.contains(&program)
            });
            let advice =
                "give the name of a program, without a folder, that is not built into the shell";
            let refusal = || Problem::new(format!("cannot fake `{program}`")).note(advice);
            let name = name.ok_or_else(refusal)?;
            let log = log.to_string_lossy();
            let content = match scripts.get(program) {
                Some(script) => logging(program, &log, "") + script,
                None => {
                    logging(program, &log, include_str!("stdin.sh"))
                        + &answers(program, fakes, &log)
                }
            };
            let content = content.into();
            FileEntry::File { content, executable: true }.write(&programs, &name)?;
        }
        // A login shell resets `PATH`, and would then find the real program.
        let restore =
            format!("PATH={}:$PATH\nexport PATH\n", shell_literal(&programs.to_string_lossy()));
        disk::write(&home.join(".profile"), &restore)?;
        disk::write(&home.join(".zprofile"), &restore)?;
        disk::write(disk::reject_symlinks(&log, scratch)?, LOG_START)?;
        Ok(Self { scratch: scratch.to_owned(), programs, log })
    }

    pub fn connect(&self, variables: &mut BTreeMap<String, String>) {
        let path = variables.entry("PATH".to_owned()).or_default();
        *path = format!("{}:{path}", self.programs.display());
    }

    /// Each call so far: the program, then its arguments.
    pub fn calls(&self, mask: &Mask, max_bytes: u64) -> Result<Vec<Vec<String>>> {
        let log = disk::reject_symlinks(&self.log, &self.scratch)?;
        let damaged = || Problem::new("the log of the fake commands' calls is damaged");
        let is_sound = |about: fs::Metadata| about.is_file() && about.len() <= max_bytes;
        if !fs::metadata(log).is_ok_and(is_sound) {
            return Err(damaged());
        }
        let bytes = fs::read(log).or_cannot("read", log)?;
        mask.text(&String::from_utf8_lossy(&bytes))
            .strip_prefix(LOG_START)
            .and_then(parse)
            .ok_or_else(damaged)
    }
}

/// The start of every fake's script, which logs the call. `reading` is shell code that may first capture stdin.
fn logging(program: &str, log: &str, reading: &str) -> String {
    let (program, log) = (shell_literal(program), shell_literal(log));
    format!(
        "#!/bin/sh\nskilltest_input=\n{reading}printf '%s\\000' \"$#\" {program} \"$@\" \"$skilltest_input\" >>{log}\n"
    )
}

/// The script that stands in for `program`. It uses only the shell's built-in commands, since any
/// other program may be a fake too.
fn answers(program: &str, fakes: &[&FakeCommand], log: &str) -> String {
    let (name, mut script) = (shell_literal(program), String::new());
    for (at, fake) in fakes.iter().enumerate().filter(|(_, fake)| fake.program == program) {
        let when = fake.when.as_deref().unwrap_or("*");
        let pattern = Vec::from_iter(when.split('*').map(shell_literal)).join("*");
        let (stdout, stderr) = (shell_literal(&fake.stdout), shell_literal(&fake.stderr));
        // Of several answers to the same arguments, each but the last is given once. A marker file that
        // only one call can create records its use.
        let is_once =
            fakes[at + 1..].iter().any(|later| later.program == program && later.when == fake.when);
        let guard = if is_once {
            format!("(set -C; true >{}) 2>/dev/null && ", shell_literal(&format!("{log}.{at}")))
        } else {
            String::new()
        };
        let _ = writeln!(
            script,
            "case \"$*\" in {pattern}) {guard}{{ printf %s {stdout}; printf %s {stderr} >&2; exit {}; }};; esac",
            fake.status
        );
    }
    script + &format!("printf '%s: no answer for: %s\\n' {name} \"$*\" >&2\nexit 1\n")
}

/// Quotes `text` for the shell, even a plain word, which could be read as a keyword or a pattern.
pub(in crate::workspace) fn shell_literal(text: &str) -> String {
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}

/// Parses the log. A call is its number of arguments, its program, the arguments and its input, each ended by a NUL.
fn parse(log: &str) -> Option<Vec<Vec<String>>> {
    let (mut words, mut calls) = (log.split_terminator('\0'), Vec::new());
    while let Some(arguments) = words.next() {
        let call = (0..=arguments.parse::<usize>().ok()?).map(|_| words.next().map(str::to_owned));
        let mut call: Vec<String> = call.collect::<Option<_>>()?;
        call.extend(
            Some(words.next()?).filter(|input| !input.is_empty()).map(|input| format!("\0{input}")),
        );
        calls.push(call);
    }
    Some(calls)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn any_text_stays_text_in_patterns_answers_and_calls() {
        const PIECES: &[&str] = &[
            "'", "\"", "$(exit)", "`", "\\", "\n", " ", "%s", "?", "[a]", ")", ";;", "esac", "-n",
            "é",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        let mut text = || {
            (0..random.usize(..6)).map(|_| PIECES[random.usize(..PIECES.len())]).collect::<String>()
        };
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut expected = Vec::new();
        for _ in 0..60 {
            let (first, second, stdout) = (text(), text(), text());
            let fake = FakeCommand {
                program: "gh".into(),
                when: Some(format!("{first} *")),
                stdout: stdout.clone(),
                stderr: text(),
                status: 4,
            };
            let script =
                logging("gh", log.path().to_str().unwrap(), "") + &answers("gh", &[&fake], "");
            let arguments = ["-c", &script, "gh", &first, &second];
            let output = std::process::Command::new("/bin/sh").args(arguments).output().unwrap();
            assert_eq!(output.status.code(), Some(4), "{script}");
            assert_eq!(output.stdout, stdout.into_bytes(), "{script}");
            expected.push(vec!["gh".to_owned(), first, second]);
        }
        assert_eq!(parse(&fs::read_to_string(log).unwrap()), Some(expected));
    }
}
