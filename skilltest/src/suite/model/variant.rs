//! Another version of a skill, on which its tests can run too.

use std::path::PathBuf;

use crate::files::{InnerPath, digest};

#[derive(Clone, Debug)]
pub(crate) enum Variant {
    /// The baseline without the skill.
    Without,
    /// A baseline: the skill as another folder has it, perhaps with recordings of its own.
    Old { skill: PathBuf, recordings: Option<PathBuf> },
    /// A baseline: the skill as it is, on this other model.
    Model(String),
    /// The skill as it is, in an experiment that must leave the user's files alone.
    Original,
    /// In an experiment, the skill with one file rewritten, or deleted if `content` is `None`.
    Edited { file: InnerPath, content: Option<String> },
}

impl Variant {
    /// The name of the comparison arm that has the current skill.
    pub const CURRENT: &str = "with_skill";

    /// The name of the variant's folders and recordings. Baseline names follow skill-creator's.
    pub fn name(&self) -> String {
        match self {
            Self::Without => "without_skill".to_owned(),
            Self::Old { .. } => "old_skill".to_owned(),
            Self::Model(_) => "old_model".to_owned(),
            Self::Original => "original".to_owned(),
            Self::Edited { file, content } => {
                format!("edit-{}", digest(format!("{file}{content:?}")))
            }
        }
    }

    pub fn is_baseline(&self) -> bool {
        matches!(self, Self::Without | Self::Old { .. } | Self::Model(_))
    }
}
