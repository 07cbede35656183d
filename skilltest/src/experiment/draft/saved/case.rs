//! Makes a case of a saved conversation, without its secrets and without the paths of its maker.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use json::{Value, json};

use super::conversation::{FileEvent, SavedConversation, SavedMessage};
use super::files::originals;
use crate::document::{ContentKind, Reading};
use crate::experiment::draft::proposal::{ProposedCase, ProposedCheck, ProposedFile};
use crate::files::{InnerPath, git, slashed};
use crate::mask::{Mask, Secret};
use crate::problem::{count, list, shorten};
use crate::settings::{MAX_PRIVATE_FILE_BYTES, Project, secrets_in_file};
use crate::suite::{Skill, id_from_text};

pub(in crate::experiment::draft) struct RecoveredCase {
    pub case: ProposedCase,
    /// What was copied, and what was not.
    pub findings: Vec<String>,
    /// The conversation, for a model that is to propose checks.
    pub summary: String,
}

/// Takes the secrets and the maker's paths out of a text.
struct Cleaner {
    secrets: Mask,
    /// Each path with what stands for it. The longest come first.
    paths: Vec<(String, String)>,
}

pub(in crate::experiment::draft) fn recover(
    conversation: &SavedConversation,
    skill: &Skill,
    secrets: &Mask,
    project: &Project,
) -> RecoveredCase {
    let mut originals = originals(conversation);
    originals.retain(|path, _| {
        !is_of_a_skill(path, skill, conversation) && is_input(path, conversation)
    });
    let (private, shared): (BTreeMap<_, _>, BTreeMap<_, _>) =
        originals.into_iter().partition(|(path, _)| is_private(path, &conversation.folder));
    let in_private = private.iter().flat_map(|(path, content)| {
        secrets_in_file(&name_of(path), content.as_deref().unwrap_or_default())
    });
    let texts =
        shared.values().flatten().map(|content| Reading::of(content, MAX_PRIVATE_FILE_BYTES).text);
    let calls = conversation
        .server_calls
        .iter()
        .flat_map(|call| [call.input.to_string(), call.output.clone()]);
    let mut cleaner = Cleaner::new(conversation, shared.keys().copied(), project);
    // Nothing tells where these texts came from, so whatever looks like a generated key counts as one.
    let texts = Vec::from_iter(
        texts.chain(calls).chain([summary(conversation)]).map(|text| cleaner.text(&text)),
    );
    cleaner.secrets = secrets
        .with(in_private.chain(texts.iter().flat_map(|text| Secret::random_in("SECRET", text))));

    let (mut files, mut findings) = (Vec::new(), Vec::new());
    for (path, content) in shared {
        let name = cleaner.text(&slashed(path));
        let is_free = InnerPath::parse(&name).is_ok()
            && files.iter().all(|file: &ProposedFile| file.path != name);
        match content
            .and_then(|content| cleaner.file(content))
            .and_then(|content| is_free.then_some(content).ok_or("its name cannot be used"))
        {
            Ok(content) => files.push(ProposedFile {
                path: name,
                content: String::new(),
                stored: Some(content),
            }),
            Err(why) => findings.push(format!("Could not recover `{name}`: {why}.")),
        }
    }
    let mut turns = conversation.turns().map(|turn| cleaner.text(turn));
    let prompt = turns.next().unwrap_or_default();
    let checks =
        vec![ProposedCheck { kind: "skill_loaded".to_owned(), ..ProposedCheck::default() }];
    let case = ProposedCase {
        id: id_from_text(&prompt),
        prompt,
        replies: turns.collect(),
        files,
        mocks: mocks(conversation, &cleaner),
        checks,
        added_for: None,
    };
    findings.splice(0..0, copied(&case, conversation));
    findings.extend((!private.is_empty()).then(|| {
        format!("Left out as private: {}.", list(private.keys().map(|path| name_of(path))))
    }));
    findings.extend(masked(&case, &cleaner.secrets).into_iter().chain(other_losses(conversation)));
    RecoveredCase { case, findings, summary: cleaner.text(&summary(conversation)) }
}

