//! The inputs that an attempt depends on, as they were when it was made.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::used_inputs::UsedInputs;
use crate::agent::Purpose;
use crate::attempt::{Attempt, FileEntry, Inputs, PLUGIN, SKILLS};
use crate::document::split_frontmatter;
use crate::files::{InnerPath, digest};
use crate::problem::Result;
use crate::suite::{Skill, SuiteCommand};
use crate::workspace::{Accesses, CommandAccesses, Host};

/// Above this many entries, a fully read folder or a folder's list of names is stored as one hash,
/// so that recordings stay small.
const MAX_LISTED: usize = 30;
/// Separates the names in a folder's list. No file name can contain a slash.
const BETWEEN_NAMES: &str = " / ";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reads {
    /// Whether reads were tracked. If not, every file that could have been read is listed.
    pub is_tracked: bool,
    /// A hash of each file, ignoring line ends. A key that ends in `/` covers all files below it.
    files: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    frontmatter: BTreeMap<String, String>,
    /// The list of names in each folder that the attempt depends on.
    names: BTreeMap<String, String>,
    /// The git-ignored names in the folders of `names`. Another clone may lack them, so only a new
    /// name counts as an edit. `None` if the recording did not store them.
    #[serde(skip_serializing_if = "Option::is_none")]
    ignored: Option<BTreeMap<String, String>>,
    /// The executable files in the folders of `names`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    executable: BTreeSet<String>,
    /// The `files` that have CRLF line ends, except Markdown, where line ends do not matter.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    crlf: BTreeSet<String>,
    /// Whether the checkout is Windows-style, so that its line ends and file modes cannot be
    /// compared.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_converted: bool,
}

/// The inputs as they are now.
#[derive(Clone, Copy)]
pub(crate) struct StagedNow<'a> {
    pub inputs: &'a Inputs,
    pub skill: &'a Skill,
    pub host: &'a Host,
}

impl Reads {
    /// What `attempt` and the commands in `before` have read of the staged files.
    pub fn of_attempt(
        attempt: &Attempt,
        accesses: Option<&Accesses>,
        before: &[CommandAccesses],
        purpose: Purpose<'_>,
        staged: StagedNow<'_>,
    ) -> Result<Self> {
        let mut choice = UsedInputs::of(attempt, accesses, purpose);
        for (command, accesses) in staged.inputs.setup_commands().zip(before) {
            choice.add_command(&command.text, accesses.in_workspace.as_ref(), staged.inputs);
        }
        Self::of(choice, accesses.is_some(), staged)
    }

    /// What `command` read in the suite's folder. `None` if it does not use `$SUITE_DIR`.
    pub fn of_command(
        command: &SuiteCommand,
        accesses: &CommandAccesses,
        skill: &Skill,
        host: &Host,
    ) -> Result<Option<Self>> {
        if !command.uses_folder() {
            return Ok(None);
        }
        let (suite, accesses) = (host.suite_files(&command.folder)?, &accesses.in_suite_folder);
        let mut choice = UsedInputs::default();
        choice.add_command(&command.text, accesses.as_ref(), &suite.inputs);
        Self::of(choice, accesses.is_some(), StagedNow { inputs: &suite.inputs, skill, host })
            .map(Some)
    }

    /// Like `now`, for the reads of a `command` in the suite's folder.
    pub fn now_in_suite(&self, command: &SuiteCommand, skill: &Skill, host: &Host) -> Result<Self> {
        self.now(StagedNow { inputs: &host.suite_files(&command.folder)?.inputs, skill, host })
    }

    /// Describes each edit to the files that `command` read in the suite's folder.
    pub fn edits_in_suite(
        &self,
        command: &SuiteCommand,
        skill: &Skill,
        host: &Host,
    ) -> Result<Vec<String>> {
        let now = self.now_in_suite(command, skill, host)?;
        Ok(self.edits_to(&now, |path| format!("${}/{path}", SuiteCommand::VARIABLE)))
    }

