//! What differs between the agents that are programs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::events::Events;
use super::session::Session;
use crate::attempt::SKILLS;
use crate::problem::{Problem, Result, list};
use crate::settings::{Environment, Project, Settings};

pub(super) trait Adapter: Send + Sync {
    /// A name on `PATH`, or a path.
    fn program(&self, settings: &Settings) -> PathBuf;
    /// The command that installs it.
    fn installation(&self) -> Option<&'static str>;
    /// The variable with which it can log in from a fresh home, if it needs one.
    fn credentials(&self, settings: &Settings) -> Result<Option<&'static str>>;
    /// The user's variables that it needs, as names or prefixes with `*`.
    fn variables(&self, environment: &Environment) -> Vec<&str>;
    /// Adds to `variables` what isolates it.
    fn configure(
        &self,
        session: &Session<'_>,
        variables: &mut BTreeMap<String, String>,
    ) -> Result<Invocation>;
    fn events(&self) -> Box<dyn Events + '_>;

    /// The folder of the workspace in which it looks for skills.
    fn skills(&self) -> &str {
        SKILLS
    }

    fn reports_cost(&self) -> bool {
        true
    }

    fn converses(&self) -> bool {
        true
    }

    fn version(&self) -> Version {
        Version::ByFlag
    }
}

/// How an agent tells its version.
#[derive(PartialEq)]
pub(super) enum Version {
    /// And by `--version`, which a run then need not start.
    InEvents,
    ByFlag,
    /// An unknown program might take `--version` for a prompt.
    Untold,
}

#[derive(Default)]
pub(super) struct Invocation {
    pub arguments: Vec<String>,
    pub stdin: String,
    /// In place of the adapter's usual one.
    pub program: Option<PathBuf>,
    /// Files that it must be able to read, wherever they are.
    pub needs: Vec<PathBuf>,
    /// Where it leaves its events, if it does not print them.
    pub event_file: Option<PathBuf>,
}

impl Invocation {
    /// With the user's message on stdin, where no text can be taken for an option.
    pub fn of(session: &Session<'_>) -> Self {
        Self { stdin: session.turn.message.to_owned(), ..Self::default() }
    }

    pub fn pass(&mut self, words: &[&str]) {
        self.arguments.extend(words.iter().map(|&word| word.to_owned()));
    }
}

/// The first of `variables` that is set.
pub(super) fn first_set(
    variables: &[&'static str],
    agent: &str,
    project: &Project,
) -> Result<Option<&'static str>> {
    let missing = || {
        Problem::new(format!(
            "{agent} has no credentials: tests run in a fresh `HOME`, which hides a login"
        ))
        .note(format!("export one of {}", list(variables)))
    };
    variables
        .iter()
        .copied()
        .find(|name| project.environment.has(name))
        .map(Some)
        .ok_or_else(missing)
}

/// A file of credentials in the real home, and the variable that can point to it.
pub(super) type HomeFile = (&'static str, &'static str);

pub(super) const GOOGLE_CREDENTIALS: HomeFile =
    ("GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud/application_default_credentials.json");

/// Lets an agent find `files`, which its fresh home would hide.
pub(super) fn point_to_home_files(
    files: &[HomeFile],
    project: &Project,
    variables: &mut BTreeMap<String, String>,
) {
    let home = project.environment.home();
    for (name, file) in files {
        if let Some(file) = home.map(|home| home.join(file)).filter(|file| file.exists()) {
            variables.entry((*name).into()).or_insert(file.display().to_string());
        }
    }
}
