//! An eval case, in the form into which every suite format is read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::blocker::Blocker;
use super::check::Check;
use super::criteria::Criteria;
use super::marks::Marks;
use super::mcp::McpServer;
use super::mock::Mock;
use super::name::id_from_text;
use super::shell::SuiteCommand;
use crate::document::Origin;
use crate::files::InnerPath;
use crate::problem::{Result, quoted};
use crate::settings::{Project, Seconds, Share};

/// A placeholder in prompts for today's date, so that recordings do not go stale overnight.
pub(crate) const CURRENT_DATE: &str = "[CURRENT_DATE]";

#[derive(Clone, Debug)]
pub(crate) struct Case {
    /// The id as written, which `--eval-ids` and the name of its overlay folder refer to.
    pub id: String,
    pub subject: Subject,
    pub environment: CaseEnvironment,
    pub grading: Grading,
    pub timeout: Option<Seconds>,
    pub runs: Option<u32>,
    pub blocker: Option<Blocker>,
    pub marks: Marks,
    /// Whether the runner that the suite was written for starts the agent with the skill loaded.
    pub preloads_skill: bool,
    /// Whether the case tests a whole plugin, even one with a single skill.
    pub is_about_plugin: bool,
}

/// What produces the result that a case grades.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Agent(AgentTask),
    /// One of the skill's own scripts.
    Script(Script),
    /// A document that exists already, or why it was not found.
    Document(Result<PathBuf>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct AgentTask {
    pub prompt: String,
    pub conversation: Conversation,
    /// Text that is added to an agent's system prompt, or replaces the built-in agent's.
    pub system: Option<String>,
    pub ticket: Option<Ticket>,
}

/// The files, skills and mocks that a case runs with.
#[derive(Clone, Debug, Default)]
pub(crate) struct CaseEnvironment {
    pub files: Vec<InputFile>,
    /// Folders whose content is copied over the workspace. Later ones override earlier ones.
    pub overlays: Vec<PathBuf>,
    /// Further skills to stage, by name or folder.
    pub skills: Vec<(String, Origin)>,
    /// Folders whose skills are all staged too, as the suite's own runner would do.
    pub skill_trees: Vec<PathBuf>,
    /// Folders staged under their own names, without dependency folders such as `node_modules`.
    pub repositories: Vec<PathBuf>,
    /// Files with this case's answers, to keep from the agent. Each is a path or a path's suffix.
    pub withheld: Vec<PathBuf>,
    pub mounts: Option<Mounts>,
    pub mocks: Vec<Mock>,
    /// The user's own programs, to put on `PATH`. Each is a name or a path.
    pub programs: Vec<(PathBuf, Origin)>,
    pub servers: Vec<McpServer>,
    /// Folders whose content the workspace starts with, as written.
    pub fixtures: Vec<(String, Origin)>,
    /// Commands that prepare the workspace.
    pub before: Vec<SuiteCommand>,
    /// Programs that must be on `PATH`.
    pub requires: Vec<String>,
    pub services: Vec<Service>,
    pub variables: BTreeMap<String, String>,
    /// The user's environment variables to pass on, as in the setting `env_passthrough`.
    pub passed_variables: Vec<String>,
    /// A folder that Rust code has filled. It is staged whole, in place of `files`.
    pub prepared: Option<Arc<TempDir>>,
}

/// A server that is up from before the agent starts until the checks are done.
#[derive(Clone, Debug)]
pub(crate) struct Service {
    pub command: SuiteCommand,
    pub port: u16,
}

/// The absolute paths at which an agent with a virtual file system sees its files.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Mounts {
    pub skills: String,
    pub workspace: &'static str,
    /// A further folder whose content counts as the workspace's.
    pub alias: &'static str,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Grading {
    pub checks: Vec<Check>,
    /// Checks that follow from the case's other keys.
    pub implied: Vec<Check>,
    /// A description of a good result: background for the judge.
    pub expected_output: Option<String>,
    pub rubric: Option<Rubric>,
    pub body: Option<RustBody>,
    /// Files whose content goes into the snapshot.
    pub snapshot_files: Vec<InnerPath>,
    pub min_pass_rate: Option<Share>,
    /// The share of the checks' weight that must pass.
    pub min_score: Option<Share>,
}

/// What the user says after the prompt.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Conversation {
    pub replies: Vec<String>,
    /// Plays the user once `replies` are used up.
    pub user: Option<SimulatedUser>,
}

/// A user for a model to play.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct SimulatedUser {
    pub description: String,
    /// The most user turns in the whole conversation, including the prompt.
    pub max_turns: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Script {
    /// The script's path, relative to the skill's `scripts` folder.
    pub name: String,
    pub arguments: Vec<String>,
    pub stdin: String,
    /// The name and the arguments as a shell would take them, for people to read.
    pub command_line: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub key: String,
    pub title: String,
}