    fn of(choice: UsedInputs<'_>, is_tracked: bool, staged: StagedNow<'_>) -> Result<Self> {
        let UsedInputs { files, frontmatter, folders } = choice;
        let ignored = staged.host.ignored(staged.inputs).local_only(staged.inputs);
        let mut groups: BTreeMap<&str, Vec<&InnerPath>> = BTreeMap::new();
        for path in staged.inputs.paths() {
            let depth = path.below(SKILLS).or(path.below(PLUGIN)).map_or(0, |_| 2);
            groups.entry(path.folders().nth(depth).unwrap_or_default()).or_default().push(path);
        }
        let keys = groups.into_iter().flat_map(|(folder, all)| {
            let is_whole = all.iter().all(|path| files.contains(path) && !ignored.contains(path));
            match is_whole && all.len() > MAX_LISTED && !folder.is_empty() {
                true => vec![format!("{folder}/")],
                false => all
                    .into_iter()
                    .filter(|path| files.contains(path))
                    .map(ToString::to_string)
                    .collect(),
            }
        });
        let blank = |key: String| (key.nfc().collect(), String::new());
        let keys = Self {
            is_tracked,
            ignored: Some(BTreeMap::new()),
            files: keys.map(blank).collect(),
            frontmatter: frontmatter.into_iter().map(ToString::to_string).map(blank).collect(),
            names: folders.into_iter().map(blank).collect(),
            ..Self::default()
        };
        keys.now(staged)
    }

    /// Only what was read below one of `folders`, each of which ends in `/`.
    pub fn below(mut self, folders: &[&str]) -> Self {
        let is_below =
            |key: &String| folders.iter().any(|folder| format!("{key}/").starts_with(folder));
        for paths in [&mut self.files, &mut self.frontmatter, &mut self.names] {
            paths.retain(|key, _| is_below(key));
        }
        self
    }

    /// Whether the attempt depends on the content of `path`.
    pub fn has(&self, path: &InnerPath) -> bool {
        let path = path.composed();
        self.files.contains_key(path.as_str())
            || path.folders().any(|folder| self.files.contains_key(&format!("{folder}/")))
    }

    /// Describes each edit between `self` and `now`. `show` gives a path as the user knows it.
    pub fn edits_to(&self, now: &Self, show: impl Fn(&str) -> String) -> Vec<String> {
        let mut edits = Vec::new();
        for (before, after, part) in [
            (&self.files, &now.files, ""),
            (&self.frontmatter, &now.frontmatter, "the frontmatter of "),
        ] {
            edits.extend(before.iter().filter_map(|(path, hash)| match after.get(path) {
                None => Some(format!("`{}` is gone", show(path))),
                Some(other) => (other != hash).then(|| format!("{part}`{}` changed", show(path))),
            }));
        }
        for (folder, before) in
            self.names.iter().filter(|(folder, names)| now.names[*folder] != **names)
        {
            edits.extend(renames(folder, before, &now.names[folder], &show));
        }

        if let Some((before, after)) = self.ignored.as_ref().zip(now.ignored.as_ref()) {
            for (folder, names) in
                after.iter().filter(|(folder, names)| before.get(*folder) != Some(names))
            {
                let before = before.get(folder).map_or("", String::as_str);
                let changes = renames(folder, before, names, &show).into_iter();
                edits.extend(changes.filter(|edit| !edit.ends_with("is gone")));
            }
        }

        let is_kept = |path: &&String| {
            InnerPath::parse(path).is_ok_and(|path| self.has(&path) && now.has(&path))
        };
        if !self.is_converted && !now.is_converted {
            let converted = self.crlf.symmetric_difference(&now.crlf).filter(is_kept);
            edits
                .extend(converted.map(|path| format!("the line ends of `{}` changed", show(path))));
        }
        let has_modes = |reads: &Self| !reads.is_converted || !reads.executable.is_empty();
        if has_modes(self) && has_modes(now) {
            let lost = self.executable.difference(&now.executable).filter(is_kept);
            edits.extend(lost.map(|path| format!("`{}` is no longer executable", show(path))));
            // Even unread files count, since a failed try to run a file leaves no access time.
            let gained =
                now.executable.difference(&self.executable).filter(|_| self.names == now.names);
            edits.extend(gained.map(|path| format!("`{}` is now executable", show(path))));
        }
        let mut seen = HashSet::new();
        edits.retain(|edit| seen.insert(edit.clone()));
        edits
    }

