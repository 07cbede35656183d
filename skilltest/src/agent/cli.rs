//! Runs an agent that is a program. What differs between such agents is an [`Adapter`].

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use json::Value;

use super::adapter::{Adapter, Invocation, Version};
use super::driver::Driver;
use super::events::{Events, Line, parse_event};
use super::listing::ListingWatch;
use super::session::Session;
use crate::attempt::{Gap, Transcript};
use crate::document::read_text;
use crate::files::disk;
use crate::mask::{Maskable, Secret};
use crate::problem::{OrProblem, Problem, Result, shorten};
use crate::settings::{Settings, secrets_in_login, secrets_in_variables};
use crate::workspace::{Ending, Host, Launch, Layout, NETWORK, Workspace};

pub(super) struct Cli {
    adapter: Adapter,
    program: PathBuf,
    credentials: Option<&'static str>,
    model: String,
    host: Arc<Host>,
    /// The version from `--version`, for agents whose events do not name it.
    version: OnceLock<Option<String>>,
}

/// Passes a program's output on to its adapter, until there is a reason to stop.
struct Reader {
    events: Box<dyn Events>,
    result: Result<()>,
    /// The first line that was no event, which may be an error message.
    stray: Option<String>,
    /// Bytes read since the transcript was last abridged.
    unabridged_bytes: usize,
    /// How many steps there were when the latest event could not be read.
    steps_before_damage: Option<usize>,
}

impl Cli {
    pub fn find(
        adapter: Adapter,
        settings: &Settings,
        host: &Arc<Host>,
    ) -> Result<Box<dyn Driver>> {
        let name = &adapter.program;
        let program = settings.project.find_program(name).ok_or_else(|| {
            Problem::new(format!("`{}` is not on `PATH`", name.display()))
                .notes(adapter.installation.map(|command| format!("install it with `{command}`")))
        })?;
        let (credentials, model) =
            (adapter.credentials.clone()?, settings.agents.model.clone().unwrap_or_default());
        Ok(Box::new(Self {
            adapter,
            program,
            credentials,
            model,
            host: Arc::clone(host),
            version: OnceLock::new(),
        }))
    }

    /// Takes the model's keys out of `variables`, and lets the agent reach the hosts that it is set up for.
    fn connect(
        &self,
        variables: &mut BTreeMap<String, String>,
        workspace: &Workspace,
    ) -> Result<()> {
        let (network, adapter) = (workspace.network()?, &self.adapter);
        adapter.apis.iter().try_for_each(|api| network.relay(*api, variables))?;
        adapter.hosts.iter().try_for_each(|host| network.allow(host))?;
        let users = adapter
            .variables
            .iter()
            .flat_map(|names| self.host.project.environment.matching(names));
        network.allow_hosts_in(
            users.filter(|(name, value)| variables.get(*name).is_some_and(|own| own == value)),
        )
    }

    fn launch(&self, session: &mut Session<'_>) -> Result<()> {
        let Session { workspace, turn, .. } = *session;
        let own = Vec::from_iter(self.adapter.variables.iter().map(String::as_str));
        let mut invocation = Invocation {
            program: self.program.clone(),
            variables: workspace.environment(&[&own, NETWORK].concat()),
            stdin: turn.message.to_owned(),
            ..Invocation::default()
        };
        self.connect(&mut invocation.variables, workspace)?;
        workspace.expect_in_home(self.adapter.home_paths.iter().cloned());
        (self.adapter.configure)(session, &mut invocation)?;
        let Invocation { program, arguments, variables, stdin, needs, event_file } = invocation;
        let timeout = turn.deadline.saturating_duration_since(Instant::now());
        let launch = Launch {
            environment: variables,
            stdin: &stdin,
            needs: &needs,
            ..Launch::new(program, arguments, workspace, timeout)
        };

        let mut reader = Reader {
            events: (self.adapter.events)(),
            result: Ok(()),
            stray: None,
            unabridged_bytes: 0,
            steps_before_damage: None,
        };
        let waited = Cell::default();
        let ended = launch.run_with_extension(workspace, &waited, |line| {
            if event_file.is_some() {
                return ControlFlow::Continue(());
            }
            let flow = reader.read(line, session);
            waited.set(session.bill.waited);
            flow
        })?;
        let program = launch.program.file_name().unwrap_or_default().display();
        let limit = self.host.settings.max_transcript_bytes;
        let mut conclude = || match ended.ending {
            Ending::Stopped => reader.result.clone(),
            Ending::TimedOut => Err(session.timed_out()),
            Ending::TooMuchOutput => {
                Err(Problem::new(format!("the transcript grew past {limit} bytes"))
                    .note("raise `max_transcript_bytes` if that is intended"))
            }
            Ending::Exited(status) => {
                session.transcript.status = Some(status);
                let exit = format!("`{program}` exited with status {status}");
                let read =
                    event_file.as_ref().map_or(Ok(()), |file| reader.read_file(file, session));
                match read.and_then(|()| reader.finish(session)) {
                    Err(problem) => Err(problem.note(exit)),
                    Ok(()) if status != 0 => Err(Problem::new(exit)),
                    Ok(()) => Ok(()),
                }
            }
        };
        let result = conclude().and_then(|()| session.check_stderr(&ended.long_stderr));

        let stderr = (!ended.stderr.is_empty()).then(|| format!("stderr: {}", ended.stderr));
        session.transcript.stderr = ended.stderr;
        result.map_err(|problem| {
            problem
                .notes(workspace.network().ok().and_then(|network| network.relay_failure()))
                .notes(reader.stray.map(|line| format!("stdout: {line}")))
                .notes(stderr)
        })
    }
}

