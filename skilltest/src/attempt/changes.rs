//! The files that an agent created, changed and deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::entry::FileEntry;
use super::inputs::{Inputs, SKILLS};
use crate::files::{InnerPath, slashed};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::Project;
use crate::suite::is_dependency_folder;
use crate::workspace::Workspace;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Changes(BTreeMap<InnerPath, Change>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Created(FileEntry),
    Changed(FileEntry),
    Deleted,
}

impl Change {
    pub fn entry(&self) -> Option<&FileEntry> {
        match self {
            Self::Created(entry) | Self::Changed(entry) => Some(entry),
            Self::Deleted => None,
        }
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Created(_) => "created",
            Self::Changed(_) => "changed",
            Self::Deleted => "deleted",
        }
    }
}

impl Changes {
    /// Compares `workspace` with the `inputs` that it started from. Follows no link.
    pub fn collect(workspace: &Workspace, inputs: &Inputs, project: &Project) -> Result<Self> {
        let root = workspace.unlinked(&workspace.root)?;
        let mask = workspace.mask(project);
        let mut room = project.settings.max_artifact_bytes;
        let mut changes = BTreeMap::new();
        let mut unseen: BTreeSet<&InnerPath> = inputs.paths().collect();
        let input_folders: BTreeSet<&str> = inputs.paths().flat_map(InnerPath::folders).collect();

        let mut walk = WalkDir::new(root).follow_root_links(false).min_depth(1).into_iter();
        while let Some(found) = walk.next() {
            let found = found.or_cannot("read", root)?;
            let Some(path) = InnerPath::between(root, found.path()) else { continue };
            let (kind, is_input) = (found.file_type(), inputs.contains(&path));
            let entry = if kind.is_symlink() {
                FileEntry::Link(slashed(
                    &fs::read_link(found.path()).or_cannot("read", found.path())?,
                ))
            } else if kind.is_file() {
                let size = found.metadata().or_cannot("read", found.path())?.len();
                if size > room && inputs.size(&path) != Some(size) {
                    return Err(too_much(&path, project));
                }
                FileEntry::read_file(found.path())?
            } else if !kind.is_dir() || input_folders.contains(path.as_str()) {
                continue;
            } else if is_dependency_folder(found.path()) {
                walk.skip_current_dir();
                FileEntry::Omitted
            } else if is_empty(found.path()) {
                FileEntry::EmptyFolder
            } else {
                continue;
            };
            unseen.remove(&path);
            if path.as_str() == ".git" || inputs.read(&path)?.is_some_and(|before| before == entry)
            {
                continue;
            }
            let is_text = entry.text().is_some();
            let entry = match entry {
                FileEntry::File { content, executable } => {
                    room = room
                        .checked_sub(content.len() as u64)
                        .ok_or_else(|| too_much(&path, project))?;
                    // Swapping a path for a shorter name would break most binary formats.
                    FileEntry::File {
                        content: if is_text { &mask } else { &project.secrets }.bytes(content),
                        executable,
                    }
                }
                FileEntry::Link(target) => FileEntry::Link(mask.text(&target).into_owned()),
                other => other,
            };
            let path = InnerPath::try_from(project.secrets.text(path.as_str()).into_owned())?;
            changes.insert(
                path,
                if is_input { Change::Changed(entry) } else { Change::Created(entry) },
            );
        }
        // An empty folder that was filled is not gone.
        let is_gone = |path: &&InnerPath| !inputs.is_folder(path) || !path.under(root).is_dir();
        changes
            .extend(unseen.into_iter().filter(is_gone).map(|path| (path.clone(), Change::Deleted)));
        Ok(Self(changes))
    }

    pub fn get(&self, path: &InnerPath) -> Option<&Change> {
        self.0.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&InnerPath, &Change)> {
        self.0.iter()
    }

    pub fn creating(files: impl IntoIterator<Item = (InnerPath, FileEntry)>) -> Self {
        Self(files.into_iter().map(|(path, entry)| (path, Change::Created(entry))).collect())
    }

    /// The notable changes outside the staged skills.
    pub fn outputs(&self) -> impl Iterator<Item = (&InnerPath, &Change)> {
        self.notable().filter(|(path, _)| path.below(SKILLS).is_none())
    }

    /// The text files among the outputs.
    pub fn texts(&self) -> impl Iterator<Item = (&InnerPath, &str)> {
        self.outputs().filter_map(|(path, change)| Some((path, change.entry()?.text()?)))
    }

    /// The changes worth telling a person about: all but dependency and cache folders.
    pub fn notable(&self) -> impl Iterator<Item = (&InnerPath, &Change)> {
        self.iter().filter(|(_, change)| change.entry() != Some(&FileEntry::Omitted))
    }
}

fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

fn too_much(path: &InnerPath, project: &Project) -> Problem {
    Problem::new(format!(
        "with `{path}`, the agent wrote more than {} bytes",
        project.settings.max_artifact_bytes
    ))
    .note("raise `max_artifact_bytes` if that is intended")
}
