//! The one model of an eval case and of a trigger, whatever format they came from.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::check::Check;
use super::forge::Criteria;
use crate::document::Origin;
use crate::files::InnerPath;
use crate::problem::{Problem, Result};
use crate::settings::{Seconds, Share};

/// Stands in a prompt for the day on which the agent runs, so that no recording goes stale overnight.
pub(crate) const CURRENT_DATE: &str = "[CURRENT_DATE]";

#[derive(Clone, Debug, Default)]
pub(crate) struct Case {
    /// The id as written, which `--eval-ids` and BMad's overlays go by.
    pub id: String,
    pub prompt: String,
    pub conversation: Conversation,
    pub fakes: Vec<Fake>,
    /// Added to the agent's own system prompt, or in place of the built-in agent's.
    pub system: Option<String>,
    /// Where agents that have a virtual file system show the skills. The workspace is then `/home/user`.
    pub skills_mount: Option<String>,
    /// Folders that are staged under their own names, without their dependencies.
    pub repositories: Vec<PathBuf>,
    /// Files that hold this case's answers, by their path or its end.
    pub withheld: Vec<PathBuf>,
    pub ticket: Option<Ticket>,
    pub rubric: Option<Rubric>,
    /// A document that exists already, and is graded in place of an agent's work.
    pub document: Option<Result<PathBuf>>,
    /// A script that runs in place of an agent.
    pub script: Option<Script>,
    /// A description of a good result: background for the judge.
    pub expected_output: Option<String>,
    pub files: Vec<InputFile>,
    /// Folders whose content is laid over the workspace, weakest first.
    pub overlays: Vec<PathBuf>,
    pub checks: Vec<Check>,
    /// Checks that follow from the case's other keys.
    pub implied: Vec<Check>,
    /// Further skills to stage, by name or folder.
    pub skills: Vec<(String, Origin)>,
    pub blocker: Option<Blocker>,
    /// Files whose content goes into the snapshot.
    pub snapshot_files: Vec<InnerPath>,
    pub timeout: Option<Seconds>,
    pub runs: Option<u32>,
    pub min_pass_rate: Option<Share>,
    pub body: Option<RustBody>,
}

/// What the user says after the prompt.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Conversation {
    pub replies: Vec<String>,
    /// Takes over once the replies are used up.
    pub user: Option<SimulatedUser>,
}

/// A user for a model to play.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct SimulatedUser {
    pub description: String,
    /// Most user turns in the whole conversation, the prompt among them.
    pub max_turns: usize,
}

/// One answer of a stand-in for a program. The first that fits a call is given.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Fake {
    pub program: String,
    /// The arguments that it answers, with spaces between them and `*` for any text.
    pub when: Option<String>,
    pub stdout: String,
    pub stderr: String,
    pub status: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct Script {
    /// A path from the skill's `scripts` folder.
    pub name: String,
    pub arguments: Vec<String>,
    pub stdin: String,
}

/// A query, and the skills that a host should and should not select for it.
#[derive(Clone, Debug)]
pub(crate) struct Retrieval {
    pub query: String,
    pub expected: Vec<String>,
    pub forbidden: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub key: String,
    pub title: String,
}

/// Criteria by which a document is compared with a gold one.
#[derive(Clone, Debug)]
pub(crate) struct Rubric {
    pub criteria: Arc<Criteria>,
    pub gold: PathBuf,
}

/// Says that a case has a body written in Rust, which its door knows how to call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RustBody {
    pub ignored: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    /// As written. It is resolved when the case runs, so that a missing file fails that case alone.
    pub path: String,
    pub source: InputSource,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) enum InputSource {
    /// The file of that same path.
    Same,
    From(String),
    Inline(String),
}

/// A problem whose line is worked out only if it is shown.
#[derive(Clone, Debug)]
pub(crate) struct Blocker {
    pub origin: Origin,
    pub problem: Problem,
}

impl InputSource {
    pub fn path(&self) -> Option<&String> {
        match self {
            Self::From(path) => Some(path),
            Self::Same | Self::Inline(_) => None,
        }
    }
}

impl Blocker {
    pub fn problem(&self) -> Problem {
        self.problem.clone().at(self.origin.location())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Trigger {
    pub query: String,
    pub should_trigger: bool,
    /// Set in a routing set, where all skills compete: those that may load in this one's place. A
    /// negative there means that none may.
    pub also_ok: Option<Vec<String>>,
    pub blocker: Option<Blocker>,
    /// Its place in its file, so that results can keep that order.
    pub position: usize,
    pub overlays: Vec<PathBuf>,
    pub timeout: Option<Seconds>,
    pub runs: Option<u32>,
    pub threshold: Option<Share>,
}

impl Conversation {
    pub const NONE: &Self = &Self { replies: Vec::new(), user: None };

    pub fn is_empty(&self) -> bool {
        self.replies.is_empty() && self.user.is_none()
    }

    pub fn max_turns(&self) -> usize {
        self.user.iter().map(|user| user.max_turns).fold(1 + self.replies.len(), usize::max)
    }
}

impl SimulatedUser {
    pub const USUAL_TURNS: usize = 6;
}

impl Script {
    /// People name a script with or without its folder.
    pub fn bare_name(name: &str) -> &str {
        name.strip_prefix("scripts/").unwrap_or(name)
    }
}

impl Case {
    pub fn needs_agent(&self) -> bool {
        self.document.is_none() && self.script.is_none()
    }

    /// Any but a snapshot.
    pub fn has_checks(&self) -> bool {
        !self.checks.is_empty()
            || !self.implied.is_empty()
            || self.expected_output.is_some()
            || self.body.is_some()
            || self.rubric.is_some()
    }

    pub fn checks_nothing(&self) -> bool {
        !self.has_checks() && self.snapshot_files.is_empty()
    }
}