impl Cleaner {
    /// The agent's folder becomes the workspace, and so does the folder of any other of the `inputs`.
    fn new<'p>(
        conversation: &SavedConversation,
        inputs: impl Iterator<Item = &'p Path>,
        project: &Project,
    ) -> Self {
        let folder = slashed(&conversation.folder);
        let mut paths =
            vec![(format!("{folder}/"), String::new()), (folder.clone(), ".".to_owned())];
        paths.extend(
            inputs
                .filter(|path| !path.starts_with(&conversation.folder))
                .map(|path| (slashed(path), name_of(path))),
        );
        let makers_home = regex::Regex::new(r"^(\w:)?/(home|Users)/[^/]+")
            .expect("it is valid")
            .find(&folder)
            .map(|home| home.as_str().to_owned());
        paths.extend(
            makers_home
                .into_iter()
                .chain(project.environment.home().map(slashed))
                .map(|home| (home, "~".to_owned())),
        );
        paths.extend(
            paths
                .clone()
                .into_iter()
                .filter(|(path, _)| !path.starts_with('/'))
                .map(|(path, short)| (path.replace('/', "\\"), short)),
        );
        paths.retain(|(path, _)| path.len() > 2);
        paths.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        Self { secrets: Mask::default(), paths }
    }

    fn text(&self, text: &str) -> String {
        let text = self
            .paths
            .iter()
            .fold(text.to_owned(), |text, (path, short)| text.replace(path, short));
        self.secrets.message(&text).into_inner()
    }

    fn value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| (self.text(key), self.value(value))).collect()
            }
            other => self.secrets.apply(other.clone()).into_inner(),
        }
    }

    fn file(&self, content: Vec<u8>) -> Result<Vec<u8>, &'static str> {
        let Reading { kind, text, .. } = Reading::of(&content, MAX_PRIVATE_FILE_BYTES);
        match str::from_utf8(&content) {
            Ok(own) if kind == ContentKind::Text => Ok(self.text(own).into_bytes()),
            _ if self.text(&text) == text && self.secrets.first_in(&content).is_none() => {
                Ok(content)
            }
            _ => Err("it is no plain text, and holds a secret or one of your paths"),
        }
    }
}

/// Whether `path` is an input of the case. Outside the agent's folder, only what the user has named
/// counts, since an agent also touches programs and its own files there.
fn is_input(path: &Path, conversation: &SavedConversation) -> bool {
    let is_inside = path.starts_with(&conversation.folder) && !path.iter().any(|part| part == "..");
    let was_read = || {
        conversation
            .files
            .iter()
            .any(|(own, event)| own == path && !matches!(event, FileEvent::Named))
    };
    is_inside
        || was_read()
        || conversation.turns().any(|turn| turn.contains(&*path.to_string_lossy()))
}

fn is_of_a_skill(path: &Path, skill: &Skill, conversation: &SavedConversation) -> bool {
    let is_skill = |folder: &Path| {
        let is_loaded = conversation.skills.contains(&name_of(folder))
            && folder.with_file_name("").ends_with("skills");
        is_loaded || (folder == skill.folder && folder != conversation.folder)
    };
    path.ends_with(Skill::FILE) || path.ancestors().skip(1).any(is_skill)
}

