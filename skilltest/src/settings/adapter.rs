//! How to run an agent that skilltest does not know. BMad's adapter and harness files work too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use json::Value;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::environment::Environment;
use super::network::HostName;
use super::portable::is_credential_name;
use super::project::Project;
use super::secrets::{secrets_in_login, secrets_in_variables};
use crate::document::read_text;
use crate::files::{InnerPath, digest};
use crate::mask::Secret;
use crate::problem::{Location, Problem, Result, nearest};

#[derive(Clone, Debug)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(untagged))]
pub(crate) enum AdapterSource {
    File(PathBuf),
    Inline(Box<CommandAdapter>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CommandAdapter {
    pub name: Option<String>,
    /// The program and its arguments.
    command: Vec<String>,
    /// BMad's older word for `command`, which also promises events.
    invocation: Vec<String>,
    /// The command for a conversation's later turns.
    pub resume: Vec<String>,
    pub skill_dir: Option<String>,
    transcript: Option<TranscriptSpec>,
    pub load_signal: LoadSignal,
    auth_env: Option<String>,
    env_passthrough: Vec<String>,
    /// An empty value passes the user's own on.
    pub env: BTreeMap<String, String>,
    /// Paths to copy from the real home into the fresh one.
    home_files: Vec<String>,
    /// A hash of the project's scripts that the command names, since they are part of the agent.
    #[serde(skip)]
    #[cfg_attr(test, schemars(skip))]
    scripts: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct TranscriptSpec {
    format: Option<Format>,
    path: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Format {
    /// Events if it prints any that we know, and else text.
    Auto,
    StdoutJsonl,
    File,
    Text,
}

/// The agent's names for the tools that load a skill.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LoadSignal {
    pub skill_tool: Option<String>,
    pub read_tool: Option<String>,
}

impl CommandAdapter {
    pub const PROMPT: [&str; 2] = ["{prompt}", "{query}"];

    pub fn has_prompt(word: &str) -> bool {
        Self::PROMPT.iter().any(|mark| word.contains(mark))
    }

    /// The program and its arguments. Never empty.
    pub fn command(&self) -> &[String] {
        if self.command.is_empty() { &self.invocation } else { &self.command }
    }

    pub fn format(&self) -> Format {
        let usual = if self.command.is_empty() { Format::StdoutJsonl } else { Format::Auto };
        self.transcript.as_ref().and_then(|output| output.format).unwrap_or(usual)
    }

    /// The file in the workspace that holds the agent's events, if it does not print them.
    pub fn event_file(&self) -> Option<&str> {
        let path = self.transcript.as_ref()?.path.as_deref().unwrap_or("transcript.jsonl");
        (self.format() == Format::File).then_some(path)
    }

    /// The names of the user's variables that are passed on to the agent.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let forwarded = self.env.iter().filter(|(_, value)| value.is_empty()).map(|(name, _)| name);
        self.auth_env.iter().chain(&self.env_passthrough).chain(forwarded).map(String::as_str)
    }

    /// The hosts of the URLs in `env`, which the agent must be able to reach.
    pub fn hosts(&self) -> impl Iterator<Item = HostName> {
        self.env.values().filter_map(|value| HostName::in_url(value))
    }

    /// A hash of all that affects the agent, except credentials: a machine that only replays has none.
    pub fn digest(&self) -> String {
        let mut shared = self.clone();
        for (name, value) in &mut shared.env {
            if is_credential_name(name) && value.len() >= 8 {
                *value = format!("[{name}]");
            }
        }
        digest(json::json!([shared, self.scripts]).to_string())
    }

    /// The secrets in the variables and the logins that the agent gets.
    pub(super) fn secrets(&self, environment: &Environment) -> Vec<Secret> {
        let own = Environment::from_iter(&self.env);
        let mut secrets = secrets_in_variables(self.variables(), environment);
        secrets.extend(secrets_in_variables(["*"], &own));
        secrets.extend(self.logins(environment).flat_map(|path| secrets_in_login(&path)));
        secrets
    }

    /// Where the `home_files` are in the user's home.
    pub fn logins(&self, environment: &Environment) -> impl Iterator<Item = PathBuf> {
        let home = environment.home();
        self.home_paths().filter_map(move |path| Some(home?.join(path)))
    }

    /// The `home_files`, as paths from a home.
    pub fn home_paths(&self) -> impl Iterator<Item = &str> {
        self.home_files.iter().map(|path| path.trim_start_matches("~/"))
    }

    fn read(value: &Value) -> Result<Self, String> {
        let mut value = value.clone();
        if let Some(keys) = value.as_object_mut() {
            // Unknown keys are notes, as in a suite. A likely typo is kept, so that it is reported.
            let defaults = json::json!(Self::default());
            let ours = defaults.as_object().expect("a struct is a JSON object");
            let is_ours = |key: &str| nearest(key, ours.keys().map(String::as_str)).is_some();
            keys.retain(|key, value| {
                !key.starts_with(['_', '$']) && !value.is_null() && is_ours(key)
            });
        }
        let mut adapter = Self::deserialize(value).map_err(|error| error.to_string())?;
        if adapter.command.is_empty() == adapter.invocation.is_empty() {
            return Err("give it one `command`: a list of the program and its arguments".to_owned());
        }
        if [adapter.command(), &adapter.resume].into_iter().any(runs_the_prompt) {
            return Err("the prompt would be run as code; pass `{prompt}` as an argument of its \
                        own, or leave it out to get it on stdin"
                .to_owned());
        }
        let home_files = adapter.home_files.iter().map(|file| file.trim_start_matches("~/"));
        for path in home_files.chain(adapter.skill_dir.as_deref()).chain(adapter.event_file()) {
            InnerPath::parse(path).map_err(|problem| problem.message)?;
        }
        adapter.skill_dir =
            adapter.skill_dir.and_then(|folder| Some(InnerPath::parse(&folder).ok()?.to_string()));
        Ok(adapter)
    }
}

/// Whether the prompt is part of the program's name, or of a script for a shell.
fn runs_the_prompt(command: &[String]) -> bool {
    const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "fish", "cmd", "powershell", "pwsh"];
    let is_shell = |word: &String| {
        Path::new(word).file_stem().is_some_and(|name| SHELLS.iter().any(|shell| name == *shell))
    };
    let is_script_flag = |word: &str| {
        let word = word.to_lowercase();
        ["/c", "-command"].contains(&&*word)
            || (word.starts_with('-') && word.len() < 5 && word.ends_with('c'))
    };
    let from_shell = &command[command.iter().position(is_shell).unwrap_or(command.len())..];
    let runs = |pair: &[String]| is_script_flag(&pair[0]) && CommandAdapter::has_prompt(&pair[1]);
    command.first().is_some_and(|program| CommandAdapter::has_prompt(program))
        || from_shell.windows(2).any(runs)
}

impl<'de> Deserialize<'de> for AdapterSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            // Text that starts with `{` is no path, but a mapping from a flag or a variable.
            Value::String(path) if !path.starts_with('{') => Ok(Self::File(path.into())),
            value => CommandAdapter::read(&value)
                .map(|adapter| Self::Inline(adapter.into()))
                .map_err(de::Error::custom),
        }
    }
}

