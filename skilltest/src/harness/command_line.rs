//! The arguments of a test binary, as libtest takes them. libtest-mimic takes fewer.

use clap::{ArgAction, CommandFactory, FromArgMatches};
use libtest_mimic::{Arguments, Trial};

pub(super) struct CommandLine {
    pub arguments: Arguments,
    /// A test runs if it matches any.
    pub filters: Vec<String>,
}

impl CommandLine {
    pub fn of_process() -> Self {
        let command = Arguments::command()
            .mut_arg("filter", |filter| filter.action(ArgAction::Append))
            .mut_arg("nocapture", |flag| flag.alias("no-capture"));
        let matches = command.get_matches();
        let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        Self {
            arguments,
            filters: matches.get_many("filter").into_iter().flatten().cloned().collect(),
        }
    }

    /// The name of the one test that is asked for, if that is so.
    pub fn exact(&self) -> Option<&str> {
        self.arguments.filter.as_deref().filter(|_| self.arguments.exact && self.filters.len() == 1)
    }

    /// Turns several filters into what libtest-mimic can do: skipping each other test by its name.
    pub fn narrow(&self, arguments: &mut Arguments, trials: &[Trial]) {
        if self.filters.len() < 2 {
            return;
        }
        let matches = |name: &str, texts: &[String]| {
            texts
                .iter()
                .any(|text| if self.arguments.exact { name == text } else { name.contains(text) })
        };
        let is_left_out =
            |name: &&str| !matches(name, &self.filters) || matches(name, &self.arguments.skip);
        arguments.skip =
            trials.iter().map(Trial::name).filter(is_left_out).map(str::to_owned).collect();
        (arguments.filter, arguments.exact) = (None, true);
    }
}