/// Criteria, and the gold document that they compare a result with.
#[derive(Clone, Debug)]
pub(crate) struct Rubric {
    pub criteria: Arc<Criteria>,
    pub gold: PathBuf,
}

/// Says that a case has a body written in Rust, which is passed in when the case runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct RustBody {
    /// The name of the case's recordings, if other tests may share them. By default, the test's.
    pub shared_as: Option<String>,
    /// Whether the case gets a snapshot even if the body does not ask for one.
    pub has_snapshot: bool,
    /// Whether the body can be called only once, which rules out a baseline and further attempts.
    pub runs_once: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    /// The path as written. It is resolved at run time, so that a missing file fails only its case.
    pub path: String,
    pub source: InputSource,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) enum InputSource {
    /// The source file has the same path as the staged file.
    Same,
    From(String),
    Inline(String),
}

impl InputSource {
    pub fn path(&self) -> Option<&String> {
        match self {
            Self::From(path) => Some(path),
            Self::Same | Self::Inline(_) => None,
        }
    }
}

impl CaseEnvironment {
    /// The commands whose calls are logged: the fakes, and the user's own programs.
    pub fn logged_commands(&self) -> Vec<String> {
        let fakes = self.mocks.iter().filter_map(Mock::command).map(|fake| fake.program.clone());
        fakes.chain(self.programs.iter().map(|(program, _)| command_name(program))).collect()
    }
}

/// The name by which an agent calls `program`.
pub(crate) fn command_name(program: &Path) -> String {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(".exe").unwrap_or(&name).to_owned()
}

impl AgentTask {
    pub fn new(prompt: String) -> Self {
        Self { prompt, ..Self::default() }
    }
}

impl Conversation {
    pub const NONE: &Self = &Self { replies: Vec::new(), user: None };

    pub fn is_empty(&self) -> bool {
        self.replies.is_empty() && self.user.is_none()
    }

    pub fn max_turns(&self) -> usize {
        let scripted = 1 + self.replies.len();
        self.user.as_ref().map_or(scripted, |user| user.max_turns.max(scripted))
    }
}

impl SimulatedUser {
    pub const USUAL_TURNS: usize = 6;
}

impl Script {
    pub fn new(name: String, arguments: Vec<String>, stdin: String) -> Self {
        let words = [&name].into_iter().chain(&arguments).map(|word| quoted(word));
        Self { command_line: Vec::from_iter(words).join(" "), name, arguments, stdin }
    }

    /// `name` without `scripts/`, since people name a script with or without its folder.
    pub fn bare_name(name: &str) -> &str {
        name.strip_prefix("scripts/").unwrap_or(name)
    }
}

impl Case {
    pub fn new(id: String, subject: Subject) -> Self {
        Self {
            id,
            subject,
            environment: CaseEnvironment::default(),
            grading: Grading::default(),
            timeout: None,
            runs: None,
            blocker: None,
            marks: Marks::default(),
            preloads_skill: false,
            is_about_plugin: false,
        }
    }

    /// An empty agent case, for a suite reader to fill in.
    pub fn blank() -> Self {
        Self::new(String::new(), Subject::Agent(AgentTask::default()))
    }

    /// Sets the agent's task, and derives a default id from its messages.
    pub fn ask(&mut self, task: AgentTask) {
        let messages = [std::slice::from_ref(&task.prompt), &task.conversation.replies].concat();
        (self.id, self.subject) = (id_from_text(&messages.join("\n")), Subject::Agent(task));
    }

    pub fn agent_task(&self) -> Option<&AgentTask> {
        if let Subject::Agent(task) = &self.subject { Some(task) } else { None }
    }

    pub fn needs_agent(&self) -> bool {
        self.agent_task().is_some()
    }

    /// What the agent is asked, or the script's command line. A document has neither.
    pub fn prompt(&self) -> Option<&str> {
        match &self.subject {
            Subject::Agent(task) => Some(&task.prompt),
            Subject::Script(script) => Some(&script.command_line),
            Subject::Document(_) => None,
        }
    }

    pub fn conversation(&self) -> &Conversation {
        self.agent_task().map_or(Conversation::NONE, |task| &task.conversation)
    }
}

impl Grading {
    /// A snapshot does not count as a check.
    pub fn has_checks(&self) -> bool {
        !self.checks.is_empty()
            || !self.implied.is_empty()
            || self.expected_output.is_some()
            || self.body.is_some()
            || self.rubric.is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_checks() && self.snapshot_files.is_empty()
    }
}

impl Rubric {
    pub fn read_gold(&self, project: &Project) -> Result<String> {
        let gold = project.read_text(&self.gold);
        gold.map_err(|problem| problem.note("this is the case's gold document"))
    }
}
