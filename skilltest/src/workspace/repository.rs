//! Keeps what an agent did to git.

use std::collections::BTreeMap;
use std::path::Path;

use walkdir::WalkDir;

use super::folder::{FIRST_HEAD, Workspace};
use crate::attempt::{FileEntry, hidden_secret};
use crate::document::Reading;
use crate::files::InnerPath;
use crate::problem::Result;

/// The most of `.git` that is kept. It is small, since recordings are committed and git's objects make poor diffs.
const MAX_BYTES: usize = 256 << 10;

/// The files in the workspace's `.git`: none if the repository is still empty, and `None` if they
/// cannot be kept, since they are large or may hold a secret.
pub(super) fn collect_repository(workspace: &Workspace) -> Option<BTreeMap<InnerPath, FileEntry>> {
    let (mut files, mut room) = (BTreeMap::new(), MAX_BYTES);
    for found in WalkDir::new(workspace.root.join(".git")).follow_root_links(false) {
        let found = found.ok()?;
        let path = InnerPath::between(&workspace.root, found.path())?;
        if found.file_type().is_dir() || path.as_str().ends_with(".sample") {
            continue;
        }
        room = room.checked_sub(found.metadata().ok()?.len().try_into().ok()?)?;
        let is_plain = found.file_type().is_file() && found.depth() > 0;
        let entry = is_plain.then(|| FileEntry::read_file(found.path()))?.ok()?;
        if !is_fit_to_keep(&path, &entry, workspace) {
            return None;
        }
        files.insert(path, entry);
    }
    let is_untouched = files.len() == 1 && files.get(".git/HEAD")?.text() == Some(FIRST_HEAD);
    Some(if is_untouched { BTreeMap::new() } else { files })
        .filter(|files| is_untouched || !files.is_empty())
}

/// Masking would break an object's hash, so a file is kept only if there is nothing to mask in it.
fn is_fit_to_keep(path: &InnerPath, entry: &FileEntry, workspace: &Workspace) -> bool {
    let FileEntry::File { content, .. } = entry else { return false };
    let is_clean = |bytes: &[u8]| {
        workspace.secrets.first_in(bytes).or(workspace.paths.first_in(bytes)).is_none()
    };
    if path.below(".git/objects").is_none() {
        return is_clean(content);
    }
    // A pack file fails to inflate and so is not kept, since we cannot search it for secrets.
    let Ok(object) =
        miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(content, 16 * MAX_BYTES)
    else {
        return false;
    };
    let body = object.splitn(2, |byte| *byte == 0).last().unwrap_or_default();
    let limit = workspace.host.settings.max_unpacked_bytes;
    is_clean(body)
        && hidden_secret(body, &Reading::of(body, limit), &workspace.secrets, limit).is_none()
}

/// The files in the `.git` of `folder`, if it has one.
pub(super) fn read_repository(folder: &Path) -> Result<BTreeMap<InnerPath, FileEntry>> {
    let found = WalkDir::new(folder.join(".git")).into_iter().flatten();
    let files = found.filter(|found| found.file_type().is_file());
    let paths = files.filter_map(|file| InnerPath::between(folder, file.path()));
    let kept = paths.filter(|path| !path.as_str().ends_with(".sample"));
    kept.map(|path| Ok((path.clone(), FileEntry::read_file(&path.under(folder))?))).collect()
}
