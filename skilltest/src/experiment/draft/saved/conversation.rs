//! What a saved conversation says, in the same form for both agents.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use json::Value;

#[derive(Default)]
pub(crate) struct SavedConversation {
    /// The folder in which the agent was started.
    pub(super) folder: PathBuf,
    pub(super) started_at: Option<Timestamp>,
    pub(super) messages: Vec<SavedMessage>,
    /// What became known of files, in order.
    pub(super) files: Vec<(PathBuf, FileEvent)>,
    pub(super) server_calls: Vec<SavedServerCall>,
    /// The names of the skills that the agent loaded.
    pub skills: Vec<String>,
    /// How many pictures the user attached.
    pub(super) pictures: usize,
    pub(super) damaged_lines: Vec<usize>,
    /// The name and the input of each call that has no result yet, by its id.
    pub(super) open_calls: HashMap<String, (String, Value)>,
}

pub(super) enum SavedMessage {
    User(String),
    Agent(String),
    Command,
}

pub(super) enum FileEvent {
    /// The file's whole text, as it was at that moment.
    Seen(String),
    /// The agent read the file, but the conversation has only part of its text, or none.
    Read,
    /// A word of a command or a message, which may be no file's name at all.
    Named,
    Created,
    /// The agent changed the file. Holds the change as a unified diff, if that is known.
    Changed(Option<String>),
}

pub(super) struct SavedServerCall {
    pub server: String,
    pub tool: String,
    pub input: Value,
    pub output: String,
    pub is_error: bool,
}

impl SavedConversation {
    pub(super) fn turns(&self) -> impl Iterator<Item = &str> {
        self.messages.iter().filter_map(|message| {
            if let SavedMessage::User(text) = message { Some(&**text) } else { None }
        })
    }

    /// Notes where and when the conversation started. Only the first folder and the first time count.
    pub(super) fn note_start(&mut self, folder: &Value, time: &Value) {
        if let Some(folder) = folder.as_str().filter(|_| self.folder.as_os_str().is_empty()) {
            self.folder = folder.into();
        }
        self.started_at = self.started_at.or_else(|| time.as_str()?.parse().ok());
    }

    pub(super) fn add_turn(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.add_names(text, &self.folder.clone());
            self.messages.push(SavedMessage::User(text.trim().to_owned()));
        }
    }

    pub(super) fn add_file(&mut self, path: &str, event: FileEvent) {
        self.files.push((self.folder.join(path).components().collect(), event));
    }

    /// `folder` is where `command` ran.
    pub(super) fn add_command(&mut self, command: &str, output: &str, folder: &Path) {
        self.add_names(command, folder);
        let words = shlex::split(command).unwrap_or_default();
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let has_fewer_lines =
            |most: &str| most.parse().is_ok_and(|most: usize| output.lines().count() < most);
        let printed = match words[..] {
            ["cat", file] => Some((file, true)),
            ["sed", "-n", lines, file] => Some((
                file,
                lines
                    .strip_prefix("1,")
                    .and_then(|rest| rest.strip_suffix('p'))
                    .is_some_and(has_fewer_lines),
            )),
            ["head", "-n", lines, file] => Some((file, has_fewer_lines(lines))),
            _ => None,
        };
        if let Some((file, is_whole)) = printed.filter(|(file, _)| !file.contains(['*', '$', '~']))
        {
            // Both agents cut a long output short, so only a short one is sure to be the whole file.
            let event = if is_whole && output.len() < 8_000 {
                FileEvent::Seen(output.to_owned())
            } else {
                FileEvent::Read
            };
            self.add_file(&folder.join(file).to_string_lossy(), event);
        }
        self.messages.push(SavedMessage::Command);
    }

    fn add_names(&mut self, text: &str, folder: &Path) {
        let words = text.split(|c: char| c.is_whitespace() || "\"'`()[]{}<>|;,=@".contains(c));
        let quoted =
            text.split(['"', '\'', '`']).filter(|part| part.contains(' ') && part.len() < 200);
        for name in words
            .chain(quoted)
            .map(|word| word.trim_end_matches(['.', ':', '?', '!']))
            .filter(|word| word.contains('.'))
        {
            self.add_file(&folder.join(name).to_string_lossy(), FileEvent::Named);
        }
    }
}

/// The text of `content`, which is a text or a list of parts.
pub(super) fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    Vec::from_iter(content.as_str().into_iter().chain(parts)).join("\n")
}
