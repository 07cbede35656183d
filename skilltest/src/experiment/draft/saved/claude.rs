//! Reads the lines that Claude Code saves in `~/.claude/projects`.

use std::path::PathBuf;

use json::Value;

use super::conversation::{FileEvent, SavedConversation, SavedMessage, SavedServerCall, text_of};

pub(super) fn read(entry: &Value, conversation: &mut SavedConversation) {
    conversation.note_start(&entry["cwd"], &entry["timestamp"]);
    let content = &entry["message"]["content"];
    let blocks = |kind: &'static str| {
        content.as_array().into_iter().flatten().filter(move |block| block["type"] == kind)
    };
    let is_main = entry["isSidechain"] != true;
    match entry["type"].as_str().unwrap_or_default() {
        "attachment" if entry["attachment"]["type"] == "file" => {
            file_read(&entry["attachment"]["content"]["file"], conversation)
        }
        "assistant" => {
            conversation.messages.extend(
                Some(text_of(content))
                    .filter(|text| is_main && !text.is_empty())
                    .map(SavedMessage::Agent),
            );
            conversation.open_calls.extend(blocks("tool_use").map(|call| {
                (text_of(&call["id"]), (text_of(&call["name"]), call["input"].clone()))
            }));
        }
        "user" if blocks("tool_result").next().is_some() => {
            blocks("tool_result").for_each(|result| tool_result(result, entry, conversation))
        }
        "user" if entry["isMeta"] == true => {
            let text = text_of(content);
            let folder = text
                .strip_prefix("Base directory for this skill: ")
                .and_then(|rest| rest.lines().next());
            conversation.skills.extend(
                folder.and_then(|folder| folder.rsplit(['/', '\\']).next()).map(str::to_owned),
            );
        }
        "user" if is_main && entry["isCompactSummary"] != true => {
            conversation.pictures += blocks("image").count();
            let texts = content
                .as_str()
                .into_iter()
                .chain(blocks("text").filter_map(|block| block["text"].as_str()));
            conversation.add_turn(&Vec::from_iter(texts.filter_map(typed_by_user)).join("\n"));
        }
        _ => {}
    }
}

/// Claude Code saves its own notices as messages of the user too, each inside a tag or in brackets.
/// Of a command, only the arguments are kept, since the case has its skill anyway.
fn typed_by_user(text: &str) -> Option<&str> {
    let inside = |tag: &str| {
        Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
    };
    // A skill's command starts with this tag. A built-in command, such as `/model`, starts with its name instead.
    if text.starts_with("<command-message>") {
        return inside("command-args")
            .filter(|arguments| !arguments.trim().is_empty())
            .or(inside("command-name"));
    }
    let tag = text.strip_prefix('<').and_then(|rest| rest.split_once('>')).map(|(tag, _)| tag);
    let is_notice = tag.is_some_and(|tag| tag.contains(['-', '_']) && inside(tag).is_some())
        || text.starts_with("[Request interrupted");
    (!is_notice).then_some(text)
}

fn tool_result(result: &Value, entry: &Value, conversation: &mut SavedConversation) {
    let Some((tool, input)) = conversation.open_calls.remove(&text_of(&result["tool_use_id"]))
    else {
        return;
    };
    let (details, output, is_error) =
        (&entry["toolUseResult"], text_of(&result["content"]), result["is_error"] == true);
    if let Some((server, tool)) = tool.strip_prefix("mcp__").and_then(|name| name.split_once("__"))
    {
        return conversation.server_calls.push(SavedServerCall {
            server: server.to_owned(),
            tool: tool.to_owned(),
            input,
            output,
            is_error,
        });
    }
    let path = text_of(&input["file_path"]) + &text_of(&input["notebook_path"]);
    match &*tool {
        "ExitPlanMode" if is_error => conversation
            .add_turn(output.rsplit_once("the user said:").map_or(&*output, |(_, said)| said)),
        "ExitPlanMode" => conversation.add_turn("approve"),
        _ if is_error => {}
        "AskUserQuestion" => {
            for (question, answer) in details["answers"].as_object().into_iter().flatten() {
                conversation.messages.push(SavedMessage::Agent(question.clone()));
                conversation.add_turn(&text_of(answer));
            }
        }
        "Bash" => {
            // Claude Code drops the final newline of a command's output.
            let stdout = details["stdout"].as_str().unwrap_or(&output).to_owned() + "\n";
            let folder =
                entry["cwd"].as_str().map_or_else(|| conversation.folder.clone(), PathBuf::from);
            conversation.add_command(&text_of(&input["command"]), &stdout, &folder);
        }
        "Read" if details["file"]["content"].is_string() => {
            file_read(&details["file"], conversation)
        }
        "Read" => conversation.add_file(&path, FileEvent::Read),
        _ if path.is_empty() => {}
        _ if details["type"] == "create" => conversation.add_file(&path, FileEvent::Created),
        _ => {
            details["originalFile"]
                .as_str()
                .into_iter()
                .for_each(|text| conversation.add_file(&path, FileEvent::Seen(text.to_owned())));
            conversation.add_file(&path, FileEvent::Changed(None));
        }
    }
}

fn file_read(file: &Value, conversation: &mut SavedConversation) {
    let is_whole = file["startLine"] == 1 && file["numLines"] == file["totalLines"];
    let event = file["content"]
        .as_str()
        .filter(|_| is_whole)
        .map_or(FileEvent::Read, |text| FileEvent::Seen(text.to_owned()));
    file["filePath"]
        .as_str()
        .into_iter()
        .zip([event])
        .for_each(|(path, event)| conversation.add_file(path, event));
}
