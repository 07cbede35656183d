//! One try at a prompt, as plain data: the inputs, a transcript and the changed files. Every agent
//! and every recording produces one.

mod changes;
mod checkpoint;
mod detail;
mod entry;
mod gap;
mod hidden_secret;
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
pub(crate) use self::entry::{ExternalFile, FileEntry};
pub(crate) use self::gap::Gap;
pub(crate) use self::hidden_secret::hidden_secret;
pub(crate) use self::inputs::{Input, InputContent, Inputs, Reason, SetupChanges, StagedPlugin};
pub(crate) use self::mention::{is_about_file, is_about_pictures};
pub(crate) use self::paths::{PLUGIN, SKILLS, is_bundled, is_litter, skill_of_file};
pub(crate) use self::preference::{Preference, Winner};
pub(crate) use self::program::{ProgramCall, ProgramUse};
pub(crate) use self::state::{FileMode, WorkspaceState};
pub(crate) use self::tool::{Outcome, Refusal, ToolCall};
pub(crate) use self::transcript::{
    OPEN_STEPS, ServerCall, ServerVerdict, Step, Transcript, split_stdin,
};
use crate::files::InnerPath;
use crate::mask::{Mask, Maskable};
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

    pub fn secrets(&self) -> &Mask {
        &self.inputs.secrets
    }

    /// The input at `path`, masked so that it can be shown.
    pub fn shown_input(
        &self,
        path: &InnerPath,
        max_unpacked_bytes: u64,
    ) -> Result<Option<FileEntry>> {
        let mut entry = self.inputs.read(path)?;
        if let Some(entry) = &mut entry {
            entry.mask_secrets(self.secrets(), max_unpacked_bytes);
        }
        Ok(entry)
    }

    /// What the agent left at `path`, masked so that it can be shown.
    pub fn shown_entry(
        &self,
        path: &InnerPath,
        max_unpacked_bytes: u64,
    ) -> Result<Option<FileEntry>> {
        match self.changes.get(path) {
            Some(change) => Ok(change.entry().cloned()),
            None => self.shown_input(path, max_unpacked_bytes),
        }
    }

    /// What the agent left at `path`, for a check to decide on. An input is not masked.
    pub fn entry(&self, path: &InnerPath) -> Result<Option<Cow<'_, FileEntry>>> {
        match self.changes.get(path) {
            Some(change) => change.entry().map(FileEntry::loaded).transpose(),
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
            let before = self.secrets().text(before);
            let lines =
                TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*before, after);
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

    /// Whether the files that the agent or `before` wrote have `text`, in their content or their names.
    pub fn has_in_files(&self, text: &str) -> bool {
        self.stored_bytes().any(|bytes| memmem::find(bytes, text.as_bytes()).is_some())
    }

    /// The name and the content of each file that the agent or `before` wrote.
    fn stored_bytes(&self) -> impl Iterator<Item = &[u8]> {
        self.changes.iter().chain(self.inputs.setup.files.iter()).flat_map(|(path, change)| {
            let content = match change.entry() {
                Some(FileEntry::Link(target)) => Some(target.as_bytes()),
                entry => entry.and_then(FileEntry::content),
            };
            [path.as_str().as_bytes()].into_iter().chain(content)
        })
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

/// The files are masked as they are collected. This masks the rest, and stores which placeholders the
/// attempt has, since a replay may not know the secrets.
impl Maskable for Attempt {
    fn mask(&mut self, mask: &Mask) {
        self.prompt.mask(mask);
        self.transcript.mask(mask);
        if mask.secrets().is_empty() {
            return;
        }
        let said = stream::of(&self.transcript)
            + &json::json!([self.transcript.mock_calls, self.transcript.server_calls]).to_string();
        let texts = [said.as_bytes()].into_iter().chain(self.stored_bytes());
        let placeholders = BTreeSet::from_iter(texts.flat_map(|text| mask.placeholders_in(text)));
        let gaps =
            Vec::from_iter(placeholders.into_iter().map(|text| Gap::Masked(text.to_owned())));
        self.transcript.gaps.extend(gaps);
    }
}
