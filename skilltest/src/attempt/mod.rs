//! One try at a prompt, as plain data: the inputs, a transcript and the changed files. Every agent
//! and every recording produces one.

mod changes;
mod checkpoint;
mod detail;
mod entry;
mod gap;
mod inputs;
mod mention;
mod paths;
mod preference;
mod program;
mod state;
pub(crate) mod stream;
mod tool;
mod transcript;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use memchr::memmem;
use similar::TextDiff;

pub(crate) use self::changes::{Change, Changes};
pub(crate) use self::checkpoint::Checkpoint;
pub(crate) use self::detail::Detail;
pub(crate) use self::entry::{Elsewhere, FileEntry};
pub(crate) use self::gap::Gap;
pub(crate) use self::inputs::{Groundwork, Input, InputContent, Inputs, Reason, StagedPlugin};
pub(crate) use self::mention::{is_about_file, is_about_pictures};
pub(crate) use self::paths::{PLUGIN, SKILLS, is_bundled, is_litter, skill_of_file};
pub(crate) use self::preference::{Preference, Winner};
pub(crate) use self::program::{ProgramCall, ProgramUse};
pub(crate) use self::state::{FileMode, WorkspaceState};
pub(crate) use self::tool::{Outcome, Refusal, ToolCall};
pub(crate) use self::transcript::{ServerCall, ServerVerdict, Step, Transcript, split_stdin};
use crate::files::InnerPath;
use crate::problem::{Problem, Result, count, list, shorten};

/// What an agent did. Grading sees only this, so it cannot tell a live attempt from a stored one.
pub(crate) struct Attempt {
    pub prompt: String,
    pub inputs: Arc<Inputs>,
    pub transcript: Transcript,
    pub changes: Changes,
    pub state: WorkspaceState,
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
            state: WorkspaceState::default(),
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
        let written = shorten(&list(written.map(|(path, _)| path)), 500);
        let inside = if written.is_empty() { "no files" } else { &written };
        match list(&self.state.outside).as_str() {
            "" => format!("there is no `{path}`; the agent wrote {inside}"),
            outside => format!(
                "there is no `{path}`; the agent wrote {inside} in its workspace, and {outside} outside it"
            ),
        }
    }

    /// Whether the changed files have `text`, in their content or their names.
    pub fn has_in_files(&self, text: &str) -> bool {
        self.changes.iter().any(|(path, change)| {
            path.as_str().contains(text)
                || match change.entry() {
                    Some(FileEntry::File { content, .. }) => {
                        memmem::find(content, text.as_bytes()).is_some()
                    }
                    Some(FileEntry::Link(target)) => target.contains(text),
                    _ => false,
                }
        })
    }

    /// Stores which of the `placeholders` of secrets it has, since a replay may not know the secrets.
    pub fn note_masks<'p>(&mut self, placeholders: impl IntoIterator<Item = &'p str>) {
        let said = stream::of(&self.transcript) + &self.transcript.mock_calls.concat().concat();
        for placeholder in placeholders {
            if said.contains(placeholder) || self.has_in_files(placeholder) {
                self.transcript.gaps.insert(Gap::Masked(placeholder.to_owned()));
            }
        }
    }

    pub fn user_turns(&self) -> usize {
        self.checkpoints.len() + 1
    }

    /// The attempt as it stood once the agent had answered user turn `turn`, counted from 1.
    /// With none, it is the whole.
    pub fn after_turn(self: &Arc<Self>, turn: Option<usize>) -> Result<Arc<Self>> {
        let Some(turn) = turn.filter(|turn| *turn != self.user_turns()) else {
            return Ok(Arc::clone(self));
        };
        let Some(checkpoint) = self.checkpoints.get(turn.wrapping_sub(1)) else {
            let turns = count(self.user_turns(), "user turn");
            let message = format!("there is no turn {turn}: the conversation ended after {turns}");
            return Err(Problem::new(message));
        };
        let (transcript, files, state) = checkpoint.rewind(&self.transcript);
        let earlier = Self::new(&self.prompt, &self.inputs, transcript, files);
        Ok(Arc::new(Self { state, checkpoints: self.checkpoints[..turn - 1].to_vec(), ..earlier }))
    }
}
