//! Reads the lines that Codex saves in `~/.codex/sessions`.

use std::path::{Path, PathBuf};

use json::Value;
use percent_encoding::percent_decode_str;

use super::conversation::{FileEvent, SavedConversation, SavedMessage, SavedServerCall, text_of};

/// Reads one saved line. The finished items are used, since the messages to the model mix what the user
/// typed with what Codex added.
pub(super) fn read(entry: &Value, conversation: &mut SavedConversation) {
    let (payload, item) = (&entry["payload"], &entry["payload"]["item"]);
    conversation.note_start(&payload["cwd"], &entry["timestamp"]);
    if payload["type"] != "item_completed" {
        return;
    }
    let parts = |key: &str| item[key].as_array().into_iter().flatten();
    match item["type"].as_str().unwrap_or_default() {
        "UserMessage" => {
            conversation.pictures +=
                parts("content").filter(|part| text_of(&part["type"]).contains("image")).count();
            conversation.skills.extend(
                parts("content")
                    .filter(|part| part["type"] == "skill")
                    .map(|part| text_of(&part["name"])),
            );
            conversation.add_turn(&text_of(&item["content"]));
        }
        "AgentMessage" => {
            conversation.messages.push(SavedMessage::Agent(text_of(&item["content"])))
        }
        "CommandExecution" if item["exit_code"] == 0 => {
            let folder = text_of(&item["cwd"]);
            let folder = folder.strip_prefix("file://").map_or(PathBuf::from(&folder), |path| {
                percent_decode_str(path).decode_utf8_lossy().into_owned().into()
            });
            let command = parts("command").next_back().map(text_of).unwrap_or_default();
            conversation.add_command(&command, &text_of(&item["aggregated_output"]), &folder);
            for read in parts("parsed_cmd").filter(|part| part["type"] == "read") {
                let path = folder.join(text_of(&read["path"]));
                let skill =
                    path.parent().and_then(Path::file_name).filter(|_| path.ends_with("SKILL.md"));
                conversation.skills.extend(skill.map(|name| name.to_string_lossy().into_owned()));
                conversation.add_file(&path.to_string_lossy(), FileEvent::Read);
            }
        }
        "FileChange" if item["status"] == "completed" => {
            for (path, change) in item["changes"].as_object().into_iter().flatten() {
                if change["type"] == "delete" {
                    conversation.add_file(path, FileEvent::Seen(text_of(&change["content"])));
                }
                let diff = change["unified_diff"].as_str().map(str::to_owned);
                conversation.add_file(
                    path,
                    if change["type"] == "add" {
                        FileEvent::Created
                    } else {
                        FileEvent::Changed(diff)
                    },
                );
                change["move_path"]
                    .as_str()
                    .into_iter()
                    .for_each(|path| conversation.add_file(path, FileEvent::Created));
            }
        }
        "McpToolCall" => conversation.server_calls.push(SavedServerCall {
            server: text_of(&item["server"]),
            tool: text_of(&item["tool"]),
            input: item["arguments"].clone(),
            output: text_of(&item["result"]["content"]) + &text_of(&item["error"]["message"]),
            is_error: item["status"] != "completed" || item["result"]["isError"] == true,
        }),
        _ => {}
    }
}
