//! Reads the keys that say what a case's workspace is like. At the top of a file they hold for all its cases.

use std::collections::BTreeMap;

use super::mock_list;
use super::suite_file::SuiteFile;
use crate::document::{Node, Origin};
use crate::problem::{Result, quoted};
use crate::suite::case::{Case, CaseEnvironment, InputFile, InputSource};
use crate::suite::check::{Check, Rule};
use crate::suite::mcp::{McpServer, MockTool};
use crate::suite::shell::SuiteCommand;

const FIXTURES: &[&str] = &["fixture", "fixtures", "state_fixture", "workspace"];
const SCAFFOLD: &[&str] = &["scaffold_script"];
pub(super) const KEYS: &[&str] = &[
    "before",
    "scaffold_script",
    "fixture",
    "fixtures",
    "state_fixture",
    "workspace",
    "add_dirs",
    "env",
    "mcp_servers",
    "mcp_mocks",
];
/// These would undo the agent's isolation, or send its key elsewhere.
const RESERVED: &[&str] = &["HOME", "PATH", "TMPDIR", "NODE_OPTIONS", "*_BASE_URL", "*_PROXY"];

pub(super) fn read(
    keys: &Node<'_>,
    suite: &SuiteFile<'_>,
    environment: &mut CaseEnvironment,
) -> Result<()> {
    for node in keys.all_items(FIXTURES) {
        environment.fixtures.push((node.text()?, node.origin()));
    }
    for node in keys.all_items(&["add_dirs"]) {
        environment.files.push(folder(&node)?);
    }
    if let Some(script) = keys.read(SCAFFOLD, Node::text)? {
        environment.before.push(suite.command(format!(
            "bash \"${}\"/{}",
            SuiteCommand::VARIABLE,
            quoted(&script)
        )));
    }
    for node in keys.all_items(&["before"]) {
        environment.before.push(suite.command(node.text()?));
    }
    if let Some(variables) = keys.get(&["env"])? {
        environment.variables.extend(self::variables(&variables)?);
    }
    if let Some(node) = keys.get(&["mcp_servers"])? {
        let bases = [suite.folder.to_owned(), suite.project.root.clone()];
        environment.servers.extend(
            McpServer::all_in(node.value, &bases, suite.project)
                .map_err(|problem| node.locate(problem))?,
        );
    }
    environment.servers.extend(
        keys.read(&["mcp_mocks"], |node| mock_list::read(node, suite))?.unwrap_or_default(),
    );
    Ok(())
}

/// Adds the check that goes with mocks which expect something.
pub(super) fn imply_checks(case: &mut Case, origin: Origin) {
    let has_demands =
        case.environment.servers.iter().flat_map(McpServer::tools).any(MockTool::has_demands);
    case.grading
        .implied
        .extend(has_demands.then(|| Check::mechanical(Rule::MocksSatisfied, false, origin)));
}

/// A folder above the case is staged without the way up to it.
fn folder(node: &Node<'_>) -> Result<InputFile> {
    let written = node.text()?;
    let path = written.split('/').filter(|part| *part != "..").collect::<Vec<_>>().join("/");
    Ok(InputFile { path, source: InputSource::From(written), origin: node.origin() })
}

fn variables(node: &Node<'_>) -> Result<BTreeMap<String, String>> {
    if !node.value.is_object() {
        return Err(node.expected("a mapping from variables to their values"));
    }
    let variable = |(name, value): (&str, Node<'_>)| {
        let upper = name.to_uppercase();
        let is_it = |reserved: &&str| {
            reserved.strip_prefix('*').map_or(upper == *reserved, |end| upper.ends_with(end))
        };
        if RESERVED.iter().any(is_it) || name.is_empty() || name.contains(['=', '\0']) {
            return Err(value
                .problem(format!("a case cannot set `{name}`"))
                .note("the setting `env_passthrough` passes your own variables"));
        }
        Ok((name.to_owned(), value.exact_text()?))
    };
    node.entries().map(variable).collect()
}
