//! A flag for each setting.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use json::Value;

use crate::settings::{Flags, KEYS};

pub(super) struct SettingFlags(pub Flags);

/// Forge's `--repos a b` takes several words. Other lists take one, so that a path can follow.
const REPOS: &str = "repos";

/// It may be repeated, like `--filter`.
const TAG: &str = "tag";

/// The settings that `-h` shows.
const COMMON: &[&str] = &[
    "agent",
    "model",
    "matrix",
    "judge_model",
    "workers",
    "timeout",
    "runs",
    "baseline",
    "recordings",
    "budget_usd",
    "sandbox",
    "output",
];

impl Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(KEYS.iter().map(|key| {
            let flag = Arg::new(key.name)
                .long(key.name.replace('_', "-"))
                .help(key.help)
                .help_heading("Settings (also SKILLTEST_* variables, and keys in skilltest.yaml)")
                .hide_short_help(!COMMON.contains(&key.name))
                .action(ArgAction::Set)
                .value_name("VALUE")
                .global(true);
            if key.is_switch {
                let switch = flag.num_args(0..=1).require_equals(true);
                switch.default_missing_value("true").value_name("BOOL")
            } else if key.name == "adapter" {
                flag.alias("harness")
            } else if key.name == TAG {
                flag.action(ArgAction::Append)
            } else if key.name == REPOS {
                flag.num_args(1..)
            } else {
                flag
            }
        }))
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
