//! Runs an agent that is a program. What differs between such agents is an [`Adapter`].

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::{Runner, Session};
use crate::attempt::{Ending, Launch, Workspace};
use crate::problem::{Problem, Result, shorten};
use crate::settings::{Environment, Project};

/// How programs reach the network from behind a proxy.
const NETWORK: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

pub(super) trait Adapter: Sync {
    /// A name on `PATH`, or a path.
    fn program(&self, project: &Project) -> PathBuf;
    /// The command that installs it.
    fn installation(&self) -> &'static str;
    /// The variable with which it can log in from a fresh home.
    fn credentials(&self, project: &Project) -> Result<&'static str>;
    /// The user's variables that it needs, as names or prefixes with `*`.
    fn variables(&self, environment: &Environment) -> Vec<&'static str>;
    /// Adds to `variables` what isolates it.
    fn configure(
        &self,
        session: &Session<'_>,
        variables: &mut BTreeMap<String, String>,
    ) -> Result<Invocation>;
    fn events(&self) -> Box<dyn Events>;
}

pub(super) struct Invocation {
    pub arguments: Vec<String>,
    pub stdin: String,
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
    let home = project.environment.get("HOME").or(project.environment.get("USERPROFILE"));
    for (name, file) in files {
        if let Some(file) = home.map(|home| Path::new(home).join(file)).filter(|file| file.exists())
        {
            variables.entry((*name).into()).or_insert(file.display().to_string());
        }
    }
}

/// Turns one run's events into its transcript.
pub(super) trait Events {
    /// An error ends the attempt at once.
    fn read(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()>;
    /// Whether the events, now that there are no more, tell of an attempt that ran to its end.
    fn finish(&mut self) -> Result<()>;
}

pub(super) struct Cli {
    adapter: &'static dyn Adapter,
    program: PathBuf,
    credentials: &'static str,
}

impl Cli {
    pub fn find(adapter: &'static dyn Adapter, project: &Project) -> Result<Self> {
        let name = adapter.program(project);
        let program = project.find_program(&name).ok_or_else(|| {
            Problem::new(format!("`{}` is not on `PATH`", name.display()))
                .note(format!("install it with `{}`", adapter.installation()))
        })?;
        Ok(Self { adapter, program, credentials: adapter.credentials(project)? })
    }
    fn version(&self, project: &Project) -> Option<String> {
        let workspace = Workspace::new(project).ok()?;
        let launch = Launch {
            program: self.program.clone(),
            arguments: vec!["--version".to_owned()],
            environment: workspace.environment(project, []),
            folder: &workspace.root,
            stdin: "",
            timeout: Duration::from_secs(30),
            max_output_bytes: 1 << 20,
        };
        let mut version = None;
        let read = |line: &str| {
            version = Some(shorten(line, 60));
            ControlFlow::Break(())
        };
        launch.run(&workspace, &project.secrets, read).ok().and(version)
    }
}

impl Runner for Cli {
    fn describe(&self, project: &Project) -> String {
        let version = self.version(project).unwrap_or_else(|| "of unknown version".to_owned());
        format!("{version} at {}, with `{}`", self.program.display(), self.credentials)
    }
    fn run(&self, session: &mut Session<'_>) -> Result<()> {
        let Session { job, workspace, project, .. } = *session;
        let own = self.adapter.variables(&project.environment);
        let passed = project.settings.env_passthrough.iter().map(String::as_str);
        let mut environment =
            workspace.environment(project, passed.chain(own).chain(NETWORK.iter().copied()));
        let Invocation { arguments, stdin } = self.adapter.configure(session, &mut environment)?;
        let launch = Launch {
            program: self.program.clone(),
            arguments,
            environment,
            folder: &workspace.root,
            stdin: &stdin,
            timeout: job.timeout.0,
            max_output_bytes: project.settings.max_transcript_bytes,
        };

        let mut events = self.adapter.events();
        let mut result = Ok(());
        let mut stray = None;
        let ended = launch.run(workspace, &workspace.mask(project), |line| {
            result = session.log(line).and_then(|()| match serde_json::from_str(line) {
                Ok(event) => events.read(&event, session),
                Err(_) => {
                    stray = stray.take().or_else(|| {
                        Some(shorten(line.trim(), 300)).filter(|line| !line.is_empty())
                    });
                    Ok(())
                }
            });
            if result.is_err() || session.has_seen_enough() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;

        let program = self.program.file_name().unwrap_or_default().display();
        let result = result.and_then(|()| match ended.ending {
            Ending::Stopped => Ok(()),
            Ending::TimedOut => Err(session.timed_out()),
            Ending::TooMuchOutput => Err(Problem::new(format!(
                "the transcript grew past {} bytes",
                launch.max_output_bytes
            ))
            .note("raise `max_transcript_bytes` if that is intended")),
            Ending::Exited(status) => {
                session.transcript.status = Some(status);
                let exit = format!("`{program}` exited with status {status}");
                match events.finish() {
                    Err(problem) => Err(problem.note(exit)),
                    Ok(()) if status != 0 => Err(Problem::new(exit)),
                    Ok(()) => Ok(()),
                }
            }
        });
        let stderr = (!ended.stderr.is_empty()).then(|| format!("stderr: {}", ended.stderr));
        session.transcript.stderr = ended.stderr;
        result.map_err(|problem| {
            problem.notes(stray.map(|line| format!("stdout: {line}"))).notes(stderr)
        })
    }
}
