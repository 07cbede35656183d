//! Decides which input files an attempt depends on, mostly from their access times. The transcript
//! fills in what access times miss, and a doubtful file counts.

use std::collections::{BTreeSet, HashSet};

use crate::agent::Purpose;
use crate::attempt::{Attempt, Detail, Inputs, PLUGIN, Reason, SKILLS, Transcript};
use crate::files::{InnerPath, possible_names};
use crate::suite::{Plugin, Skill};
use crate::workspace::{Accesses, COMPONENTS};

/// Tools and commands that may read every `SKILL.md`. Access times cannot show that, since agents
/// already read those files at startup.
const SEARCHES: &[&str] = &[
    "Grep",
    "grep",
    "rg",
    "ag",
    "xargs",
    "tar",
    "zip",
    "grep_search",
    "search_file_content",
    "read_many_files",
];

/// Phrases in programs' errors about a missing file.
const MISSES: &[&str] = &["No such file", "ENOENT", "not found", "does not exist"];

#[derive(Default)]
pub(super) struct UsedInputs<'a> {
    pub files: BTreeSet<&'a InnerPath>,
    /// The `SKILL.md` files of which only the frontmatter counts, since the skill was only listed.
    pub frontmatter: BTreeSet<&'a InnerPath>,
    /// The folders whose lists of names the attempt depends on.
    pub folders: BTreeSet<String>,
}

impl<'a> UsedInputs<'a> {
    /// Chooses the inputs that `attempt` depends on. Without `accesses`, all readable ones count.
    pub fn of(attempt: &'a Attempt, accesses: Option<&Accesses>, purpose: Purpose<'_>) -> Self {
        let (inputs, transcript) = (&*attempt.inputs, &attempt.transcript);
        let (own, is_trigger) = match purpose {
            Purpose::Trigger { skill } => (skill.staged_name(), true),
            Purpose::Eval { skill } => (skill.staged_name(), false),
            Purpose::Judge { .. } => unreachable!("no judge is recorded"),
        };
        let words = words_of(transcript);
        let is_listed =
            |folder: &str| accesses.is_none_or(|accesses| accesses.folders.contains(folder));
        let is_read =
            |path: &InnerPath| accesses.is_none_or(|accesses| accesses.files.contains(path));
        let has_searched =
            words.contains(Skill::FILE) || SEARCHES.iter().any(|word| words.contains(*word));
        let may_hide_loads =
            !is_trigger && transcript.missing_steps(Detail::Calls).next().is_some();
        // A trigger's attempt ends when its skill loads, so that skill's body has no effect.
        let is_loaded = |skill: &str| transcript.has_tried(skill) && !(is_trigger && skill == own);

        let mut choice =
            Self { folders: [".", SKILLS].map(str::to_owned).into(), ..Self::default() };
        choice.folders.extend(
            inputs
                .plugin
                .iter()
                .flat_map(|_| COMPONENTS)
                .map(|folder| format!("{PLUGIN}/{folder}")),
        );
        choice.folders.extend(inputs.plugin.iter().map(|_| ".claude".to_owned()));
        for (path, input) in &inputs.files {
            let skill = skill_of(path);
            let is_touched = is_read(path)
                || attempt.changes.get(path).is_some()
                || attempt.state.unkept.contains(path);
            let counts = match skill {
                Some((folder, name, file)) if file.eq_ignore_ascii_case(Skill::FILE) => {
                    let is_named = words.contains(name) && words.contains(Skill::FILE);
                    let is_whole = is_loaded(name)
                        || may_hide_loads
                        || attempt.changes.get(path).is_some()
                        || is_named
                        || (has_searched && (is_listed(folder) || words.contains(name)))
                        || (accesses.is_none() && !is_trigger);
                    choice.frontmatter.extend((!is_whole).then_some(path));
                    is_whole
                }
                Some((_, name, _)) if is_trigger && accesses.is_none() => is_loaded(name),
                Some(_) => is_touched || words.contains(path.file_name()),
                None => {
                    is_touched
                        || words.contains(path.file_name())
                        || is_configuration(path, input.reason)
                }
            };
            choice.files.extend(counts.then_some(path));

            let is_near = match skill {
                Some((_, name, _)) => is_loaded(name) || (name == own && !is_trigger),
                None if input.reason == Reason::Surrounding => {
                    counts && path.below(PLUGIN).is_none()
                }
                None => {
                    counts || input.reason != Reason::Background || path.as_str().starts_with('.')
                }
            };
            let is_seen = |folder: &&str| {
                let name = folder.rsplit('/').next().unwrap_or(folder);
                is_near
                    || words.contains(name)
                    || (is_listed(folder) && !(is_trigger && accesses.is_none()))
            };
            // Skip the plugin's top folder: in a whole repository, new files rarely matter.
            let parent = path.folders().last().filter(|parent| counts && *parent != PLUGIN);
            choice
                .folders
                .extend(parent.filter(|_| path.below(PLUGIN).is_some()).map(str::to_owned));
            choice.folders.extend(
                path.folders()
                    .chain(inputs.is_folder(path).then_some(path.as_str()))
                    .filter(is_seen)
                    .filter(|folder| *folder != PLUGIN)
                    .map(str::to_owned),
            );
        }
        choice
    }