    /// The same files and folders as they are now.
    pub fn now(&self, staged: StagedNow<'_>) -> Result<Self> {
        let ignored = staged.host.ignored(staged.inputs).local_only(staged.inputs);
        let mut now = Self {
            is_tracked: self.is_tracked,
            is_converted: is_converted(staged)?,
            ..Self::default()
        };
        let mut names =
            BTreeMap::from_iter(self.names.keys().map(|folder| (&**folder, BTreeSet::new())));
        let mut ignored_names = names.clone();
        for (path, input) in &staged.inputs.files {
            let is_shared = input.is_declared() || !ignored.contains(path);
            let path = &*path.composed();
            let group = path
                .folders()
                .map(|folder| format!("{folder}/"))
                .find(|key| is_shared && self.files.contains_key(key));
            if let Some(key) =
                self.files.contains_key(path.as_str()).then(|| path.to_string()).or(group)
            {
                let entry = input.entry()?;
                let all = now.files.entry(key).or_default();
                *all = if self.files.contains_key(path.as_str()) {
                    hash(entry)
                } else {
                    digest(format!("{all}{path}{}", hash(entry)))
                };
                let is_crlf = !now.is_converted
                    && !is_markdown(path)
                    && entry.text().is_some_and(|text| text.contains("\r\n"));
                now.crlf.extend(is_crlf.then(|| path.to_string()));
            }
            if self.frontmatter.contains_key(path.as_str()) {
                let text = input.entry()?.describe().replace("\r\n", "\n");
                now.frontmatter.insert(
                    path.to_string(),
                    digest(split_frontmatter(&text).map_or(&*text, |(head, _)| head)),
                );
            }
            let parents = ["."].into_iter().chain(path.folders());
            for (folder, name) in parents.zip(path.as_str().split('/')) {
                let names = if is_shared { &mut names } else { &mut ignored_names };
                names.get_mut(folder).map(|names| names.insert(name.to_owned()));
            }
            let is_near =
                is_shared && self.names.contains_key(path.folders().last().unwrap_or("."));
            now.executable.extend((is_near && input.is_executable()).then(|| path.to_string()));
        }
        ignored_names.iter_mut().for_each(|(folder, own)| *own = &*own - &names[folder]);
        ignored_names.retain(|_, names| !names.is_empty());
        now.ignored = self.ignored.as_ref().map(|_| listings(ignored_names));
        now.names = listings(names);
        Ok(now)
    }
}

/// The names in each folder as one text, or as a hash if they are many.
fn listings(folders: BTreeMap<&str, BTreeSet<String>>) -> BTreeMap<String, String> {
    let listing = |names: BTreeSet<String>| {
        let (count, all) = (names.len(), Vec::from_iter(names).join(BETWEEN_NAMES));
        if count > MAX_LISTED { format!("/{}", digest(all)) } else { all }
    };
    folders.into_iter().map(|(folder, names)| (folder.to_owned(), listing(names))).collect()
}

pub(super) fn hash(entry: &FileEntry) -> String {
    match (entry, entry.text()) {
        (_, Some(text)) => digest(text.replace("\r\n", "\n")),
        (FileEntry::File { content, .. }, None) => digest(content),
        _ => digest(entry.describe()),
    }
}

fn renames(folder: &str, before: &str, after: &str, show: impl Fn(&str) -> String) -> Vec<String> {
    if before.starts_with('/') || after.starts_with('/') {
        return vec![format!("a file in `{}/` is new or gone", show(folder))];
    }
    let [before, after] =
        [before, after].map(|names| BTreeSet::from_iter(names.split_terminator(BETWEEN_NAMES)));
    let edit = |name: &&str| {
        let path = if folder == "." { name.to_string() } else { format!("{folder}/{name}") };
        format!("`{}` is {}", show(&path), if after.contains(name) { "new" } else { "gone" })
    };
    before.symmetric_difference(&after).map(edit).collect()
}

/// Whether the checkout is Windows-style: every text file has CRLF, except scripts, which
/// `.gitattributes` may exempt. A single CRLF file among others is an edit instead.
fn is_converted(StagedNow { inputs, skill, .. }: StagedNow<'_>) -> Result<bool> {
    if cfg!(windows)
        || !fs::read(&skill.file).is_ok_and(|bytes| memmem::find(&bytes, b"\r\n").is_some())
    {
        return Ok(cfg!(windows));
    }
    for (path, input) in inputs.files.iter().filter(|(_, input)| input.original().is_some()) {
        let text = input.entry()?.text().unwrap_or_default();
        let is_script = text.starts_with("#!") || path.as_str().ends_with(".sh");
        if !is_script && text.contains('\n') && !text.contains("\r\n") {
            return Ok(false);
        }
    }
    Ok(true)
}

fn is_markdown(path: &InnerPath) -> bool {
    path.as_str().to_lowercase().ends_with(".md")
}
