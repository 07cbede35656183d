//! Atomic writes, paths that stay inside a folder, and hashes of content.

mod digest;
pub(crate) mod disk;
mod inner_path;

pub(crate) use self::digest::digest;
pub(crate) use self::inner_path::{InnerPath, slashed};

#[cfg(feature = "embed")]
pub(crate) use self::digest::hex;
