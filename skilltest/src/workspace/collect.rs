//! Finds out what was created, changed and deleted in a workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::folder::Workspace;
use crate::attempt::{Change, Changes, FileEntry, Inputs};
use crate::files::{InnerPath, disk, slashed};
use crate::problem::{OrProblem, Problem, Result};
use crate::suite::is_dependency_folder;

/// Compares `workspace` with the `inputs` that it started from. Follows no link.
pub(crate) fn collect_changes(workspace: &Workspace, inputs: &Inputs) -> Result<Changes> {
    let (project, limit) = (&workspace.host.project, workspace.host.settings.max_artifact_bytes);
    let root = disk::unlinked(&workspace.root, &workspace.scratch)?;
    let mask = &workspace.mask;
    let mut room = limit;
    let mut changes = BTreeMap::new();
    let mut unseen: BTreeSet<&InnerPath> = inputs.paths().collect();
    let input_folders: BTreeSet<&str> = inputs.paths().flat_map(InnerPath::folders).collect();

    let mut walk = WalkDir::new(root).follow_root_links(false).min_depth(1).into_iter();
    while let Some(found) = walk.next() {
        let found = found.or_cannot("read", root)?;
        let Some(path) = InnerPath::between(root, found.path()) else { continue };
        let (kind, is_input) = (found.file_type(), inputs.contains(&path));
        let entry = if kind.is_symlink() {
            FileEntry::Link(slashed(&fs::read_link(found.path()).or_cannot("read", found.path())?))
        } else if kind.is_file() {
            let size = found.metadata().or_cannot("read", found.path())?.len();
            if size > room && inputs.size(&path) != Some(size) {
                return Err(too_much(&path, limit));
            }
            FileEntry::read_file(found.path())?
        } else if !kind.is_dir() || input_folders.contains(path.as_str()) {
            continue;
        } else if is_dependency_folder(found.path()) {
            walk.skip_current_dir();
            FileEntry::Omitted
        } else if is_empty_folder(found.path()) {
            FileEntry::EmptyFolder
        } else {
            continue;
        };
        unseen.remove(&path);
        if path.as_str() == ".git" || inputs.read(&path)?.is_some_and(|before| before == entry) {
            continue;
        }
        let is_text = entry.text().is_some();
        let entry = match entry {
            FileEntry::File { content, executable } => {
                room =
                    room.checked_sub(content.len() as u64).ok_or_else(|| too_much(&path, limit))?;
                // Replacing a path with a shorter placeholder would break most binary formats.
                let mask = if is_text { mask } else { &project.secrets };
                FileEntry::File { content: mask.bytes(content), executable }
            }
            FileEntry::Link(target) => FileEntry::Link(mask.text(&target).into_owned()),
            other => other,
        };
        let path = InnerPath::try_from(project.secrets.text(path.as_str()).into_owned())?;
        changes
            .insert(path, if is_input { Change::Changed(entry) } else { Change::Created(entry) });
    }
    // An empty folder that was filled is not gone.
    let is_gone = |path: &&InnerPath| !inputs.is_folder(path) || !path.under(root).is_dir();
    changes.extend(unseen.into_iter().filter(is_gone).map(|path| (path.clone(), Change::Deleted)));
    Ok(changes.into_iter().collect())
}

pub(super) fn is_empty_folder(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

fn too_much(path: &InnerPath, limit: u64) -> Problem {
    Problem::new(format!("with `{path}`, the agent wrote more than {limit} bytes"))
        .note("raise `max_artifact_bytes` if that is intended")
}
