//! A flag for each setting.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use json::Value;

use crate::settings::{Flags, KEYS, Key};

pub(super) struct SettingFlags(pub Flags);

/// Forge's `--repos a b` takes several words. Other lists take one, so that a path can follow.
const REPOS: &str = "repos";

/// `--tag` may be repeated, like `--filter`.
const TAG: &str = "tag";

/// The settings that a command uses, each by its name or by the name of its whole part. Every command
/// accepts them all, and its help shows only these.
struct UsedSettings {
    command: &'static str,
    /// The settings that `-h` shows too, and not only `--help`.
    common: &'static str,
    others: &'static [&'static str],
}

const SEARCHING: &str = "skills evals reading datasets homeclaw_config skills_dir skills_test_dir";
const JUDGING: &str = "judging budget provider prices";
const ATTEMPTING: &str = "adapter agent model allowed_tools write_config max_turns preload_skill max_kept_bytes \
    api staging processes workers timeout runs recordings output snapshot_dir";
const THRESHOLDS: &str = "trigger_threshold min_pass_rate min_score";

const USED: &[UsedSettings] = &[
    UsedSettings {
        command: "run",
        common: "agent model matrix judge_model workers timeout runs baseline fail_on recordings budget_usd tag output",
        others: &[
            "agents api judging run budget snapshot discovery reading linting staging processes selection embedding forge tracking",
        ],
    },
    UsedSettings { command: "list", common: "tag", others: &[SEARCHING, "matrix lint shard"] },
    UsedSettings {
        command: "draft",
        common: "agent model judge_model budget_usd",
        others: &[SEARCHING, JUDGING, ATTEMPTING],
    },
    UsedSettings {
        command: "diff",
        common: "fail_on tag",
        others: &[SEARCHING, THRESHOLDS, "matrix runs snapshot_dir"],
    },
    UsedSettings {
        command: "history",
        common: "tag",
        others: &[SEARCHING, THRESHOLDS, "snapshot_dir"],
    },
    UsedSettings { command: "review", common: "", others: &["snapshot_dir"] },
    UsedSettings { command: "overrule", common: "", others: &[SEARCHING, JUDGING, "snapshot_dir"] },
    UsedSettings {
        command: "eval",
        common: "judge_model recordings output",
        others: &[SEARCHING, JUDGING, THRESHOLDS, "workers snapshot tracking"],
    },
    UsedSettings { command: "report", common: "output fail_on_regression min_gain", others: &[] },
    UsedSettings {
        command: "mutate",
        common: "agent model workers budget_usd",
        others: &[SEARCHING, JUDGING, ATTEMPTING, THRESHOLDS],
    },
    UsedSettings {
        command: "tune",
        common: "agent model judge_model budget_usd",
        others: &[SEARCHING, JUDGING, ATTEMPTING, "trigger_threshold max_negative_turns"],
    },
    UsedSettings {
        command: "retrieve",
        common: "homeclaw_config embedding_model embedding_url",
        others: &["skills selection embedding"],
    },
    UsedSettings {
        command: "accept",
        common: "",
        others: &["skills evals matrix baseline snapshot_dir"],
    },
    UsedSettings { command: "import", common: "", others: &["skills evals matrix snapshot_dir"] },
    UsedSettings { command: "prune", common: "", others: &["evals snapshot_dir"] },
    UsedSettings { command: "upload", common: "tracking", others: &["trust"] },
    UsedSettings { command: "init", common: "agent model", others: &[] },
    UsedSettings {
        command: "doctor",
        common: "agent model judge judge_model",
        others: &[JUDGING, "adapter matrix skills sandbox network trust python recordings"],
    },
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

fn is_among(key: &Key, names: &str) -> bool {
    names.split_whitespace().any(|name| name == key.name || name == key.part)
}

/// Each key's flag. `-h` shows the `common` ones, and `--help` the `others` too.
fn flags(common: &'static str, others: &'static [&str]) -> impl Iterator<Item = Arg> {
    let keys = HEADINGS.iter().flat_map(|(heading, parts)| {
        KEYS.iter().filter(|key| parts.contains(&key.part)).map(move |key| (heading, key))
    });
    keys.map(move |(heading, key)| {
        let flag = Arg::new(key.name)
            .long(key.name.replace('_', "-"))
            .help(key.help)
            .help_heading(*heading)
            .hide_short_help(!is_among(key, common))
            .hide(!is_among(key, common) && !others.iter().any(|names| is_among(key, names)))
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
    /// Gives each subcommand its own flags for the settings that it uses, which replace the global ones in its help.
    pub fn shown_by_subcommand(command: Command) -> Command {
        USED.iter().fold(command, |command, used| {
            command.mut_subcommand(used.command, |subcommand| {
                subcommand.args(flags(used.common, used.others))
            })
        })
    }
}

impl Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(flags("", &[]))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_in_the_table_is_a_setting_or_a_part() {
        let lists = USED.iter().flat_map(|used| used.others.iter().chain([&used.common]));
        for name in lists.flat_map(|names| names.split_whitespace()) {
            assert!(KEYS.iter().any(|key| is_among(key, name)), "`{name}`");
        }
    }
}