impl Driver for Cli {
    fn describe(&self) -> String {
        let version = self.version().unwrap_or_else(|| "of unknown version".to_owned());
        let credentials = self.credentials.map_or(String::new(), |name| format!(", with `{name}`"));
        format!("{version} at {}{credentials}", self.program.display())
    }

    fn secrets(&self) -> Vec<Secret> {
        let environment = &self.host.project.environment;
        let in_home = |path| Some(environment.home()?.join(path));
        let logins = self.adapter.logins.iter().filter_map(in_home);
        let variables = self.adapter.variables.iter().map(String::as_str);
        let mut secrets = secrets_in_variables(variables, environment);
        secrets.extend(logins.flat_map(|path| secrets_in_login(&path)));
        secrets
    }

    fn priced_model(&self) -> Option<&str> {
        (!self.adapter.reports_cost).then_some(&self.model)
    }

    fn program(&self) -> Option<&Path> {
        Some(&self.program)
    }

    fn version(&self) -> Option<String> {
        if self.adapter.version == Version::Untold {
            return None;
        }
        let ask = || {
            let workspace = Workspace::new(&self.host).ok()?;
            let launch = Launch::new(
                self.program.clone(),
                vec!["--version".to_owned()],
                &workspace,
                Duration::from_secs(30),
            );
            let mut version = None;
            let read = |line: &str| {
                let is_number = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit());
                version = line
                    .split_whitespace()
                    .find(is_number)
                    .map(|word| shorten(word.trim_end_matches('.'), 60));
                ControlFlow::Break(())
            };
            launch.run(&workspace, read).ok().and(version)
        };
        self.version.get_or_init(ask).clone()
    }

    fn converses(&self) -> bool {
        self.adapter.converses
    }

    fn skills(&self) -> &str {
        &self.adapter.skills
    }

    fn run(&self, session: &mut Session<'_>) -> Result<()> {
        let Session { job, inputs, workspace, .. } = *session;
        let layout =
            Layout::arrange(workspace, inputs, &self.adapter.skills, session.quirks.has_plugins)?;
        let watch = ListingWatch::start(session)?;
        let result = self.launch(session).and_then(|()| layout.undo());
        watch.map_or(Ok(()), |watch| watch.end(session))?;
        let transcript = &mut session.transcript;
        // Paths were masked line by line, but a path may be split over several lines of events, so mask again.
        transcript.mask(&workspace.paths);
        transcript.model = transcript.model.take().or(job.model.map(str::to_owned));
        if self.adapter.version == Version::ByFlag {
            transcript.version = self.version();
        }
        result
    }
}

impl Reader {
    fn read(&mut self, line: &str, session: &mut Session<'_>) -> ControlFlow<()> {
        self.events.line(line, session);
        let parsed = parse_event(line);
        // Fragments are not logged: a secret split between two would not be masked. The whole message follows.
        let is_fragment = matches!(&parsed, Line::Event(event) if event["type"] == "stream_event");
        let logged = if is_fragment { Ok(()) } else { session.log(line) };
        self.result = logged.and_then(|()| match parsed {
            Line::Event(event) => self.read_event(&event, session),
            Line::Damaged => {
                session.transcript.gaps.insert(Gap::UnreadEvent);
                self.steps_before_damage = Some(session.transcript.steps.len());
                Ok(())
            }
            Line::Other => {
                if self.stray.is_none() && !line.trim().is_empty() {
                    self.stray = Some(shorten(line.trim(), 300));
                }
                Ok(())
            }
        });
        let limit = session.settings.max_kept_bytes;
        self.unabridged_bytes += line.len();
        if self.unabridged_bytes > limit / 8 {
            self.unabridged_bytes = 0;
            // `interpret` reads the results of calls, so it must run before abridging drops them.
            session.quirks.interpret(&mut session.transcript);
            self.result = self.result.clone().and_then(|()| session.check_subagents());
            session.transcript.abridge(limit);
        }
        let is_done = self.result.is_err() || session.has_seen_enough();
        if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn read_event(&mut self, event: &Value, session: &mut Session<'_>) -> Result<()> {
        let progress = |transcript: &Transcript| (transcript.steps.len(), transcript.usage);
        let before = progress(&session.transcript);
        self.events.read(event, session)?;
        session.unify_names(before.0);
        session.observe_loads();
        // The final event skips the budget check, so that a finished attempt is kept whatever it cost.
        let goes_on = progress(&session.transcript) != before && event["type"] != "result";
        if goes_on { session.check_budget() } else { Ok(()) }
    }

    fn finish(&mut self, session: &mut Session<'_>) -> Result<()> {
        self.events.finish(session)?;
        // An unreadable last event may have been the answer, and an earlier message would be graded in its place.
        let is_last = self.steps_before_damage == Some(session.transcript.steps.len());
        if is_last && session.transcript.detail.is_everything() {
            return Err(Problem::new("the agent's last event could not be read"));
        }
        Ok(())
    }

    /// Reads the transcript that the agent wrote to `file`. Then deletes the file, so that checks do
    /// not take it for the agent's output.
    fn read_file(&mut self, file: &Path, session: &mut Session<'_>) -> Result<()> {
        let workspace = session.workspace;
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if !disk::reject_symlinks(file, &workspace.scratch)?.is_file() {
            return Err(Problem::new(format!("the agent left no `{name}`")));
        }
        let events = read_text(file, &name, workspace.host.settings.max_transcript_bytes)?;
        for line in workspace.paths.text(&events).lines() {
            let _ = self.read(line, session);
            self.result.clone()?;
        }
        fs::remove_file(file).or_cannot("remove", file)
    }
}
