//! Serves an attempt's MCP servers over HTTP on loopback, from this process. So a mock needs no program,
//! a real server never sees the agent's key, and every call is logged in one place.

mod bridge;
mod mock;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{panic, thread};

use json::{Value, json};

use self::bridge::{Bridge, expand};
use self::mock::MockServer;
pub(crate) use self::mock::ServerPlayer;
use crate::attempt::{ServerCall, ServerVerdict};
use crate::problem::{Problem, Result, shorten};
use crate::settings::Seconds;
use crate::suite::{McpServer, RealServer, ServerKind};
use crate::workspace::folder::Workspace;

const MAX_REQUEST_BYTES: usize = 16 << 20;

/// Where an agent finds a server.
pub(crate) struct McpEndpoint {
    pub name: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// Whether it speaks the older transport.
    pub is_sse: bool,
}

pub(crate) struct Serving<'a> {
    pub endpoints: Vec<McpEndpoint>,
    /// By the path of its URL.
    backends: HashMap<String, (&'a str, Backend<'a>)>,
    calls: Mutex<Vec<ServerCall>>,
    /// What went wrong on our side. The attempt then says nothing of the skill.
    trouble: Mutex<Option<Problem>>,
    is_over: AtomicBool,
    workspace: &'a Workspace,
}

enum Backend<'a> {
    Mock(MockServer<'a>),
    Real(Bridge),
}

impl<'a> Serving<'a> {
    /// Starts the `servers`, and serves them while `work` lasts.
    pub fn during<T>(
        servers: &'a [McpServer],
        workspace: &'a Workspace,
        player: ServerPlayer<'a>,
        timeout: Seconds,
        work: impl FnOnce(&Self) -> T,
    ) -> Result<T> {
        let mut serving = Self {
            endpoints: Vec::new(),
            backends: HashMap::new(),
            calls: Mutex::default(),
            trouble: Mutex::default(),
            is_over: AtomicBool::new(false),
            workspace,
        };
        if servers.is_empty() {
            return Ok(work(&serving));
        }
        let bind = || {
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
                .and_then(|listener| Ok((listener.local_addr()?, listener)))
        };
        let (address, listener) = bind()
            .map_err(|error| Problem::new(format!("cannot listen on loopback for MCP: {error}")))?;
        // Other users of this machine can reach the port, and cannot guess the path.
        let token = format!("{:016x}", RandomState::new().hash_one(&workspace.scratch));
        for McpServer { name, kind } in servers {
            let path = format!("/{token}/{name}");
            let mut endpoint = McpEndpoint {
                name: name.clone(),
                url: format!("http://{address}{path}"),
                headers: BTreeMap::new(),
                is_sse: false,
            };
            match kind {
                ServerKind::Real(RealServer { url: Some(url), headers, transport, .. }) => {
                    endpoint.url = expand(url, workspace)?;
                    endpoint.headers = headers
                        .iter()
                        .map(|(name, value)| Ok((name.clone(), expand(value, workspace)?)))
                        .collect::<Result<_>>()?;
                    endpoint.is_sse = transport.as_deref() == Some("sse");
                }
                ServerKind::Real(server) => drop(serving.backends.insert(
                    path,
                    (name, Backend::Real(Bridge::start(name, server, workspace, timeout)?)),
                )),
                ServerKind::Mock(tools) => drop(
                    serving
                        .backends
                        .insert(path, (name, Backend::Mock(MockServer::new(tools, player)))),
                ),
                ServerKind::Declared => unreachable!("staging has looked it up"),
            }
            serving.endpoints.push(endpoint);
        }
        let serving = &serving;
        thread::scope(|scope| {
            scope.spawn(move || {
                for stream in listener
                    .incoming()
                    .take_while(|_| !serving.is_over.load(Ordering::Relaxed))
                    .flatten()
                {
                    scope.spawn(move || drop(serving.answer(&stream)));
                }
            });
            let result = panic::catch_unwind(AssertUnwindSafe(|| work(serving)));
            serving.is_over.store(true, Ordering::Relaxed);
            // This wakes the listener, so that it ends.
            let _ = TcpStream::connect(address);
            Ok(result.unwrap_or_else(|panic| panic::resume_unwind(panic)))
        })
    }

    /// Those so far, unless a server has broken down.
    pub fn calls(&self) -> Result<Vec<ServerCall>> {
        let trouble = self.trouble.lock().unwrap_or_else(PoisonError::into_inner).clone();
        trouble.map_or_else(
            || Ok(self.calls.lock().unwrap_or_else(PoisonError::into_inner).clone()),
            Err,
        )
    }

    /// One request on each connection is all that MCP needs of HTTP.
    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        let mut reader = BufReader::new(stream.take(MAX_REQUEST_BYTES as u64));
        let head: Vec<String> = (&mut reader)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head.iter().find_map(|line| {
            line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok()
        });
        let message: Value =
            json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
        let mut words = head.first().map_or("", String::as_str).split(' ');
        let (status, body) =
            match (words.next(), words.next().and_then(|path| self.backends.get(path))) {
                (_, None) => ("404 Not Found", String::new()),
                (Some("POST"), Some(_))
                    if message["id"].is_null() || message["method"].is_null() =>
                {
                    ("202 Accepted", String::new())
                }
                (Some("POST"), Some((name, backend))) => {
                    ("200 OK", self.respond(name, backend, &message).to_string())
                }
                _ => ("405 Method Not Allowed", String::new()),
            };
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(response.as_bytes())
    }

    fn respond(&self, server: &str, backend: &Backend<'_>, request: &Value) -> Value {
        let (method, parameters) =
            (request["method"].as_str().unwrap_or_default(), &request["params"]);
        let outcome = match backend {
            Backend::Mock(mock) => mock.ask(method, parameters),
            Backend::Real(bridge) => {
                bridge.ask(method, parameters, &self.is_over).map(|response| (response, false))
            }
        };
        let (mut response, is_violation) = outcome.unwrap_or_else(|problem| {
            let error = json!({"error": {"code": -32603, "message": problem.message}});
            self.trouble.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(problem);
            (error, false)
        });
        if method == "tools/call" {
            self.log(server, parameters, &response, is_violation);
        }
        (response["jsonrpc"], response["id"]) = ("2.0".into(), request["id"].clone());
        response
    }

    fn log(&self, server: &str, parameters: &Value, response: &Value, is_violation: bool) {
        let (mask, result) = (&self.workspace.paths, &response["result"]);
        let parts = result["content"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|part| part["text"].as_str());
        let output = Vec::from_iter(parts.chain(response["error"]["message"].as_str())).join("\n");
        let verdict = match result.is_null() || result["isError"] == true {
            _ if is_violation => ServerVerdict::Violation,
            true => ServerVerdict::ToolError,
            false => ServerVerdict::Ok,
        };
        self.calls.lock().unwrap_or_else(PoisonError::into_inner).push(ServerCall {
            tool: format!("mcp__{server}__{}", parameters["name"].as_str().unwrap_or_default()),
            input: json::from_str(&mask.text(&parameters["arguments"].to_string()))
                .unwrap_or_default(),
            output: shorten(&mask.text(&output), 100_000),
            verdict,
        });
    }
}