impl AdapterSource {
    pub(super) fn file(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::File(path) => Some(path),
            Self::Inline(_) => None,
        }
    }

    pub(super) fn load(self, project: &Project) -> Result<CommandAdapter> {
        let adapter = match self {
            Self::Inline(adapter) => *adapter,
            Self::File(file) => CommandAdapter::read(project.read(&file)?.root().value)
                .map_err(|error| Problem::new(format!("this is no adapter: {error}")))
                .map_err(|problem| problem.at(Location::file(project.show(&file))))?,
        };
        let words = adapter.command().iter().chain(&adapter.resume);
        let scripts = words
            .filter_map(|word| InnerPath::parse(word.trim_start_matches("{root}/")).ok())
            .filter_map(|path| read_text(&path.under(&project.root), "", 1 << 20).ok());
        Ok(CommandAdapter { scripts: digest(scripts.collect::<String>()), ..adapter })
    }
}

#[cfg(test)]
mod tests {
    use json::json;

    use super::*;

    #[test]
    fn the_prompt_never_reaches_a_shell_as_code() {
        for (command, is_refused) in [
            (json!(["acme", "--ask={prompt}"]), false),
            (json!(["acme", "-c", "{prompt}"]), false),
            (json!(["sh", "-c", "acme \"$1\"", "sh", "{prompt}"]), false),
            (json!(["env", "/bin/bash", "-lc", "acme '{query}'"]), true),
            (json!(["cmd.exe", "/C", "acme {prompt}"]), true),
            (json!(["{prompt}"]), true),
            (json!([]), true),
        ] {
            let adapter = CommandAdapter::read(&json!({"command": command}));
            assert_eq!(adapter.is_err(), is_refused, "{command}");
        }
    }
}
