//! What can be at a path in a workspace.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::hidden_secret::hidden_secret;
use crate::document::Reading;
use crate::files::{InnerPath, digest};
use crate::mask::{Mask, Maskable};
use crate::problem::{OrProblem, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FileEntry {
    File {
        content: Vec<u8>,
        executable: bool,
    },
    /// A symbolic link and its target, which is never followed.
    Link(String),
    EmptyFolder,
    /// A dependency or cache folder. We know that it is there, and not what it holds.
    Omitted,
    /// A file whose content is on disk: one that is too large for memory, or that a recording has not fetched.
    External(ExternalFile),
}

/// A large or binary file that a recording only refers to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExternalFile {
    pub hash: String,
    pub bytes: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    /// The input that has the same content. Without one, it is stored under its hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<InnerPath>,
    /// Where its content is, once that is known to be whole.
    #[serde(skip)]
    pub at: Option<PathBuf>,
}

impl ExternalFile {
    /// Whether the file at `path` is left on disk until a check reads it. Archives and documents are read
    /// up to a greater size, since they have to be unpacked to be searched for secrets.
    pub fn suits(path: &Path) -> bool {
        let bytes = fs::metadata(path).map_or(0, |about| about.len());
        bytes > 64 << 20 || (bytes > 8 << 20 && !Self::is_packed(path))
    }

    pub fn is_packed(path: &Path) -> bool {
        let mut start = [0; 4];
        let _ = fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
        matches!(
            &start,
            b"%PDF" | [b'P', b'K', 3, 4] | [0x1f, 0x8b, ..] | [0x78, 0x01 | 0x9c | 0xda, ..]
        )
    }
}

impl PartialEq for ExternalFile {
    fn eq(&self, other: &Self) -> bool {
        (&self.hash, self.executable) == (&other.hash, other.executable)
    }
}

impl FileEntry {
    pub fn read_file(path: &Path) -> Result<Self> {
        let content = fs::read(path).or_cannot("read", path)?;
        let metadata = fs::metadata(path).or_cannot("read", path)?;
        Ok(Self::File { content, executable: platform::is_executable(&metadata) })
    }

    /// This entry with its content in memory.
    pub fn loaded(&self) -> Result<Cow<'_, Self>> {
        let Self::External(ExternalFile { at: Some(file), executable, .. }) = self else {
            return Ok(Cow::Borrowed(self));
        };
        Ok(Cow::Owned(Self::File {
            content: fs::read(file).or_cannot("read", file)?,
            executable: *executable,
        }))
    }

    /// `None` unless it is a file.
    pub fn size(&self) -> Option<usize> {
        if let Self::External(file) = self {
            Some(file.bytes)
        } else {
            self.content().map(<[u8]>::len)
        }
    }

    pub fn is_executable_at(path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|metadata| platform::is_executable(&metadata))
    }

    pub fn content(&self) -> Option<&[u8]> {
        if let Self::File { content, .. } = self { Some(content) } else { None }
    }

    /// Masks the secrets in it. Returns whether it can still stand in for the original, which a
    /// document or an archive that held a secret cannot: only its text is kept.
    pub fn mask_secrets(&mut self, secrets: &Mask, max_unpacked_bytes: u64) -> bool {
        match self {
            Self::File { content, .. } if !secrets.secrets().is_empty() => {
                let reading = Reading::of(content, max_unpacked_bytes);
                if let Some(secret) = hidden_secret(content, &reading, secrets, max_unpacked_bytes)
                {
                    let text = secrets.text(if reading.is_legible() { &reading.text } else { "" });
                    *content =
                        format!("(The file held {secret}, so only its text is kept.)\n{text}")
                            .into();
                    return false;
                }
                if let Cow::Owned(masked) = secrets.bytes(content) {
                    *content = masked;
                }
            }
            Self::Link(target) => target.mask(secrets),
            _ => {}
        }
        true
    }

    pub fn text(&self) -> Option<&str> {
        let Self::File { content, .. } = self else { return None };
        str::from_utf8(content).ok().filter(|text| !text.contains('\0'))
    }

    /// A hash of its content, whether or not that has been fetched.
    pub fn digest(&self) -> String {
        match self {
            Self::File { content, .. } => digest(content),
            Self::External(file) => file.hash.clone(),
            _ => digest(self.describe()),
        }
    }

    /// The text of a text file; for anything else, a few words on what it is.
    pub fn describe(&self) -> String {
        if let Some(text) = self.text() {
            return text.to_owned();
        }
        match self {
            Self::File { content, .. } => format!("(a binary file of {} bytes)", content.len()),
            Self::External(file) => format!("(a file of {} bytes)", file.bytes),
            Self::Link(target) => format!("(a link to {target})"),
            Self::EmptyFolder => "(an empty folder)".to_owned(),
            Self::Omitted => "(a dependency or cache folder, whose content is not kept)".to_owned(),
        }
    }

    /// Writes this at `path` in `folder`, and never anywhere else. A link that could lead out of
    /// `folder` becomes a file that says where it led.
    pub fn write(&self, folder: &Path, path: &InnerPath) -> Result<()> {
        let target = path.under(folder);
        let write = || {
            if path.folders().chain([path.as_str()]).any(|step| folder.join(step).is_symlink()) {
                return Err(io::Error::other("the path leads through a link"));
            }
            fs::create_dir_all(target.parent().unwrap_or(folder))?;
            match self {
                Self::File { content, executable } => {
                    fs::write(&target, content)?;
                    if *executable { platform::make_executable(&target) } else { Ok(()) }
                }
                #[cfg(unix)]
                Self::Link(to) if stays_inside(path, to) => std::os::unix::fs::symlink(to, &target),
                Self::Link(_) => fs::write(&target, self.describe()),
                Self::EmptyFolder => fs::create_dir_all(&target),
                Self::Omitted => Ok(()),
                Self::External(ExternalFile { at, executable, .. }) => {
                    let file = at
                        .as_ref()
                        .ok_or_else(|| io::Error::other("its content was not fetched"))?;
                    io::copy(&mut fs::File::open(file)?, &mut fs::File::create(&target)?)?;
                    if *executable { platform::make_executable(&target) } else { Ok(()) }
                }
            }
        };
        write().or_cannot("write", &target)
    }

    pub fn into_content(self) -> Option<Vec<u8>> {
        let Self::File { content, .. } = self else { return None };
        Some(content)
    }
}

