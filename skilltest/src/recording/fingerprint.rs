//! What an attempt started from, as hashes. No time and no absolute path goes into them.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use json::json;
use serde::{Deserialize, Serialize};

use super::format_2::digest_of_named_files;
use super::reads::hash;
use super::repository::history_digest;
use crate::agent::{Job, Purpose};
use crate::attempt::Reason;
use crate::attempt::is_litter;
use crate::attempt::{FileEntry, Inputs, SKILLS};
use crate::document::split_frontmatter;
use crate::files::{InnerPath, digest};
use crate::problem::Result;
use crate::suite::ServerKind;
use crate::suite::{Skill, SuiteCommand};

/// A folder with more files than this gets one hash, so that it does not swamp every recording.
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    prompt: String,
    /// Every staged file, where a recording has no `Reads`: in format 1, and for results without an agent.
    files: BTreeMap<String, String>,
    /// With vector search, a hash of all that decides which skills the built-in agent is offered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conversation: Option<String>,
    #[serde(rename = "fakes", default, skip_serializing_if = "Option::is_none")]
    mocks: Option<String>,
    /// For a trigger, a hash of the staged files that only some agents read as they start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_folders: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invokes_skill: bool,
    /// The names of the user's programs. What they do is checked by calling them again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    programs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    repository: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    servers: Option<String>,
    /// The commands that prepare the workspace, and the case's variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    preparation: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    enough_turns: Option<NonZeroU32>,
}

impl Fingerprint {
    pub fn with_files(&self, job: &Job<'_>, inputs: &Inputs) -> Result<Self> {
        let is_trigger = matches!(job.purpose, Purpose::Trigger { .. });
        let mut groups: BTreeMap<&str, Vec<(String, String)>> = BTreeMap::new();
        let paths = inputs
            .files
            .iter()
            .filter(|(_, input)| input.reason != Reason::Surrounding)
            .map(|(path, _)| path);
        for path in paths.filter(|path| !is_trigger || is_seen_before_a_load(path)) {
            let Some(entry @ FileEntry::File { content, .. }) = &inputs.read(path)? else {
                continue;
            };
            // Git may rewrite line ends and drop the executable bit, so neither counts.
            let hash = match entry.text().map(|text| text.replace("\r\n", "\n")) {
                Some(text) if is_trigger && path.below(SKILLS).is_some() => {
                    digest(split_frontmatter(&text).map_or(&*text, |(frontmatter, _)| frontmatter))
                }
                Some(text) => digest(text),
                None => digest(content),
            };
            let depth = path.below(SKILLS).map_or(0, |_| SKILLS.split('/').count() + 1);
            let folder = path.folders().nth(depth).unwrap_or(path.as_str());
            groups.entry(folder).or_default().push((path.to_string(), hash));
        }
        let files = groups.into_iter().flat_map(|(folder, files)| {
            if files.len() <= MAX_LISTED {
                return files;
            }
            let listing = files.iter().flat_map(|(path, hash)| [path, "\n", hash, "\n"]);
            vec![(format!("{folder}/"), digest(listing.collect::<String>()))]
        });
        let agent_folders = if is_trigger { agent_folders(inputs)? } else { None };
        Ok(Self { files: files.collect(), agent_folders, ..self.clone() })
    }

    /// As format 2 had it, with the files that `before` names in `$SUITE_DIR`.
    pub(super) fn with_named_files(&self, inputs: &Inputs) -> Self {
        Self { preparation: preparation(inputs, digest_of_named_files), ..self.clone() }
    }

    pub fn without_files(&self) -> Self {
        Self { files: BTreeMap::new(), agent_folders: None, ..self.clone() }
    }

