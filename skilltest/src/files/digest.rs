//! Short, stable hashes of content.

use sha2::{Digest, Sha256};

/// The first 64 bits of the SHA-256 of `content`, in hexadecimal.
pub(crate) fn digest(content: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(content)[..8])
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
