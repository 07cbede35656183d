//! Atomic writes, paths that stay inside a folder, hashes of content, and git.

mod digest;
pub(crate) mod disk;
pub(crate) mod git;
mod inner_path;
mod mention;

pub(crate) use self::digest::{digest, digest_file};
pub(crate) use self::inner_path::{InnerPath, slashed};
pub(crate) use self::mention::{possible_names, possible_paths};

#[cfg(feature = "embed")]
pub(crate) use self::digest::hex;
