//! A flag for each setting.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use json::Value;

use crate::settings::{Flags, KEYS};

pub(super) struct SettingFlags(pub Flags);

/// Forge's `--repos a b` takes several words. Other lists take one, so that a path can follow.
const REPOS: &str = "repos";

/// It may be repeated, like `--filter`.
const TAG: &str = "tag";

/// For each command, the settings that its `-h` shows. Every command takes them all.
const COMMON: &[(&str, &[&str])] = &[
    (
        "run",
        &[
            "agent",
            "model",
            "matrix",
            "judge_model",
            "workers",
            "timeout",
            "runs",
            "baseline",
            "fail_on",
            "recordings",
            "budget_usd",
            "tag",
            "output",
        ],
    ),
    ("list", &["tag"]),
    ("draft", &["agent", "model", "judge_model", "budget_usd"]),
    ("diff", &["fail_on", "tag"]),
    ("history", &["tag"]),
    ("eval", &["judge_model", "recordings", "output"]),
    ("report", &["output", "fail_on_regression", "min_gain"]),
    ("mutate", &["agent", "model", "workers", "budget_usd"]),
    ("tune", &["agent", "model", "judge_model", "budget_usd"]),
    ("retrieve", &["homeclaw_config", "embedding_model", "embedding_url"]),
    ("upload", &["mlflow", "mlflow_experiment"]),
    ("init", &["agent", "model"]),
    ("doctor", &["agent", "model", "judge", "judge_model"]),
];

/// The heading in `--help` for the parts of the settings, in order. Other tools' settings come last.
const HEADINGS: &[(&str, &[&str])] = &[
    ("Settings for the agent", &["agents", "api"]),
    ("Settings for the judge", &["judging"]),
    ("Settings for a run", &["run", "budget", "snapshot"]),
    ("Settings for suites", &["discovery", "reading", "linting"]),
    ("Settings for the workspace", &["staging", "processes"]),
    ("Settings for HomeClaw and retrieval", &["selection", "embedding"]),
    ("Settings for Forge", &["forge"]),
    ("Settings for MLflow", &["tracking"]),
];

/// Each key's flag, hidden from `-h` unless it is among the `common` ones.
fn flags(common: &[&str]) -> impl Iterator<Item = Arg> {
    let keys = HEADINGS.iter().flat_map(|(heading, parts)| {
        KEYS.iter().filter(|key| parts.contains(&key.part)).map(move |key| (heading, key))
    });
    keys.map(|(heading, key)| {
        let flag = Arg::new(key.name)
            .long(key.name.replace('_', "-"))
            .help(key.help)
            .help_heading(*heading)
            .hide_short_help(!common.contains(&key.name))
            .action(ArgAction::Set)
            .value_name("VALUE")
            .global(true);
        match key.name {
            _ if key.is_switch => flag
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true")
                .value_name("BOOL"),
            "adapter" => flag.alias("harness"),
            TAG => flag.action(ArgAction::Append),
            REPOS => flag.num_args(1..),
            _ => flag,
        }
    })
}

impl SettingFlags {
    /// A subcommand's own flag of a name takes the place of the global one in its help.
    pub fn shown_by_subcommand(command: Command) -> Command {
        COMMON.iter().fold(command, |command, (name, common)| {
            command.mut_subcommand(name, |subcommand| subcommand.args(flags(common)))
        })
    }
}

impl Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(flags(&[]))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let text = |name: &str| match name {
            REPOS => Some(Value::from_iter(matches.get_many::<String>(name)?.cloned()).to_string()),
            TAG => Some(Vec::from_iter(matches.get_many::<String>(name)?.cloned()).join(",")),
            _ => matches.get_one::<String>(name).cloned(),
        };
        Ok(Self(KEYS.iter().filter_map(|key| Some((key.name, text(key.name)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