/// `..` is allowed only at the start of a target, since a later one could come after another link.
#[cfg(unix)]
fn stays_inside(link: &InnerPath, target: &str) -> bool {
    let climbs = target.split('/').take_while(|part| *part == "..").count();
    !target.starts_with('/')
        && climbs <= link.folders().count()
        && target.split('/').skip(climbs).all(|part| part != "..")
}

#[cfg(unix)]
mod platform {
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;
    use std::{fs, io};

    pub fn is_executable(metadata: &fs::Metadata) -> bool {
        metadata.permissions().mode() & 0o100 != 0
    }

    pub fn make_executable(path: &Path) -> io::Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))
    }
}

#[cfg(not(unix))]
mod platform {
    use std::path::Path;
    use std::{fs, io};

    pub fn is_executable(_: &fs::Metadata) -> bool {
        false
    }

    pub fn make_executable(_: &Path) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn links_are_restored_only_if_they_stay_inside() {
        let folder = tempfile::tempdir().unwrap();
        let write = |path: &str, entry: FileEntry| {
            entry.write(folder.path(), &InnerPath::parse(path).unwrap())
        };
        for (path, target, is_link) in [
            ("a/up", "..", true),
            ("a/out", "../..", false),
            ("abs", "/etc", false),
            ("via", "a/up/..", false),
        ] {
            write(path, FileEntry::Link(target.into())).unwrap();
            assert_eq!(folder.path().join(path).is_symlink(), is_link, "{path}");
        }
        assert!(write("a/up/x", FileEntry::EmptyFolder).is_err());
    }
}

/// A [`FileEntry`] as recordings store it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredEntry {
    Text(String),
    ExecutableText(String),
    Base64(String),
    ExecutableBase64(String),
    Link(String),
    EmptyFolder,
    Omitted,
    #[serde(rename = "elsewhere")]
    External(ExternalFile),
}

impl Serialize for FileEntry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = match self {
            Self::File { content, executable } => match (self.text(), executable) {
                (Some(text), false) => StoredEntry::Text(text.to_owned()),
                (Some(text), true) => StoredEntry::ExecutableText(text.to_owned()),
                (None, false) => StoredEntry::Base64(BASE64_STANDARD.encode(content)),
                (None, true) => StoredEntry::ExecutableBase64(BASE64_STANDARD.encode(content)),
            },
            Self::Link(target) => StoredEntry::Link(target.clone()),
            Self::EmptyFolder => StoredEntry::EmptyFolder,
            Self::Omitted => StoredEntry::Omitted,
            Self::External(file) => StoredEntry::External(file.clone()),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FileEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredEntry::deserialize(deserializer)?;
        let executable =
            matches!(stored, StoredEntry::ExecutableText(_) | StoredEntry::ExecutableBase64(_));
        Ok(match stored {
            StoredEntry::Text(text) | StoredEntry::ExecutableText(text) => {
                Self::File { content: text.into_bytes(), executable }
            }
            StoredEntry::Base64(text) | StoredEntry::ExecutableBase64(text) => Self::File {
                content: BASE64_STANDARD.decode(text).map_err(de::Error::custom)?,
                executable,
            },
            StoredEntry::Link(target) => Self::Link(target),
            StoredEntry::EmptyFolder => Self::EmptyFolder,
            StoredEntry::Omitted => Self::Omitted,
            StoredEntry::External(file) => Self::External(file),
        })
    }
}
