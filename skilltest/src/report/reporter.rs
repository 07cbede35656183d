//! What every output of a run implements.

use crate::problem::Result;
use crate::run::{Conclusion, Record, RunFolder, RunInfo, Summary};

/// Each method has a default that does nothing. Under nextest no process knows that it is the
/// last, so whatever people need must be written before `end`.
pub(super) trait Reporter: Send + Sync {
    /// The run's first record is about to be reported.
    fn begin(&self, _folder: &RunFolder, _run: &RunInfo) -> Result<()> {
        Ok(())
    }

    /// Writes files into the folders of a record's attempts. It is called for experiments too.
    fn attempts(&self, _folder: &RunFolder, _record: &Record) -> Result<()> {
        Ok(())
    }

    /// A test has ended, and `run` includes it.
    fn test(&self, _folder: &RunFolder, _run: &RunInfo, _record: &Record) -> Result<()> {
        Ok(())
    }

    /// A skill has new results. This is called again as more of its tests end.
    fn skill(&self, _folder: &RunFolder, _run: &RunInfo, _skill: &SkillResults<'_>) -> Result<()> {
        Ok(())
    }

    fn end(&self, _folder: &RunFolder, _conclusion: &Conclusion) -> Result<()> {
        Ok(())
    }
}

pub(super) struct SkillResults<'a> {
    pub name: &'a str,
    pub records: &'a [Record],
    pub summaries: Vec<Summary>,
}
