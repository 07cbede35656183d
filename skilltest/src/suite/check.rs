//! The one model of a check.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;

use crate::document::{Origin, Schema};
use crate::files::InnerPath;
use crate::problem::{Problem, Result, count};

#[derive(Clone, Debug)]
pub(crate) struct Check {
    /// The claim in words: the author's, or else made from the rule.
    pub text: String,
    pub rule: Rule,
    pub negated: bool,
    /// The user turn after which it must hold, if not the last.
    pub after_turn: Option<usize>,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) enum Rule {
    /// The judge decides.
    Prose,
    Text(Target, Expect),
    Exists(PathPattern),
    FileCount(PathPattern, RangeInclusive<usize>),
    ToolUsed {
        tool: String,
        input: Option<Regex>,
        times: RangeInclusive<usize>,
    },
    /// A fake command was called, with arguments that match.
    FakeCalled {
        program: String,
        arguments: Option<Regex>,
        times: RangeInclusive<usize>,
    },
    /// Rules, each with whether it is negated, of which all or any must hold.
    Group {
        rules: Vec<(Rule, bool)>,
        needs_all: bool,
    },
    ToolOrder(Vec<String>),
    /// The named skill, or else the one under test.
    SkillLoaded(Option<String>),
    Command {
        command: String,
        status: i32,
    },
    Ceiling(Measure, f64),
    /// The agent wrote a file or gave an answer.
    Document,
    /// The case's script exited with this status, or else the allowlist refused it.
    ScriptExit(Option<i32>),
    /// The agent called `run_skill`, with this script if one is named.
    RunSkill(Option<String>),
}

#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// The agent's last message.
    Output,
    /// The transcript, as JSON.
    Trace,
    /// The paths that the agent created, one a line.
    CreatedPaths,
    File(PathPattern),
}

#[derive(Clone, Debug)]
pub(crate) enum Expect {
    Contains(String),
    Matches(Regex),
    Count(Regex, RangeInclusive<usize>),
    Equals(String),
    Json,
    Schema(Schema),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Measure {
    Turns,
    Tokens,
    Seconds,
}

/// A path in the workspace, or a glob over such paths.
#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    written: InnerPath,
    glob: Option<GlobMatcher>,
}

impl Check {
    pub fn mechanical(rule: Rule, negated: bool, origin: Origin) -> Self {
        Self { text: rule.describe(negated), rule, negated, after_turn: None, origin }
    }

    pub fn prose(text: String, origin: Origin) -> Self {
        Self { text, rule: Rule::Prose, negated: false, after_turn: None, origin }
    }

    pub fn after(self, turn: usize) -> Self {
        Self { after_turn: Some(turn), ..self }
    }

    /// Its text, with the turn that it is about.
    pub fn title(&self) -> String {
        self.after_turn.map_or(String::new(), |turn| format!("after turn {turn}: ")) + &self.text
    }
}

impl PathPattern {
    pub fn parse(written: &str) -> Result<Self> {
        let written = InnerPath::parse(written)?;
        let glob = written
            .as_str()
            .contains(['*', '?', '{'])
            .then(|| GlobBuilder::new(written.as_str()).literal_separator(true).build())
            .transpose()
            .map_err(|e| Problem::new(e.to_string()))?;
        Ok(Self { written, glob: glob.map(|glob| glob.compile_matcher()) })
    }

    pub fn matches(&self, path: &str) -> bool {
        path == self.written.as_str() || self.glob.as_ref().is_some_and(|glob| glob.is_match(path))
    }

    pub fn written(&self) -> &InnerPath {
        &self.written
    }
}

impl Rule {
    /// Whether it only checks that a skill was used, and says nothing about the result.
    pub fn is_about_loading(&self) -> bool {
        let is_skill = |tool: &String| tool.to_lowercase().contains("skill");
        match self {
            Self::SkillLoaded(_) | Self::RunSkill(_) => true,
            Self::ToolUsed { tool, .. } => is_skill(tool),
            Self::ToolOrder(tools) => tools.iter().any(is_skill),
            _ => false,
        }
    }

