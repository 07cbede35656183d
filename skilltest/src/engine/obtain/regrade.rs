//! The attempts of a finished run, for `skilltest eval`.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::run::Record;
use crate::suite::Test;

/// A finished run that is being graded again.
pub(crate) struct Regrade {
    pub folder: PathBuf,
    /// By name.
    pub records: HashMap<String, Record>,
}

impl Regrade {
    /// How many attempts `test` was to make in that run.
    pub(crate) fn runs(&self, test: &Test) -> Option<u32> {
        Some(self.records.get(&test.name.to_string())?.runs)
    }

    /// The folder in which the run has that attempt.
    pub(crate) fn attempt(&self, test: &Test, number: u32) -> Option<PathBuf> {
        let record = self.records.get(&test.name.to_string())?;
        let attempts = if test.variant.is_some() {
            &record.baseline.as_ref()?.attempts
        } else {
            &record.attempts
        };
        attempts.iter().find(|attempt| attempt.number == number)?.folder_in(&self.folder)
    }
}
