//! Forge's criteria, by which a generated document is compared with a gold document.

use std::path::PathBuf;

use super::pattern::PathPattern;
use crate::document::Origin;
use crate::files::InnerPath;
use crate::problem::Problem;

#[derive(Debug)]
pub(crate) struct Criteria {
    pub file: PathBuf,
    pub origin: Origin,
    pub skill: String,
    /// The name of the gold document in each case's folder.
    pub gold_file: String,
    pub(in crate::suite) patterns: Vec<PathPattern>,
    pub judge_model: Option<String>,
    /// How many criteria must pass.
    pub pass_threshold: usize,
    pub fail_on_critical: bool,
    pub list: Vec<Criterion>,
}

#[derive(Debug)]
pub(crate) struct Criterion {
    pub id: String,
    pub name: String,
    /// A label. Only `critical` has an effect.
    pub weight: String,
    /// What the judge is asked: the name and the prompt.
    pub question: String,
}

impl Criteria {
    /// A warning if the threshold is so high that no document could pass.
    pub fn unreachable(&self) -> Option<Problem> {
        let (threshold, total) = (self.pass_threshold, self.list.len());
        let criteria = if total == 1 { "criterion" } else { "criteria" };
        let message =
            format!("`pass_threshold` is {threshold}, which {total} {criteria} cannot reach");
        let note = "it is a count of passed criteria, and 6 unless the file sets it";
        (threshold > total).then(|| self.origin.problem(message).note(note))
    }

    /// Picks the document to grade among `paths`. If several have the default name, the deepest
    /// wins, since the top-level file may hold only the agent's last message.
    pub fn document_among<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a InnerPath> + Copy,
    ) -> Option<&'a InnerPath> {
        let matching =
            |glob: &PathPattern| paths.into_iter().find(|path| glob.matches(path.as_str()));
        let by_pattern = self.patterns.iter().find_map(matching);
        let named = |name: &str| {
            let named = paths.into_iter().filter(|path| {
                path.as_str().rsplit('/').next().is_some_and(|own| own.eq_ignore_ascii_case(name))
            });
            named.min_by_key(|path| std::cmp::Reverse(path.folders().count()))
        };
        by_pattern.or_else(|| named(document_name(&self.skill))).or_else(|| named("prd.md"))
    }
}

/// The file that a skill of this name is expected to write.
pub(crate) fn document_name(skill: &str) -> &'static str {
    if skill.contains("spec") { "design.md" } else { "prd.md" }
}
