//! Finds out what an agent left in its workspace, and what of that cannot be kept.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::folder::{HOME, TEMP, Workspace};
use super::large_file;
use super::mode::{has_hard_links, mode_of};
use super::outside::files_outside;
use super::repository::collect_repository;
use crate::attempt::{
    Attempt, Change, ExternalFile, FileEntry, FileMode, Input, Inputs, WorkspaceState,
};
use crate::files::disk::is_empty_folder;
use crate::files::{InnerPath, disk, slashed};
use crate::mask::Maskable;
use crate::problem::{OrProblem, Problem, Result};
use crate::suite::{is_cache, is_dependency_folder};

/// Compares `workspace` with the inputs of `attempt`, and stores the result there. Follows no link.
pub(crate) fn collect_into(attempt: &mut Attempt, workspace: &Workspace) -> Result<()> {
    workspace.tracker.untracked(|| collect(attempt, workspace))
}

fn collect(attempt: &mut Attempt, workspace: &Workspace) -> Result<()> {
    let (inputs, root) =
        (&*attempt.inputs, disk::reject_symlinks(&workspace.root, &workspace.scratch)?);
    // Nobody sets the mode of the `work` folder, so its mode shows the umask.
    let above = fs::metadata(workspace.scratch.join("work")).ok().as_ref().and_then(mode_of);
    let umask = above
        .map(|FileMode(bits)| FileMode(!bits & 0o777))
        .filter(|umask| *umask != WorkspaceState::USUAL_UMASK);
    let outside = files_outside(workspace, &attempt.transcript);
    let mut collector = Collector {
        workspace,
        inputs,
        input_folders: inputs.paths().flat_map(InnerPath::folders).collect(),
        unseen: inputs.paths().collect(),
        room: workspace.host.settings.max_artifact_bytes,
        changes: BTreeMap::new(),
        state: WorkspaceState {
            umask,
            has_work_outside: !outside.is_empty() || workspace.has_work_in_home(),
            outside,
            ..WorkspaceState::default()
        },
    };
    // A repository that was staged is compared like any other input.
    let own_repository =
        Some(InnerPath::parse(".git")?).filter(|_| !collector.input_folders.contains(".git"));
    if let Some(path) = &own_repository {
        match collect_repository(workspace) {
            Some(files) => collector.state.git = files,
            None => collector.state.unkept.extend([path.clone()]),
        }
    }
    let walk = WalkDir::new(root).follow_root_links(false).min_depth(1).into_iter();
    let mut walk = walk.filter_entry(|found| {
        found.depth() > 1 || found.file_name() != ".git" || own_repository.is_none()
    });
    while let Some(found) = walk.next() {
        let found = found.or_cannot("read", root)?;
        let Some(path) = InnerPath::between(root, found.path()) else { continue };
        // A name that is not UTF-8 cannot be stored as it is.
        collector.state.unkept.extend(found.file_name().to_str().is_none().then(|| path.clone()));
        if collector.visit(&path, found.path())? == WalkStep::Skip {
            walk.skip_current_dir();
        }
    }
    let Collector { unseen, mut changes, state, .. } = collector;
    // An input that was an empty folder does not count as deleted if the agent has filled it.
    let is_gone = |path: &&InnerPath| !inputs.is_folder(path) || !path.under(root).is_dir();
    changes.extend(unseen.into_iter().filter(is_gone).map(|path| (path.clone(), Change::Deleted)));
    (attempt.changes, attempt.state) = (changes.into_iter().collect(), state);
    Ok(())
}

struct Collector<'a> {
    workspace: &'a Workspace,
    inputs: &'a Inputs,
    input_folders: BTreeSet<&'a str>,
    /// The inputs that have not been found yet.
    unseen: BTreeSet<&'a InnerPath>,
    /// How many more bytes may be collected.
    room: u64,
    changes: BTreeMap<InnerPath, Change>,
    state: WorkspaceState,
}

/// Whether the walk through the workspace enters the folder that it has just visited.
#[derive(PartialEq)]
enum WalkStep {
    Enter,
    Skip,
}

