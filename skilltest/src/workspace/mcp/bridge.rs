//! A real MCP server, as a process of ours in the sandbox. The agent's requests are passed on to it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use json::{Value, json};
use regex::{Captures, Regex};

use super::mock::unknown_method;
use crate::files::disk;
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::Seconds;
use crate::suite::RealServer;
use crate::workspace::folder::Workspace;
use crate::workspace::process::{Launch, Peer};
use crate::workspace::shell::NETWORK;

const PROTOCOL: &str = "2025-06-18";

pub(super) struct Bridge {
    name: String,
    /// The process, and how many requests it has had.
    peer: Mutex<(Peer, u64)>,
    /// The server's answer to `initialize`, which is kept since the agent asks again in each user turn.
    greeting: Value,
    timeout: Seconds,
}

impl Bridge {
    /// Starts the server and waits for its answer, so that no attempt is paid for if it cannot start.
    pub fn start(
        name: &str,
        server: &RealServer,
        workspace: &Workspace,
        timeout: Seconds,
    ) -> Result<Self> {
        let word = |word: &String| {
            server
                .file_named(word)
                .map_or_else(|| expand(word, workspace), |file| Ok(file.display().to_string()))
        };
        let words: Vec<String> =
            server.command.iter().chain(&server.args).map(word).collect::<Result<_>>()?;
        let missing = || {
            Problem::new(format!(
                "the MCP server `{name}` needs `{}`, which is not on `PATH`",
                words[0]
            ))
        };
        let program =
            workspace.host.project.find_program(Path::new(&words[0])).ok_or_else(missing)?;
        let mut environment = workspace.environment(NETWORK);
        environment.extend(folders(workspace)?);
        for (variable, value) in &server.env {
            environment.insert(variable.clone(), expand(value, workspace)?);
        }
        // A server's script must be able to read the files beside it, and the packages above it.
        let files = words.iter().map(Path::new).filter(|word| word.is_absolute() && word.is_file());
        let around = |file: &Path| {
            let beside = disk::paths_in(&file.with_file_name("")).unwrap_or_default().into_iter();
            Vec::from_iter(
                beside.chain(file.ancestors().skip(1).map(|above| above.join("node_modules"))),
            )
        };
        let needs = Vec::from_iter(
            files
                .filter(|file| *file != program || server.files().next().is_some())
                .flat_map(around),
        );
        let launch = Launch {
            environment,
            needs: &needs,
            ..Launch::new(program, words[1..].to_vec(), workspace, timeout.0)
        };

        let mut bridge = Self {
            name: name.to_owned(),
            peer: Mutex::new((launch.start(workspace)?, 0)),
            greeting: Value::Null,
            timeout,
        };
        let client = json!({"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": {"name": "skilltest", "version": env!("CARGO_PKG_VERSION")}});
        bridge.greeting = bridge.exchange("initialize", &client, &AtomicBool::new(false))?;
        bridge
            .peer
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        Ok(bridge)
    }

    /// Answers one request of the agent's, with an object that has the `result` or the `error`.
    pub fn ask(&self, method: &str, parameters: &Value, is_over: &AtomicBool) -> Result<Value> {
        match method {
            "initialize" => Ok(self.greeting.clone()),
            // Refuse the newer handshake, which would lead the agent to expect the newer protocol.
            "server/discover" => Ok(unknown_method()),
            _ => self.exchange(method, parameters, is_over),
        }
    }

    fn exchange(&self, method: &str, parameters: &Value, is_over: &AtomicBool) -> Result<Value> {
        let (peer, requests) = &mut *self.peer.lock().unwrap_or_else(PoisonError::into_inner);
        *requests += 1;
        let parameters = if parameters.is_null() { &json!({}) } else { parameters };
        peer.send(
            &json!({"jsonrpc": "2.0", "id": requests, "method": method, "params": parameters})
                .to_string(),
        );
        let (deadline, mut fate) = (Instant::now() + self.timeout.0, "did not answer");
        while Instant::now() < deadline && !is_over.load(Ordering::Relaxed) {
            let message: Value = match peer.lines.recv_timeout(Duration::from_millis(100)) {
                Ok(line) => json::from_slice(&line).unwrap_or_default(),
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => {
                    fate = "ended before it answered";
                    break;
                }
            };
            match (&message["id"], message.get("method")) {
                (id, None) if *id == *requests => return Ok(message),
                (Value::Null, _) | (_, None) => {}
                // Refuse a request from the server to the agent, since we have declared no such capability.
                (id, Some(_)) => peer.send(
                    &json!({"jsonrpc": "2.0", "id": id, "error": unknown_method()["error"]})
                        .to_string(),
                ),
            }
        }
        let stderr = Some(peer.stderr()).filter(|stderr| !stderr.is_empty());
        Err(Problem::new(format!("the MCP server `{}` {fate} `{method}`", self.name))
            .notes(stderr.map(|stderr| format!("stderr: {stderr}"))))
    }
}

/// Fills in `${NAME}` and `${NAME:-default}` from the user's variables, as Claude Code does.
pub(super) fn expand(text: &str, workspace: &Workspace) -> Result<String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(\w+)(?::-([^}]*))?\}").expect("it is valid"));
    let (mut own, project) = (workspace.environment(&[]), &workspace.host.project);
    own.extend(folders(workspace)?);
    let (mut unset, mut of_user) = (None, Vec::new());
    let value = |found: &Captures<'_>| {
        let users = project.environment.get(&found[1]).filter(|_| !own.contains_key(&found[1]));
        of_user.extend(users.map(|value| (found[1].to_owned(), value)));
        let value = own
            .get(&found[1])
            .map(String::as_str)
            .or(users)
            .or(found.get(2).map(|default| default.as_str()));
        unset = unset.take().or(value.is_none().then(|| found[1].to_owned()));
        value.unwrap_or_default().to_owned()
    };
    let text = VARIABLE.replace_all(text, value).into_owned();
    if let Some(name) = unset {
        return Err(Problem::new(format!(
            "an MCP server needs the variable `{name}`, which is not set"
        )));
    }
    project.trust.require(&Vec::from_iter(
        of_user.iter().map(|(name, _)| format!("an MCP server takes your variable `{name}`")),
    ))?;
    workspace
        .network()?
        .allow_hosts_in(of_user.iter().map(|(name, value)| (&**name, *value)))
        .map(|()| text)
}

/// The variables by which Claude Code tells a server its folders.
fn folders(workspace: &Workspace) -> Result<[(String, String); 2]> {
    let data = workspace.home.join(".claude/plugin-data");
    std::fs::create_dir_all(disk::reject_symlinks(&data, &workspace.scratch)?)
        .or_cannot("create", &data)?;
    let folders = [("CLAUDE_PROJECT_DIR", &workspace.root), ("CLAUDE_PLUGIN_DATA", &data)];
    Ok(folders.map(|(name, folder)| (name.to_owned(), folder.display().to_string())))
}
