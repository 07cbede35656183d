//! Each skill's `summary.json`.

use json::json;

use super::reporter::{Reporter, SkillResults};
use crate::files::disk;
use crate::problem::Result;
use crate::run::{RunFolder, RunInfo};

pub(super) struct SummaryJson;

impl Reporter for SummaryJson {
    fn skill(&self, folder: &RunFolder, run: &RunInfo, skill: &SkillResults<'_>) -> Result<()> {
        if skill.summaries.is_empty() {
            return Ok(());
        }
        let file = folder.path.join(skill.name).join("summary.json");
        disk::write_json(&file, &json!({"version": run.version, "summaries": skill.summaries}))
    }
}