/// Whether git ignores the file. Where git cannot say, a hidden file counts as private.
fn is_private(path: &Path, folder: &Path) -> bool {
    let git_says =
        |arguments: &[&str]| git::output(git::command(folder, arguments).arg(path)).is_ok();
    let below = Vec::from_iter(
        path.iter()
            .zip(folder.iter().map(Some).chain(std::iter::repeat(None)))
            .skip_while(|(own, shared)| Some(*own) == *shared),
    );
    let is_hidden = below.iter().any(|(part, _)| part.to_string_lossy().starts_with('.'));
    git_says(&["check-ignore", "--quiet", "--"])
        || (is_hidden && !git_says(&["-c", "core.fsmonitor=", "ls-files", "--error-unmatch", "--"]))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A stand-in answers each call as the real server did. Any other call gets the tool's last answer.
fn mocks(conversation: &SavedConversation, cleaner: &Cleaner) -> Vec<Value> {
    let mut servers: BTreeMap<&str, BTreeMap<&str, Vec<Value>>> = BTreeMap::new();
    for call in &conversation.server_calls {
        let output = cleaner.text(&call.output);
        let answer = match call.is_error {
            true => json!({"match": cleaner.value(&call.input), "error": output}),
            false => json!({"match": cleaner.value(&call.input), "text": output}),
        };
        servers.entry(&call.server).or_default().entry(&call.tool).or_default().push(answer);
    }
    let tool = |(name, mut responses): (&str, Vec<Value>)| {
        responses.last_mut().and_then(Value::as_object_mut).map(|last| last.shift_remove("match"));
        (name.to_owned(), json!({"responses": responses}))
    };
    servers.into_iter().map(|(name, tools)| json!({"name": name, "tools": Value::from_iter(tools.into_iter().map(tool))})).collect()
}

fn summary(conversation: &SavedConversation) -> String {
    let mut turn = 0;
    let line = |message: &SavedMessage| match message {
        SavedMessage::User(text) => {
            turn += 1;
            format!("User, turn {turn}: {text}\n\n")
        }
        SavedMessage::Agent(text) => format!("Agent: {}\n\n", shorten(text, 4000)),
        // A command's output is left out, since it may be private and we could not tell.
        SavedMessage::Command => "(The agent runs a command.)\n\n".to_owned(),
    };
    let changed = conversation
        .files
        .iter()
        .filter(|(_, event)| matches!(event, FileEvent::Created | FileEvent::Changed(_)));
    let changed = list(BTreeSet::from_iter(changed.map(|(path, _)| slashed(path))));
    String::from_iter(conversation.messages.iter().map(line))
        + &format!("The agent wrote these files: {changed}\n")
}

fn copied(case: &ProposedCase, conversation: &SavedConversation) -> Vec<String> {
    let tools = BTreeSet::from_iter(
        conversation.server_calls.iter().map(|call| format!("{}/{}", call.server, call.tool)),
    );
    let parts = [
        Some(format!("Copied {}.", count(case.replies.len() + 1, "user turn"))),
        (!case.files.is_empty()).then(|| {
            format!(
                "Copied these files as they were before the agent changed them: {}.",
                list(case.files.iter().map(|file| &file.path))
            )
        }),
        (!tools.is_empty())
            .then(|| format!("Copied the answers of these MCP tools: {}.", list(tools))),
    ];
    parts.into_iter().flatten().collect()
}

fn masked(case: &ProposedCase, secrets: &Mask) -> Option<String> {
    let texts = json!([case.prompt, case.replies, case.mocks]).to_string();
    let all = case.files.iter().filter_map(|file| file.stored.as_deref()).chain([texts.as_bytes()]);
    let placeholders = BTreeSet::from_iter(all.flat_map(|bytes| secrets.placeholders_in(bytes)));
    (!placeholders.is_empty()).then(|| {
        format!(
            "Replaced secrets by {}. A password that looks like a word may be left.",
            list(placeholders)
        )
    })
}

fn other_losses(
    SavedConversation { pictures, damaged_lines, .. }: &SavedConversation,
) -> Vec<String> {
    let pictures = (*pictures > 0).then(|| {
        format!("Could not recover {} that the user attached.", count(*pictures, "picture"))
    });
    let lines = damaged_lines.first().map(|first| {
        format!("Could not read {}, from line {first} on.", count(damaged_lines.len(), "line"))
    });
    pictures.into_iter().chain(lines).collect()
}
