//! A command that a suite gives. It can use files beside the suite, which no agent sees.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use json::json;
use walkdir::WalkDir;

use super::generated::is_generated;
use crate::files::{InnerPath, digest, possible_paths};

#[derive(Clone, Debug)]
pub(crate) struct SuiteCommand {
    pub text: String,
    /// The suite's folder.
    pub folder: PathBuf,
    pub interpreter: Interpreter,
}

/// What runs a command. Other runners' formats fix that, whatever the platform.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Interpreter {
    /// The platform's.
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

    /// Stands for the workspace's path, in commands that a reader has made.
    pub const WORKSPACE: &str = "{{workspace}}";

    pub fn uses_folder(&self) -> bool {
        self.text.contains(Self::VARIABLE)
    }

    /// A hash of the files beside the suite that it names, and of those that they name in turn. It is
    /// empty if the command names none.
    pub fn digest_of_files(&self) -> String {
        if !self.uses_folder() {
            return String::new();
        }
        let (mut texts, mut hashes) = (vec![self.text.clone()], BTreeMap::new());
        let files = WalkDir::new(&self.folder)
            .min_depth(1)
            .into_iter()
            .filter_entry(|found| !is_generated(found.path()));
        let mut unnamed = Vec::from_iter(
            files.flatten().filter_map(|found| InnerPath::between(&self.folder, found.path())),
        );
        while let Some(text) = texts.pop() {
            let words =
                Vec::from_iter(possible_paths(&text).map(|word| word.trim_end_matches(['/', '.'])));
            let is_named = |path: &str| {
                words.iter().any(|word| {
                    word.strip_suffix(path)
                        .is_some_and(|start| start.is_empty() || start.ends_with('/'))
                })
            };
            for path in unnamed
                .extract_if(.., |path| is_named(path.file_name()) || path.folders().any(is_named))
            {
                let Ok(content) = fs::read(path.under(&self.folder)) else { continue };
                let content = String::from_utf8(content).map_or_else(
                    |binary| digest(binary.as_bytes()),
                    |text| text.replace("\r\n", "\n"),
                );
                hashes.insert(path, digest(&content));
                texts.push(content);
            }
        }
        digest(json!(hashes).to_string())
    }
}
