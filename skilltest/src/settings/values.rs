//! The types of settings. Each refuses a wrong value while it is read.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value};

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

choice!(AgentName {
    Claude = "claude",
    Codex = "codex",
    OpenCode = "opencode",
    Gemini = "gemini",
    Builtin = "builtin",
    DeepAgents = "deepagents",
    Command = "command",
});

impl AgentName {
    /// For the command and for new projects. Under Cargo there is none, so nothing is spent unasked.
    pub const DEFAULT: Self = Self::Claude;
}

choice!(SandboxMode { Auto = "auto", Required = "required", Off = "off" });
choice!(Provider { Anthropic = "anthropic", Vertex = "vertex", OpenAi = "openai" });
choice!(JudgeName { Api = "api", Agent = "agent" });
choice!(RecordingMode { Auto = "auto", Replay = "replay", Refresh = "refresh", Off = "off" });
choice!(LintMode { On = "on", Strict = "strict", Off = "off" });

/// What the skill is compared with.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(from = "String")]
pub(crate) enum Baseline {
    None,
    Without,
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
            _ => Self::Revision(text),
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

    /// It may start like nextest's `--partition`, so that one value serves both.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts = text.rsplit(':').next().and_then(|fraction| fraction.split_once('/'));
        let shard = parts.and_then(|(number, of)| {
            Some(Self { number: number.parse().ok()?, of: of.parse().ok()? })
        });
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.number))
            .ok_or("expected a part and their number, such as `2/3`")
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.number, shard.of)
    }
}

/// Odd, so that there is no tie.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "u32")]
pub(crate) struct Votes(pub u32);

impl TryFrom<u32> for Votes {
    type Error = &'static str;

    fn try_from(votes: u32) -> Result<Self, Self::Error> {
        if votes % 2 == 1 && votes < 100 {
            Ok(Self(votes))
        } else {
            Err("expected an odd number below 100")
        }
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

/// How many attempts a test makes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "u32")]
pub(crate) struct Runs(u32);

impl TryFrom<u32> for Runs {
    type Error = &'static str;

    fn try_from(runs: u32) -> Result<Self, Self::Error> {
        if (1..=10_000).contains(&runs) {
            Ok(Self(runs))
        } else {
            Err("expected from 1 to 10000 runs")
        }
    }
}

impl From<Runs> for u32 {
    fn from(runs: Runs) -> Self {
        runs.0
    }
}

/// Above 0 and at most 1. At 0, a positive trigger could not fail.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub(crate) struct Share(pub f64);

impl Share {
    pub fn new(share: f64) -> Option<Self> {
        (share > 0.0 && share <= 1.0).then_some(Self(share))
    }
}

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(share: f64) -> Result<Self, Self::Error> {
        Self::new(share).ok_or("expected a number above 0 and at most 1")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub(crate) struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        if dollars >= 0.0 { Ok(Self(dollars)) } else { Err("expected an amount from 0 up") }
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

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub(crate) struct Similarity(pub f64);

impl TryFrom<f64> for Similarity {
    type Error = &'static str;

    fn try_from(similarity: f64) -> Result<Self, Self::Error> {
        if (-1.0..=1.0).contains(&similarity) {
            Ok(Self(similarity))
        } else {
            Err("expected a number from -1 to 1")
        }
    }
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
pub(crate) struct Globs(pub GlobSet);

impl Globs {
    pub(super) fn new(patterns: &[&str]) -> Self {
        Self::try_from(Vec::from_iter(patterns.iter().map(|&p| p.to_owned()))).expect("valid globs")
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            set.add(GlobBuilder::new(&pattern).literal_separator(true).build()?);
        }
        set.build().map(Self)
    }
}

/// Patterns and their replacements, in the order written.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "Map<String, Value>"))]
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
pub(crate) struct MatrixEntry(#[cfg_attr(test, schemars(with = "Value"))] pub Map<String, Value>);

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
