//! The temporary folder that one process runs in, and the bare environment that it gets.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::sandbox::Sandbox;
use crate::attempt::{FileEntry, Inputs};
use crate::problem::{OrProblem, Problem, Result};
use crate::settings::{Mask, Project};
use crate::suite::Fake;

const PLACEHOLDER: &str = "[WORKSPACE]";

/// What any program needs in order to start.
const ESSENTIAL: &[&str] = if cfg!(windows) {
    &["PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC"]
} else {
    &["PATH"]
};

pub(crate) struct Workspace {
    /// The working directory.
    pub root: PathBuf,
    /// Beside the working directory, since Claude Code loads no project skills from a home.
    pub home: PathBuf,
    /// Holds both, and our own files about the process.
    pub scratch: PathBuf,
    /// What confines every process that is started here.
    pub sandbox: Option<Arc<Sandbox>>,
    pub has_fakes: bool,
    _removal: TempDir,
}

impl Workspace {
    pub fn new(project: &Project) -> Result<Self> {
        Self::named("workspace", project)
    }

    /// With a working directory that is called `name`.
    pub fn named(name: &str, project: &Project) -> Result<Self> {
        let (parent, sandbox) = (temporary_folder(project), Sandbox::of(project)?);
        let create = || {
            let removal = tempfile::Builder::new().prefix("skilltest-").tempdir_in(&parent)?;
            let scratch = removal.path().to_owned();
            let (root, home) = (scratch.join("work").join(name), scratch.join("home"));
            [&scratch.join("work"), &root, &home, &scratch.join("tmp")]
                .into_iter()
                .try_for_each(fs::create_dir)?;
            // Agents search for skills up to the nearest git root. This makes that the workspace.
            for folder in [".git", ".git/objects", ".git/refs"] {
                fs::create_dir(root.join(folder))?;
            }
            fs::write(root.join(".git/HEAD"), "ref: refs/heads/main\n")?;
            Ok::<_, std::io::Error>(Self {
                root,
                home,
                scratch,
                sandbox,
                has_fakes: false,
                _removal: removal,
            })
        };
        create().or_cannot("create a workspace in", &parent)
    }

    pub fn stage(&mut self, inputs: &Inputs, fakes: &[Fake]) -> Result<()> {
        inputs.write(&self.root)?;
        self.install(fakes)
    }

    /// `path`, unless an agent has put a link on the way to it. We are not in its sandbox, and would
    /// follow the link out.
    pub fn unlinked<'p>(&self, path: &'p Path) -> Result<&'p Path> {
        match path
            .ancestors()
            .take_while(|step| *step != self.scratch)
            .find(|step| step.is_symlink())
        {
            Some(link) => Err(Problem::new(format!(
                "the agent replaced `{}` with a link",
                link.file_name().unwrap_or_default().display()
            ))),
            None => Ok(path),
        }
    }

    /// Moves the `skills` from one folder of the workspace to another, and leaves no empty folder.
    pub fn move_skills(&self, skills: &BTreeSet<&str>, from: &str, to: &str) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let (from, to) = (self.root.join(from), self.root.join(to));
        for skill in skills.iter().filter(|skill| from.join(skill).exists()) {
            let (old, new) = (self.unlinked(&from)?.join(skill), self.unlinked(&to)?.join(skill));
            // An overlay's copy of the skill must not stand in for the real one.
            let _ = fs::remove_dir_all(&new);
            fs::create_dir_all(&to).and_then(|()| fs::rename(&old, new)).or_cannot("move", &old)?;
        }
        let mut emptied =
            self.unlinked(&from)?.ancestors().take_while(|folder| *folder != self.root);
        let _ = emptied.try_for_each(fs::remove_dir);
        Ok(())
    }

    /// An environment built from nothing, plus the variables that `passed` names.
    pub fn environment<'a>(
        &self,
        project: &Project,
        passed: impl IntoIterator<Item = &'a str>,
    ) -> BTreeMap<String, String> {
        // A nested run that inherited these would take itself for a part of ours.
        let is_ours = |name: &str| {
            ["SKILLTEST_", "NEXTEST", "INSTA_"].iter().any(|ours| name.starts_with(ours))
        };
        let patterns = ESSENTIAL.iter().copied().chain(passed);
        let inherited = patterns.flat_map(|pattern| project.environment.matching(pattern));
        let mut variables: BTreeMap<String, String> = inherited
            .filter(|(name, _)| !is_ours(name))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let (homes, temps): (&[&str], &[&str]) = if cfg!(windows) {
            (&["HOME", "USERPROFILE"], &["TEMP", "TMP"])
        } else {
            (&["HOME"], &["TMPDIR"])
        };
        for (names, folder) in [(homes, &self.home), (temps, &self.scratch.join("tmp"))] {
            variables
                .extend(names.iter().map(|&name| (name.to_owned(), folder.display().to_string())));
        }
        // The fresh home has no identity, and without one git refuses to commit.
        for (name, value) in [
            ("GIT_AUTHOR_NAME", "skilltest"),
            ("GIT_COMMITTER_NAME", "skilltest"),
            ("EMAIL", "skilltest@example.com"),
        ] {
            variables.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        if self.has_fakes {
            let path = variables.entry("PATH".to_owned()).or_default();
            *path = format!("{}:{path}", self.fakes_folder().display());
        }
        variables
    }

    /// Hides secrets, and the paths that differ from one attempt to the next.
    pub fn mask(&self, project: &Project) -> Mask {
        let paths = [(&self.root, PLACEHOLDER), (&self.home, "[HOME]"), (&self.scratch, "[TEMP]")];
        paths.iter().fold(project.secrets.clone(), |mask, (path, name)| {
            mask.with(&path.to_string_lossy(), name)
        })
    }

    /// `entry` with the workspace's path, where the agent wrote it, pointing at `root`.
    pub fn unmask(entry: &FileEntry, root: &Path) -> FileEntry {
        match (entry, entry.text()) {
            (FileEntry::File { executable, .. }, Some(text)) => FileEntry::File {
                content: text.replace(PLACEHOLDER, &root.to_string_lossy()).into_bytes(),
                executable: *executable,
            },
            _ => entry.clone(),
        }
    }
}

/// Outside the project if at all possible, where an agent would find instructions and answers.
pub(crate) fn temporary_folder(project: &Project) -> PathBuf {
    let usual = std::env::temp_dir();
    let others: &[&str] = if cfg!(unix) { &["/tmp", "/var/tmp"] } else { &[] };
    let folders = [usual.as_path()].into_iter().chain(others.iter().map(Path::new));
    let outside = folders
        .filter_map(|folder| dunce::canonicalize(folder).ok())
        .find(|f| !f.starts_with(&project.root));
    outside.unwrap_or(usual)
}
