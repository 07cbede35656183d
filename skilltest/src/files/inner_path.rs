//! Paths that cannot leave the folder they are joined to.

use std::borrow::{Borrow, Cow};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::problem::{Problem, Result};

/// A relative path with `/` between its parts, none of which is `..`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct InnerPath(String);

impl InnerPath {
    /// Reads a path as a person wrote it, with either kind of slash.
    pub fn parse(written: &str) -> Result<Self> {
        let path = written.replace('\\', "/");
        let has_drive = path.get(1..3) == Some(":/");
        if has_drive || path.starts_with("~/") {
            return Err(outside(written));
        }
        Self::try_from(path)
    }

    /// The path of `file` relative to `folder`, if `file` is below `folder`.
    pub fn between(folder: &Path, file: &Path) -> Option<Self> {
        Self::try_from(slashed(file.strip_prefix(folder).ok()?)).ok()
    }

    pub fn join(&self, below: &Self) -> Self {
        Self(format!("{self}/{below}"))
    }

    pub fn under(&self, folder: &Path) -> PathBuf {
        self.0.split('/').fold(folder.to_owned(), |path, part| path.join(part))
    }

    /// The rest of this path after `folder`, if the path is below `folder`.
    pub fn below(&self, folder: &str) -> Option<&str> {
        self.0.strip_prefix(folder)?.strip_prefix('/')
    }

    /// The folders that lead to this path, outermost first.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices('/').map(|(end, _)| &self.0[..end])
    }

    pub fn file_name(&self) -> &str {
        self.as_str().rsplit('/').next().unwrap_or_default()
    }

    /// The path in Unicode NFC. macOS decomposes file names, and git commits them composed.
    pub fn composed(&self) -> Cow<'_, Self> {
        match self.0.is_ascii() {
            true => Cow::Borrowed(self),
            false => Cow::Owned(Self(self.0.nfc().collect())),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for InnerPath {
    type Error = Problem;

    fn try_from(path: String) -> Result<Self> {
        let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let escapes = |part: &&str| {
            *part == ".." || part.contains('\0') || (cfg!(windows) && part.contains(['\\', ':']))
        };
        if path.starts_with('/') || parts.is_empty() || parts.iter().any(escapes) {
            return Err(outside(&path));
        }
        Ok(Self(parts.join("/")))
    }
}

impl Borrow<str> for InnerPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Display for InnerPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn outside(path: &str) -> Problem {
    Problem::new(format!("`{path}` is not a path inside the workspace"))
        .note("write a relative path without `..`")
}

/// `path` with forward slashes, so that it is the same on every platform.
pub(crate) fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn written_paths_are_tidied() {
        assert_eq!(InnerPath::parse(r".\files//a b.txt").unwrap().as_str(), "files/a b.txt");
        for path in ["", ".", "/etc/passwd", "a/../../b", r"C:\x", "~/x", r"..\x"] {
            assert!(InnerPath::parse(path).is_err(), "{path}");
        }
    }

    #[test]
    fn no_accepted_path_escapes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let written: String = (0..rng.usize(..8))
                .map(|_| rng.choice(["/", "\\", ".", "..", "a", "é", "~", ":"]).unwrap())
                .collect();
            if let Ok(path) = InnerPath::parse(&written) {
                let joined = path.under(Path::new("root"));
                let normal = |c| matches!(c, std::path::Component::Normal(_));
                assert!(joined.starts_with("root") && joined.components().all(normal), "{written}");
            }
        }
    }
}
