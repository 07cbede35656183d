//! One try at a prompt, as plain data: the inputs, a transcript and the changed files. Every agent
//! and every recording produces one.

mod changes;
mod checkpoint;
mod detail;
mod entry;
mod inputs;
pub(crate) mod stream;
mod tool;
mod transcript;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use similar::TextDiff;

pub(crate) use self::changes::{Change, Changes};
pub(crate) use self::checkpoint::Checkpoint;
pub(crate) use self::detail::Detail;
pub(crate) use self::entry::FileEntry;
pub(crate) use self::inputs::{Input, InputContent, Inputs, SKILLS, is_bundled, skill_of_file};
pub(crate) use self::tool::{Outcome, Refusal, ToolCall};
pub(crate) use self::transcript::{Step, Transcript};
use crate::files::InnerPath;
use crate::problem::{Problem, Result, count, list, shorten};

/// What an agent did. Checks see only this, never the workspace that the agent ran in, so they
/// cannot tell a live attempt from a stored one.
pub(crate) struct Attempt {
    pub prompt: String,
    pub inputs: Arc<Inputs>,
    pub transcript: Transcript,
    pub changes: Changes,
    /// One for each user turn but the last.
    pub checkpoints: Vec<Checkpoint>,
}

impl Attempt {
    pub fn new(
        prompt: &str,
        inputs: &Arc<Inputs>,
        transcript: Transcript,
        changes: Changes,
    ) -> Self {
        Self {
            prompt: prompt.to_owned(),
            inputs: Arc::clone(inputs),
            transcript,
            changes,
            checkpoints: Vec::new(),
        }
    }

    /// A result that no agent made: a document from elsewhere, or a sample for testing the judge.
    pub fn of_files(
        prompt: &str,
        output: &str,
        files: impl IntoIterator<Item = (InnerPath, String)>,
    ) -> Self {
        let created = |text: String| {
            Change::Created(FileEntry::File { content: text.into(), executable: false })
        };
        let changes = files.into_iter().map(|(path, text)| (path, created(text))).collect();
        let transcript = Transcript { output: output.to_owned(), ..Transcript::default() };
        Self::new(prompt, &Arc::default(), transcript, changes)
    }

    /// Every path in the workspace as the agent left it.
    pub fn paths(&self) -> BTreeSet<&InnerPath> {
        let all = self.inputs.paths().chain(self.changes.iter().map(|(path, _)| path));
        all.filter(|path| !matches!(self.changes.get(path), Some(Change::Deleted))).collect()
    }

    /// What the agent left at `path`.
    pub fn entry(&self, path: &InnerPath) -> Result<Option<Cow<'_, FileEntry>>> {
        match self.changes.get(path) {
            Some(change) => Ok(change.entry().map(Cow::Borrowed)),
            None => Ok(self.inputs.read(path)?.map(Cow::Owned)),
        }
    }

    /// A unified diff of the input files that the agent changed or deleted, as far as they are text.
    pub fn diff(&self) -> Result<String> {
        let mut diff = String::new();
        let edits =
            self.changes.notable().filter(|(_, change)| !matches!(change, Change::Created(_)));
        for (path, change) in edits {
            let Some(input) = self.inputs.read(path)? else { continue };
            let after = change.entry().map_or(Some(""), FileEntry::text);
            let (Some(before), Some(after)) = (input.text(), after) else { continue };
            let lines =
                TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
            let (old, new) = (format!("a/{path}"), format!("b/{path}"));
            diff += &lines.unified_diff().header(&old, &new).to_string();
        }
        Ok(diff)
    }

    /// Says that there is no `path`, and what the agent wrote instead.
    pub fn missing(&self, path: impl Display) -> String {
        let written = self.changes.notable().filter(|(_, change)| change.entry().is_some());
        let written = Vec::from_iter(written.map(|(path, _)| path));
        match written[..] {
            [] => format!("there is no `{path}`; the agent wrote no files"),
            _ => format!("there is no `{path}`; the agent wrote {}", shorten(&list(written), 500)),
        }
    }

    pub fn user_turns(&self) -> usize {
        self.checkpoints.len() + 1
    }

    /// The attempt as it stood once the agent had answered user turn `turn`, counted from 1.
    pub fn after_turn(self: &Arc<Self>, turn: usize) -> Result<Arc<Self>> {
        if turn == self.user_turns() {
            return Ok(Arc::clone(self));
        }
        let Some(checkpoint) = self.checkpoints.get(turn.wrapping_sub(1)) else {
            let turns = count(self.user_turns(), "user turn");
            let message = format!("there is no turn {turn}: the conversation ended after {turns}");
            return Err(Problem::new(message));
        };
        let (transcript, files) = checkpoint.rewind(&self.transcript);
        let earlier = Self::new(&self.prompt, &self.inputs, transcript, files);
        Ok(Arc::new(Self { checkpoints: self.checkpoints[..turn - 1].to_vec(), ..earlier }))
    }
}
