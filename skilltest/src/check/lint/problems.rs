//! What lint finds.

use crate::problem::Problem;

/// All the problems that linting has found in one skill.
#[derive(Default)]
pub(crate) struct LintFindings {
    /// Problems that break the skill.
    pub errors: Vec<Problem>,
    /// Problems that break the specification, or the skill on some hosts.
    pub warnings: Vec<Problem>,
}