impl Collector<'_> {
    fn visit(&mut self, path: &InnerPath, file: &Path) -> Result<WalkStep> {
        let metadata = fs::symlink_metadata(file).or_cannot("read", file)?;
        let masked = InnerPath::try_from(self.workspace.secrets.text(path.as_str()).into_owned())?;
        if let Some(mode @ FileMode(bits)) = mode_of(&metadata).filter(|_| !metadata.is_symlink())
            && mode != self.state.usual_mode(metadata.is_dir() || bits & 0o100 != 0)
        {
            self.state.modes.insert(masked.clone(), mode);
        }
        let (entry, mut is_whole) = self.read(path, file, &metadata)?;
        let step = if entry == Some(FileEntry::Omitted) { WalkStep::Skip } else { WalkStep::Enter };
        if let Some(mut entry) = entry {
            self.unseen.remove(path);
            let before = self.inputs.files.get(path).map(Input::entry).transpose()?;
            if before != Some(&entry) {
                if let Some(bytes) = entry.size() {
                    self.room =
                        self.room.checked_sub(bytes as u64).ok_or_else(|| self.too_much(path))?;
                }
                is_whole &= mask_entry(&mut entry, self.workspace);
                let change = if before.is_some() { Change::Changed } else { Change::Created };
                // Compare again after masking, since an input that a command in `before` made is stored masked.
                self.changes
                    .extend((before != Some(&entry)).then(|| (masked.clone(), change(entry))));
            }
        }
        self.state.unkept.extend((!is_whole).then_some(masked));
        Ok(step)
    }

    /// The entry for `path`, if it needs one, and whether the file can be fully restored from that.
    fn read(
        &self,
        path: &InnerPath,
        file: &Path,
        metadata: &fs::Metadata,
    ) -> Result<(Option<FileEntry>, bool)> {
        Ok(if metadata.is_symlink() {
            let target = slashed(&fs::read_link(file).or_cannot("read", file)?);
            (Some(FileEntry::Link(target)), true)
        } else if metadata.is_file() {
            if metadata.len() > self.room && self.inputs.size(path) != Some(metadata.len()) {
                return Err(self.too_much(path));
            }
            // A file with its input's size may be unchanged, so it is read whole to compare: the input
            // is in memory anyway.
            let (entry, is_whole) =
                match ExternalFile::suits(file) && self.inputs.size(path) != Some(metadata.len()) {
                    true => large_file::keep(file, metadata.len(), self.workspace)?,
                    false => (FileEntry::read_file(file)?, true),
                };
            (Some(entry), is_whole && !has_hard_links(metadata))
        } else if !metadata.is_dir() || self.input_folders.contains(path.as_str()) {
            // A pipe or a socket cannot be stored.
            (None, metadata.is_dir())
        } else if is_dependency_folder(file) {
            (Some(FileEntry::Omitted), is_cache(file))
        } else {
            (is_empty_folder(file).then_some(FileEntry::EmptyFolder), true)
        })
    }

    fn too_much(&self, path: &InnerPath) -> Problem {
        let limit = self.workspace.host.settings.max_artifact_bytes;
        Problem::new(format!("with `{path}`, the agent wrote more than {limit} bytes"))
            .note("raise `max_artifact_bytes` if that is intended")
    }
}

/// Masks secrets and paths in `entry`. Returns whether it can still stand in for the original.
pub(super) fn mask_entry(entry: &mut FileEntry, workspace: &Workspace) -> bool {
    let is_whole =
        entry.mask_secrets(&workspace.secrets, workspace.host.settings.max_unpacked_bytes);
    // Replacing a path with a shorter placeholder would break most binary formats.
    let is_plain_text = entry.text().is_some_and(|text| !text.starts_with("%PDF"));
    match entry {
        FileEntry::File { content, .. } if is_plain_text => {
            if let Cow::Owned(masked) = workspace.paths.bytes(content) {
                *content = masked;
            }
            is_whole
        }
        FileEntry::Link(target) => {
            target.mask(&workspace.paths);
            !target.contains(HOME) && !target.contains(TEMP)
        }
        _ => is_whole,
    }
}
