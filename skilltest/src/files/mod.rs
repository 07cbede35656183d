//! Atomic writes, paths that stay inside a folder, hashes of content, and git.

mod digest;
pub(crate) mod disk;
pub(crate) mod git;
mod inner_path;

pub(crate) use self::digest::digest;
pub(crate) use self::inner_path::{InnerPath, slashed};

#[cfg(feature = "embed")]
pub(crate) use self::digest::hex;
