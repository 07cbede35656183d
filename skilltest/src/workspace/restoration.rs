//! Rebuilds a workspace from an attempt.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use walkdir::WalkDir;

use super::folder::{HOME, ROOT, TEMP, Workspace};
use super::host::Host;
use super::mode::{mode_of, set_mode};
use super::process::Launch;
use crate::attempt::{Attempt, FileEntry, FileMode, WorkspaceState};
use crate::files::InnerPath;
use crate::problem::{OrProblem, Result};

/// Writes the files that `attempt` left into `folder`, masked, for a judge to open.
pub(crate) fn restore_shown_files(attempt: &Attempt, folder: &Path, host: &Host) -> Result<()> {
    for path in attempt.paths() {
        if let Some(entry) = attempt.shown_entry(path, host.settings.max_unpacked_bytes)? {
            restore_file(attempt, path, &entry, folder)?;
        }
    }
    Ok(())
}

/// Writes one file into `folder`, with the path of `folder` in place of the agent's own workspace. No
/// link leads out of `folder`.
fn restore_file(
    attempt: &Attempt,
    path: &InnerPath,
    entry: &FileEntry,
    folder: &Path,
) -> Result<()> {
    match (entry, entry.text()) {
        (&FileEntry::File { executable, .. }, Some(text))
            if attempt.changes.get(path).is_some() =>
        {
            let mut text = text.replace(ROOT, &folder.to_string_lossy());
            // The agent's home and temporary folder are gone, but their placeholders must become absolute paths again.
            for placeholder in [HOME, TEMP] {
                text = text.replace(placeholder, &format!("/tmp/{placeholder}"));
            }
            FileEntry::File { content: text.into(), executable }.write(folder, path)
        }
        _ => entry.write(folder, path),
    }
}

/// A fresh workspace as `attempt` left its own, with the links, the modes and the repository.
pub(crate) fn restore_workspace(attempt: &Attempt, host: &Arc<Host>) -> Result<Workspace> {
    let workspace = Workspace::without_files(&attempt.inputs, host)?;
    let (root, state) = (&workspace.root, &attempt.state);
    for path in attempt.paths() {
        if let Some(entry) = attempt.entry(path)? {
            restore_file(attempt, path, &entry, root)?;
        }
    }
    state.git.iter().try_for_each(|(path, entry)| entry.write(root, path))?;
    for path in attempt.changes.omitted() {
        FileEntry::EmptyFolder.write(root, path)?;
    }
    restore_modes(state, root)?;
    // Links come last, so that nothing is written through one.
    #[cfg(unix)]
    for (path, change) in attempt.changes.iter() {
        let Some(FileEntry::Link(target)) = change.entry() else { continue };
        let (link, target) = (path.under(root), target.replace(ROOT, &root.to_string_lossy()));
        let relink =
            fs::remove_file(&link).and_then(|()| std::os::unix::fs::symlink(target, &link));
        relink.or_cannot("write", &link)?;
    }
    refresh_index(&workspace)?;
    Ok(workspace)
}

fn restore_modes(state: &WorkspaceState, root: &Path) -> Result<()> {
    // A folder gets its mode after its content does, since the mode may make the content unreachable.
    for found in WalkDir::new(root).min_depth(1).contents_first(true) {
        let found = found.or_cannot("read", root)?;
        let metadata = fs::symlink_metadata(found.path()).or_cannot("read", found.path())?;
        let Some(FileMode(now)) = mode_of(&metadata).filter(|_| !metadata.is_symlink()) else {
            continue;
        };
        let kept = InnerPath::between(root, found.path()).and_then(|path| state.modes.get(&path));
        set_mode(found.path(), kept.copied().unwrap_or(state.usual_mode(now & 0o100 != 0)))?;
    }
    Ok(())
}

/// Git's index remembers inodes and times, so until it is refreshed every file looks modified.
fn refresh_index(workspace: &Workspace) -> Result<()> {
    let has_index = workspace.root.join(".git/index").exists();
    let git = workspace.host.project.find_program(Path::new("git"));
    let Some(program) = git.filter(|_| has_index) else { return Ok(()) };
    let arguments = ["update-index", "-q", "--refresh"].map(str::to_owned).into();
    let launch = Launch::new(program, arguments, workspace, Duration::from_secs(60));
    launch.run(workspace, |_| ControlFlow::Continue(())).map(drop)
}
