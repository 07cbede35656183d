//! The files that an agent created, changed and deleted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::FileEntry;
use super::paths::SKILLS;
use crate::files::InnerPath;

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
    /// What turns the files `before` into those `after`.
    pub fn between(
        before: &BTreeMap<InnerPath, FileEntry>,
        after: &BTreeMap<InnerPath, FileEntry>,
    ) -> Self {
        let written = after.iter().filter_map(|(path, entry)| match before.get(path) {
            None => Some((path.clone(), Change::Created(entry.clone()))),
            Some(old) => (old != entry).then(|| (path.clone(), Change::Changed(entry.clone()))),
        });
        let deleted = before.keys().filter(|path| !after.contains_key(*path));
        written.chain(deleted.map(|path| (path.clone(), Change::Deleted))).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, path: &InnerPath) -> Option<&Change> {
        self.0.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&InnerPath, &Change)> {
        self.0.iter()
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut FileEntry> {
        self.0.values_mut().filter_map(|change| match change {
            Change::Created(entry) | Change::Changed(entry) => Some(entry),
            Change::Deleted => None,
        })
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

    /// The dependency and cache folders.
    pub fn omitted(&self) -> impl Iterator<Item = &InnerPath> {
        self.iter()
            .filter(|(_, change)| change.entry() == Some(&FileEntry::Omitted))
            .map(|(path, _)| path)
    }

    pub fn links(&self) -> impl Iterator<Item = &InnerPath> {
        self.iter()
            .filter(|(_, change)| matches!(change.entry(), Some(FileEntry::Link(_))))
            .map(|(path, _)| path)
    }
}

impl FromIterator<(InnerPath, Change)> for Changes {
    fn from_iter<I: IntoIterator<Item = (InnerPath, Change)>>(changes: I) -> Self {
        Self(changes.into_iter().collect())
    }
}
