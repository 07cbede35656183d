//! A flag for each setting.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::settings::{Flags, KEYS};

pub(super) struct SettingFlags(pub Flags);

impl SettingFlags {
    /// The flags again, for a command that repeats a part of this run.
    pub fn words(&self) -> Vec<String> {
        let word =
            |(key, value): &(&str, String)| [format!("--{}", key.replace('_', "-")), value.clone()];
        let joined = |flag @ (key, _): &(&str, String)| match KEYS
            .iter()
            .any(|k| k.name == *key && k.is_switch)
        {
            true => vec![word(flag).join("=")],
            false => word(flag).into(),
        };
        self.0.iter().flat_map(joined).collect()
    }
}

impl Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(KEYS.iter().map(|key| {
            let flag = Arg::new(key.name)
                .long(key.name.replace('_', "-"))
                .help(key.help)
                .help_heading("Settings (also SKILLTEST_* variables, and keys in skilltest.yaml)")
                .hide_short_help(key.name.starts_with("max_"))
                .action(ArgAction::Set)
                .value_name("VALUE")
                .global(true);
            if key.is_switch {
                flag.num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value("true")
                    .value_name("BOOL")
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
        Ok(Self(
            KEYS.iter()
                .filter_map(|key| Some((key.name, matches.get_one::<String>(key.name)?.clone())))
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
