//! Hashes of what an attempt started from, apart from its files. They include no time and no
//! absolute path.

use std::num::NonZeroU32;

use json::json;
use serde::{Deserialize, Serialize};

use super::reads::hash;
use super::repository::history_digest;
use crate::agent::Job;
use crate::attempt::{FileEntry, Inputs};
use crate::files::digest;
use crate::suite::{ServerKind, SuiteCommand};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(super) prompt: String,
    /// With vector search, a hash of all that decides which skills the built-in agent is offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conversation: Option<String>,
    #[serde(rename = "fakes", default, skip_serializing_if = "Option::is_none")]
    mocks: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invokes_skill: bool,
    /// The names of the user's programs. Their behaviour is checked by repeating their calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    programs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    servers: Option<String>,
    /// A hash of the commands that prepare the workspace, and of the case's variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) preparation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    services: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    enough_turns: Option<NonZeroU32>,
}

impl Fingerprint {
    pub fn of(job: &Job<'_>, inputs: &Inputs) -> Self {
        let services = Vec::from_iter(
            inputs.services.iter().map(|service| (&service.command.text, service.port)),
        );
        let mut prompts = vec![job.prompt];
        prompts.extend(job.system);
        prompts.extend(job.mounts.map(|mounts| &*mounts.skills));
        Self {
            prompt: digest(prompts.join("\0").replace("\r\n", "\n")),
            invokes_skill: job.invokes_skill,
            programs: inputs.programs.keys().cloned().collect(),
            repository: history_digest(&inputs.repository),
            servers: servers(inputs),
            preparation: preparation(inputs, |_| String::new()),
            services: (!services.is_empty()).then(|| digest(json!(services).to_string())),
            enough_turns: job.enough_turns,
            selection: job.retriever.map(|retriever| retriever.digest().to_owned()),
            conversation: (!job.conversation.is_empty())
                .then(|| digest(json!(job.conversation).to_string())),
            mocks: (!job.mocks.is_empty()).then(|| digest(json!(job.mocks).to_string())),
        }
    }

    /// Describes each difference from `now`, except in `selection` and `invokes_skill`.
    pub fn changes_to(&self, now: &Self) -> Vec<String> {
        let parts = [
            (self.prompt != now.prompt, "the prompt"),
            (self.conversation != now.conversation, "the user's later turns"),
            (self.mocks != now.mocks, "the fake commands"),
            (self.programs != now.programs, "`programs`"),
            (self.repository != now.repository, "the git repository"),
            (self.servers != now.servers, "the MCP servers"),
            (self.preparation != now.preparation, "`before` or `env`"),
            (self.services != now.services, "`services`"),
            (self.enough_turns != now.enough_turns, "`max_negative_turns`"),
        ];
        let changed = parts.into_iter().filter(|(has_changed, _)| *has_changed);
        changed.map(|(_, part)| format!("{part} changed")).collect()
    }
}

fn servers(inputs: &Inputs) -> Option<String> {
    let programs = inputs.servers.iter().filter_map(|server| {
        if let ServerKind::Real(real) = &server.kind { Some(real.files()) } else { None }
    });
    let hashes =
        programs.flatten().map(|file| FileEntry::read_file(&file).map(|entry| hash(&entry)).ok());
    (!inputs.servers.is_empty())
        .then(|| digest(json!([inputs.servers, Vec::from_iter(hashes)]).to_string()))
}

/// A hash of the `before` commands and the variables. `hash_files` hashes a command's files, or
/// returns nothing if they should not count.
pub(super) fn preparation(
    inputs: &Inputs,
    hash_files: fn(&SuiteCommand) -> String,
) -> Option<String> {
    let Inputs { before, variables, .. } = inputs;
    let commands =
        Vec::from_iter(before.iter().map(|command| (&command.text, hash_files(command))));
    (!before.is_empty() || !variables.is_empty())
        .then(|| digest(json!([commands, variables]).to_string()))
}
