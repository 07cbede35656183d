//! Settles which MCP servers a test gets.

use std::collections::BTreeMap;

use json::Value;

use crate::attempt::Inputs;
use crate::problem::{Problem, Result, list};
use crate::settings::Settings;
use crate::suite::{McpServer, ServerKind};

/// The servers that the settings and the `case` ask for; a later one replaces an earlier one of the
/// same name. Also returns a caution for each declared server that the agent will not get.
pub(super) fn resolve(
    case: &[McpServer],
    inputs: &Inputs,
    of_plugin: Vec<McpServer>,
    settings: &Settings,
) -> Result<(Vec<McpServer>, Vec<String>)> {
    let (project, bases) = (&settings.project, [settings.project.root.clone()]);
    let staged = inputs
        .files
        .get(".mcp.json")
        .and_then(|input| json::from_str(input.entry().ok()?.text()?).ok());
    let staged =
        staged.and_then(|servers: Value| McpServer::all_in(&servers, &bases, project).ok());
    let declared = BTreeMap::from_iter(
        of_plugin
            .into_iter()
            .chain(staged.into_iter().flatten())
            .map(|server| (server.name.clone(), server)),
    );

    let everywhere = McpServer::all_in(&settings.staging.mcp_servers.0, &bases, project)?;
    let mut wanted: BTreeMap<&str, McpServer> = BTreeMap::new();
    for (server, is_own) in everywhere
        .iter()
        .map(|server| (server, false))
        .chain(case.iter().map(|server| (server, true)))
    {
        if !server.name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return Err(Problem::new(format!("an MCP server cannot be named `{}`", server.name))
                .note("use letters, digits, `_` and `-`"));
        }
        let resolved = match (&server.kind, declared.get(&server.name)) {
            (ServerKind::Declared, Some(declared)) => declared,
            // A server that only the settings name may belong to another skill's plugin, so it need not exist here.
            (ServerKind::Declared, None) if !is_own => continue,
            (ServerKind::Declared, None) => {
                let known =
                    (!declared.is_empty()).then(|| format!("there are {}", list(declared.keys())));
                return Err(Problem::new(format!(
                    "neither the plugin nor a staged `.mcp.json` declares the server `{}`",
                    server.name
                ))
                .notes(known));
            }
            _ => server,
        };
        wanted.insert(&server.name, resolved.clone());
    }
    let missing = declared.keys().filter(|name| !wanted.contains_key(name.as_str()));
    let caution = |name| {
        format!(
            "the MCP server `{name}` is declared, and the agent does not get it; mock it, or name it in `mcp_servers` to start it"
        )
    };
    let cautions = missing.map(caution).collect();
    Ok((wanted.into_values().collect(), cautions))
}
