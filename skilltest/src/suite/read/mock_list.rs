//! Reads `mcp_mocks`, which is in waza's form.

use std::collections::{BTreeMap, BTreeSet};

use json::Value;

use super::suite_file::SuiteFile;
use crate::document::{Node, Schema};
use crate::problem::Result;
use crate::suite::model::mcp::{Condition, McpServer, MockAnswer, MockBody, MockTool, ServerKind};
use crate::suite::model::pattern::Pattern;

const CONDITIONS: &[&str] = &["match", "match_regex", "match_schema"];
const STEP: &[&str] = &["return", "text", "error", "delay_ms"];

pub(super) fn read(list: &Node<'_>, suite: &SuiteFile<'_>) -> Result<Vec<McpServer>> {
    list.items().iter().map(|node| server(node, suite)).collect()
}

fn server(node: &Node<'_>, suite: &SuiteFile<'_>) -> Result<McpServer> {
    node.only_keys(&["name", "fixtures", "tools"])?;
    let name = node
        .read(&["name"], Node::text)?
        .ok_or_else(|| node.expected("a server with a `name` and `tools`"))?;
    let mut tools = BTreeMap::new();
    if let Some(folder) = node.get(&["fixtures"])? {
        let files = suite
            .folder
            .join(folder.text()?)
            .read_dir()
            .map_err(|error| folder.problem(format!("cannot read this folder: {error}")))?;
        for file in BTreeSet::from_iter(
            files
                .flatten()
                .map(|file| file.path())
                .filter(|file| file.extension() == Some("json".as_ref())),
        ) {
            let document = suite.project.read(&file)?;
            match document.root().get(&["tools"])? {
                Some(several) => add_tools(&several, &mut tools)?,
                None => {
                    let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                    tools.insert(name.clone(), tool(name, &document.root())?);
                }
            }
        }
    }
    node.read(&["tools"], |inline| add_tools(inline, &mut tools))?;
    Ok(McpServer { name, kind: ServerKind::Mock(tools.into_values().collect()) })
}

fn add_tools(node: &Node<'_>, tools: &mut BTreeMap<String, MockTool>) -> Result<()> {
    if !node.value.is_object() {
        return Err(node.expected("a mapping from tools to their `responses`"));
    }
    for (name, node) in node.entries() {
        tools.insert(name.to_owned(), tool(name.to_owned(), &node)?);
    }
    Ok(())
}

fn tool(name: String, node: &Node<'_>) -> Result<MockTool> {
    node.only_keys(&["name", "description", "input_schema", "responses"])?;
    let input_schema =
        node.get(&["input_schema"])?.map(|schema| schema.value.clone()).unwrap_or_default();
    let mut tool = MockTool {
        name,
        description: node.text_or(&["description"], "")?,
        input_schema,
        ..MockTool::default()
    };
    for response in node.all_items(&["responses"]) {
        response.only_keys(&[CONDITIONS, STEP, &["sequence"]].concat())?;
        let when = condition(&response)?;
        let sequence = response.all_items(&["sequence"]);
        for step in &sequence {
            step.only_keys(STEP)?;
            tool.answers.push(MockAnswer { is_once: true, ..answer(step, when.clone())? });
        }
        tool.answers.extend(sequence.is_empty().then(|| answer(&response, when)).transpose()?);
    }
    Ok(tool)
}

fn condition(node: &Node<'_>) -> Result<Condition> {
    let pattern = |(field, node): (&str, Node<'_>)| {
        let text = node.exact_text()?;
        Pattern::new(&text, "").map_err(|problem| node.locate(problem))?;
        Ok((field.to_owned(), text))
    };
    let schema = |node: &Node<'_>| {
        Schema::compile(node.value.clone())
            .map(|_| node.value.clone())
            .map_err(|problem| node.locate(problem))
    };
    Ok(Condition {
        equals: node.get(&["match"])?.map(|equals| equals.value.clone()),
        patterns: node
            .read(&["match_regex"], |fields| fields.entries().map(pattern).collect())?
            .unwrap_or_default(),
        schema: node.read(&["match_schema"], schema)?,
    })
}

fn answer(node: &Node<'_>, when: Condition) -> Result<MockAnswer> {
    let error = node.read(&["error"], Node::text)?;
    let returned = node.get(&["return"])?.map_or(Value::Null, |returned| returned.value.clone());
    Ok(MockAnswer {
        when,
        is_error: error.is_some(),
        body: MockBody::Text(
            error
                .or(node.read(&["text"], Node::exact_text)?)
                .unwrap_or_else(|| returned.to_string()),
        ),
        is_once: false,
        delay_ms: node.read(&["delay_ms"], |delay| delay.whole_number(0))?.unwrap_or(0),
    })
}
