//! How a check says which tool calls it means.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use super::pattern::Pattern;

#[derive(Clone, Debug)]
pub(crate) struct CallPattern {
    pub tool: ToolName,
    /// A pattern for the call's whole input.
    pub input: Option<Pattern>,
    /// Patterns for single arguments, by argument name.
    pub arguments: Vec<(String, Pattern)>,
}

#[derive(Clone, Debug)]
pub(crate) enum ToolName {
    /// An agent's own name for a tool, or a generic one such as `read`.
    Exact(String),
    /// Matches a tool if the pattern matches any agent's name for that tool.
    Like(Pattern),
    /// Any call that loads this skill.
    Loading(String),
}

#[derive(Clone, Debug)]
pub(crate) struct ToolUse {
    pub call: CallPattern,
    pub times: RangeInclusive<usize>,
    /// Whether a call that ran and failed is left out of the count.
    pub must_succeed: bool,
}

impl CallPattern {
    pub fn of(tool: ToolName) -> Self {
        Self { tool, input: None, arguments: Vec::new() }
    }

    pub fn times(self, times: RangeInclusive<usize>) -> ToolUse {
        ToolUse { call: self, times, must_succeed: false }
    }

    pub fn exact_name(&self) -> Option<&str> {
        if let ToolName::Exact(name) = &self.tool { Some(name) } else { None }
    }

    pub fn is_about_loading(&self) -> bool {
        matches!(self.tool, ToolName::Loading(_))
            || self.tool.to_string().to_lowercase().contains("skill")
    }

    /// Describes the patterns for the input, as words to put after the tool's name.
    pub fn conditions(&self) -> String {
        let whole = self.input.iter().map(|input| format!(" with input that matches `{input}`"));
        let single = self
            .arguments
            .iter()
            .map(|(name, value)| format!(" with a `{name}` that matches `{value}`"));
        whole.chain(single).collect()
    }
}

impl Display for ToolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(name) => f.write_str(name),
            Self::Like(pattern) => {
                f.write_str(pattern.written().trim_start_matches('^').trim_end_matches('$'))
            }
            Self::Loading(skill) => write!(f, "skill {skill}"),
        }
    }
}
