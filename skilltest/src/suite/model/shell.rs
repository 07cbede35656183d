//! Commands written in a suite. They can use files beside the suite, which no agent sees.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Debug)]
pub(crate) struct SuiteCommand {
    pub text: String,
    /// The suite's folder.
    pub folder: PathBuf,
    pub interpreter: Interpreter,
}

/// The program that runs a command. Other runners' formats require the same one on every platform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Interpreter {
    /// The platform's shell.
    Shell,
    Bash,
    /// Bash, with the agent's last message as its input.
    BashOnOutput,
    Python,
    /// The text is a Python expression about the attempt, which must be true.
    PythonExpression,
}

impl SuiteCommand {
    pub const VARIABLE: &str = "SUITE_DIR";

    /// A placeholder for the workspace's path, in commands that a suite reader generates.
    pub const WORKSPACE: &str = "{{workspace}}";

    pub fn uses_folder(&self) -> bool {
        self.text.contains(Self::VARIABLE)
    }

    /// The first literal path below `$SUITE_DIR` in the command that is not in the suite's folder.
    pub fn missing_path(&self) -> Option<&str> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            // A path that goes on with a glob or a variable does not match.
            Regex::new(r#"\$\{?SUITE_DIR\}?("?)/([\w./+-]+)(?:([\s;|&)<>]|$)|"(?:[\s;|&)<>]|$))"#)
                .expect("it is valid")
        });
        let is_missing = |path: &&str| path.starts_with("..") || !self.folder.join(path).exists();
        PATH.captures_iter(&self.text).find_map(|found| {
            let (path, start) = (found.get(2)?.as_str(), found.get(0)?.start());
            // Inside double quotes, a space may be part of the name.
            let is_in_quotes = self.text[..start].ends_with('"') && found[1].is_empty();
            Some(path).filter(|_| !is_in_quotes || found.get(3).is_none()).filter(is_missing)
        })
    }
}
