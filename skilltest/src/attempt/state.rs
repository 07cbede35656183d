//! What an agent left behind, besides the content of files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::entry::FileEntry;
use crate::files::InnerPath;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorkspaceState {
    /// The permissions that new files did not get, where that is not the usual 022.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub umask: Option<FileMode>,
    /// The modes that do not follow from `umask`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub modes: BTreeMap<InnerPath, FileMode>,
    /// The files in `.git`, if the agent changed the repository.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub git: BTreeMap<InnerPath, FileEntry>,
    /// The paths that cannot be restored as they were. Caches are not among them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unkept: BTreeSet<InnerPath>,
    /// Files that the agent wrote outside its workspace. Only their names are kept.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub outside: BTreeSet<String>,
    /// Whether it left work in its home or among its temporary files, where a command may look for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_work_outside: bool,
    /// Whether this is the state after a turn that was not the last.
    #[serde(skip)]
    pub is_of_earlier_turn: bool,
}

/// Unix permissions, which are stored in octal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct FileMode(pub u32);

impl WorkspaceState {
    pub const USUAL_UMASK: FileMode = FileMode(0o022);

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The mode of a path that is not in `modes`. Folders count as executable.
    pub fn usual_mode(&self, is_executable: bool) -> FileMode {
        let FileMode(umask) = self.umask.unwrap_or(Self::USUAL_UMASK);
        FileMode(if is_executable { 0o777 } else { 0o666 } & !umask)
    }
}

impl From<FileMode> for String {
    fn from(FileMode(bits): FileMode) -> Self {
        format!("{bits:03o}")
    }
}

impl TryFrom<String> for FileMode {
    type Error = std::num::ParseIntError;

    fn try_from(octal: String) -> Result<Self, Self::Error> {
        u32::from_str_radix(&octal, 8).map(Self)
    }
}
