//! Format 1 did not store what an attempt read, so its recordings depend on every staged file.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::agent::{Job, Purpose};
use crate::attempt::{FileEntry, Inputs, Reason, SKILLS, is_litter};
use crate::document::split_frontmatter;
use crate::files::{InnerPath, digest};
use crate::problem::Result;
use crate::suite::Skill;

/// A folder with more files than this gets a single hash for all of them.
const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct StagedFiles {
    /// A hash of each file.
    pub files: BTreeMap<String, String>,
    /// For a trigger, a hash of the staged files that only some agents read as they start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_folders: Option<String>,
}

impl StagedFiles {
    pub(super) fn of(job: &Job<'_>, inputs: &Inputs) -> Result<Self> {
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
        Ok(Self { files: files.collect(), agent_folders })
    }

    /// Describes each file edit between `self` and `now`. `show` gives a path as the user knows it.
    pub fn edits_to(&self, now: &Self, show: impl Fn(&str) -> String) -> Vec<String> {
        let paths: BTreeSet<&String> = self.files.keys().chain(now.files.keys()).collect();
        // Ignore the files that editors leave behind, which only format 1 staged.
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

/// Whether an agent sees `path` before any skill loads: a `SKILL.md`, or startup instructions.
fn is_seen_before_a_load(path: &InnerPath) -> bool {
    let Some(inside) = path.below(SKILLS) else {
        let is_instructions = ["CLAUDE.md", "AGENTS.md", "GEMINI.md"].contains(&path.as_str());
        return is_instructions || path.below(".claude").is_some();
    };
    inside.split_once('/').is_some_and(|(_, file)| file.eq_ignore_ascii_case(Skill::FILE))
}
