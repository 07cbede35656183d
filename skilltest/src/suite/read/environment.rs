//! Reads the keys that describe a case's workspace. At the top of a file, they apply to all the
//! cases in that file.

use std::collections::BTreeMap;

use super::mock_list;
use super::suite_file::SuiteFile;
use crate::document::{Node, Origin};
use crate::problem::{Result, quoted};
use crate::suite::model::case::{Case, CaseEnvironment, InputFile, InputSource, Service};
use crate::suite::model::check::{Check, Rule};
use crate::suite::model::mcp::{McpServer, MockTool};
use crate::suite::model::shell::{Interpreter, SuiteCommand};

const FIXTURES: &[&str] = &["fixture", "fixtures", "state_fixture", "workspace", "scaffold"];
const SCAFFOLD: &[&str] = &["scaffold_script"];
/// Variables that a case may not set: they would undo the agent's isolation or redirect its key.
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
        environment.before.push(script_beside(&script, suite));
    }
    for node in keys.all_items(&["before"]) {
        environment.before.push(suite.command(node.text()?, Interpreter::Shell));
    }
    for node in keys.all_items(&["requires"]) {
        environment.requires.push(node.text().map_err(|_| node.expected("the name of a program"))?);
    }
    for node in keys.all_items(&["services"]) {
        environment.services.push(service(&node, suite)?);
    }
    if let Some(variables) = keys.get(&["env"])? {
        environment.variables.extend(self::variables(&variables)?);
    }
    if let Some(node) = keys.get(&["mcp_servers"])? {
        environment.servers.extend(servers(&node, suite)?);
    }
    environment.servers.extend(
        keys.read(&["mcp_mocks"], |node| mock_list::read(node, suite))?.unwrap_or_default(),
    );
    Ok(())
}

/// Reads the keys that only a single case can have.
pub(super) fn read_inputs(
    entry: &Node<'_>,
    suite: &SuiteFile<'_>,
    environment: &mut CaseEnvironment,
) -> Result<()> {
    environment.files.extend(input_files(entry, &["files", "input_files", "attachments"])?);
    environment.skills.extend(skills(entry, &["skills"])?);
    for node in entry.all_items(&["programs"]) {
        environment.programs.push((node.text()?.into(), node.origin()));
    }
    let Some(setup) = entry.get(&["setup"])?.filter(|setup| !setup.is_blank()) else {
        return Ok(());
    };
    let is_read = |key| Node::is_one_of(key, &["files", "copy_test_files", "commands"]);
    let unread = setup.entries().find(|(key, _)| !is_read(key)).map(|(_, node)| node);
    if let Some(node) = unread.or_else(|| (!setup.value.is_object()).then(|| setup.clone())) {
        let problem =
            node.problem("this `setup` is not supported, so a test that has it is not run");
        return Err(problem.note("only `files`, `copy_test_files` and `commands` are read"));
    }
    environment.files.extend(input_files(&setup, &["files"])?);
    if setup.read(&["copy_test_files"], Node::flag)? == Some(true) {
        environment.overlays.push(suite.folder.to_owned());
    }
    for node in setup.all_items(&["commands"]) {
        environment.before.push(suite.command(node.text()?, Interpreter::Shell));
    }
    Ok(())
}

pub(super) fn input_files(keys: &Node<'_>, names: &[&'static str]) -> Result<Vec<InputFile>> {
    keys.all_items(names).iter().map(input_file).collect()
}

pub(super) fn input_file(node: &Node<'_>) -> Result<InputFile> {
    let origin = node.origin();
    if !node.value.is_object() {
        return Ok(InputFile { path: node.text()?, source: InputSource::Same, origin });
    }
    let from = node.read(&["from", "source", "src"], Node::text)?;
    let path = node.read(&["to", "path", "dest", "name"], Node::text)?.or(from.clone());
    let path = path.ok_or_else(|| {
        node.problem("this file has no `path`").note("write `{path, content}` or `{from, to}`")
    })?;
    let inline = node.read(&["content", "contents"], Node::text)?.map(InputSource::Inline);
    let source = inline.or(from.map(InputSource::From)).unwrap_or(InputSource::Same);
    Ok(InputFile { path, source, origin })
}

/// Adds a file of another runner's suite, where `.` may stand for the workspace itself.
pub(super) fn add_file(file: InputFile, environment: &mut CaseEnvironment) {
    match file.source {
        InputSource::From(folder) if matches!(&*file.path, "." | "./") => {
            environment.fixtures.push((folder, file.origin))
        }
        _ => environment.files.push(file),
    }
}

pub(super) fn skills(keys: &Node<'_>, names: &[&'static str]) -> Result<Vec<(String, Origin)>> {
    keys.all_items(names).iter().map(|node| Ok((node.text()?, node.origin()))).collect()
}

pub(super) fn servers(node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Vec<McpServer>> {
    let bases = [suite.folder.to_owned(), suite.project.root.clone()];
    McpServer::all_in(node.value, &bases, suite.project).map_err(|problem| node.locate(problem))
}

/// The command that runs a Bash script from the suite's folder.
pub(super) fn script_beside(script: &str, suite: &SuiteFile<'_>) -> SuiteCommand {
    suite.command(
        format!("bash \"${}\"/{}", SuiteCommand::VARIABLE, quoted(script)),
        Interpreter::Shell,
    )
}

/// Adds the check that the mocks were called as they expect, if any mock has expectations.
pub(super) fn imply_checks(case: &mut Case, origin: Origin) {
    let has_demands =
        case.environment.servers.iter().flat_map(McpServer::tools).any(MockTool::has_demands);
    case.grading.implied.extend(
        has_demands.then(|| Check::mechanical(Rule::MocksSatisfied, false, origin).required()),
    );
}

/// An input folder from `add_dirs`. Any `..` is dropped from the path at which it is staged.
fn folder(node: &Node<'_>) -> Result<InputFile> {
    let written = node.text()?;
    let path = written.split('/').filter(|part| *part != "..").collect::<Vec<_>>().join("/");
    Ok(InputFile { path, source: InputSource::From(written), origin: node.origin() })
}

pub(super) fn variables(node: &Node<'_>) -> Result<BTreeMap<String, String>> {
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

fn service(node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Service> {
    let wrong = || node.expected("a service such as `{command: npm start, port: 3000}`");
    let command = node.read(&["command"], Node::text)?.ok_or_else(wrong)?;
    let port = node.get(&["port"])?.ok_or_else(wrong)?;
    let port = port.whole_number(1)?.try_into().map_err(|_| port.expected("a port up to 65535"))?;
    Ok(Service { command: suite.command(command, Interpreter::Shell), port })
}
