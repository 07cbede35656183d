//! Starts the servers that a case needs, and waits until each listens.

use std::fs::File;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use super::folder::{RunningService, Workspace};
use super::process::Launch;
use super::shell::NETWORK;
use crate::files::disk;
use crate::problem::{OrProblem, Problem, Result, shorten};
use crate::settings::Seconds;
use crate::suite::{Service, SuiteCommand};

const PAUSE: Duration = Duration::from_millis(25);

pub(super) fn start_services(
    services: &[Service],
    workspace: &Workspace,
    timeout: Seconds,
) -> Result<Vec<RunningService>> {
    // Where loopback is shared, attempts with services take turns. One lock for all ports cannot deadlock.
    let is_shared = !services.is_empty() && workspace.network()?.namespace.is_none();
    let lock = || disk::lock_file(&workspace.host.project.private_dir()?.join("locks/services"));
    let mut lock = is_shared.then(lock).transpose()?;
    let mut running = Vec::new();
    for (position, service) in services.iter().enumerate() {
        // The last service is ended last, so it holds the lock.
        let lock = lock.take_if(|_| position + 1 == services.len());
        running.push(start(service, workspace, timeout, lock)?);
    }
    Ok(running)
}

fn start(
    Service { command, port }: &Service,
    workspace: &Workspace,
    timeout: Seconds,
    lock: Option<File>,
) -> Result<RunningService> {
    let (network, name) = (workspace.network()?, shorten(&command.text, 200));
    // The service of the attempt before this one may take a moment to let go of its port.
    let is_taken = |_| {
        network.is_served(*port) && {
            thread::sleep(PAUSE);
            true
        }
    };
    if (0..40).all(is_taken) {
        return Err(Problem::new(format!(
            "another server has port {port}, which the service `{name}` needs"
        ))
        .note("stop that server, or give the service another port"));
    }
    network.open_port(*port);

    // The copy of the suite's folder lies outside the workspace, since the agent must not find the answers.
    let parent = workspace.host.temporary_folder();
    let folder = tempfile::tempdir_in(&parent).or_cannot("create a folder in", &parent)?;
    let suite = workspace.host.copy_suite(command, folder.path())?;
    let mut environment = workspace.environment(NETWORK);
    environment.extend(
        suite
            .as_ref()
            .map(|copy| (SuiteCommand::VARIABLE.to_owned(), copy.path.display().to_string())),
    );
    let (shell, arguments) =
        Launch::shell(&format!("{}{}", if cfg!(unix) { "exec >&2; " } else { "" }, command.text));
    let mut process = Launch { environment, ..Launch::new(shell, arguments, workspace, timeout.0) }
        .start(workspace)?;
    process.ignore_output();

    let deadline = Instant::now() + timeout.0;
    while !network.is_served(*port) {
        let fate = match process.has_ended() {
            true => "ended before it listened".to_owned(),
            false if Instant::now() > deadline => format!("did not listen within {timeout}"),
            false => {
                thread::sleep(PAUSE);
                continue;
            }
        };
        return Err(Problem::new(format!("the service `{name}` {fate} on port {port}"))
            .notes(Some(process.stderr()).filter(|said| !said.is_empty()))
            .note("its command must stay in the foreground"));
    }
    Ok(RunningService { _holdings: Mutex::new(Box::new((process, folder, lock))), suite })
}