    /// All but the files.
    pub fn of(job: &Job<'_>, inputs: &Inputs) -> Self {
        let mut prompts = vec![job.prompt];
        prompts.extend(job.system);
        prompts.extend(job.mounts.map(|mounts| &*mounts.skills));
        Self {
            prompt: digest(prompts.join("\0").replace("\r\n", "\n")),
            files: BTreeMap::new(),
            invokes_skill: job.invokes_skill,
            programs: inputs.programs.keys().cloned().collect(),
            repository: history_digest(&inputs.repository),
            servers: servers(inputs),
            preparation: preparation(inputs, |_| String::new()),
            enough_turns: job.enough_turns,
            selection: job.retriever.map(|retriever| retriever.digest().to_owned()),
            conversation: (!job.conversation.is_empty())
                .then(|| digest(json!(job.conversation).to_string())),
            agent_folders: None,
            mocks: (!job.mocks.is_empty()).then(|| digest(json!(job.mocks).to_string())),
        }
    }

    /// Keeps only what a judge is shown.
    pub fn forget_undeclared(&mut self, inputs: &Inputs) {
        self.files.retain(|path, _| {
            inputs.declared().any(|declared| declared.as_str().starts_with(path))
        });
        self.selection = None;
    }

    /// Describes each edit to a file that leads to `now`. `show` gives a path as the user knows it.
    pub fn edits_to(&self, now: &Self, show: impl Fn(&str) -> String) -> Vec<String> {
        let paths: BTreeSet<&String> = self.files.keys().chain(now.files.keys()).collect();
        // The first release staged litter.
        let paths =
            paths.into_iter().filter(|path| !is_litter(path.rsplit('/').next().unwrap_or(path)));
        let edits = paths.filter_map(|path| {
            let verb = match (self.files.get(path), now.files.get(path)) {
                (before, after) if before == after => return None,
                (None, _) => "is new",
                (_, None) => "is gone",
                _ => "changed",
            };
            Some(format!("`{}` {verb}", show(path)))
        });
        edits.collect()
    }

    /// Describes each other difference from `now`.
    pub fn changes_to(&self, now: &Self) -> Vec<String> {
        let parts = [
            (self.prompt != now.prompt, "the prompt"),
            (self.conversation != now.conversation, "the user's later turns"),
            (self.mocks != now.mocks, "the fake commands"),
            (self.programs != now.programs, "`programs`"),
            (self.repository != now.repository, "the git repository"),
            (self.servers != now.servers, "the MCP servers"),
            (self.preparation != now.preparation, "`before` or `env`"),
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

fn preparation(inputs: &Inputs, hash_files: fn(&SuiteCommand) -> String) -> Option<String> {
    let Inputs { before, variables, .. } = inputs;
    let commands =
        Vec::from_iter(before.iter().map(|command| (&command.text, hash_files(command))));
    (!before.is_empty() || !variables.is_empty())
        .then(|| digest(json!([commands, variables]).to_string()))
}

fn agent_folders(inputs: &Inputs) -> Result<Option<String>> {
    const TOPS: &[&str] = &[".agents", ".codex", ".gemini", ".opencode", "opencode.json"];
    let is_in_top =
        |path: &&InnerPath| TOPS.contains(&path.folders().next().unwrap_or(path.as_str()));
    let mut all = String::new();
    for path in inputs.paths().filter(is_in_top) {
        let Some(entry) = inputs.read(path)? else { continue };
        let text = entry.describe().replace("\r\n", "\n");
        let is_skill = path.folders().nth(1).is_some_and(|folder| folder.ends_with("/skills"));
        all += if is_skill {
            split_frontmatter(&text).map_or("", |(frontmatter, _)| frontmatter)
        } else {
            &text
        };
    }
    Ok((!all.is_empty()).then(|| digest(all)))
}

/// Each skill's `SKILL.md`, and the instructions that an agent reads as it starts.
fn is_seen_before_a_load(path: &InnerPath) -> bool {
    let Some(inside) = path.below(SKILLS) else {
        let is_instructions = ["CLAUDE.md", "AGENTS.md", "GEMINI.md"].contains(&path.as_str());
        return is_instructions || path.below(".claude").is_some();
    };
    inside.split_once('/').is_some_and(|(_, file)| file.eq_ignore_ascii_case(Skill::FILE))
}
