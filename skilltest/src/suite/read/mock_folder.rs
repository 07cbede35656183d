//! Reads `mocks/<server>/<tool>.md`, which is the form of `claude plugin eval`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use json::Value;
use walkdir::WalkDir;

use super::markdown::markdown;
use crate::document::Node;
use crate::files::{InnerPath, disk};
use crate::problem::Result;
use crate::settings::Project;
use crate::suite::model::mcp::{Condition, McpServer, MockAnswer, MockBody, MockTool, ServerKind};
use crate::suite::model::skill::folder_name;

pub(in crate::suite) const FOLDER: &str = "mocks";
/// The stem of a mock file in which a model plays several tools.
const SHARED: &str = "_server";
const LISTING: &str = "_tools.json";
/// The folder of answers that a model gave while playing a mock, and that the author chose to keep.
const ADOPTED: &str = ".replay";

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
            tools.insert(name.to_owned(), with_adopted(tool, name, file, project)?);
            continue;
        }
        for name in keys.root().read(&["tools"], Node::texts)?.unwrap_or_default() {
            let own = with_adopted(tool.clone(), &name, file, project)?;
            tools.entry(name).or_insert(own);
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

/// Adds the answers in `.replay/<server>/<name>-<hash>.json` to a `tool` that a model plays, for
/// calls with the same input. `mock` is the file `<server>/<name>.md`.
fn with_adopted(tool: MockTool, name: &str, mock: &Path, project: &Project) -> Result<MockTool> {
    let server = mock.parent().unwrap_or(mock);
    let folder = server.with_file_name(ADOPTED).join(folder_name(server));
    if !matches!(tool.answers[0].body, MockBody::Played { .. }) || !folder.is_dir() {
        return Ok(tool);
    }
    let is_its_own = |file: &&PathBuf| {
        let parts = file
            .file_name()
            .and_then(|name| name.to_str()?.strip_suffix(".json")?.rsplit_once('-'));
        parts.is_some_and(|(tool, _hash)| tool == name)
    };
    let files = disk::paths_in(&folder)?;
    let answers = files.iter().filter(is_its_own).map(|file| adopted_answer(file, project));
    let mut answers = answers.collect::<Result<Vec<_>>>()?;
    // Calls with equal input get their answers in the order in which they were recorded.
    answers.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut adopted = MockTool { answers: Vec::new(), ..tool };
    for answer in answers.into_iter().map(|(_, answer)| answer).chain(tool.answers) {
        adopted.add(answer);
    }
    Ok(adopted)
}

/// Reads a kept answer, with the time at which it was recorded.
fn adopted_answer(file: &Path, project: &Project) -> Result<(String, MockAnswer)> {
    let document = project.read(file)?;
    let keys = document.root();
    let (input, Some(output)) = (&keys.value["input"], keys.value["output"].as_str()) else {
        return Err(keys.expected("a recorded answer, with its `input` and its `output`"));
    };
    let answer = MockAnswer {
        when: Condition { equals: Some(input.clone()), ..Condition::default() },
        body: MockBody::Text(output.to_owned()),
        is_error: keys.text_or(&["verdict"], "ok")? != "ok",
        ..MockAnswer::default()
    };
    Ok((keys.text_or(&["recordedAt"], "")?, answer))
}
