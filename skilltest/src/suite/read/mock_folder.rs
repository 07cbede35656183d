//! Reads `mocks/<server>/<tool>.md`, which is the form of `claude plugin eval`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use json::Value;
use walkdir::WalkDir;

use super::markdown::markdown;
use crate::document::Node;
use crate::files::InnerPath;
use crate::problem::Result;
use crate::settings::Project;
use crate::suite::mcp::{McpServer, MockAnswer, MockBody, MockTool, ServerKind};

pub(in crate::suite) const FOLDER: &str = "mocks";
/// One played mock for several tools.
const SHARED: &str = "_server";
const LISTING: &str = "_tools.json";

/// The mocks in each of `folders`. A later folder's files replace an earlier one's.
pub(super) fn read(folders: &[PathBuf], project: &Project) -> Result<Vec<McpServer>> {
    let mut servers: BTreeMap<String, BTreeMap<InnerPath, PathBuf>> = BTreeMap::new();
    for top in folders.iter().map(|folder| folder.join(FOLDER)) {
        for file in WalkDir::new(&top)
            .min_depth(2)
            .into_iter()
            .flatten()
            .filter(|found| found.path().is_file())
        {
            let Some(path) = InnerPath::between(&top, file.path()) else { continue };
            let Some((server, inside)) =
                path.as_str().split_once('/').filter(|(server, _)| !server.starts_with('.'))
            else {
                continue;
            };
            servers
                .entry(server.to_owned())
                .or_default()
                .insert(InnerPath::parse(inside)?, file.into_path());
        }
    }
    let mut all = Vec::new();
    for (name, files) in servers {
        let tools = tools(&files, project)?;
        all.extend(
            (!tools.is_empty()).then_some(McpServer { name, kind: ServerKind::Mock(tools) }),
        );
    }
    Ok(all)
}

fn tools(files: &BTreeMap<InnerPath, PathBuf>, project: &Project) -> Result<Vec<MockTool>> {
    let mut tools = BTreeMap::new();
    let mocks = files.iter().filter_map(|(path, file)| {
        Some((path.as_str().strip_suffix(".md").filter(|name| !name.contains('/'))?, file))
    });
    for (name, file) in mocks.filter(|(name, _)| !name.eq_ignore_ascii_case("readme")) {
        let (keys, body) = markdown(file, project)?;
        let mut tool = tool(&keys.root(), body, name == SHARED)?;
        if matches!(&tool.answers[0].body, MockBody::Template(text) if text.contains("{{file:")) {
            let texts = files.iter().filter_map(|(path, file)| {
                Some((path.to_string(), project.read_text(file).ok()?.replace("\r\n", "\n")))
            });
            tool.files = texts.collect();
        }
        if name != SHARED {
            tools.insert(name.to_owned(), tool);
            continue;
        }
        for name in keys.root().read(&["tools"], Node::texts)?.unwrap_or_default() {
            tools.entry(name).or_insert_with(|| tool.clone());
        }
    }
    let listing = files.get(LISTING).map(|file| project.read(file)).transpose()?;
    let listed =
        listing.as_ref().map_or(Vec::new(), |listing| listing.root().all_items(&["tools"]));
    let described = |(name, tool): (String, MockTool)| {
        let about = listed
            .iter()
            .map(|node| node.value)
            .find(|about| about["name"] == *name)
            .unwrap_or(&Value::Null);
        let description = about["description"].as_str().unwrap_or_default().to_owned();
        MockTool { name, description, input_schema: about["inputSchema"].clone(), ..tool }
    };
    Ok(tools.into_iter().map(described).collect())
}

fn tool(keys: &Node<'_>, body: String, is_shared: bool) -> Result<MockTool> {
    keys.only_keys(&["type", "expect", "error", "abort_when", "tools"])?;
    let body = match keys.get(&["type"])? {
        Some(kind) if kind.value != "agent" && kind.value != "fixed" => {
            return Err(kind.expected("`fixed` or `agent`"));
        }
        kind if kind.as_ref().map_or(is_shared, |kind| kind.value == "agent") => MockBody::Played {
            instructions: body,
            abort_when: keys.read(&["abort_when"], Node::texts)?.map(|all| all.join("\n")),
        },
        _ => MockBody::Template(body),
    };
    let expect = keys.read(&["expect"], |node| {
        node.value
            .as_object()
            .cloned()
            .ok_or_else(|| node.expected("a mapping from inputs to what they must be"))
    })?;
    let answer = MockAnswer {
        body,
        is_error: keys.read(&["error"], Node::flag)?.unwrap_or(false),
        ..MockAnswer::default()
    };
    Ok(MockTool {
        expect: expect.unwrap_or_default(),
        answers: vec![answer],
        ..MockTool::default()
    })
}
