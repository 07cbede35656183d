//! What differs between the agents that are programs.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use super::events::Events;
use super::session::Session;
use crate::attempt::SKILLS;
use crate::problem::{Problem, Result, list};
use crate::settings::{Environment, HostName, Project};
use crate::workspace::ModelApi;

type Configure = dyn Fn(&Session<'_>, &mut Invocation) -> Result<()> + Send + Sync;

pub(super) struct Adapter {
    /// The agent's program: a name on `PATH`, or a path.
    pub program: PathBuf,
    /// The command that installs the agent.
    pub installation: Option<&'static str>,
    /// The variable with which the agent can log in from a fresh home, if it needs one.
    pub credentials: Result<Option<&'static str>>,
    /// The user's variables that the agent needs, as names or as prefixes with `*`.
    pub variables: Vec<String>,
    /// The files and folders of the user's home that the agent may read to log in.
    pub logins: Vec<&'static str>,
    /// The folder of the workspace in which the agent looks for skills.
    pub skills: String,
    /// The model APIs that the agent may call. Their keys are kept from the agent.
    pub apis: Vec<ModelApi>,
    /// Further hosts that the agent must be able to reach.
    pub hosts: Vec<HostName>,
    /// Prefixes of the paths that the agent's program itself writes in its home.
    pub home_paths: Vec<String>,
    pub reports_cost: bool,
    pub converses: bool,
    pub version: Version,
    /// Adds the agent's arguments, and the variables that isolate it.
    pub configure: Box<Configure>,
    pub events: Box<dyn Fn() -> Box<dyn Events> + Send + Sync>,
}

/// How an agent tells its version.
#[derive(PartialEq)]
pub(super) enum Version {
    /// The agent's events name the version, so a run need not ask with `--version`.
    InEvents,
    ByFlag,
    /// The version is not asked for, since an unknown program might take `--version` for a prompt.
    Untold,
}

/// How to start the program for one user turn.
#[derive(Default)]
pub(super) struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// By default the user's message, since no text on stdin can be taken for an option.
    pub stdin: String,
    /// Files that the program must be able to read, wherever they are.
    pub needs: Vec<PathBuf>,
    /// The file in which the program leaves its events, if it does not print them.
    pub event_file: Option<PathBuf>,
}

impl Adapter {
    pub fn new<E: Events + 'static>(
        program: impl Into<PathBuf>,
        configure: impl Fn(&Session<'_>, &mut Invocation) -> Result<()> + Send + Sync + 'static,
        events: impl Fn() -> E + Send + Sync + 'static,
    ) -> Self {
        Self {
            program: program.into(),
            installation: None,
            credentials: Ok(None),
            variables: Vec::new(),
            logins: Vec::new(),
            skills: SKILLS.to_owned(),
            apis: Vec::new(),
            hosts: Vec::new(),
            home_paths: Vec::new(),
            reports_cost: true,
            converses: true,
            version: Version::ByFlag,
            configure: Box::new(configure),
            events: Box::new(move || Box::new(events())),
        }
    }
}

impl Invocation {
    pub fn pass(&mut self, words: &[&str]) {
        self.arguments.extend(owned(words));
    }

    pub fn set(&mut self, variable: &str, value: impl Display) {
        self.variables.insert(variable.to_owned(), value.to_string());
    }

    /// Lets the agent find `files` of the user's home, which its fresh home would hide.
    pub fn point_to(&mut self, files: &[HomeFile], environment: &Environment) {
        let Some(home) = environment.home() else { return };
        for (name, file) in files.iter().filter(|(_, file)| home.join(file).exists()) {
            self.variables.entry((*name).into()).or_insert(home.join(file).display().to_string());
        }
    }

    /// Lets the agent read a `folder` of the user's home at the same place in its fresh home. The
    /// folder is linked, so that no secret is copied.
    pub fn link_to(&mut self, folder: &str, session: &Session<'_>) -> Result<()> {
        let real = session.project.environment.home().map(|home| home.join(folder));
        let (Some(real), link) =
            (real.filter(|real| real.is_dir()), session.workspace.home.join(folder))
        else {
            return Ok(());
        };
        #[cfg(unix)]
        if session.turn.earlier.is_none() && !link.exists() {
            use crate::problem::OrProblem;

            std::fs::create_dir_all(link.with_file_name(""))
                .and_then(|()| std::os::unix::fs::symlink(&real, &link))
                .or_cannot("create", &link)?;
        }
        self.needs.extend([real, link]);
        Ok(())
    }
}

pub(super) fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

/// The first of `variables` that is set.
pub(super) fn first_set(
    variables: &[&'static str],
    agent: &str,
    project: &Project,
) -> Result<Option<&'static str>> {
    let missing = || {
        let why = "tests run in a fresh `HOME`, which hides a login";
        Problem::new(format!("{agent} has no credentials: {why}"))
            .note(format!("export one of {}", list(variables)))
    };
    let found = variables.iter().find(|name| project.environment.has(name));
    Ok(Some(found.ok_or_else(missing)?))
}

/// A file of credentials in the real home, and the variable that can point to it.
pub(super) type HomeFile = (&'static str, &'static str);

pub(super) const GOOGLE_CREDENTIALS: HomeFile =
    ("GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud/application_default_credentials.json");
