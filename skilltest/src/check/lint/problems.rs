//! What lint finds.

use crate::problem::Problem;

#[derive(Default)]
pub(crate) struct Lint {
    /// These break the skill.
    pub errors: Vec<Problem>,
    /// These break the specification, or some host.
    pub warnings: Vec<Problem>,
}
