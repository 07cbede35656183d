//! What the files of one test say, in one commit or in the working tree.

use std::collections::BTreeMap;

use super::versions::FileRole;
use crate::problem::{Location, Problem, Result};
use crate::recording::{RecordingSummary, parse_tally};
use crate::tally::Tally;

#[derive(Clone, Default)]
pub(crate) struct StoredResults {
    pub tally: Option<Tally>,
    /// The baselines' tallies, by baseline name.
    baselines: BTreeMap<String, Tally>,
    pub recording: Option<RecordingSummary>,
}

/// A test's parsed recording or tally.
#[derive(Clone)]
pub(crate) enum StoredFile {
    Recording(RecordingSummary),
    Tally(Tally),
}

impl StoredFile {
    pub fn parse(role: &FileRole, bytes: &[u8], name: &str) -> Result<Self> {
        match role {
            FileRole::Recording => RecordingSummary::of(bytes)
                .map(Self::Recording)
                .ok_or_else(|| Problem::new("the recording is damaged").at(Location::file(name))),
            _ => parse_tally(bytes, name).map(Self::Tally),
        }
    }
}

impl StoredResults {
    /// Applies a new version of a file. A test's recording must be applied before its tally.
    pub fn update(&mut self, role: &FileRole, file: StoredFile) {
        match (role, file) {
            (_, StoredFile::Recording(mut summary)) => {
                self.tally = summary.tally.take().or(self.tally.take());
                self.recording = Some(summary);
            }
            (FileRole::BaselineTally(name), StoredFile::Tally(tally)) => {
                drop(self.baselines.insert(name.clone(), tally))
            }
            (_, StoredFile::Tally(tally)) => self.tally = Some(tally),
        }
    }

    /// The baseline tally for a comparison with the commit whose tally is `committed`.
    pub fn old_side(&self, committed: Option<&Tally>) -> Option<Tally> {
        Tally::of_commit(committed, &Vec::from_iter(self.baselines.values().cloned()))
    }
}
