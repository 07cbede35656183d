//! What can be missing from an attempt.

use serde::{Deserialize, Serialize};

use crate::files::InnerPath;
use crate::problem::Problem;

/// A check whose verdict a gap could change ends in an error that names the gap.
///
/// An attempt stores the gaps that only a live run can notice. The others follow from its content.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gap {
    /// A secret stood where this placeholder stands.
    Masked(String),
    /// What was at this path is not stored, or not as it was.
    Unkept(InnerPath),
    Unreadable {
        path: InnerPath,
        why: String,
    },
    /// The agent printed an event that is not valid JSON.
    UnreadEvent,
    /// The agent does not report what its subagents do.
    HiddenCalls,
    /// The agent does not report how a command ended.
    HiddenExits,
    /// The agent waited for its model API, and did not say how long.
    Retried,
    /// The agent prints no events.
    TextOnly,
    Abridged,
    NoUsage,
    /// A check names this tool, and the agent has none of that name.
    NoSuchTool(String),
    /// No recording has the times of files.
    FileTimes,
    /// No recording has the files that the agent wrote outside its workspace.
    WorkOutside,
    /// The case's services run only during a live attempt.
    Services,

    /// The agent used git, and the recording does not hold the repository.
    UnrecordedGit,
    /// The agent set modes, and the recording does not hold them.
    UnrecordedModes,
}

impl Gap {
    /// Whether a check can get past it right after a live attempt, when the workspace and the
    /// secrets are still at hand.
    pub fn is_closed_live(&self) -> bool {
        matches!(
            self,
            Self::Masked(_)
                | Self::Unkept(_)
                | Self::FileTimes
                | Self::WorkOutside
                | Self::Services
                | Self::UnrecordedGit
                | Self::UnrecordedModes
        )
    }

    pub fn cause(&self) -> String {
        match self {
            Self::Masked(placeholder) => format!("a secret is masked as `{placeholder}`"),
            Self::Unkept(path) => format!("`{path}` is not kept as the agent left it"),
            Self::Unreadable { path, why } => {
                format!("cannot read all the text of `{path}`: {why}")
            }
            Self::UnreadEvent => "one of the agent's events could not be read".into(),
            Self::HiddenCalls => "the agent does not show what its subagent did".into(),
            Self::HiddenExits => "the agent does not report a command's exit status".into(),
            Self::Retried => "the agent had to wait for its model API".into(),
            Self::TextOnly => "the agent printed only text, so what it did is unknown".into(),
            Self::Abridged => "the transcript was too long to be kept whole".into(),
            Self::FileTimes => "the times of files are not kept".into(),
            Self::WorkOutside => "what the agent wrote in its home or in `/tmp` is not kept".into(),
            Self::Services => "the case's services do not run on replay".into(),
            Self::NoUsage => "the agent did not report its tokens".into(),
            Self::NoSuchTool(tool) => format!("the agent was never offered a tool `{tool}`"),
            Self::UnrecordedGit => {
                "the recording is too old to hold what the agent did to git".into()
            }
            Self::UnrecordedModes => "the recording is too old to hold the modes of files".into(),
        }
    }

    pub fn problem(&self) -> Problem {
        let next = match self {
            Self::Unreadable { .. } => {
                Some("a `command` check can read it with a program of yours")
            }
            Self::UnreadEvent | Self::Retried => {
                Some("set `recordings` to `refresh` for a new attempt")
            }
            Self::TextOnly => Some("have it print events, or check its output and its files"),
            Self::Abridged => Some("raise `max_kept_bytes`, and record the attempt anew"),
            Self::HiddenCalls | Self::HiddenExits => Some("check its output and its files instead"),
            Self::NoSuchTool(_) => Some(
                "name one of its tools, or `read`, `write`, `shell` or `skill`; `allowed_tools` gives Claude Code more",
            ),
            _ => None,
        };
        Problem::new(self.cause()).notes(next.map(str::to_owned))
    }
}
