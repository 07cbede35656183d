//! Notices an MCP server or a plugin that Claude Code could not start. It goes on without them, and a
//! result would then say nothing about the skill.

use json::Value;

use super::events::{items, text};
use crate::attempt::Transcript;
use crate::problem::{Problem, Result, shorten};
use crate::workspace::USER_SERVER;

#[derive(Default)]
pub(super) struct Startup {
    /// The servers that were still connecting when the agent began.
    pending: Vec<String>,
}

impl Startup {
    pub fn of(init: &Value) -> Result<Self> {
        let describe = |error: &Value| {
            shorten(
                &error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned),
                500,
            )
        };
        if let Some(error) = items(&init["plugin_errors"]).first() {
            return Err(Problem::new("Claude Code could not load the plugin").note(describe(error)));
        }
        let mut startup = Self::default();
        let errors = items(&init["mcp_server_errors"]).iter().map(describe);
        for server in items(&init["mcp_servers"]) {
            match (text(&server["name"]), text(&server["status"])) {
                (_, "connected") | (USER_SERVER, "pending") => {}
                (name, "pending") => startup.pending.push(name.to_owned()),
                (name, status) => return Err(not_started(name, status).notes(errors)),
            }
        }
        match Vec::from_iter(errors) {
            errors if errors.is_empty() => Ok(startup),
            errors => Err(Problem::new("Claude Code could not start an MCP server").notes(errors)),
        }
    }

    /// Fails if the agent ran no tool of a server that was still connecting, since it may never have had those tools.
    pub fn check_pending(&self, transcript: &Transcript) -> Result<()> {
        let was_used = |name: &str| {
            transcript.calls().any(|call| {
                call.outcome.has_run() && call.tool.starts_with(&format!("mcp__{name}__"))
            })
        };
        self.pending
            .iter()
            .find(|name| !was_used(name))
            .map_or(Ok(()), |name| Err(not_started(name, "pending")))
    }
}

fn not_started(server: &str, status: &str) -> Problem {
    Problem::new(format!(
        "the MCP server `{server}` did not start: Claude Code gives its status as `{status}`"
    ))
}