    /// Adds the `inputs` that a suite's `command` used. Without `accesses`, all inputs count.
    pub fn add_command(&mut self, command: &str, accesses: Option<&Accesses>, inputs: &'a Inputs) {
        // Named files count too, since a test such as `test -f` leaves no access time.
        let words = HashSet::<&str>::from_iter(possible_names(command));
        self.folders.insert(".".to_owned());
        for path in inputs.paths() {
            let is_used = words.contains(path.file_name())
                || accesses.is_none_or(|accesses| accesses.files.contains(path));
            if is_used {
                self.frontmatter.remove(path);
                self.files.insert(path);
            }
            let is_seen = |folder: &&str| {
                is_used
                    || words.contains(folder.rsplit('/').next().unwrap_or(folder))
                    || accesses.is_some_and(|accesses| accesses.folders.contains(*folder))
            };
            let folders = path.folders().chain(inputs.is_folder(path).then_some(path.as_str()));
            self.folders.extend(folders.filter(is_seen).map(str::to_owned));
        }
    }
}

/// The folder and the name of the skill that `path` is in, and the rest of the path.
fn skill_of(path: &InnerPath) -> Option<(&str, &str, &str)> {
    let [top, "skills", name, file] = path.as_str().splitn(4, '/').collect::<Vec<_>>()[..] else {
        return None;
    };
    top.starts_with('.')
        .then(|| (&path.as_str()[..path.as_str().len() - file.len() - 1], name, file))
}

/// The possible file names in tool calls (except loads and writes) and in errors about missing
/// files. A call such as `wc -c`, or a failed lookup, leaves no access time.
fn words_of(transcript: &Transcript) -> HashSet<String> {
    let calls = transcript
        .calls()
        .filter(|call| call.loads.is_none() && !call.is("write") && call.tool != "run_skill");
    let text =
        String::from_iter(calls.map(|call| format!("{} {}\n", call.tool, call.input_text())));
    let said = transcript
        .calls()
        .map(|call| &call.output)
        .chain([&transcript.output])
        .flat_map(|text| text.lines());
    let misses = said.filter(|line| MISSES.iter().any(|miss| line.contains(miss)));
    let words = [&*text].into_iter().chain(misses).flat_map(possible_names);
    words.map(str::to_owned).collect()
}

/// Whether `path` configures the agent, and so counts even if no access to it was seen.
fn is_configuration(path: &InnerPath, reason: Reason) -> bool {
    match path.below(PLUGIN) {
        Some(inside) => inside == Plugin::MANIFEST || inside == "hooks/hooks.json",
        None => {
            ["CLAUDE.md", "AGENTS.md", "GEMINI.md"].contains(&path.as_str())
                || (path.below(".claude").is_some() && reason != Reason::Surrounding)
        }
    }
}
