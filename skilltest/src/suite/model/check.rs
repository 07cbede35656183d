//! A check, in the form into which every suite format is read.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use super::call::{CallPattern, ToolUse};
use super::named_files::digest_of_named_files;
use super::pattern::{PathPattern, Pattern};
use super::shell::SuiteCommand;
use crate::document::{Origin, Schema};
use crate::files::digest;
use crate::problem::count;

#[derive(Clone, Debug)]
pub(crate) struct Check {
    /// The claim in words: the author's, or else made from the rule.
    pub text: String,
    pub rule: Rule,
    pub negated: bool,
    /// The user turn after which the check must hold. `None` means at the end.
    pub after_turn: Option<usize>,
    pub weight: Weight,
    /// Whether the author excludes the check from a comparison with the no-skill baseline.
    pub needs_skill: bool,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) enum Rule {
    /// A sentence that the judge decides.
    Prose,
    Text(Target, Expect),
    Exists(PathPattern),
    /// Like `Exists`, for a file that was not there at the start.
    Created(PathPattern),
    FileCount(PathPattern, RangeInclusive<usize>),
    ToolUsed(ToolUse),
    /// A fake command was called, with arguments that match.
    FakeCalled {
        program: String,
        arguments: Option<Pattern>,
        stdin: Option<Pattern>,
        times: RangeInclusive<usize>,
    },
    /// Every call to a mocked MCP tool met that mock's `expect` and `abort_when`.
    MocksSatisfied,
    /// Rules, each with whether it is negated, of which all or any must hold.
    Group {
        rules: Vec<(Rule, bool)>,
        needs_all: bool,
    },
    ToolOrder {
        calls: Vec<CallPattern>,
        /// Whether only the first call that matches each pattern counts.
        is_of_firsts: bool,
    },
    /// The named skill was loaded. `None` means the skill under test.
    SkillLoaded(Option<String>),
    Command {
        command: SuiteCommand,
        status: i32,
        /// Expectations for the command's stdout, each with whether it is negated.
        prints: Vec<(Expect, bool)>,
    },
    /// The command prints JSON with a `score` from 0 to 1, which must reach `least`.
    Scored {
        command: SuiteCommand,
        least: f64,
    },
    Ceiling(Measure, f64),
    /// The agent wrote a file or gave an answer.
    AnyResult,
    /// The case's script exited with this status. `None` means that the allowlist refused it.
    ScriptExit(Option<i32>),
    /// The agent called `run_skill`, with this script if one is named.
    RunSkill {
        script: Option<String>,
        must_succeed: bool,
    },
}

/// How much a check counts towards its case's result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Weight {
    /// The check's weight in the score that is compared with `min_score`. At 0 it is a bonus,
    /// unless it is required.
    pub share: f64,
    /// Whether the check must pass, whatever the score.
    pub is_required: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// The agent's last message.
    Output,
    /// The transcript, as JSON.
    Trace,
    /// The paths that the agent created, one a line.
    CreatedPaths,
    /// The calls to MCP servers, as JSON, one a line.
    MockCalls,
    File(PathPattern),
}

#[derive(Clone, Debug)]
pub(crate) enum Expect {
    Contains(String),
    Matches(Pattern),
    Count(Pattern, RangeInclusive<usize>),
    Equals(String),
    Json,
    Schema(Schema),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Measure {
    Turns,
    Tokens,
    Seconds,
    ToolCalls,
}

impl Weight {
    pub const USUAL: Self = Self { share: 1.0, is_required: false };
    pub const BONUS: Self = Self { share: 0.0, is_required: false };
    pub const REQUIRED: Self = Self { share: 0.0, is_required: true };

    pub fn is_bonus(self) -> bool {
        self.share == 0.0 && !self.is_required
    }
}

impl Check {
    pub fn mechanical(rule: Rule, negated: bool, origin: Origin) -> Self {
        let text = rule.describe(negated);
        Self { rule, negated, ..Self::prose(text, origin) }
    }

    pub fn prose(text: String, origin: Origin) -> Self {
        let weight = Weight::USUAL;
        Self {
            text,
            rule: Rule::Prose,
            negated: false,
            after_turn: None,
            weight,
            needs_skill: false,
            origin,
        }
    }

    pub fn required(self) -> Self {
        Self { weight: Weight::REQUIRED, ..self }
    }

    /// The check that holds when this one does not.
    pub fn avoided(self) -> Self {
        let text = match self.rule {
            Rule::Prose => format!("The result avoids this: {}", self.text),
            _ => self.rule.describe(!self.negated),
        };
        Self { text, negated: !self.negated && !matches!(self.rule, Rule::Prose), ..self }
    }

    pub fn after(self, turn: usize) -> Self {
        Self { after_turn: Some(turn), ..self }
    }

    /// A hash that identifies the check: of its turn, and of its sentence or else its rule and the
    /// scripts that the rule runs.
    pub fn key(&self) -> String {
        let demand = match &self.rule {
            Rule::Prose => self.text.clone(),
            rule => {
                let commands =
                    rule.leaves(false).into_iter().filter_map(|(rule, _)| rule.command());
                rule.digest_with(
                    self.negated,
                    &String::from_iter(commands.map(digest_of_named_files)),
                )
            }
        };
        digest(format!("{:?} {demand}", self.after_turn))
    }

    /// The check's text, prefixed with its turn if it has one.
    pub fn title(&self) -> String {
        self.after_turn.map_or(String::new(), |turn| format!("after turn {turn}: ")) + &self.text
    }
}

impl Rule {
    /// Whether the rule only checks that a skill was used, and says nothing about the result.
    pub fn is_about_loading(&self) -> bool {
        match self {
            Self::SkillLoaded(_) | Self::RunSkill { .. } => true,
            Self::ToolUsed(ToolUse { call, .. }) => call.is_about_loading(),
            Self::ToolOrder { calls, .. } => calls.iter().any(CallPattern::is_about_loading),
            _ => false,
        }
    }

