//! The staged files that git ignores. Other machines lack them, and they are where secrets are kept.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use crate::attempt::{Input, Inputs, Reason};
use crate::files::InnerPath;
use crate::settings::Project;

/// What git has said of each file so far. `None` where it has no answer, as outside a repository.
#[derive(Default)]
pub(super) struct Ignored(Mutex<HashMap<PathBuf, Option<bool>>>);

impl Ignored {
    pub fn among<'a>(&self, inputs: &'a Inputs, project: &Project) -> BTreeSet<&'a InnerPath> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let originals = || {
            inputs.files.iter().filter_map(|(path, input)| Some((path, input, input.original()?)))
        };
        let new = Vec::from_iter(
            originals().map(|(.., file)| file).filter(|file| !known.contains_key(*file)),
        );
        let (inside, outside): (Vec<&Path>, _) =
            new.into_iter().partition(|file| file.starts_with(&project.root));
        let answer = ask_git(&inside, project);
        known.extend(
            inside
                .iter()
                .map(|file| (file.to_path_buf(), answer.as_ref().map(|all| all.contains(*file)))),
        );
        known.extend(outside.iter().map(|file| (file.to_path_buf(), None)));

        // A skill that is ignored as a whole is installed or generated, and so is there in CI too.
        let installed = Vec::from_iter(
            inputs.skills.iter().filter(|skill| known.get(&skill.file) == Some(&Some(true))),
        );
        let is_ignored = |&(_, input, file): &(_, &Input, &Path)| {
            let usually = || input.reason == Reason::Background && file.ends_with(".env");
            let is_installed = installed.iter().any(|skill| file.starts_with(&skill.folder));
            known[file].filter(|_| !is_installed).unwrap_or_else(usually)
        };
        originals().filter(is_ignored).map(|(path, ..)| path).collect()
    }
}

fn ask_git(files: &[&Path], project: &Project) -> Option<HashSet<PathBuf>> {
    if files.is_empty() {
        return None;
    }
    // A file and not a pipe, since git answers while it reads and we would both wait.
    let mut list = tempfile::tempfile().ok()?;
    list.write_all(
        String::from_iter(files.iter().map(|file| format!("{}\0", file.display()))).as_bytes(),
    )
    .ok()?;
    list.rewind().ok()?;
    let mut git = Command::new(project.find_program(Path::new("git"))?);
    git.args(["check-ignore", "-z", "--stdin"])
        .current_dir(&project.root)
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE");
    let output = git
        .stdin(list)
        .output()
        .ok()
        .filter(|output| matches!(output.status.code(), Some(0 | 1)))?;
    Some(
        String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(PathBuf::from).collect(),
    )
}
