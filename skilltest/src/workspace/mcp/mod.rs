//! Serves an attempt's MCP servers over HTTP on loopback, from this process. So a mock needs no program,
//! a real server never sees the agent's key, and every call is logged in one place.

mod bridge;
mod mock;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufReader};
use std::net::TcpStream;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{panic, thread};

use json::{Value, json};

use self::bridge::{Bridge, expand};
pub(crate) use self::mock::ServerPlayer;
use self::mock::{MockServer, introduce};
use super::network::{HttpRequest, Network, respond, unguessable};
use crate::attempt::{ServerCall, ServerVerdict};
use crate::problem::{Problem, Result, shorten};
use crate::settings::HostName;
use crate::settings::Seconds;
use crate::suite::MockTool;
use crate::suite::{McpServer, RealServer, ServerKind};
use crate::workspace::folder::Workspace;

/// The server and the tool through which an agent asks its user. Its model sees neither.
pub(crate) const USER_SERVER: &str = "skilltest-user";
pub(crate) const USER_TOOL: &str = "decide";

/// Answers a call of `USER_TOOL`, given its arguments and the calls to the other servers so far.
pub(crate) type PermissionHandler<'a> =
    &'a (dyn Fn(&Value, Vec<ServerCall>) -> Result<Value> + Sync);

/// Where an agent finds a server.
pub(crate) struct McpEndpoint {
    pub name: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// Whether the server speaks SSE, the older transport.
    pub is_sse: bool,
}

pub(crate) struct Serving<'a> {
    pub endpoints: Vec<McpEndpoint>,
    /// Each server's name and backend, by the path of its URL.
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
    User(PermissionHandler<'a>),
}

impl<'a> Serving<'a> {
    /// Starts the `servers`, and serves them while `work` lasts.
    pub fn during<T>(
        servers: &'a [McpServer],
        workspace: &'a Workspace,
        player: ServerPlayer<'a>,
        user: Option<PermissionHandler<'a>>,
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
        if servers.is_empty() && user.is_none() {
            return Ok(work(&serving));
        }
        let listener = workspace.network()?.listen()?;
        let address = listener.address;
        // Other users of this machine can reach the port, so the path holds a token that they cannot guess.
        let token = unguessable();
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
                    allow_remote(&endpoint, workspace)?;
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
        if let Some(user) = user {
            let path = format!("/{token}/{USER_SERVER}");
            let url = format!("http://{address}{path}");
            serving.endpoints.push(McpEndpoint {
                name: USER_SERVER.to_owned(),
                url,
                headers: BTreeMap::new(),
                is_sse: false,
            });
            serving.backends.insert(path, (USER_SERVER, Backend::User(user)));
        }
        let serving = &serving;
        thread::scope(|scope| {
            scope.spawn(|| {
                for stream in listener.connections() {
                    scope.spawn(move || drop(serving.answer(&stream)));
                }
            });
            let result = panic::catch_unwind(AssertUnwindSafe(|| work(serving)));
            serving.is_over.store(true, Ordering::Relaxed);
            listener.stop();
            Ok(result.unwrap_or_else(|panic| panic::resume_unwind(panic)))
        })
    }

    /// The calls to the servers so far. Fails if a server has broken down.
    pub fn calls(&self) -> Result<Vec<ServerCall>> {
        let trouble = self.trouble.lock().unwrap_or_else(PoisonError::into_inner).clone();
        trouble.map_or_else(
            || Ok(self.calls.lock().unwrap_or_else(PoisonError::into_inner).clone()),
            Err,
        )
    }

    /// Answers a single request on `stream`, since MCP needs no more of HTTP.
    fn answer(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        let request = HttpRequest::read(&mut BufReader::new(stream), stream)?;
        let message: Value = json::from_slice(&request.body).unwrap_or_default();
        let (status, body) = match (&*request.method, self.backends.get(&request.target)) {
            (_, None) => ("404 Not Found", String::new()),
            ("POST", Some(_)) if message["id"].is_null() || message["method"].is_null() => {
                ("202 Accepted", String::new())
            }
            ("POST", Some((name, backend))) => {
                ("200 OK", self.respond(name, backend, &message).to_string())
            }
            _ => ("405 Method Not Allowed", String::new()),
        };
        respond(stream, status, "application/json", &body)
    }

    fn respond(&self, server: &str, backend: &Backend<'_>, request: &Value) -> Value {
        let (method, parameters) =
            (request["method"].as_str().unwrap_or_default(), &request["params"]);
        let outcome = match backend {
            Backend::Mock(mock) => mock.ask(method, parameters),
            Backend::User(decide) if method == "tools/call" => {
                let decision =
                    self.calls().and_then(|calls| decide(&parameters["arguments"], calls));
                decision.map(|decision| (json!({"result": {"content": [{"type": "text", "text": decision.to_string()}]}}), false))
            }
            Backend::User(_) => Ok((
                introduce(
                    &[MockTool { name: USER_TOOL.to_owned(), ..MockTool::default() }],
                    method,
                    parameters,
                ),
                false,
            )),
            Backend::Real(bridge) => {
                bridge.ask(method, parameters, &self.is_over).map(|response| (response, false))
            }
        };
        let (mut response, is_violation) = outcome.unwrap_or_else(|problem| {
            let error = json!({"error": {"code": -32603, "message": problem.message}});
            self.trouble.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(problem);
            (error, false)
        });
        if method == "tools/call" && !matches!(backend, Backend::User(_)) {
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

/// Lets the agent reach a server that has a URL. A suite needs the user's trust to open a private address.
fn allow_remote(McpEndpoint { name, url, .. }: &McpEndpoint, workspace: &Workspace) -> Result<()> {
    let Some(host) = HostName::in_url(url) else { return Ok(()) };
    if Network::is_private(&host) {
        workspace.host.project.trust.require(&[format!("the MCP server `{name}` is at {host}")])?;
    }
    workspace.network()?.allow(&host)
}
