//! The permissions of files. Only Unix has any that we keep.

use std::fs;
use std::path::Path;

use crate::attempt::FileMode;
#[cfg(unix)]
use crate::problem::OrProblem;
use crate::problem::Result;

#[cfg(unix)]
pub(super) fn mode_of(metadata: &fs::Metadata) -> Option<FileMode> {
    use std::os::unix::fs::MetadataExt;
    Some(FileMode(metadata.mode() & 0o7777))
}

#[cfg(unix)]
pub(super) fn set_mode(path: &Path, FileMode(bits): FileMode) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    fs::set_permissions(path, fs::Permissions::from_mode(bits)).or_cannot("set the mode of", path)
}

#[cfg(unix)]
pub(super) fn has_hard_links(metadata: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.nlink() > 1
}

#[cfg(not(unix))]
pub(super) fn mode_of(_: &fs::Metadata) -> Option<FileMode> {
    None
}

#[cfg(not(unix))]
pub(super) fn set_mode(_: &Path, _: FileMode) -> Result<()> {
    Ok(())
}

#[cfg(not(unix))]
pub(super) fn has_hard_links(_: &fs::Metadata) -> bool {
    false
}