    pub fn command(&self) -> Option<&SuiteCommand> {
        match self {
            Self::Command { command, .. } | Self::Scored { command, .. } => Some(command),
            _ => None,
        }
    }

    /// Flattens groups into their single rules, each with its net negation.
    pub fn leaves(&self, negated: bool) -> Vec<(&Self, bool)> {
        let Self::Group { rules, .. } = self else { return vec![(self, negated)] };
        rules.iter().flat_map(|(rule, own)| rule.leaves(*own != negated)).collect()
    }

    /// A hash of everything that the rule's result depends on, except the attempt. Recordings store
    /// this hash.
    pub fn digest(&self, negated: bool) -> String {
        self.digest_with(negated, "")
    }

    /// Like `digest`, and also hashes `more`.
    pub fn digest_with(&self, negated: bool, more: &str) -> String {
        let unsaid = match self {
            Self::Text(_, Expect::Matches(pattern) | Expect::Count(pattern, _))
            | Self::ToolUsed(ToolUse { call: CallPattern { input: Some(pattern), .. }, .. })
            | Self::FakeCalled { arguments: Some(pattern), .. } => pattern.source(),
            Self::Text(_, Expect::Schema(schema)) => schema.digest(),
            Self::RunSkill { must_succeed: true, .. } => "must succeed",
            _ => "",
        };
        digest(format!("{negated} {} {unsaid}{more}", self.describe(false)))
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
            Self::RunSkill { script: None, .. } => format!("`run_skill` {is} called"),
            Self::RunSkill { script: Some(script), .. } => {
                format!("`run_skill` {is} called with `{script}`")
            }
            Self::AnyResult => "the agent writes a file or gives an answer".to_owned(),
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
            Self::Exists(path) | Self::Created(path) => format!("`{path}` {exists}"),
            Self::FileCount(path, times) => format!("`{path}` {exists} {}", how_often(times)),
            Self::ToolUsed(ToolUse { call, times, must_succeed }) => {
                let used = if *must_succeed { "used successfully" } else { "used" };
                format!(
                    "the tool `{}` {is} {used}{}{}",
                    call.tool,
                    call.conditions(),
                    unless_once(times)
                )
            }
            Self::FakeCalled { program, arguments, stdin, times } => {
                let with = arguments.as_ref().map_or(String::new(), |arguments| {
                    format!(" with arguments that match `{arguments}`")
                });
                let stdin = stdin
                    .as_ref()
                    .map_or(String::new(), |stdin| format!(", given input that matches `{stdin}`"));
                format!("`{program}` {is} called{with}{}{stdin}", unless_once(times))
            }
            Self::MocksSatisfied => "each mocked tool is called as it expects".to_owned(),
            Self::Group { rules, needs_all } => {
                let rules =
                    Vec::from_iter(rules.iter().map(|(rule, negated)| rule.describe(*negated)));
                let joined = rules.join(if *needs_all { " and " } else { " or " });
                format!("{}{joined}", either("", "not so: "))
            }
            Self::ToolOrder { calls, .. } => {
                let order = Vec::from_iter(
                    calls.iter().map(|call| format!("`{}`{}", call.tool, call.conditions())),
                );
                format!(
                    "the tools {} used in the order {}",
                    either("are", "are not"),
                    order.join(", ")
                )
            }
            Self::SkillLoaded(None) => format!("the skill {is} loaded"),
            Self::SkillLoaded(Some(skill)) => format!("the skill `{skill}` {is} loaded"),
            Self::Command { command, status, prints } => {
                let printed = prints.iter().map(|(expect, negated)| {
                    let claim = Self::Text(Target::Output, expect.clone()).describe(*negated);
                    claim.replacen("the output", ", and what it prints", 1)
                });
                let exits = either("exits", "does not exit");
                format!(
                    "`{}` {exits} with status {status}{}",
                    command.text,
                    String::from_iter(printed)
                )
            }
            Self::Scored { command, least } => {
                format!(
                    "`{}` gives a score {} {least}",
                    command.text,
                    either("of at least", "below")
                )
            }
            Self::Ceiling(measure, max) => {
                format!("the attempt takes {} {max} {measure}", either("at most", "more than"))
            }
        }
    }
}

impl Expect {
    /// The text or pattern that a `contains` or `matches` check looks for. `None` for other checks.
    pub fn sought(&self) -> Option<&str> {
        match self {
            Self::Contains(needle) => Some(needle),
            Self::Matches(pattern) => Some(pattern.written()),
            _ => None,
        }
    }

    /// Whether only ASCII characters matter, so that text in an unknown encoding can be checked.
    pub fn is_about_ascii(&self) -> bool {
        const CLASSES: &[&str] = &[r"\w", r"\b", r"\p", r"\x", r"\u"];
        match self {
            Self::Contains(text) | Self::Equals(text) => text.is_ascii(),
            Self::Matches(pattern) | Self::Count(pattern, _) => {
                let written = pattern.written().to_ascii_lowercase();
                written.is_ascii() && !CLASSES.iter().any(|class| written.contains(class))
            }
            Self::Json | Self::Schema(_) => false,
        }
    }
}

/// Words such as " at least 2 times", or nothing for the default of at least once.
fn unless_once(times: &RangeInclusive<usize>) -> String {
    if *times == (1..=usize::MAX) { String::new() } else { format!(" {}", how_often(times)) }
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
            Self::MockCalls => f.write_str("the log of MCP calls"),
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
            Self::ToolCalls => "tool calls",
        })
    }
}
