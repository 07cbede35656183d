//! One try of an agent at a prompt, in a workspace of its own. Every agent ends here, in one model
//! of a transcript.

mod changes;
mod detail;
mod entry;
mod inputs;
mod stream;
mod tool;
mod transcript;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use similar::TextDiff;

pub(crate) use self::changes::{Change, Changes};
pub(crate) use self::detail::Detail;
pub(crate) use self::entry::FileEntry;
pub(crate) use self::inputs::{Input, InputContent, Inputs, SKILLS, is_bundled, skill_of_file};
pub(crate) use self::tool::{Outcome, ToolCall};
pub(crate) use self::transcript::{Step, Transcript};
use crate::agent::Checkpoint;
use crate::document::read_text;
use crate::files::InnerPath;
use crate::problem::{Result, list, shorten};
use crate::settings::Project;
use crate::workspace::Workspace;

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

    /// A document that was written elsewhere, as if an agent had.
    pub fn of_document(document: &Path, project: &Project) -> Result<Self> {
        let text = read_text(document, &project.show(document), project.settings.max_file_bytes)?;
        let name = InnerPath::parse(&document.file_name().unwrap_or_default().to_string_lossy())?;
        let file =
            FileEntry::File { content: project.secrets.bytes(text.into()), executable: false };
        let changes = Changes::creating([(name, file)]);
        Ok(Self::new("", &Arc::default(), Transcript::default(), changes))
    }

    /// One that no agent made, for testing the judge.
    pub fn made_up(
        prompt: &str,
        output: &str,
        files: impl IntoIterator<Item = (InnerPath, String)>,
    ) -> Self {
        let files = files.into_iter().map(|(path, text)| {
            (path, FileEntry::File { content: text.into(), executable: false })
        });
        Self::new(
            prompt,
            &Arc::default(),
            Transcript { output: output.to_owned(), ..Transcript::default() },
            Changes::creating(files),
        )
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
        for (path, change) in
            self.changes.notable().filter(|(_, change)| !matches!(change, Change::Created(_)))
        {
            let before = self.inputs.read(path)?;
            if let Some((before, after)) = before
                .as_ref()
                .and_then(FileEntry::text)
                .zip(change.entry().map_or(Some(""), FileEntry::text))
            {
                let lines =
                    TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
                diff += &lines
                    .unified_diff()
                    .header(&format!("a/{path}"), &format!("b/{path}"))
                    .to_string();
            }
        }
        Ok(diff)
    }

    /// Says that there is no `path`, and what the agent wrote instead.
    pub fn missing(&self, path: impl Display) -> String {
        let written: Vec<_> = self
            .changes
            .notable()
            .filter(|(_, change)| change.entry().is_some())
            .map(|(path, _)| path)
            .collect();
        match written[..] {
            [] => format!("there is no `{path}`; the agent wrote no files"),
            _ => format!("there is no `{path}`; the agent wrote {}", shorten(&list(written), 500)),
        }
    }

    /// A fresh workspace in the state that the agent left its own in.
    pub fn restore(&self, project: &Project) -> Result<Workspace> {
        let workspace = Workspace::new(project)?;
        self.restore_into(&workspace.root)?;
        Ok(workspace)
    }

    pub fn restore_into(&self, folder: &Path) -> Result<()> {
        for path in self.paths() {
            match (self.changes.get(path), self.entry(path)?) {
                (Some(_), Some(entry)) => Workspace::unmask(&entry, folder).write(folder, path)?,
                (None, Some(entry)) => entry.write(folder, path)?,
                (_, None) => {}
            }
        }
        Ok(())
    }
}
