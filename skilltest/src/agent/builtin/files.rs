//! The built-in agent's view of files: the workspace, and nothing else.
//!
//! Skills are read-only, or the agent could write a script and have `run_skill` run it.

use std::fs;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use regex::Regex;
use walkdir::WalkDir;

use crate::attempt::SKILLS;
use crate::files::{InnerPath, disk};
use crate::problem::shorten;
use crate::suite::Mounts;
use crate::workspace::{Tracker, Workspace};

/// The most bytes that one tool call returns. The answer says what was left out.
const MAX_BYTES: usize = 100_000;

/// A tool's result. An `Err` is shown to the model, which may then try something else.
pub(super) type ToolAnswer = Result<String, String>;

pub(super) struct Files<'a> {
    root: &'a Path,
    mounts: Option<&'a Mounts>,
    tracker: &'a Tracker,
}

impl<'a> Files<'a> {
    pub fn new(workspace: &'a Workspace, mounts: Option<&'a Mounts>) -> Self {
        Self { root: &workspace.root, mounts, tracker: &workspace.tracker }
    }

    /// A path in the workspace, as the agent knows it.
    pub fn show(&self, path: &InnerPath) -> String {
        match (self.mounts, path.below(SKILLS)) {
            (Some(mounts), Some(inside)) => format!("{}/{inside}", mounts.skills),
            (Some(mounts), None) => format!("{}/{path}", mounts.workspace),
            (None, _) => path.to_string(),
        }
    }

    /// The path in the workspace that a mounted one stands for.
    fn unmount(&self, path: &str) -> String {
        let Some(Mounts { skills, workspace, alias }) = self.mounts else { return path.to_owned() };
        let below = |mount: &str| {
            path.strip_prefix(mount).filter(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        [(&**skills, SKILLS), (workspace, "."), (alias, ".")]
            .into_iter()
            .find_map(|(mount, folder)| Some(format!("{folder}{}", below(mount)?)))
            .unwrap_or_else(|| path.to_owned())
    }

    fn resolve(&self, path: &str) -> Result<PathBuf, String> {
        let path = &*self.unmount(path);
        match InnerPath::parse(path) {
            // A script may have left a symlink, which could lead out of the workspace.
            Ok(inner) if disk::reject_symlinks(&inner.under(self.root), self.root).is_err() => {
                Err(format!("`{path}` leads through a link"))
            }
            Ok(inner) => Ok(inner.under(self.root)),
            Err(_) if matches!(path, "" | "." | "./" | "/") => Ok(self.root.to_owned()),
            Err(_) => Err(format!("`{path}` is outside the workspace; use a relative path")),
        }
    }

    pub fn list(&self, folder: &str) -> ToolAnswer {
        let entries = fs::read_dir(self.resolve(folder)?)
            .map_err(|error| format!("cannot list `{folder}`: {error}"))?;
        let name = |entry: fs::DirEntry| {
            let slash = if entry.path().is_dir() { "/" } else { "" };
            format!("{}{slash}", entry.file_name().display())
        };
        let mut names = Vec::from_iter(entries.flatten().map(name));
        names.retain(|name| name != ".git/" && (self.mounts.is_none() || name != ".claude/"));
        names.sort();
        Ok(bounded(names, "the folder is empty"))
    }

    /// The text of the file at `path`, from the line `offset`, counted from 1.
    pub fn read(&self, path: &str, offset: usize) -> ToolAnswer {
        let text = self.text(path)?;
        let mut shown = String::new();
        for (number, line) in (1..).zip(text.split_inclusive('\n')).skip(offset.saturating_sub(1)) {
            if !shown.is_empty() && shown.len() + line.len() > MAX_BYTES {
                return Ok(format!("{shown}(there is more: read on with offset {number})"));
            }
            shown += &shorten(line, MAX_BYTES);
        }
        Ok(shown)
    }

    pub fn write(&self, path: &str, content: &str) -> ToolAnswer {
        let file = self.resolve(path)?;
        if InnerPath::between(self.root, &file)
            .is_some_and(|inner| inner.as_str().to_lowercase().starts_with(&format!("{SKILLS}/")))
        {
            return Err(format!("`{path}` is part of a skill, and cannot be changed"));
        }
        let folder = fs::create_dir_all(file.parent().unwrap_or(self.root));
        match folder.and_then(|()| fs::write(&file, content)) {
            Ok(()) => Ok(format!("Wrote {path}.")),
            Err(error) => Err(format!("cannot write `{path}`: {error}")),
        }
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> ToolAnswer {
        let text = self.text(path)?;
        match text.matches(old).count() {
            1 => self.write(path, &text.replacen(old, new, 1)),
            n => Err(format!("`old` must occur once in `{path}`, and occurs {n} times")),
        }
    }

    pub fn glob(&self, pattern: &str) -> ToolAnswer {
        let pattern = self.unmount(pattern);
        let glob =
            GlobBuilder::new(pattern.trim_start_matches("./")).literal_separator(true).build();
        let glob = glob.map_err(|error| error.to_string())?.compile_matcher();
        let matches = self.below(".")?.filter(|path| glob.is_match(path.as_str()));
        Ok(bounded(matches.map(|path| self.show(&path)), "no file matches"))
    }

    pub fn grep(&self, pattern: &str, folder: &str) -> ToolAnswer {
        let pattern = Regex::new(pattern).map_err(|error| error.to_string())?;
        let matches = self.below(folder)?.flat_map(|path| {
            let path = self.show(&path);
            let text = self.text(&path).unwrap_or_default();
            let lines = (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line));
            Vec::from_iter(lines.map(|(n, line)| format!("{path}:{n}: {}", shorten(line, 500))))
        });
        Ok(bounded(matches, "no line matches"))
    }

    fn text(&self, path: &str) -> ToolAnswer {
        let file = self.resolve(path)?;
        self.tracker.note_read(&file);
        fs::read_to_string(file).map_err(|error| format!("cannot read `{path}`: {error}"))
    }

    /// The files at or below `path`.
    fn below(&self, path: &str) -> Result<impl Iterator<Item = InnerPath>, String> {
        let walk = WalkDir::new(self.resolve(path)?).sort_by_file_name().into_iter();
        let entries = walk.filter_entry(|entry| entry.file_name() != ".git").flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        Ok(files.filter_map(|file| InnerPath::between(self.root, file.path())))
    }
}

fn bounded(lines: impl IntoIterator<Item = String>, if_none: &str) -> String {
    let mut text = String::new();
    for line in lines {
        if text.len() > MAX_BYTES {
            return text + "(there are more: narrow the search)";
        }
        text += &(line + "\n");
    }
    if text.is_empty() { format!("({if_none})") } else { text }
}
