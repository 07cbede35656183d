//! The types of settings. Each refuses a wrong value while it is read.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use json::{Map, Value};
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de};

/// Declares a setting whose value is one of a few words.
macro_rules! choice {
    ($name:ident { $($variant:ident = $word:literal),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        pub(crate) enum $name {
            $(#[serde(rename = $word)] $variant,)*
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    };
}

/// Declares settings that are numbers, each with the test that it must pass and the error if not.
macro_rules! bounded {
    ($($(#[$attribute:meta])* $name:ident($number:ty): $is_valid:expr, $error:literal;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $(#[$attribute])*
        pub(crate) struct $name(pub $number);

        impl TryFrom<$number> for $name {
            type Error = &'static str;

            fn try_from(number: $number) -> Result<Self, Self::Error> {
                let is_valid: fn($number) -> bool = $is_valid;
                if is_valid(number) { Ok(Self(number)) } else { Err($error) }
            }
        }
    )*};
}

choice!(AgentName {
    Claude = "claude",
    Codex = "codex",
    OpenCode = "opencode",
    Gemini = "gemini",
    Copilot = "copilot",
    Builtin = "builtin",
    DeepAgents = "deepagents",
    Command = "command",
});

impl AgentName {
    /// The default agent, for the command and new projects. Under Cargo there is none, so nothing is
    /// spent unless the user names an agent.
    pub const DEFAULT: Self = Self::Claude;
}

choice!(SandboxMode { Auto = "auto", Required = "required", Off = "off" });
choice!(Provider { Anthropic = "anthropic", Vertex = "vertex", OpenAi = "openai" });
choice!(JudgeName { Api = "api", Agent = "agent" });
choice!(RecordingMode { Auto = "auto", Replay = "replay", Refresh = "refresh", Off = "off" });
choice!(PluginMode { Auto = "auto", Off = "off" });
choice!(FailOn { Any = "any", New = "new" });
choice!(LintMode { On = "on", Strict = "strict", Off = "off" });

/// MCP servers as the user wrote them.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "serde_json::Value"))]
#[serde(try_from = "json::Value")]
pub(crate) struct ServerList(pub json::Value);

impl TryFrom<json::Value> for ServerList {
    type Error = &'static str;

    /// Refuses text that looks like a mapping or a list, so that a flag, tried as text first, is then read as YAML.
    fn try_from(value: json::Value) -> Result<Self, Self::Error> {
        match &value {
            json::Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
                Err("expected JSON or YAML")
            }
            _ => Ok(Self(value)),
        }
    }
}

/// What the skill is compared with.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(from = "String")]
pub(crate) enum Baseline {
    None,
    Without,
    Model(String),
    Folder(PathBuf),
    /// Until paths are anchored, this may be a folder's name too.
    Revision(String),
}

impl Baseline {
    pub fn folder(&self) -> Option<&PathBuf> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }
}

impl From<String> for Baseline {
    fn from(text: String) -> Self {
        match text.as_str() {
            "none" | "" => Self::None,
            "without" => Self::Without,
            _ => match text.strip_prefix("model:").map(str::trim).filter(|name| !name.is_empty()) {
                Some(name) => Self::Model(name.to_owned()),
                None => Self::Revision(text),
            },
        }
    }
}

/// One of the parts that a run is split into, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Shard {
    pub number: u16,
    pub of: u16,
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    /// Accepts a prefix such as `count:`, so that one value also serves nextest's `--partition`.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = || {
            let (number, of) = text.rsplit(':').next()?.split_once('/')?;
            let (number, of) = (number.parse().ok()?, of.parse().ok()?);
            (1..=of).contains(&number).then_some(Self { number, of })
        };
        parse().ok_or("expected a part and their number, such as `2/3`")
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.number, shard.of)
    }
}

/// A time limit: above zero, and small enough to add to the present time.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub(crate) struct Seconds(pub Duration);

impl Seconds {
    pub fn new(seconds: f64) -> Option<Self> {
        (seconds > 0.0 && seconds <= 1e9).then(|| Self(Duration::from_secs_f64(seconds)))
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        Self::new(seconds).ok_or("expected a number of seconds above 0 and at most a billion")
    }
}