    /// The claim that the rule makes, for checks whose author gave none.
    pub fn describe(&self, negated: bool) -> String {
        let either =
            |plain: &'static str, negation: &'static str| if negated { negation } else { plain };
        let is = either("is", "is not");
        let matches = either("matches", "does not match");
        let exists = either("exists", "does not exist");
        match self {
            Self::Prose => String::new(),
            Self::ScriptExit(Some(status)) => format!("the script exits with status {status}"),
            Self::ScriptExit(None) => "the allowlist refuses the script".to_owned(),
            Self::RunSkill(None) => format!("`run_skill` {is} called"),
            Self::RunSkill(Some(script)) => format!("`run_skill` {is} called with `{script}`"),
            Self::Document => "the agent writes a file or gives an answer".to_owned(),
            Self::Text(target, Expect::Contains(text)) => {
                format!("{target} {} `{text}`", either("contains", "does not contain"))
            }
            Self::Text(target, Expect::Matches(pattern)) => {
                format!("{target} {matches} `{pattern}`")
            }
            Self::Text(target, Expect::Count(pattern, times)) => {
                format!("{target} {matches} `{pattern}` {}", how_often(times))
            }
            Self::Text(target, Expect::Equals(text)) => format!("{target} {is} `{text}`"),
            Self::Text(target, Expect::Json) => format!("{target} {is} valid JSON"),
            Self::Text(target, Expect::Schema(_)) => {
                format!("{target} {} the schema", either("fits", "does not fit"))
            }
            Self::Exists(path) => format!("`{path}` {exists}"),
            Self::FileCount(path, times) => format!("`{path}` {exists} {}", how_often(times)),
            Self::ToolUsed { tool, input, times } => {
                format!("the tool `{tool}` {is} used{}", manner("input that matches", input, times))
            }
            Self::FakeCalled { program, arguments, times } => {
                let manner = manner("arguments that match", arguments, times);
                format!("`{program}` {is} called{manner}")
            }
            Self::Group { rules, needs_all } => {
                let rules =
                    Vec::from_iter(rules.iter().map(|(rule, negated)| rule.describe(*negated)));
                let joined = rules.join(if *needs_all { " and " } else { " or " });
                format!("{}{joined}", either("", "not so: "))
            }
            Self::ToolOrder(tools) => {
                let order = tools.join("`, `");
                format!("the tools {} used in the order `{order}`", either("are", "are not"))
            }
            Self::SkillLoaded(None) => format!("the skill {is} loaded"),
            Self::SkillLoaded(Some(skill)) => format!("the skill `{skill}` {is} loaded"),
            Self::Command { command, status } => {
                format!("`{command}` {} with status {status}", either("exits", "does not exit"))
            }
            Self::Ceiling(measure, max) => {
                format!("the attempt takes {} {max} {measure}", either("at most", "more than"))
            }
        }
    }
}

/// The end of a claim about calls: with what and how often, where the check specifies these.
fn manner(what: &str, pattern: &Option<Regex>, times: &RangeInclusive<usize>) -> String {
    let with =
        pattern.as_ref().map_or(String::new(), |pattern| format!(" with {what} `{pattern}`"));
    if *times == (1..=usize::MAX) { with } else { format!("{with} {}", how_often(times)) }
}

fn how_often(times: &RangeInclusive<usize>) -> String {
    match (*times.start(), *times.end()) {
        (least, usize::MAX) => format!("at least {}", count(least, "time")),
        (least, most) if least == most => count(least, "time"),
        (least, most) => format!("{least} to {most} times"),
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Output => f.write_str("the output"),
            Self::Trace => f.write_str("the transcript"),
            Self::CreatedPaths => f.write_str("the list of created files"),
            Self::File(path) => write!(f, "`{path}`"),
        }
    }
}

impl Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Turns => "turns",
            Self::Tokens => "tokens",
            Self::Seconds => "seconds",
        })
    }
}

impl Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}