impl Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} s", self.0.as_secs_f64())
    }
}

bounded! {
    /// Odd, so that there is no tie.
    #[serde(try_from = "u32")]
    Votes(u32): |n| n % 2 == 1 && n < 100, "expected an odd number below 100";

    /// How many attempts a test makes.
    #[serde(try_from = "u32")]
    Runs(u32): |n| (1..=10_000).contains(&n), "expected from 1 to 10000 runs";

    /// Above 0 and at most 1. At 0, a positive trigger could not fail.
    #[serde(try_from = "f64")]
    Share(f64): |n| n > 0.0 && n <= 1.0, "expected a number above 0 and at most 1";

    #[serde(try_from = "f64")]
    Dollars(f64): |n| n >= 0.0, "expected an amount from 0 up";

    #[serde(try_from = "f64")]
    Similarity(f64): |n| (-1.0..=1.0).contains(&n), "expected a number from -1 to 1";
}

impl From<Runs> for u32 {
    fn from(runs: Runs) -> Self {
        runs.0
    }
}

/// What a million tokens of each kind cost.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Price {
    pub input: Dollars,
    pub output: Dollars,
    pub cache_read: Option<Dollars>,
    pub cache_write: Option<Dollars>,
}

/// HomeClaw's rules have further keys, for what a match does to its prompt.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ForceInclude {
    #[serde(default)]
    patterns: Vec<String>,
    pattern: Option<String>,
    #[serde(default)]
    pub folders: Vec<String>,
}

impl ForceInclude {
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().chain(&self.pattern).map(String::as_str)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tools {
    /// Empty allows every script.
    pub run_skill_allowlist: Vec<String>,
}

/// A Forge dataset that does not lie among its skill's evals.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Dataset {
    pub cases: PathBuf,
    pub criteria: PathBuf,
    /// By default, the one that the criteria name.
    pub skill: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "Vec<String>"))]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Globs {
    pub set: GlobSet,
    /// Whether the patterns are ours, and not the user's.
    pub is_default: bool,
}

impl Globs {
    pub(super) fn new(patterns: &[&str]) -> Self {
        let patterns = Vec::from_iter(patterns.iter().map(|&p| p.to_owned()));
        Self { is_default: true, ..Self::try_from(patterns).expect("valid globs") }
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            set.add(GlobBuilder::new(&pattern).literal_separator(true).build()?);
        }
        set.build().map(|set| Self { set, is_default: false })
    }
}

/// Patterns and their replacements, in the order written.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(with = "serde_json::Map<String, serde_json::Value>")
)]
#[serde(try_from = "Map<String, Value>")]
pub(crate) struct Redactions(Vec<(Regex, String)>);

impl Redactions {
    pub fn apply(&self, text: String) -> String {
        self.0
            .iter()
            .fold(text, |text, (pattern, with)| pattern.replace_all(&text, with).into_owned())
    }
}

impl TryFrom<Map<String, Value>> for Redactions {
    type Error = String;

    fn try_from(map: Map<String, Value>) -> Result<Self, String> {
        let redaction = |(pattern, with): (String, Value)| match with {
            Value::String(with) => Ok((Regex::new(&pattern).map_err(|e| e.to_string())?, with)),
            _ => Err(format!("put the replacement for `{pattern}` in quotes")),
        };
        map.into_iter().map(redaction).collect::<Result<_, _>>().map(Self)
    }
}

/// Settings that are laid over the project's. An agent's name alone stands for `agent: <name>`.
#[derive(Clone, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct MatrixEntry(
    #[cfg_attr(test, schemars(with = "serde_json::Value"))] pub Map<String, Value>,
);

impl<'de> Deserialize<'de> for MatrixEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Object(keys) => Ok(Self(keys)),
            agent @ Value::String(_) => Ok(Self(Map::from_iter([("agent".to_owned(), agent)]))),
            _ => Err(de::Error::custom(
                "an entry is an agent's name, or settings such as `{agent: claude, model: haiku}`",
            )),
        }
    }
}
